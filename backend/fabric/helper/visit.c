/* One visit to a switch, or to the local HCA, by directed route: make sure that the route still leads to it,
 * read its ports, and ask what is at the far end of each cable. */
#include "fabric/helper/helper.h"

#include <infiniband/mad.h>
#include <string.h>

/* A cable through which nothing answers is tried in one pass of so many, as each try waits out a timeout. */
enum {
    MUTE_RETRY_PASSES = 8
};

static void ask(struct helper *helper, struct query query, const struct fabric_port *through)
{
    query.route = helper->patrol.route;
    if (through)
        query.route.ports[++query.route.hops] = through->number;
    query.context = helper;
    helper->patrol.pending++;
    pipeline_add(&helper->pipeline, &query);
}

/* A port that no route can leave by is asked through its cable. */
static void ask_port(struct helper *helper, struct fabric_port *port, uint16_t attribute, query_done *done)
{
    bool here = port->device == helper->patrol.device && topology_forwards(&helper->topology, port);
    uint8_t select = attribute == IB_ATTR_NODE_DESC ? 0 : port->number;

    ask(helper, (struct query){.attribute = attribute, .select = select, .done = done, .port = port},
        here ? NULL : port->peer);
}

/* Every callback ends with this. */
static void answered(struct helper *helper)
{
    if (!--helper->patrol.pending)
        helper->patrol.device = NULL;
}

static void on_description(const struct query *query, enum answer answer, uint8_t *data)
{
    if (answer == ANSWER_OK)
        decode_description(data, query->port->device);
    answered(query->context);
}

static void set_down(struct fabric_port *port)
{
    port->facts.state = LINK_DOWN;
    port->facts.width = port->facts.speed = RATE_UNKNOWN;
    if (port->facts.physical != PHYSICAL_DISABLED)
        port->facts.physical = PHYSICAL_POLLING;
    port->mute = false;
    port_state(port)->fec = FEC_UNKNOWN;
}

/* The end that it was cabled to remembers it, and is down until it is seen to be otherwise. */
static void displace_peer(struct helper *helper, struct fabric_port *port)
{
    if (!topology_linked(port))
        return;
    set_down(port->peer);
    port_state(port->peer)->checked = true;
    patrol_hurry(helper, port->peer);
}

static void on_port_info(const struct query *query, enum answer answer, uint8_t *data);

static void meet_peer(struct helper *helper, struct fabric_port *port, struct fabric_port *far)
{
    bool news = port->peer != far || far->peer != port || far->facts.state == LINK_DOWN || port->mute;

    if (port->peer != far || far->peer != port) {
        displace_peer(helper, port);
        displace_peer(helper, far);
        port->peer = far;
        far->peer = port;
    }
    if (news) {
        port->mute = far->mute = false;
        far->facts.state = port->facts.state;
        far->facts.physical = port->facts.physical;
        far->facts.width = port->facts.width;
        far->facts.speed = port->facts.speed;
        helper->patrol.routes_stale = true;
        patrol_hurry(helper, far);
    }
    if (!topology_forwards(&helper->topology, far)) {
        ask_port(helper, far, IB_ATTR_PORT_INFO, on_port_info);
        ask_port(helper, far, IB_ATTR_NODE_DESC, on_description);
    }
}

static struct fabric_port *add_far_end(struct helper *helper, uint8_t *data)
{
    struct node_info info = decode_node_info(data);

    if (!info.local_port || info.local_port > info.port_count)
        return NULL;

    struct fabric_device *device = topology_add(&helper->topology, info.guid, info.type, info.port_count);

    if (!helper_check_size(helper) || !device)
        return NULL;
    device->vendor = info.vendor;
    device->model = info.model;
    return &device->ports[info.local_port];
}

static void on_far_end(const struct query *query, enum answer answer, uint8_t *data)
{
    struct helper *helper = query->context;
    struct fabric_port *port = query->port, *far = answer == ANSWER_OK ? add_far_end(helper, data) : NULL;

    if (far && far != port) {
        meet_peer(helper, port, far);
    } else if (!port->mute) {
        port->mute = true;
        helper->patrol.routes_stale = true;
    }
    answered(helper);
}

/* One end of each link looks after it. */
static bool looks_after_link(const struct helper *helper, const struct fabric_port *port)
{
    const struct fabric_port *peer = port->peer;

    if (!topology_linked(port) || !topology_forwards(&helper->topology, peer) || !peer->device->reachable)
        return true;
    return port->device == peer->device ? port->number < peer->number
                                        : port->device->guid < peer->device->guid;
}

static void check_far_end(struct helper *helper, struct fabric_port *port, bool changed)
{
    const struct patrol *patrol = &helper->patrol;
    bool silent = topology_linked(port) && silent_has(port->peer);
    bool due = changed || (patrol->thorough && looks_after_link(helper, port));

    if (port->mute)
        due = changed || (topology_linked(port) && !silent) ||
              (patrol->pass + port->number) % MUTE_RETRY_PASSES == 0;
    else if (!topology_linked(port))
        due = true;
    if (due)
        ask(helper,
            (struct query){.attribute = IB_ATTR_NODE_INFO,
                           .done = on_far_end,
                           .port = port,
                           .tries = port->mute || silent ? 1 : 0},
            port);
}

static void follow_down(struct helper *helper, struct fabric_port *port)
{
    port->mute = false;
    if (port == helper->topology.root)
        helper_fail(&helper->failure, "Check this host's cable, or choose another port with -C and -P.",
                    "the local InfiniBand port has gone down");
    if (!topology_linked(port))
        return;
    if (port->peer->facts.state != LINK_DOWN) {
        set_down(port->peer);
        patrol_hurry(helper, port->peer);
    }
    if (!topology_forwards(&helper->topology, port->peer))
        port_state(port->peer)->checked = true;
}

static void take_facts(struct helper *helper, struct fabric_port *port)
{
    struct port_state *state = port_state(port);
    bool changed = memcmp(&port->facts, &state->arriving, sizeof port->facts) != 0;
    bool suspect = state->suspect || (!state->checked && looks_after_link(helper, port));

    if ((port->facts.state == LINK_DOWN) != (state->arriving.state == LINK_DOWN))
        helper->patrol.routes_stale = true;
    if (changed)
        state->fec = FEC_UNKNOWN;
    port->facts = state->arriving;
    state->checked = true;
    state->suspect = false;
    if (!topology_forwards(&helper->topology, port))
        return;
    if (changed && topology_linked(port))
        patrol_hurry(helper, port->peer);
    if (port->facts.state == LINK_DOWN)
        follow_down(helper, port);
    else
        check_far_end(helper, port, changed || suspect);
}

static void on_fdr10(const struct query *query, enum answer answer, uint8_t *data)
{
    struct port_state *state = port_state(query->port);
    const struct port_facts *known = &query->port->facts;
    struct fdr10 as_before = {known->speeds_supported >> SPEED_FDR10 & 1,
                              known->speeds_enabled >> SPEED_FDR10 & 1, known->speed == SPEED_FDR10};

    if (answer != ANSWER_REFUSED)
        apply_fdr10(&state->arriving, answer == ANSWER_OK ? decode_fdr10(data) : as_before);
    take_facts(query->context, query->port);
    answered(query->context);
}

static void take_address(struct fabric_port *holder, uint8_t *data)
{
    struct port_state *state = port_state(holder);

    state->abilities = decode_port_abilities(data);
    holder->facts.lid = decode_port_info(data, &state->abilities).lid;
    if (!holder->number) {
        device_each_port(port, holder->device) port->facts.lid = holder->facts.lid;
    }
    if (state->target)
        state->target->lid_wrong = false;
}

/* ibsim leaves the far end of a disabled port looking up. */
static bool peer_is_disabled(const struct fabric_port *port)
{
    return topology_linked(port) && port->peer->facts.physical == PHYSICAL_DISABLED &&
           port->peer->device->reachable && port_state(port->peer)->checked;
}

static void on_port_info(const struct query *query, enum answer answer, uint8_t *data)
{
    struct helper *helper = query->context;
    struct fabric_port *port = query->port, *holder = management_port(port);
    struct port_facts *facts = &port_state(port)->arriving;

    if (answer == ANSWER_OK) {
        if (holder == port)
            take_address(port, data);
        *facts = decode_port_info(data, &port_state(holder)->abilities);
        facts->lid = holder->facts.lid;
        if (facts->state != LINK_DOWN && peer_is_disabled(port)) {
            facts->state = LINK_DOWN;
            facts->physical = PHYSICAL_POLLING;
            facts->width = facts->speed = RATE_UNKNOWN;
        }
        if (may_be_fdr10(port->device, facts))
            ask_port(helper, port, IB_ATTR_MLNX_EXT_PORT_INFO, on_fdr10);
        else
            take_facts(helper, port);
    }
    answered(helper);
}

static void check_ports(struct helper *helper, struct fabric_device *device)
{
    const struct patrol *patrol = &helper->patrol;

    device_state(device)->urgent = false;
    device_each_port(port, device)
    {
        struct port_state *state = port_state(port);
        bool routine = patrol->thorough || !state->checked || port->mute ||
                       port->facts.state != LINK_ACTIVE || looks_after_link(helper, port);

        if (topology_forwards(&helper->topology, port) && (state->urgent || (patrol->whole && routine)))
            ask_port(helper, port, IB_ATTR_PORT_INFO, on_port_info);
        state->urgent = false;
    }
}

static void on_switch_address(const struct query *query, enum answer answer, uint8_t *data)
{
    if (answer == ANSWER_OK) {
        take_address(query->port, data);
        check_ports(query->context, query->port->device);
    }
    answered(query->context);
}

/* Any cable on the way may be the cause. */
static void doubt_route(struct helper *helper, struct fabric_device *device)
{
    if (!device->entry) {
        helper_fail(&helper->failure, "If the subnet has an M_Key, set m_key in the config.",
                    "the local HCA does not answer management queries");
        return;
    }
    device->entry->peer->mute = true;
    helper->patrol.routes_stale = true;
    for (const struct fabric_device *at = device; at->entry; at = at->entry->peer->device) {
        port_state(at->entry->peer)->suspect = true;
        patrol_hurry(helper, at->entry->peer);
    }
    device_each_port(port, device)
    {
        if (helper->patrol.whole)
            patrol_hurry(helper, port);
    }
}

static void on_identity(const struct query *query, enum answer answer, uint8_t *data)
{
    struct helper *helper = query->context;
    struct fabric_port *holder = query->port;
    struct fabric_device *device = holder->device;

    if (answer != ANSWER_OK || decode_node_info(data).guid != device->guid) {
        /* The routes of this moment, which the walk back needs, may be newer than the visit's. */
        patrol_reroute(helper);
        if (device->reachable)
            doubt_route(helper, device);
    } else {
        if (holder->number)
            check_ports(helper, device);
        else
            ask_port(helper, holder, IB_ATTR_PORT_INFO, on_switch_address);
        if (!*device->description || (helper->patrol.whole && helper->patrol.thorough))
            ask_port(helper, holder, IB_ATTR_NODE_DESC, on_description);
    }
    answered(helper);
}

void visit_start(struct helper *helper, struct fabric_device *device, bool whole)
{
    struct fabric_port *holder = device->type == DEVICE_IS_SWITCH ? &device->ports[0] : helper->topology.root;
    bool doubted = device->entry && silent_has(holder);

    helper->patrol.device = device;
    helper->patrol.whole = whole;
    route_to(&helper->topology, holder, &helper->patrol.route);
    ask(helper,
        (struct query){.attribute = IB_ATTR_NODE_INFO, .done = on_identity, .port = holder, .tries = doubted},
        NULL);
}
