#include "sources/routes/graph.h"

#include "sources/fabric/source.h"

#include <stdlib.h>
#include <string.h>

static void add_switch(struct graph *graph, const struct live *live, const struct row *device)
{
    struct graph_switch *added = mem_new(1, sizeof(*added));
    uint64_t guid = row_uint(device, DEVICE_GUID);
    unsigned count = (uint8_t)row_uint(device, DEVICE_PORTS);

    *added = (struct graph_switch){guid, graph->switches.count, fabric_forwarding(live, guid),
                                   mem_new(count + 1, sizeof(void *)), .port_count = count};
    vec_push(&graph->switches, added);
    guid_table_add(&graph->by_guid, guid, 0, added);
}

static void add_cable(struct graph *graph, struct graph_switch *from, const struct row *port)
{
    const struct row *peer = port_peer(port);
    const char *host = row_text(peer, PORT_NODE);

    if (host) {
        struct graph_host_port *added = mem_new(1, sizeof(*added));
        *added = (struct graph_host_port){from, (uint16_t)row_uint(peer, PORT_LID)};
        vec_push(map_list(&graph->hosts, host), added);
    } else if (peer && row_uint(port, PORT_NUMBER) <= from->port_count) {
        from->beyond[row_uint(port, PORT_NUMBER)] =
            guid_table_get(&graph->by_guid, row_uint(peer, PORT_GUID), 0);
    }
}

void graph_build(struct graph *graph, const struct live *live)
{
    graph_free(graph);
    model_each (device, live->model, KIND_DEVICE)
        if (row_is(device, DEVICE_TYPE, DEVICE_IS_SWITCH))
            add_switch(graph, live, device);
    vec_each (struct graph_switch *, from, &graph->switches)
        row_each_child (port, model_find(live->model, KIND_DEVICE, KEY(.number = {from->guid})), KIND_PORT)
            add_cable(graph, from, port);
}

void graph_free(struct graph *graph)
{
    vec_each (struct graph_switch *, each, &graph->switches) {
        free(each->beyond);
        free(each->distances);
    }
    map_each (entry, &graph->hosts)
        vec_free_all(entry->value);
    map_free(&graph->hosts, free);
    vec_free_all(&graph->switches);
    guid_table_free(&graph->by_guid);
    *graph = (struct graph){0};
}

const uint8_t *graph_distances(const struct graph *graph, struct graph_switch *from)
{
    struct vec reached = {0};

    if (from->distances)
        return from->distances;

    uint8_t *distances = from->distances =
        memset(mem_new(graph->switches.count, 1), GRAPH_UNREACHABLE, graph->switches.count);
    distances[from->index] = 0;
    vec_push(&reached, from);
    vec_each (const struct graph_switch *, at, &reached) {
        for (unsigned port = 1; port <= at->port_count && distances[at->index] + 1 < GRAPH_UNREACHABLE;
             port++) {
            struct graph_switch *next = at->beyond[port];
            if (next && distances[next->index] == GRAPH_UNREACHABLE) {
                distances[next->index] = (uint8_t)(distances[at->index] + 1);
                vec_push(&reached, next);
            }
        }
    }
    vec_free(&reached);
    return distances;
}
