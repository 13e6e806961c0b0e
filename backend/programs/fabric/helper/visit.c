/* One visit to a switch, or to the local HCA, by directed route: make sure that the route still leads to it,
 * read its ports, and ask what is at the far end of each cable. A visit that meets a delay goes on beside the
 * next ones. */
#include "programs/fabric/helper/helper.h"

#include <infiniband/mad.h>
#include <stdlib.h>
#include <string.h>

/* A cable through which nothing answers is tried in one pass of so many, as each try waits out a timeout. */
enum {
    MUTE_RETRY_PASSES = 8
};

static struct fabric_port *holder_of(const struct visit *visit)
{
    return visit->device->type == DEVICE_IS_SWITCH ? &visit->device->ports[0] : visit->helper->topology.root;
}

static bool route_holds(const struct visit *visit)
{
    struct mad_route route;

    link_check_reroute(visit->helper);
    return route_to(&visit->helper->topology, holder_of(visit), &route) &&
           memcmp(&route, &visit->route, sizeof route) == 0;
}

/* Any cable on the way may be the cause. */
static void suspect_route(struct helper *helper, const struct fabric_device *device)
{
    for (const struct fabric_device *at = device; at->entry; at = at->entry->peer->device) {
        port_state(at->entry->peer)->suspect = true;
        link_check_hurry(helper, at->entry->peer);
    }
}

static void stop_holding_up(const struct visit *visit)
{
    if (visit->helper->checks.prompt == visit)
        visit->helper->checks.prompt = NULL;
}

static bool is_wanted(const struct query *query)
{
    struct visit *visit = query->context;
    bool beyond = query->route.hops > visit->route.hops;

    if (query->misses)
        stop_holding_up(visit);
    if (visit->helper->checks.prompt == visit)
        return true;
    if (!route_holds(visit) || (beyond && query->port->facts.state == LINK_DOWN))
        return false;
    if (query->misses && !beyond && !visit->doubted) {
        visit->doubted = true;
        suspect_route(visit->helper, visit->device);
    }
    return true;
}

/* The query has its route and responder. */
static void add_query(struct visit *visit, struct query query)
{
    query.context = visit;
    query.is_wanted = is_wanted;
    query.urgent = visit->depth == VISIT_URGENT && !(query.pace && query.pace->slow_ms);
    visit->pending++;
    if (pipeline_is_patient(&visit->helper->pipeline, &query))
        stop_holding_up(visit);
    pipeline_add(&visit->helper->pipeline, &query);
}

static void ask(struct visit *visit, struct query query, const struct fabric_port *through)
{
    query.route = visit->route;
    if (through)
        query.route.ports[++query.route.hops] = through->number;
    address_smp(visit->helper, &query, through ? through : holder_of(visit), through != NULL);
    add_query(visit, query);
}

/* A port that no route can leave by is asked through its cable. */
static void ask_port(struct visit *visit, struct fabric_port *port, uint16_t attribute, query_done *done)
{
    bool here = port->device == visit->device && topology_forwards(&visit->helper->topology, port);
    uint8_t select = attribute == IB_ATTR_NODE_DESC ? 0 : port->number;

    ask(visit, (struct query){.attribute = attribute, .select = select, .done = done, .port = port},
        here ? NULL : port->peer);
}

/* Every callback ends with this. */
static void answered(struct visit *visit)
{
    if (--visit->pending)
        return;
    stop_holding_up(visit);
    vec_remove(&visit->helper->checks.visits, visit);
    free(visit);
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
    link_check_hurry(helper, port->peer);
}

static void on_port_info(const struct query *query, enum answer answer, uint8_t *data);

static void meet_peer(struct visit *visit, struct fabric_port *port, struct fabric_port *far)
{
    struct helper *helper = visit->helper;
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
        helper->checks.routes_stale = true;
        link_check_hurry(helper, far);
    }
    if (!topology_forwards(&helper->topology, far)) {
        ask_port(visit, far, IB_ATTR_PORT_INFO, on_port_info);
        ask_port(visit, far, IB_ATTR_NODE_DESC, on_description);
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
    port_state(management_port(&device->ports[info.local_port]))->guid = info.port_guid;
    return &device->ports[info.local_port];
}

static void on_far_end(const struct query *query, enum answer answer, uint8_t *data)
{
    struct visit *visit = query->context;
    struct helper *helper = visit->helper;
    struct fabric_port *port = query->port;
    bool up = port->facts.state != LINK_DOWN;
    struct fabric_port *far = up && answer == ANSWER_OK ? add_far_end(helper, data) : NULL;

    port_state(port)->asking_far_end = false;
    if (far && far != port) {
        meet_peer(visit, port, far);
    } else if (up && !route_holds(visit)) {
        port_state(port)->suspect = true;
        link_check_hurry(helper, port);
    } else if (up && !port->mute) {
        port->mute = true;
        helper->checks.routes_stale = true;
    }
    answered(visit);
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

static void check_far_end(struct visit *visit, struct fabric_port *port, bool changed)
{
    struct helper *helper = visit->helper;
    bool silent = topology_linked(port) && silent_has(port->peer);
    bool due = changed || !topology_linked(port) ||
               (visit->depth == VISIT_THOROUGH && looks_after_link(helper, port));
    struct query query = {.attribute = IB_ATTR_NODE_INFO, .done = on_far_end, .port = port};

    if (port->mute) {
        due = changed || (topology_linked(port) && !silent) ||
              (helper->checks.pass + port->number) % MUTE_RETRY_PASSES == 0;
        /* It may only be slow, but there may be a crowd of them. */
        query.timeout_ms = pipeline_has_patience(&helper->pipeline) ? PATIENT_TIMEOUT_MS : 0;
    }
    query.tries = port->mute || silent;
    if (due && !port_state(port)->asking_far_end) {
        port_state(port)->asking_far_end = true;
        ask(visit, query, port);
    }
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
        link_check_hurry(helper, port->peer);
    }
    if (!topology_forwards(&helper->topology, port->peer))
        port_state(port->peer)->checked = true;
}

static void take_facts(struct visit *visit, struct fabric_port *port)
{
    struct helper *helper = visit->helper;
    struct port_state *state = port_state(port);
    bool changed = memcmp(&port->facts, &state->arriving, sizeof port->facts) != 0;
    bool suspect = state->suspect || (!state->checked && looks_after_link(helper, port));

    if ((port->facts.state == LINK_DOWN) != (state->arriving.state == LINK_DOWN))
        helper->checks.routes_stale = true;
    if (changed)
        state->fec = FEC_UNKNOWN;
    port->facts = state->arriving;
    state->checked = true;
    state->suspect = false;
    if (!topology_forwards(&helper->topology, port))
        return;
    if (changed && topology_linked(port))
        link_check_hurry(helper, port->peer);
    if (port->facts.state == LINK_DOWN)
        follow_down(helper, port);
    else
        check_far_end(visit, port, changed || suspect);
}

/* Whatever made the port urgent meanwhile may have come after the reply was made. */
static void port_answered(struct visit *visit, struct fabric_port *port)
{
    port_state(port)->asking = false;
    if (port_state(port)->urgent || (visit->helper->checks.prompt != visit && !route_holds(visit)))
        link_check_hurry(visit->helper, port);
    answered(visit);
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
    port_answered(query->context, query->port);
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
    struct visit *visit = query->context;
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
        if (may_be_fdr10(port->device, facts)) {
            add_query(visit, (struct query){.route = query->route,
                                            .pace = query->pace,
                                            .m_keys = {query->m_keys[0], query->m_keys[1]},
                                            .attribute = IB_ATTR_MLNX_EXT_PORT_INFO,
                                            .select = port->number,
                                            .done = on_fdr10,
                                            .port = port});
            answered(visit);
            return;
        }
        take_facts(visit, port);
    }
    port_answered(visit, port);
}

/* A host that loses its link stops answering sweeps, which has the link checked at once. */
static bool sweeps_show_loss(const struct helper *helper, const struct fabric_port *port)
{
    const struct sweep_target *far = topology_linked(port) ? target_of(port->peer) : NULL;

    return far && far->lid && !far->silent && !topology_forwards(&helper->topology, port->peer);
}

bool visit_reads(const struct helper *helper, const struct fabric_port *port, enum visit_depth depth)
{
    const struct port_state *state = port_state(port);

    if (!topology_forwards(&helper->topology, port))
        return false;
    if (state->urgent || depth == VISIT_URGENT)
        return state->urgent;
    /* The first pass only completes what discovery left open, or what was remembered. */
    if (!state->checked || !helper->checks.surveyed)
        return !state->checked;
    if (depth == VISIT_THOROUGH || port->mute)
        return true;
    return port->peer && looks_after_link(helper, port) &&
           (depth == VISIT_LINKS || port->facts.state != LINK_ACTIVE || !sweeps_show_loss(helper, port));
}

static void check_ports(struct visit *visit)
{
    device_state(visit->device)->urgent = false;
    device_each_port(port, visit->device)
    {
        struct port_state *state = port_state(port);

        if (state->asking || !visit_reads(visit->helper, port, visit->depth))
            continue;
        state->urgent = false;
        state->asking = true;
        ask_port(visit, port, IB_ATTR_PORT_INFO, on_port_info);
    }
}

static void end_identifying(struct visit *visit)
{
    struct device_state *state = device_state(visit->device);

    state->identifying = false;
    visit->helper->checks.has_urgent |= state->urgent;
    answered(visit);
}

static void doubt_route(struct visit *visit)
{
    struct helper *helper = visit->helper;
    struct fabric_device *device = visit->device;

    device_each_port(port, device)
    {
        if (visit_reads(helper, port, visit->depth))
            link_check_hurry(helper, port);
    }
    if (!route_holds(visit))
        return;
    if (!device->entry) {
        helper_fail(&helper->failure, "If the subnet has an M_Key, set m_key or guid2mkey in the config.",
                    "the local HCA does not answer management queries");
        return;
    }
    device->entry->peer->mute = true;
    helper->checks.routes_stale = true;
    suspect_route(helper, device);
}

static void on_switch_address(const struct query *query, enum answer answer, uint8_t *data)
{
    if (answer == ANSWER_OK) {
        take_address(query->port, data);
        check_ports(query->context);
    }
    end_identifying(query->context);
}

static void on_identity(const struct query *query, enum answer answer, uint8_t *data)
{
    struct visit *visit = query->context;
    struct fabric_port *holder = query->port;

    if (answer != ANSWER_OK || decode_node_info(data).guid != visit->device->guid) {
        doubt_route(visit);
        end_identifying(visit);
        return;
    }
    if (!*visit->device->description || visit->depth == VISIT_THOROUGH)
        ask_port(visit, holder, IB_ATTR_NODE_DESC, on_description);
    /* A switch's LID changes rarely, and then its counters fall silent, which makes its ports urgent. */
    if (!holder->number && (visit->depth == VISIT_THOROUGH || device_state(visit->device)->urgent ||
                            !holder->facts.lid || silent_has(holder))) {
        ask_port(visit, holder, IB_ATTR_PORT_INFO, on_switch_address);
        answered(visit);
        return;
    }
    check_ports(visit);
    end_identifying(visit);
}

void visit_start(struct helper *helper, struct fabric_device *device, enum visit_depth depth)
{
    struct visit *visit = mem_new(1, sizeof *visit);

    *visit = (struct visit){.helper = helper, .device = device, .depth = depth};
    vec_push(&helper->checks.visits, visit);
    helper->checks.prompt = visit;
    device_state(device)->identifying = true;
    route_to(&helper->topology, holder_of(visit), &visit->route);
    ask(visit, (struct query){.attribute = IB_ATTR_NODE_INFO, .done = on_identity, .port = holder_of(visit)},
        NULL);
}
