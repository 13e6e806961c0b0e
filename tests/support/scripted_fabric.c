#include "support/scripted_fabric.h"

#include "base/frame.h"
#include "model/update.h"

#include <assert.h>
#include <endian.h>
#include <infiniband/mad.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    LATENCY_US = 150,
    SWEEP_LIMIT_US = 300 * SECOND_US,
};

struct flight {
    uint64_t due_us;
    enum arrival arrival;
    /* A late or repeated reply holds no place in flight. */
    bool stray, smp;
    struct script_agent *agent;
    uint8_t mad[MAD_BYTES];
};

/* Where a MAD has arrived. */
struct place {
    int agent;
    unsigned port;
};

bool script_system_read_only;

static bool system_is_read_only(void)
{
    return script_system_read_only;
}

static bool is_down(const struct script_link *link)
{
    return link->disabled || link->unplugged;
}

static struct place follow_route(const struct script *script, const uint8_t *mad)
{
    struct place place = {1, 1};

    for (unsigned hop = 1; hop <= mad[7]; hop++) {
        unsigned out = mad[128 + hop], link = place.agent ? (unsigned)place.agent : out;

        if ((place.agent && hop > 1) || !link || link > SCRIPT_PORTS || is_down(&script->links[link]))
            return (struct place){-1, 0};
        place = place.agent ? (struct place){0, link} : (struct place){(int)out, 1};
    }
    return place;
}

static struct place follow_lid(const struct script *script, uint16_t lid)
{
    for (int agent = 0; agent <= SCRIPT_PORTS; agent++) {
        if (script->agents[agent].lid == lid && !is_down(&script->links[agent]))
            return (struct place){agent, 1};
    }
    return (struct place){-1, 0};
}

/* Replies are laid out by byte offset, so that they also check the helper's choice of libibmad's fields. */
static void put(uint8_t *data, size_t offset, size_t size, uint64_t value)
{
    value = htobe64(value);
    memcpy(data + offset, (uint8_t *)&value + sizeof value - size, size);
}

static void answer_port_info(struct script *script, struct place place, unsigned number, bool set,
                             uint8_t *data)
{
    struct script_link *link =
        &script->links[place.agent ? (unsigned)place.agent : number % (SCRIPT_PORTS + 1)];

    if (set)
        link->disabled = data[33] >> 4 == PHYSICAL_DISABLED;
    memset(data, 0, 64);
    put(data, 16, 2, script->agents[place.agent].lid);
    put(data, 18, 2, script->agents[1].lid);
    put(data, 20, 4, 0xc000 | (place.agent == 1 && !script->manager_gone ? 2 : 0));
    data[29] = link->widths_enabled;
    data[30] = 0x13;
    data[31] = link->width;
    data[32] = is_down(link) ? 0x71 : 0x74;
    int physical = link->disabled ? PHYSICAL_DISABLED : link->unplugged ? PHYSICAL_POLLING : PHYSICAL_LINK_UP;

    data[33] = (uint8_t)(physical << 4);
    data[35] = 0x47;
    data[56] = link->extended_speed_2 ? 0x29 : 0;
    put(data, 60, 2, 0x0802);
    data[62] = (uint8_t)(link->extended_speed << 4 | 0xf);
    data[63] = link->extended_speed;
}

static void answer_smp(struct script *script, struct place place, uint8_t *mad, bool set)
{
    uint8_t *data = mad + 64;
    unsigned attribute = mad_get_field(mad, 0, IB_MAD_ATTRID_F);

    if (attribute == IB_ATTR_NODE_INFO) {
        data[2] = place.agent ? IB_NODE_CA : IB_NODE_SWITCH;
        data[3] = place.agent ? 1 : SCRIPT_PORTS;
        put(data, 12, 8, place.agent ? SCRIPT_HCA_GUID + (unsigned)place.agent : SCRIPT_SWITCH_GUID);
        data[36] = (uint8_t)place.port;
    } else if (attribute == IB_ATTR_NODE_DESC) {
        snprintf((char *)data, 64, place.agent ? "node%02d mlx5_0" : "leaf%02d", place.agent);
    } else if (attribute == IB_ATTR_PORT_INFO) {
        answer_port_info(script, place, mad[23], set, data);
    } else if (attribute == IB_ATTR_PORT_INFO_EXT) {
        put(data, 0, 4, 1);
        put(data, 4, 2, 4);
    } else if (attribute == IB_ATTR_SMINFO) {
        data[20] = MANAGER_MASTER;
    }
}

static void answer_counters(struct script_agent *agent, uint8_t *mad, bool set)
{
    uint8_t *data = mad + 64;
    unsigned attribute = mad_get_field(mad, 0, IB_MAD_ATTRID_F);
    struct script_port *port = &agent->ports[data[1] % (SCRIPT_PORTS + 1)];

    if (attribute == CLASS_PORT_INFO) {
        put(data, 2, 2, 1 << 9 | 1 << 12 | (agent->fec ? 1 << 14 : 0));
        put(data, 4, 4, agent->wide_errors ? 2 << 5 : 0);
    } else if (attribute == IB_GSI_PORT_COUNTERS) {
        if (set && data[3] & 1)
            port->narrow_symbols = 0;
        put(data, 4, 2, port->narrow_symbols);
    } else if (attribute == IB_GSI_PORT_COUNTERS_EXT) {
        if (set && data[7] & 1)
            port->symbols = 0;
        put(data, 8, 8, port->data);
        put(data, 72, 8, port->symbols);
    } else if (attribute == IB_GSI_PORT_EXT_SPEEDS_COUNTERS) {
        put(data, 144, 4, port->uncorrectable);
    }
}

static void answer(struct script *script, struct place place, const struct mad_address *to,
                   struct flight *flight)
{
    struct script_agent *agent = &script->agents[place.agent];
    uint8_t *mad = flight->mad;
    bool set = mad[3] == IB_MAD_METHOD_SET;

    agent->sets += set;
    if (script->now_us < agent->busy_until_us) {
        put(mad, 4, 2, IB_MAD_STS_BUSY);
    } else if (flight->smp) {
        answer_smp(script, place, mad, set);
    } else if (agent->redirects && to->qp != SCRIPT_REDIRECT_QP) {
        put(mad, 4, 2, IB_MAD_STS_REDIRECT);
        put(mad, 64 + 28, 2, agent->lid);
        put(mad, 64 + 32, 4, SCRIPT_REDIRECT_QP);
    } else {
        answer_counters(agent, mad, set);
    }
    mad[3] = IB_MAD_METHOD_GET_RESPONSE;
    if (mad[1] == IB_SMI_DIRECT_CLASS)
        mad[4] |= 0x80;
    if (script->mangle)
        script->mangle(script->context, mad);
    flight->arrival = ARRIVED_REPLY;
    flight->due_us =
        script->now_us + LATENCY_US + UINT64_C(1000) * (flight->smp ? agent->smp_ms : agent->counters_ms);
}

static void add_stray(struct script *script, const struct flight *reply, uint64_t due_us)
{
    struct flight *stray = mem_new(1, sizeof *stray);

    *stray = *reply;
    stray->stray = true;
    stray->due_us = due_us;
    /* A value that would show if the helper took it. */
    put(stray->mad, 64 + 4, 2, 4444);
    vec_push(&script->flights, stray);
}

static void count_up(unsigned *count, unsigned *most)
{
    if (++*count > *most)
        *most = *count;
}

static bool ignores(const struct script *script, const struct script_agent *agent, struct flight *flight)
{
    if (agent->dead || !flight->smp)
        return agent->dead || agent->deaf;
    if (mad_get_field(flight->mad, 0, IB_MAD_ATTRID_F) == IB_ATTR_SMINFO &&
        (script->manager_silent || script->manager_gone))
        return true;
    return mad_get_field64(flight->mad, 0, IB_MAD_MKEY_F) != (agent->m_key ? agent->m_key : script->m_key);
}

static bool send_mad(struct mad_transport *transport, const struct mad_address *to,
                     const uint8_t mad[MAD_BYTES], unsigned timeout_ms)
{
    struct script *script = (struct script *)transport;
    struct flight *flight = mem_new(1, sizeof *flight);
    struct place place =
        mad[1] == IB_SMI_DIRECT_CLASS ? follow_route(script, mad) : follow_lid(script, to->lid);
    struct script_agent *agent = place.agent >= 0 ? &script->agents[place.agent] : NULL;

    *flight = (struct flight){.due_us = script->now_us + timeout_ms * UINT64_C(1000),
                              .arrival = ARRIVED_TIMEOUT,
                              .smp = mad[1] != IB_PERFORMANCE_CLASS};
    memcpy(flight->mad, mad, MAD_BYTES);
    vec_push(&script->flights, flight);
    count_up(&script->in_flight, &script->most_in_flight);
    if (flight->smp) {
        script->smps_sent++;
        count_up(&script->smps, &script->most_smps);
    } else if ((flight->agent = agent)) {
        agent->queries++;
        count_up(&agent->in_flight, &agent->most_in_flight);
    }
    if (!agent || ignores(script, agent, flight))
        return true;

    struct flight reply = *flight;
    bool late = !flight->smp && agent->late_once;

    answer(script, place, to, &reply);
    if (late || (!flight->smp && agent->repeats))
        add_stray(script, &reply, (late ? flight->due_us : reply.due_us) + 1);
    if (late)
        agent->late_once = false;
    else if (reply.due_us <= flight->due_us)
        *flight = reply;
    return true;
}

static enum arrival receive_mad(struct mad_transport *transport, uint8_t mad[MAD_BYTES], unsigned wait_ms)
{
    struct script *script = (struct script *)transport;
    struct flight *first = NULL;

    vec_each (struct flight *, flight, &script->flights) {
        if (!first || flight->due_us < first->due_us)
            first = flight;
    }
    if (!first || first->due_us > script->now_us + wait_ms * UINT64_C(1000)) {
        script->now_us += wait_ms * UINT64_C(1000);
        return ARRIVED_NOTHING;
    }

    enum arrival arrival = first->arrival;

    if (first->due_us > script->now_us)
        script->now_us = first->due_us;
    if (!first->stray) {
        script->in_flight--;
        script->smps -= first->smp;
        if (first->agent)
            first->agent->in_flight--;
    }
    memcpy(mad, first->mad, MAD_BYTES);
    vec_remove(&script->flights, first);
    free(first);
    return arrival;
}

static uint64_t virtual_now_us(struct mad_transport *transport)
{
    return ++((struct script *)transport)->now_us;
}

static bool join_default_partition(struct mad_transport *transport)
{
    return !((struct script *)transport)->limited_member;
}

struct script *script_new(void)
{
    struct script *script = mem_new(1, sizeof *script);
    struct topology *topology = &script->helper.topology;

    script->transport = (struct mad_transport){send_mad, receive_mad, virtual_now_us, join_default_partition};
    script->now_us = SECOND_US;
    for (unsigned i = 0; i <= SCRIPT_PORTS; i++) {
        script->agents[i].lid = (uint16_t)(i + 1);
        script->links[i] = (struct script_link){.width = 2, .widths_enabled = 2, .extended_speed = 4};
    }
    script->helper.settings = (struct fabric_settings){.delay_ms = 2000,
                                                       .timeout_ms = 100,
                                                       .retries = 4,
                                                       .in_flight = 64,
                                                       .per_device = 2,
                                                       .thorough = true};
    script->helper.system_is_read_only = system_is_read_only;
    topology->root = &topology_add(topology, SCRIPT_HCA_GUID + 1, DEVICE_IS_HCA, 1)->ports[1];
    script->ingest = (struct fabric_ingest){.model = script->model = model_new(), .expects_whole = true};
    helper_start(&script->helper, &script->transport);
    return script;
}

void script_free(struct script *script)
{
    helper_free(&script->helper);
    fabric_ingest_free(&script->ingest);
    model_free(script->model);
    vec_free_all(&script->flights);
    buf_free(&script->pending);
    free(script);
}

static bool on_message(void *context, uint8_t type, struct cursor *payload, struct error *error)
{
    struct script *script = context;
    int64_t now_ms = (int64_t)(script->now_us / 1000);

    if (type == FABRIC_TOPOLOGY)
        return fabric_ingest_take_topology(&script->ingest, payload, now_ms, error);
    if (type == FABRIC_SWEEP)
        return fabric_ingest_take_sweep(&script->ingest, payload, now_ms, error);
    if (type == FABRIC_RESULT) {
        cursor_u32(payload);
        script->command_done = cursor_u8(payload);
        cursor_string(payload, script->result, sizeof script->result);
        script->results++;
    }
    return true;
}

/* Whatever the fabric says, the console must be able to take what the helper makes of it. */
static bool step(struct script *script, uint64_t until_us)
{
    struct buf *out = &script->helper.out;
    struct error error;
    unsigned idle_ms = helper_step(&script->helper);

    if (out->length) {
        bool understood = frame_feed(&script->pending, out->data, out->length, FABRIC_MESSAGE_LIMIT,
                                     on_message, script, &error);

        assert(understood);
        buf_truncate(out, 0);
    } else {
        script->now_us += idle_ms * UINT64_C(1000);
    }
    return script->now_us < until_us && !*script->helper.failure.problem.text;
}

double script_sweep(struct script *script)
{
    uint64_t start_us = script->now_us + (script->ingest.sweeps ? 2 * SECOND_US : 0),
             sweeps = script->ingest.sweeps;

    update_commit(script->model);
    while (step(script, start_us))
        continue;
    start_us = script->now_us;
    script->helper.sweep.wanted = true;
    while (script->ingest.sweeps == sweeps && step(script, start_us + SWEEP_LIMIT_US))
        continue;
    return (double)(script->now_us - start_us) / SECOND_US;
}

bool script_command(struct script *script, enum port_operation operation, unsigned switch_port)
{
    struct port_command *command = mem_new(1, sizeof *command);
    uint64_t until_us = script->now_us + SWEEP_LIMIT_US;
    unsigned results = script->results;

    *command = (struct port_command){.operation = operation,
                                     .guid = SCRIPT_SWITCH_GUID,
                                     .port = (uint8_t)switch_port,
                                     .peer_guid = SCRIPT_HCA_GUID + switch_port,
                                     .peer_port = 1};
    vec_push(&script->helper.commands.queue, command);
    while (script->results == results && step(script, until_us))
        continue;
    return script->results > results && script->command_done;
}

struct row *script_hca_row(const struct script *script, unsigned switch_port)
{
    return model_port(script->model, SCRIPT_HCA_GUID + switch_port, 1);
}

struct row *script_switch_row(const struct script *script, unsigned switch_port)
{
    return model_port(script->model, SCRIPT_SWITCH_GUID, switch_port);
}
