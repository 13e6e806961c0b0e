/* Reads the counters of one target in as few MADs as it allows. */
#include "programs/fabric/helper/helper.h"

#include <infiniband/mad.h>
#include <string.h>

enum {
    ALL_PORTS = 255,
    /* A gain on one port could hide in the sum behind a reset of another, so each is still read this often.
     */
    SUM_TRUSTED_SWEEPS = 32,
    FEC_EVERY_SWEEPS = 16,
};

static void ask(struct helper *helper, struct fabric_port *port, uint16_t attribute, unsigned select,
                query_done *done)
{
    struct sweep_target *target = target_of(port);
    bool smp = attribute == IB_ATTR_PORT_INFO_EXT;

    target->pending++;
    sweep_ask(helper, (struct query){.endpoint = smp ? NULL : &target->endpoint,
                                     .attribute = attribute,
                                     .select = select,
                                     .done = done,
                                     .port = port});
}

/* Every callback ends with this. A target that has answered nothing, or has stopped, is asked no more. */
static void answered(const struct query *query, enum answer answer)
{
    struct helper *helper = query->context;
    struct sweep_target *target = target_of(query->port);

    if (answer != ANSWER_NONE) {
        target->answered = true;
        target->timeouts_in_a_row = 0;
    } else if (!target->failed && (!target->answered || ++target->timeouts_in_a_row > 2)) {
        target->failed = true;
        pipeline_give_up(&helper->pipeline, &target->endpoint);
    }
    if (!--target->pending)
        sweep_target_read(helper, management_port(query->port));
}

/* ConnectX-7 counts symbol errors and link downs only in the narrow form. Switches count in both. */
static bool reads_both_forms(const struct fabric_port *port)
{
    return port->device->type != DEVICE_IS_SWITCH;
}

static void on_counters(const struct query *query, enum answer answer, uint8_t *data)
{
    struct helper *helper = query->context;
    struct sweep_target *target = target_of(query->port);
    struct port_state *state = port_state(query->port);
    bool extended = query->attribute == IB_GSI_PORT_COUNTERS_EXT;

    if (answer != ANSWER_OK)
        target->incomplete = true;
    else if (extended)
        decode_extended_counters(data, &target->abilities, &state->fresh);
    else
        decode_port_counters(data, &target->abilities, &state->fresh);
    if (extended || !target->abilities.wide_data)
        state->data_us = helper->pipeline.now_us;
    state->half_read |= answer == ANSWER_NONE && target->abilities.wide_errors;
    /* The narrow form stands in for a wide counter that has underflowed. */
    if (extended && answer == ANSWER_OK && target->abilities.wide_errors && !reads_both_forms(query->port) &&
        ~state->fresh.present & (target->abilities.xmit_wait ? CTRS_ERRORS_AND_WAIT : CTRS_ERRORS))
        ask(helper, query->port, IB_GSI_PORT_COUNTERS, query->select, on_counters);
    answered(query, answer);
}

static void on_fec_counters(const struct query *query, enum answer answer, uint8_t *data)
{
    if (answer == ANSWER_OK)
        decode_fec_counters(data, &port_state(query->port)->fresh);
    else if (answer == ANSWER_REFUSED)
        port_state(query->port)->fec = FEC_OTHER;
    answered(query, answer);
}

static void on_fec_mode(const struct query *query, enum answer answer, uint8_t *data)
{
    bool reed_solomon = answer == ANSWER_OK && decode_uses_rs_fec(data);

    /* A device that ignores the attribute is not asked again until its link changes. */
    port_state(query->port)->fec = reed_solomon ? FEC_REED_SOLOMON : FEC_OTHER;
    if (reed_solomon)
        ask(query->context, query->port, IB_GSI_PORT_EXT_SPEEDS_COUNTERS, query->select, on_fec_counters);
    if (!--target_of(query->port)->pending)
        sweep_target_read(query->context, management_port(query->port));
}

static bool has_turn(const struct helper *helper, const struct fabric_port *port, unsigned every)
{
    return (helper->sweep.number + port->number + port->device->guid % 251) % every == 0;
}

static void read_fec(struct helper *helper, struct fabric_port *port)
{
    if (port->facts.speed < SPEED_FDR || port->facts.speed == RATE_UNKNOWN ||
        (!helper->settings.thorough && !has_turn(helper, port, FEC_EVERY_SWEEPS)))
        return;
    if (port_state(port)->fec == FEC_UNKNOWN)
        ask(helper, port, IB_ATTR_PORT_INFO_EXT, port->number, on_fec_mode);
    else if (port_state(port)->fec == FEC_REED_SOLOMON)
        ask(helper, port, IB_GSI_PORT_EXT_SPEEDS_COUNTERS, port->number, on_fec_counters);
}

/* A host's end is preferred, which spares the switches. Links between those are shared out evenly. */
static bool reads_traffic(const struct helper *helper, const struct fabric_port *port)
{
    bool wants_all_totals = helper->settings.thorough && helper->settings.economy == ECONOMY_AUTO;

    if (!helper->sweep.economy || wants_all_totals || !topology_linked(port) ||
        port->device->type != DEVICE_IS_SWITCH)
        return true;

    const struct fabric_port *peer = port->peer;
    const struct sweep_target *other = target_of(peer);

    if (!other || !other->in_sweep || (other->abilities_known && !other->abilities.wide_data))
        return true;
    if (other->abilities.wide_errors || peer->device->type != DEVICE_IS_SWITCH)
        return false;
    return peer->device == port->device ||
           (port->device->guid < peer->device->guid) == (port->number + peer->number) % 2;
}

static void read_errors(struct helper *helper, struct fabric_port *holder)
{
    holder_each_port(port, holder)
    {
        if (topology_cabled(port))
            ask(helper, port, IB_GSI_PORT_COUNTERS, port->number, on_counters);
    }
}

static bool sum_stands_still(const struct sweep_target *target)
{
    for (uint32_t set = target->fresh_sum.present; set; set &= set - 1) {
        unsigned counter = (unsigned)__builtin_ctz(set);
        uint64_t value = target->fresh_sum.values[counter];

        if (value != target->sum.values[counter] || value == counter_narrow_maximum(counter))
            return false;
    }
    return target->sum.present != 0;
}

static void repeat_errors(struct helper *helper, struct fabric_port *holder)
{
    holder_each_port(port, holder)
    {
        struct port_state *state = port_state(port);

        if (topology_cabled(port) && !state->last.present) {
            ask(helper, port, IB_GSI_PORT_COUNTERS, port->number, on_counters);
        } else if (topology_cabled(port)) {
            state->fresh.present |= state->last.present & CTRS_ERRORS_AND_WAIT;
            memcpy(state->fresh.values, state->last.values, (CTR_XMIT_WAIT + 1) * sizeof *state->last.values);
        }
    }
}

/* Counters only rise, so while their sum over all ports stands still, so does each. */
static void on_sum(const struct query *query, enum answer answer, uint8_t *data)
{
    struct helper *helper = query->context;
    struct sweep_target *target = target_of(query->port);

    if (answer == ANSWER_OK)
        decode_port_counters(data, &target->abilities, &target->fresh_sum);
    else if (answer == ANSWER_REFUSED)
        target->abilities.sum_of_ports = false;
    if (answer == ANSWER_OK && sum_stands_still(target) && !has_turn(helper, query->port, SUM_TRUSTED_SWEEPS))
        repeat_errors(helper, query->port);
    else if (!target->failed && (answer != ANSWER_NONE || target->answered))
        read_errors(helper, query->port);
    answered(query, answer);
}

static void read_counters(struct helper *helper, struct fabric_port *holder)
{
    const struct counter_abilities *abilities = &target_of(holder)->abilities;

    if (!abilities->wide_errors || reads_both_forms(holder)) {
        if (helper->sweep.economy && !holder->number && abilities->sum_of_ports && abilities->wide_data)
            ask(helper, holder, IB_GSI_PORT_COUNTERS, ALL_PORTS, on_sum);
        else
            read_errors(helper, holder);
    }
    holder_each_port(port, holder)
    {
        if (topology_cabled(port) && abilities->wide_data &&
            (abilities->wide_errors || reads_traffic(helper, port)))
            ask(helper, port, IB_GSI_PORT_COUNTERS_EXT, port->number, on_counters);
        if (topology_cabled(port) && abilities->fec)
            read_fec(helper, port);
    }
}

static void on_abilities(const struct query *query, enum answer answer, uint8_t *data)
{
    struct sweep_target *target = target_of(query->port);

    if (answer != ANSWER_NONE) {
        target->abilities =
            answer == ANSWER_OK ? decode_counter_abilities(data) : (struct counter_abilities){0};
        target->abilities_known = true;
        read_counters(query->context, query->port);
    }
    answered(query, answer);
}

void readings_start(struct helper *helper, struct fabric_port *holder)
{
    if (target_of(holder)->abilities_known)
        read_counters(helper, holder);
    else
        ask(helper, holder, CLASS_PORT_INFO, 0, on_abilities);
}
