/* The model's switches and cables in a form that can be walked quickly. It holds no row. Links that are down
 * are in it, so that one which has just failed still lies on the paths that it served. */
#pragma once

#include "base/guid_table.h"
#include "base/map.h"
#include "sources/source.h"

enum {
    GRAPH_UNREACHABLE = UINT8_MAX
};

struct graph_switch {
    uint64_t guid;
    size_t index;
    /* NULL if its tables cannot be read. */
    struct forwarding *tables;
    /* By port: the switch at the far end, or NULL. */
    struct graph_switch **beyond;
    unsigned port_count;
    /* By index, once they have been asked for. */
    uint8_t *distances;
    /* For whoever walks the graph. */
    uint64_t visit;
};

struct graph_host_port {
    struct graph_switch *leaf;
    unsigned lid;
};

/* Starts as {0}. */
struct graph {
    struct vec switches;
    struct guid_table by_guid;
    /* From a host's name to a list of struct graph_host_port. */
    struct map hosts;
    uint64_t last_visit;
};

void graph_build(struct graph *graph, const struct live *live);
void graph_free(struct graph *graph);
/* The fewest links from this switch to each other. */
const uint8_t *graph_distances(const struct graph *graph, struct graph_switch *from);
