/* What the active probes share: choosing idle nodes, running one request on each agent, cancelling, and
 * reporting. A probe is an action whose `data` is a struct probe_kind. A run owns itself until it has
 * concluded. */
#pragma once

#include "actions/action.h"
#include "sources/nodes/link.h"

struct probe_node {
    struct probe_run *run;
    struct plan_target *target;
    size_t index;
    struct agent_request *request;
    bool ended;
    /* It has no part in this round. */
    bool rests;
    /* A phrase; NULL if its request succeeded. */
    char *failure;
};

struct probe_run {
    struct plan *plan;
    const struct probe_kind *kind;
    struct probe_node *nodes;
    size_t count, started, ended, events;
    bool cancelled;
    /* The kind's own. */
    void *state;
    uv_work_t digestion;
};

struct probe_kind {
    /* The request's name, and the most that run at one time. */
    const char *request;
    size_t parallel;
    /* Make and free the run's `state`. */
    void (*begin)(struct probe_run *run);
    void (*release)(struct probe_run *run);
    /* Adds keys and values in turn, and returns the request's time limit in seconds. */
    double (*arguments)(const struct probe_node *node, struct vec *pairs);
    void (*on_progress)(struct probe_node *node, const struct message *progress);
    /* Optional: the node's request has ended. */
    void (*on_end)(struct probe_node *node);
    /* Optional, before the first round and after each: sets who rests in the next, and takes the failures of
     * the last. False if there is none. */
    bool (*next_round)(struct probe_run *run);
    /* Optional: what takes long, just before `conclude`, on another thread. It may use only the run's
     * `state`.
     */
    void (*digest)(void *state);
    /* All have ended, and were not cancelled. Gives each node that has no failure its probe_result. */
    void (*conclude)(struct probe_run *run);
};

/* For struct action. */
bool probe_applies(const struct action *action, const struct live *live, const struct row *row);
void probe_run(struct plan *plan);
void probe_cancel(struct plan *plan);
/* Adds the targets and, after the probe's own inputs, the one that forces it. */
bool probe_plan(struct plan *plan, const struct vec *rows, struct error *error);
/* Refuses nodes that have jobs, or may have, unless it is forced. */
bool probe_check_jobs(struct plan *plan, struct error *error);

/* All the text is phrases. This one keeps the first failure, and cancels the node's request. */
void probe_fail(struct probe_node *node, const char *format, ...) PRINTF_LIKE(2, 3);
/* The node's line in the results, and in the events. */
void probe_result(struct probe_node *node, enum severity severity, const char *format, ...) PRINTF_LIKE(3, 4);
/* A line about the run as a whole: a note of the plan, and an event. */
void probe_remark(struct probe_run *run, enum severity severity, const char *format, ...) PRINTF_LIKE(3, 4);

/* What every probe's struct action has, between its title and its struct probe_kind. */
#define PROBE_HOOKS(plan_, describe_)                                                 \
    .applies = probe_applies, .plan = plan_, .describe = describe_, .run = probe_run, \
    .cancel = probe_cancel, .reports_results = true
