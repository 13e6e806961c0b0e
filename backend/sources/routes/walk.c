#include "sources/routes/walk.h"

#include "base/hostlist.h"
#include "sources/fabric/forwarding.h"

enum {
    /* Up to so many links, it pays to ask their own switches first which LIDs go that way. */
    FEW_EXITS = 64,
};

struct walk_end {
    struct graph_switch *leaf;
    unsigned lid;
    /* The list of its host's ports, as a name for that host. NULL for a leaf that has several of the job's.
     */
    const void *host;
};

#define ends_each(end, list)                          \
    for (struct walk_end *end = (void *)(list)->data; \
         (end) && (char *)(end) < (list)->data + (list)->length; (end)++)

static void add_leaf(struct walk *walk, const struct walk_end *port)
{
    ends_each(leaf, &walk->leaves)
    {
        if (leaf->leaf == port->leaf) {
            leaf->host = leaf->host == port->host ? leaf->host : NULL;
            return;
        }
    }
    buf_add(&walk->leaves, port, sizeof(*port));
}

void walk_begin(struct walk *walk, const struct walk_question *question, const char *hostlist, bool whole)
{
    struct vec hosts = {0};

    walk_free(walk);
    walk->whole = whole;
    hostlist_expand(hostlist, &hosts, &(struct error){0});
    vec_each (const char *, host, &hosts) {
        const struct vec *ports = map_get(&question->graph->hosts, host);
        for (size_t i = 0; ports && i < ports->count; i++) {
            const struct graph_host_port *port = ports->items[i];
            struct walk_end end = {port->leaf, port->lid, ports};
            buf_add(&walk->ports, &end, sizeof(end));
            add_leaf(walk, &end);
        }
    }
    vec_free_all(&hosts);
}

/* A host does not send to itself through the fabric. */
static bool may_talk(const struct walk_end *from, const struct walk_end *to)
{
    return from->leaf != to->leaf && (!from->host || from->host != to->host);
}

/* Whether the link lies on a shortest path between two of the leaves. Distances are the same both ways, so
 * they are taken from the side that has fewer leaves. */
static bool is_possible(const struct walk *walk, const struct graph *graph, struct graph_switch *near,
                        struct graph_switch *far)
{
    const uint8_t *to_near = graph_distances(graph, near), *to_far = graph_distances(graph, far);
    long lead = 0;

    ends_each(leaf, &walk->leaves) lead += to_far[leaf->leaf->index] - to_near[leaf->leaf->index];

    const uint8_t *few = lead > 0 ? to_far : to_near, *many = lead > 0 ? to_near : to_far;
    ends_each(from, &walk->leaves)
    {
        if (few[from->leaf->index] >= many[from->leaf->index])
            continue;
        ends_each(to, &walk->leaves) if (may_talk(from, to) &&
                                         graph_distances(graph, from->leaf)[to->leaf->index] ==
                                             few[from->leaf->index] + 1 + many[to->leaf->index]) return true;
    }
    return false;
}

static void judge_exit(struct walk *walk, const struct graph *graph, const struct link_exit *exit)
{
    struct graph_switch *near = guid_table_get(&graph->by_guid, exit->guid, 0);
    struct graph_switch *far = near && exit->port <= near->port_count ? near->beyond[exit->port] : NULL;

    if (far && is_possible(walk, graph, near, far))
        guid_table_add(&walk->possible, exit->guid, exit->port, walk);
}

static int exit_port(struct walk *walk, const struct walk_question *question, const struct graph_switch *at,
                     unsigned lid)
{
    int port = at && at->tables ? forwarding_exit(at->tables, at->guid, lid, question->not_before_ms)
                                : EXIT_PORT_UNKNOWN;
    walk->awaits_tables |= port == EXIT_PORT_AWAITED;
    return port;
}

static bool matters(struct walk *walk, const struct walk_question *question, const struct walk_end *to,
                    unsigned lid)
{
    const struct link_exit *exits = (const void *)question->exits.data;
    size_t count = question->exits.length / sizeof(*exits);
    bool found = walk->whole || count > FEW_EXITS;

    for (size_t i = 0; i < count && !found; i++) {
        const struct graph_switch *at = guid_table_get(&question->graph->by_guid, exits[i].guid, 0);
        found =
            at && at->tables == to->leaf->tables && exit_port(walk, question, at, lid) == (int)exits[i].port;
    }
    return found;
}

/* The routes to one LID form a tree, so each switch is passed once. */
static void walk_to(struct walk *walk, const struct walk_question *question, const struct walk_end *to,
                    unsigned lid)
{
    uint64_t visit = to->leaf->visit = ++question->graph->last_visit;

    ends_each(from, &walk->leaves)
    {
        struct graph_switch *at =
            may_talk(from, to) && from->leaf->tables == to->leaf->tables ? from->leaf : NULL;
        while (at && at->visit != visit) {
            int port = exit_port(walk, question, at, lid);
            struct graph_switch *next =
                port > 0 && (unsigned)port <= at->port_count ? at->beyond[port] : NULL;
            if (next && !guid_table_get(&walk->routed, at->guid, (unsigned)port)) {
                guid_table_add(&walk->routed, at->guid, (unsigned)port, walk);
                buf_add(&walk->listed, &(struct link_exit){at->guid, (unsigned)port},
                        sizeof(struct link_exit));
            }
            at->visit = visit;
            at = next;
        }
    }
}

bool walk_step(struct walk *walk, const struct walk_question *question)
{
    size_t exits = question->exits.length / sizeof(struct link_exit), step = walk->next_step++;

    if (walk->leaves.length < 2 * sizeof(struct walk_end) ||
        step >= exits + walk->ports.length / sizeof(struct walk_end))
        return false;
    if (step < exits) {
        judge_exit(walk, question->graph,
                   (const struct link_exit *)(const void *)question->exits.data + step);
        return true;
    }

    const struct walk_end *to = (const struct walk_end *)(const void *)walk->ports.data + (step - exits);
    for (unsigned offset = 0; to->lid && to->leaf->tables && offset < 1U << to->leaf->tables->lmc; offset++)
        if (matters(walk, question, to, to->lid + offset))
            walk_to(walk, question, to, to->lid + offset);
    return true;
}

void walk_free(struct walk *walk)
{
    buf_free(&walk->ports);
    buf_free(&walk->leaves);
    buf_free(&walk->listed);
    guid_table_free(&walk->possible);
    guid_table_free(&walk->routed);
    *walk = (struct walk){0};
}
