/* Finds which links between switches one job's traffic crosses, a small step at a time. */
#pragma once

#include "sources/routes/graph.h"

/* A link, in the direction that leaves this port. */
struct link_exit {
    uint64_t guid;
    unsigned port;
};

/* What a walk is asked. It outlives the walk, and does not change meanwhile. */
struct walk_question {
    struct graph *graph;
    /* The links that matter, as struct link_exit. */
    struct buf exits;
    /* How fresh the forwarding tables must be. */
    uint64_t not_before_ms;
};

/* Starts as {0}. */
struct walk {
    /* Of struct walk_end: one for each port of the job's hosts, and one for each of their leaves. */
    struct buf ports, leaves;
    /* It finds every link of the static routes, and not only those that matter. */
    bool whole;
    size_t next_step;
    /* Sets of exits. `routed` is complete only if nothing is awaited; `listed` has the same as struct
     * link_exit. */
    struct guid_table possible, routed;
    struct buf listed;
    bool awaits_tables;
};

void walk_begin(struct walk *walk, const struct walk_question *question, const char *hostlist, bool whole);
/* False once it has ended. */
bool walk_step(struct walk *walk, const struct walk_question *question);
/* Leaves it as {0}. */
void walk_free(struct walk *walk);
