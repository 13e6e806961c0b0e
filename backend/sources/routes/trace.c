#include "sources/routes/trace.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "model/phrase.h"
#include "model/subnets.h"
#include "model/update.h"
#include "sources/fabric/source.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_LIDS_OF_A_PORT = 128
};

/* For a switch, any of its ports. */
struct trace_end {
    const struct row *port;
    unsigned lid;
};

struct trace {
    struct trace_end from, to;
    const struct row *devices[TOPOLOGY_HOP_LIMIT];
    unsigned ports[TOPOLOGY_HOP_LIMIT], hops, lids;
    /* A phrase, or NULL if it arrives. */
    char *problem;
    bool awaited;
};

static bool is_switch(const struct row *device)
{
    return row_is(device, DEVICE_TYPE, DEVICE_IS_SWITCH);
}

/* Of a host's ports, one that is up comes first, and then the one of the lowest card. */
static bool comes_before(const struct row *port, const struct row *other)
{
    int order = row_is(other, PORT_STATE, LINK_ACTIVE) - row_is(port, PORT_STATE, LINK_ACTIVE);
    return !other || (order ? order
                            : text_compare_natural(row_string(port, PORT_SHORT_NAME),
                                                   row_string(other, PORT_SHORT_NAME))) < 0;
}

/* A host, a device or a LID. Where the other end is known, only a port of its subnet will do. */
static struct trace_end find_end(const struct live *live, const char *name, const struct trace_end *other)
{
    const struct row *device = device_named(live->model, name), *found = NULL;
    const struct row *subnet = other->port ? port_subnet(other->port) : NULL;
    uint64_t lid = 0;

    text_to_uint(name, 10, &lid);
    model_each (port, live->model, KIND_PORT) {
        uint64_t base = row_uint(port, PORT_LID);
        bool better =
            lid ? base && base <= lid && lid - base < MOST_LIDS_OF_A_PORT && base > row_uint(found, PORT_LID)
                : (row_parent(port) == device ||
                   (row_text(port, PORT_NODE) && hostlist_same_host(row_text(port, PORT_NODE), name))) &&
                      comes_before(port, found);
        if (better && row_is(port, PORT_ORIGIN, ORIGIN_SWEEP) && (!subnet || subnet == port_subnet(port)))
            found = port;
    }
    return (struct trace_end){found, (unsigned)(lid ? lid : row_uint(found, PORT_LID))};
}

/* Gives the device beyond the port. NULL if the route has arrived there, or cannot go on. */
static const struct row *cross(struct trace *trace, const struct row *port)
{
    const struct row *peer = port_peer(port);

    if (!peer || row_int(port, PORT_STATE) == LINK_DOWN)
        trace->problem = mem_printf("the link of " P_DEVICE "/%u is down", row_string(port, PORT_SHORT_NAME),
                                    (unsigned)row_uint(port, PORT_NUMBER));
    else if (is_switch(row_parent(peer)))
        return row_parent(peer);
    else if (peer != trace->to.port)
        trace->problem = mem_printf("LID %u leads to " P_DEVICE " instead", trace->to.lid,
                                    row_string(peer, PORT_SHORT_NAME));
    return NULL;
}

static const struct row *forward(struct trace *trace, const struct live *live, const struct row *device,
                                 uint64_t not_before_ms)
{
    uint64_t guid = row_uint(device, DEVICE_GUID);
    const char *name = device_short_name(device);
    struct forwarding *tables = fabric_forwarding(live, guid);

    for (unsigned hop = 0; hop < trace->hops && !trace->problem; hop++)
        if (trace->devices[hop] == device || trace->hops == TOPOLOGY_HOP_LIMIT)
            trace->problem = mem_printf("the route loops: it comes back to " P_DEVICE, name);
    if (trace->problem)
        return NULL;

    int number = tables ? forwarding_exit(tables, guid, trace->to.lid, not_before_ms) : EXIT_PORT_UNKNOWN;
    const struct row *port = number > 0 ? model_port(live->model, guid, (unsigned)number) : NULL;
    trace->awaited = number == EXIT_PORT_AWAITED;
    trace->lids = tables ? 1U << tables->lmc : 1;
    if (number == EXIT_PORT_UNKNOWN) {
        trace->problem = mem_printf(
            "the forwarding table of " P_DEVICE " cannot be read%s", name,
            tables && tables->available ? "" : ": that takes a running fabtop-fabric of this release");
    } else if (port || (number == 0 && device == row_parent(trace->to.port))) {
        trace->devices[trace->hops] = device;
        trace->ports[trace->hops++] = (unsigned)number;
    } else if (!trace->awaited) {
        trace->problem = number == TABLE_NO_ROUTE
                             ? mem_printf(P_DEVICE " has no entry for LID %u", name, trace->to.lid)
                             : mem_printf(P_DEVICE " sends LID %u to port %d, which leads nowhere", name,
                                          trace->to.lid, number);
    }
    return port ? cross(trace, port) : NULL;
}

static void follow(struct trace *trace, const struct live *live, uint64_t not_before_ms)
{
    const struct row *at = row_parent(trace->from.port);

    if (!trace->to.lid)
        trace->problem = mem_printf(P_DEVICE " has no LID", row_string(trace->to.port, PORT_SHORT_NAME));
    if (trace->problem || trace->from.port == trace->to.port)
        return;
    for (at = is_switch(at) ? at : cross(trace, trace->from.port); at;)
        at = forward(trace, live, at, not_before_ms);
}

static void put_trace(struct model *model, struct key key, const struct trace *trace)
{
    struct row *route = update_row(model, KIND_ROUTE, &key);

    update_text(route, ROUTE_PROBLEM, trace->problem);
    if (trace->from.port && trace->to.port) {
        update_uint(route, ROUTE_GUID, row_uint(trace->from.port, PORT_GUID));
        update_uint(route, ROUTE_PORT,
                    is_switch(row_parent(trace->from.port)) ? 0 : row_uint(trace->from.port, PORT_NUMBER));
        update_uint(route, ROUTE_LID, trace->to.lid);
        update_uint(route, ROUTE_LIDS, trace->lids);
    } else {
        update_state(route, ROUTE_GUID, VALUE_UNKNOWN);
    }
    update_mark(model, route, KIND_HOP);
    for (; key.number[1] < trace->hops; key.number[1]++) {
        struct row *hop = update_row(model, KIND_HOP, &key);
        update_uint(hop, HOP_GUID, row_uint(trace->devices[key.number[1]], DEVICE_GUID));
        update_uint(hop, HOP_PORT, trace->ports[key.number[1]]);
    }
    update_sweep(model, route, KIND_HOP);
}

/* Its first text is for the caller to free. */
static struct key split_pair(const char *pair)
{
    char *from = mem_strdup(pair), *to = from;
    strsep(&to, "\t");
    return (struct key){.text = {from, to ? to : ""}};
}

bool trace_update(const struct live *live, const char *pair, uint64_t not_before_ms)
{
    struct key key = split_pair(pair);
    struct trace_end any = {0}, to = find_end(live, key.text[1], &any),
                     from = find_end(live, key.text[0], &to);

    if (!from.port && to.port && (from = find_end(live, key.text[0], &any)).port)
        to = find_end(live, key.text[1], &from);

    struct trace ways[2] = {{.from = from, .to = to}, {.from = to, .to = from}};
    for (size_t back = 0; back < COUNT_OF(ways); back++) {
        if (from.port && to.port)
            follow(&ways[back], live, not_before_ms);
        else
            ways[back].problem =
                mem_printf("the fabric has no host, switch or LID " P_PRIVATE, key.text[to.port ? 0 : 1]);
    }

    bool known = !ways[0].awaited && !ways[1].awaited;
    for (; key.number[0] < COUNT_OF(ways); key.number[0]++) {
        if (known)
            put_trace(live->model, key, &ways[key.number[0]]);
        free(ways[key.number[0]].problem);
    }
    free((char *)key.text[0]);
    return known;
}

void trace_remove(const struct live *live, const char *pair)
{
    struct key key = split_pair(pair);
    for (; key.number[0] <= 1; key.number[0]++)
        update_remove(model_find(live->model, KIND_ROUTE, &key));
    free((char *)key.text[0]);
}
