#include "programs/fabric/helper/helper.h"

#include <stdlib.h>

enum {
    /* One action may name every port. */
    COMMAND_QUEUE_LIMIT = TOPOLOGY_PORT_LIMIT,
    /* Arrivals handled between two looks at everything else. */
    BATCH = 64,
    RECEIVE_WAIT_MS = 5,
    ALIVE_US = 250000,
    REFRESH_US = 10 * SECOND_US,
};

struct device_state *device_state(struct fabric_device *device)
{
    if (!device->state)
        device->state =
            mem_new(1, sizeof(struct device_state) + (device->port_count + 1) * sizeof(struct port_state));
    return device->state;
}

struct port_state *port_state(const struct fabric_port *port)
{
    return &device_state(port->device)->ports[port->number];
}

struct fabric_port *management_port(const struct fabric_port *port)
{
    return &port->device->ports[port->device->type == DEVICE_IS_SWITCH ? 0 : port->number];
}

bool route_to(const struct topology *topology, const struct fabric_port *port, struct mad_route *route)
{
    const struct fabric_port *last = NULL;

    *route = (struct mad_route){0};
    if (!topology_forwards(topology, port)) {
        last = port->peer;
        if (!topology_linked(port) || !topology_forwards(topology, last) || last->mute ||
            last->facts.state == LINK_DOWN)
            return false;
        port = last;
    }
    if (!port->device->reachable)
        return false;
    route->hops = (uint8_t)port->device->hops;
    for (const struct fabric_device *at = port->device; at->entry; at = at->entry->peer->device)
        route->ports[at->hops] = at->entry->peer->number;
    if (last)
        route->ports[++route->hops] = last->number;
    return true;
}

/* Until NodeInfo has told, the node's GUID will do for a switch and for ConnectX-4 and later. Older cards add
 * the port's number. */
static uint64_t port_guid(const struct helper *helper, const struct fabric_port *port)
{
    const struct fabric_port *holder = management_port(port);
    uint64_t guid = port->device->guid;

    if (port_state(holder)->guid)
        return port_state(holder)->guid;
    return m_keys_key(&helper->m_keys, guid) ? guid : guid + holder->number;
}

void address_smp(const struct helper *helper, struct query *query, const struct fabric_port *port,
                 bool beyond)
{
    const struct fabric_port *responder = !beyond ? port : topology_linked(port) ? port->peer : NULL;
    uint64_t keys[] = {
        responder ? m_keys_key(&helper->m_keys, port_guid(helper, responder)) : 0,
        beyond ? m_keys_key(&helper->m_keys,
                            m_keys_neighbour(&helper->m_keys, port_guid(helper, port), port->number))
               : 0,
        helper->settings.m_key,
    };

    query->pace = responder ? &device_state(responder->device)->pace : NULL;
    query->m_keys[0] = query->m_keys[1] = 0;
    /* The cable may have been moved, or the file be out of date, so the next best key is tried too. */
    for (size_t i = COUNT_OF(keys); i-- > 0;) {
        if (keys[i] && keys[i] != query->m_keys[0]) {
            query->m_keys[1] = query->m_keys[0] ? query->m_keys[0] : keys[i];
            query->m_keys[0] = keys[i];
        }
    }
}

const struct fabric_port *first_plane(const struct fabric_port *holder)
{
    for (const struct fabric_port *port = holder->device->ports + 1; port < holder; port++) {
        if (port->facts.lid == holder->facts.lid && port->facts.state == LINK_ACTIVE)
            return port;
    }
    return holder;
}

/* Any plane may answer for the others. */
bool is_identity_of(const struct fabric_port *holder, uint8_t *node_info)
{
    const struct fabric_device *device = holder->device;
    struct node_info info = decode_node_info(node_info);

    return info.guid == device->guid &&
           (!holder->number || (info.local_port && info.local_port <= device->port_count &&
                                device->ports[info.local_port].facts.lid == holder->facts.lid));
}

bool helper_fail(struct failure *failure, const char *fix, const char *format, ...)
{
    char *text = mem_format_arguments(format);
    failure->fix = fix;
    error_set(&failure->problem, "%s", text);
    free(text);
    return false;
}

bool helper_check_size(struct helper *helper)
{
    struct error error;

    return topology_fits(&helper->topology, &error) ||
           helper_fail(&helper->failure, "Pass --no-fabric, and each node's agent reads its own ports.", "%s",
                       error.text);
}

static bool queue_command(struct helper *helper, struct cursor *payload, struct error *error)
{
    struct port_command command;

    if (!protocol_read_command(payload, &command) || helper->commands.queue.count >= COMMAND_QUEUE_LIMIT)
        return error_set(error, "a bad command, or more than %d", COMMAND_QUEUE_LIMIT);

    struct port_command *copy = mem_new(1, sizeof *copy);

    *copy = command;
    vec_push(&helper->commands.queue, copy);
    return true;
}

bool helper_receive(void *context, uint8_t type, struct cursor *payload, struct error *error)
{
    struct helper *helper = context;

    if (!helper->greeted) {
        helper->greeted = type == FABRIC_HELLO && protocol_read_hello(payload, error);
        return helper->greeted || (type != FABRIC_HELLO && error_set(error, "no greeting"));
    }
    if (!helper->configured) {
        helper->configured = type == FABRIC_SETTINGS && protocol_read_settings(payload, &helper->settings);
        return helper->configured || error_set(error, "bad settings");
    }
    if (type == FABRIC_TOPOLOGY && !helper->started && !helper->sweep.wanted)
        return topology_decode(&helper->topology, payload, error);
    if (type == FABRIC_COMMAND)
        return queue_command(helper, payload, error);
    if (type == FABRIC_TABLES)
        return tables_take_request(helper, payload, error);
    if (type != FABRIC_SWEEP)
        return error_set(error, "a message of type %u out of turn", type);
    helper->sweep.wanted = true;
    return true;
}

bool helper_adopt_topology(struct helper *helper, uint64_t guid, unsigned port)
{
    struct fabric_port *root = topology_port(&helper->topology, guid, port);

    if (!root || root != helper->topology.root) {
        topology_free(&helper->topology);
        return false;
    }
    helper->checks.remembered = helper->topology.devices.count;
    vec_each (struct fabric_device *, device, &helper->topology.devices) {
        device_each_port(each, device)
        {
            each->mute = false;
            if (device->type == DEVICE_IS_SWITCH && each->peer)
                device->ports[0].facts.lid = each->facts.lid;
        }
    }
    return true;
}

void helper_start(struct helper *helper, struct mad_transport *transport)
{
    helper->pipeline.transport = transport;
    helper->pipeline.settings = &helper->settings;
    helper->pipeline.now_us = helper->last_word_us = helper->sweep.wanted_us = transport->now_us(transport);
    helper->started = true;
    topology_route(&helper->topology);
    vec_each (struct fabric_device *, device, &helper->topology.devices)
        device_state(device)->was_reachable = device->reachable;
}

static uint64_t earlier(uint64_t left, uint64_t right)
{
    return left < right ? left : right;
}

/* A console that was suspended asks for nothing, and then the fabric is left in peace. */
static bool is_abandoned(const struct helper *helper)
{
    uint64_t patience_us = 3 * UINT64_C(1000) * helper->settings.delay_ms + UINT64_C(30) * SECOND_US;

    return !helper->sweep.wanted && !helper->sweep.running && !helper->commands.queue.count &&
           !helper->tables.requests.length && helper->pipeline.now_us > helper->sweep.wanted_us + patience_us;
}

static uint64_t start_work(struct helper *helper)
{
    uint64_t now_us = helper->pipeline.now_us, next_us = now_us + SECOND_US;

    if (is_abandoned(helper))
        return next_us;
    if (now_us >= helper->next_refresh_us) {
        struct mad_transport *transport = helper->pipeline.transport;

        helper->next_refresh_us = now_us + REFRESH_US;
        helper->limited_member = !transport->join_default_partition(transport);
        m_keys_refresh(&helper->m_keys);
    }
    helper->pipeline.all_patient = !helper->checks.surveyed;
    commands_step(helper);
    next_us = earlier(next_us, link_check_step(helper));
    next_us = earlier(next_us, poll_step(helper));
    next_us = earlier(next_us, silent_step(helper));
    next_us = earlier(next_us, sweep_step(helper));
    tables_step(helper);
    if (!helper->sweep.wanted && !helper->sweep.running)
        helper->last_word_us = now_us;
    else if (now_us > helper->last_word_us + ALIVE_US)
        report_signal(helper, FABRIC_ALIVE);
    return next_us;
}

unsigned helper_step(struct helper *helper)
{
    struct pipeline *pipeline = &helper->pipeline;

    pipeline->now_us = pipeline->transport->now_us(pipeline->transport);

    uint64_t next_us = start_work(helper), start_us = pipeline->now_us;

    if (pipeline_idle(pipeline))
        return next_us > start_us ? (unsigned)((next_us - start_us + 999) / 1000) : 0;
    if (helper->out.length)
        return 0;
    /* Only the first waits: a reply may have ended a sweep or a visit while a silent device is being asked.
     */
    for (int i = 0; i < BATCH && pipeline_run(pipeline, i ? 0 : RECEIVE_WAIT_MS); i++)
        continue;
    if (pipeline->broken)
        helper_fail(&helper->failure, "Check the HCA and its driver with ibstat and dmesg.",
                    "the local HCA has stopped taking management packets");
    return 0;
}

void helper_free(struct helper *helper)
{
    if (helper->started)
        pipeline_drain(&helper->pipeline);
    sweep_free(&helper->sweep);
    m_keys_free(&helper->m_keys);
    vec_free_all(&helper->checks.visits);
    vec_free_all(&helper->poll.managers);
    vec_free_all(&helper->commands.queue);
    topology_free(&helper->topology);
    buf_free(&helper->tables.requests);
    buf_free(&helper->tables.answers);
    buf_free(&helper->out);
}
