/* Changes ports, one command at a time. Each checks again whether it is allowed, makes sure which device
 * answers before it sets anything, and reads the outcome back. */
#include "programs/fabric/helper/helper.h"

#include "base/units.h"
#include "model/phrase.h"

#include <infiniband/mad.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* CounterSelect and CounterSelect2: the errors and PortXmitWait. Traffic totals are left for other tools.
     */
    SELECT_ERRORS = 0x0fff,
    SELECT_2_WAIT = 1,
    SELECT_2_WIDE_ERRORS = 0x1fff,
};

static const struct port_command *current(const struct helper *helper)
{
    return helper->commands.queue.items[0];
}

static void finish(struct helper *helper, bool done, const char *phrase)
{
    struct commands *commands = &helper->commands;

    report_result(helper, current(helper)->id, done, phrase);
    if (commands->port)
        link_check_suspect(helper, commands->port);
    free(vec_remove_at(&commands->queue, 0));
    commands->running = false;
}

static void ask(struct helper *helper, struct query query)
{
    query.route = helper->commands.route;
    query.urgent = true;
    query.context = helper;
    query.port = helper->commands.port;
    if (query.attribute != IB_ATTR_NODE_INFO)
        query.select |= query.port->number;
    /* A Set that is only slow must not be sent twice. */
    if (query.set)
        query.timeout_ms = PATIENT_TIMEOUT_MS;
    if (!query.endpoint)
        address_smp(helper, &query, query.port, false);
    pipeline_add(&helper->pipeline, &query);
}

/* Ends the command if the query failed. */
static bool went_well(const struct query *query, enum answer answer)
{
    struct helper *helper = query->context;

    if (answer == ANSWER_OK)
        return true;
    if (answer == ANSWER_REFUSED)
        finish(helper, false, "the device refused");
    else if (query->set || helper->commands.has_set)
        finish(helper, false, "the device did not confirm the change; a wrong m_key has that effect");
    else
        finish(helper, false, "the device does not answer; nothing was changed");
    return false;
}

static struct sweep_target *current_target(const struct helper *helper)
{
    return target_of(helper->commands.port);
}

static void on_cleared_reading(const struct query *query, enum answer answer, uint8_t *data)
{
    const struct counter_abilities *abilities = &current_target(query->context)->abilities;
    const struct reading *before = &port_state(query->port)->last;
    struct reading after = {0};
    bool had_errors = false, fell = false;

    if (!went_well(query, answer))
        return;
    (query->attribute == IB_GSI_PORT_COUNTERS ? decode_port_counters
                                              : decode_extended_counters)(data, abilities, &after);
    for (unsigned counter = 0; counter <= CTR_VL15_DROPPED; counter++) {
        had_errors |= before->values[counter] > 0;
        fell |= after.values[counter] < before->values[counter];
    }
    if (had_errors && !fell)
        finish(query->context, false, "the device accepted the command, but its counters did not fall");
    else
        finish(query->context, true, "error counters cleared");
}

static void on_cleared(const struct query *query, enum answer answer, uint8_t *data UNUSED)
{
    struct helper *helper = query->context;
    struct sweep_target *target = current_target(helper);
    /* The form that is read back is the one whose symbol errors are trusted. */
    bool wide = port_state(query->port)->last.wide & CTR_BIT(CTR_SYMBOL_ERRORS);
    struct query next = {.endpoint = &target->endpoint,
                         .attribute = wide ? IB_GSI_PORT_COUNTERS_EXT : IB_GSI_PORT_COUNTERS,
                         .done = on_cleared_reading};

    if (!went_well(query, answer))
        return;
    helper->commands.has_set = true;
    target->sum.present = 0;
    if (target->abilities.wide_errors && query->attribute == IB_GSI_PORT_COUNTERS) {
        memset(helper->commands.data, 0, sizeof helper->commands.data);
        mad_set_field(helper->commands.data, 0, IB_PC_EXT_COUNTER_SELECT2_F, SELECT_2_WIDE_ERRORS);
        next.attribute = IB_GSI_PORT_COUNTERS_EXT;
        next.set = helper->commands.data;
        next.done = on_cleared;
    }
    ask(helper, next);
}

static void clear_counters(struct helper *helper)
{
    uint8_t *data = memset(helper->commands.data, 0, sizeof helper->commands.data);
    struct sweep_target *target = current_target(helper);

    mad_set_field(data, 0, IB_PC_COUNTER_SELECT_F, SELECT_ERRORS);
    mad_set_field(data, 0, IB_PC_COUNTER_SELECT2_F, target->abilities.xmit_wait ? SELECT_2_WAIT : 0);
    ask(helper, (struct query){.endpoint = &target->endpoint,
                               .attribute = IB_GSI_PORT_COUNTERS,
                               .set = data,
                               .done = on_cleared});
}

static void on_outcome(const struct query *query, enum answer answer, uint8_t *data)
{
    struct helper *helper = query->context;
    enum port_operation operation = current(helper)->operation;

    if (!went_well(query, answer))
        return;

    unsigned physical = mad_get_field(data, 0, IB_PORT_PHYS_STATE_F);

    if ((physical == PHYSICAL_DISABLED) != (operation == OPERATION_DISABLE))
        finish(helper, false, "the switch accepted the command, but the port's state did not change");
    else if (operation == OPERATION_DISABLE)
        finish(helper, true, "the port is disabled");
    else
        finish(helper, true,
               physical == PHYSICAL_LINK_UP ? "the port is enabled, and its link is up"
                                            : "the port is enabled, and its link is not up yet");
}

static void on_port_set(const struct query *query, enum answer answer, uint8_t *data UNUSED)
{
    struct helper *helper = query->context;

    if (!went_well(query, answer))
        return;
    helper->commands.has_set = true;
    ask(helper, (struct query){.attribute = IB_ATTR_PORT_INFO, .done = on_outcome});
}

/* Polling both enables a port and retrains one that is up. */
static void on_port_read(const struct query *query, enum answer answer, uint8_t *data)
{
    struct helper *helper = query->context;
    struct fabric_port *port = query->port;
    enum port_operation operation = current(helper)->operation;

    if (!went_well(query, answer))
        return;
    if (operation == OPERATION_ENABLE && mad_get_field(data, 0, IB_PORT_PHYS_STATE_F) != PHYSICAL_DISABLED) {
        finish(helper, true, "the port was already enabled");
        return;
    }
    /* The next command's checks must not count on this link. */
    if (operation != OPERATION_ENABLE) {
        port->facts.state = LINK_DOWN;
        if (topology_linked(port))
            port->peer->facts.state = LINK_DOWN;
        helper->checks.routes_stale = true;
    }

    uint8_t *set = memcpy(helper->commands.data, data, sizeof helper->commands.data);
    uint32_t modifier = edit_port_info(set, port->number, &port_state(management_port(port))->abilities,
                                       operation == OPERATION_DISABLE ? PHYSICAL_DISABLED : PHYSICAL_POLLING);

    ask(helper,
        (struct query){.attribute = IB_ATTR_PORT_INFO, .select = modifier, .set = set, .done = on_port_set});
}

static void read_port(struct helper *helper)
{
    ask(helper, (struct query){.attribute = IB_ATTR_PORT_INFO, .done = on_port_read});
}

/* A far end that does not answer is no reason to refuse: that is when a port is reset. */
static void on_far_end(const struct query *query, enum answer answer, uint8_t *data)
{
    if (answer == ANSWER_OK && decode_node_info(data).guid != current(query->context)->peer_guid)
        finish(query->context, false, "the port has been cabled to another device; nothing was changed");
    else
        read_port(query->context);
}

static void check_far_end(struct helper *helper)
{
    struct query query = {.route = helper->commands.route,
                          .attribute = IB_ATTR_NODE_INFO,
                          .urgent = true,
                          .done = on_far_end,
                          .context = helper};

    query.route.ports[++query.route.hops] = helper->commands.port->number;
    address_smp(helper, &query, helper->commands.port, true);
    pipeline_add(&helper->pipeline, &query);
}

static void on_identity(const struct query *query, enum answer answer, uint8_t *data)
{
    struct helper *helper = query->context;
    const struct fabric_port *holder = management_port(query->port);

    if (!went_well(query, answer))
        return;
    if (!is_identity_of(holder, data))
        finish(helper, false, "another device now answers at its address; nothing was changed");
    else if (current(helper)->operation == OPERATION_CLEAR)
        clear_counters(helper);
    else if (current(helper)->operation == OPERATION_ENABLE)
        read_port(helper);
    else
        check_far_end(helper);
}

static bool may_cut(struct helper *helper, struct fabric_port *port, struct error *error)
{
    struct vec ports = {0}, masters = {0}, cut_off = {0};
    const struct fabric_device *stranded;

    vec_push(&ports, port);
    vec_each (struct manager *, manager, &helper->poll.managers) {
        if (manager->state == MANAGER_MASTER)
            vec_push(&masters, manager->port);
    }

    bool allowed = topology_may_cut(&helper->topology, &ports, &masters, &cut_off, &stranded, error);

    if (stranded)
        error_set(error, "it is the last uplink of the switch " P_GUID, units_guid(stranded->guid).text);
    vec_free(&ports);
    vec_free(&masters);
    vec_free(&cut_off);
    return allowed;
}

/* The reply must not have to come back through the link that the command takes down. */
static bool route_around(struct helper *helper, struct fabric_port *port)
{
    port->cut = true;
    topology_route(&helper->topology);

    bool found = route_to(&helper->topology, port, &helper->commands.route);

    port->cut = false;
    topology_route(&helper->topology);
    return found;
}

static bool start_port_change(struct helper *helper, struct fabric_port *port, struct error *error)
{
    if (port->device->type != DEVICE_IS_SWITCH)
        return error_set(error, "only a switch's port can be disabled, enabled or reset");
    if (current(helper)->operation != OPERATION_ENABLE && !may_cut(helper, port, error))
        return false;
    if (!route_around(helper, port))
        return error_set(error, "the switch cannot be reached");
    ask(helper, (struct query){.attribute = IB_ATTR_NODE_INFO, .done = on_identity});
    return true;
}

static bool start_clear(struct helper *helper, struct error *error)
{
    const struct sweep_target *target = current_target(helper);

    if (!target || !target->lid || !target->abilities_known)
        return error_set(error, "the port does not answer counter queries");
    ask(helper, (struct query){.lid = target->lid, .attribute = IB_ATTR_NODE_INFO, .done = on_identity});
    return true;
}

/* A device that has gone takes with it every link that only it could vouch for. */
static bool forget(struct helper *helper, struct fabric_port *port, struct error *error)
{
    struct fabric_device *ends[] = {port->device, topology_linked(port) ? port->peer->device : port->device};

    if (port->facts.state != LINK_DOWN && port->device->reachable)
        return error_set(error, "the link is up");
    topology_uncable(port);
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        if (!ends[i]->reachable && ends[i]->type == DEVICE_IS_SWITCH)
            forget_device(ends[i]);
    }
    helper->checks.routes_stale = true;
    finish(helper, true, "the link is forgotten");
    return true;
}

static bool start(struct helper *helper, struct error *error)
{
    const struct port_command *command = current(helper);
    struct fabric_port *port = topology_port(&helper->topology, command->guid, command->port);

    if (helper->settings.read_only || helper->system_is_read_only())
        return error_set(error, "fabtop is read-only on the helper's host");
    if (!port || !topology_cabled(port))
        return error_set(error, "no such port is known");
    if (port->peer != topology_port(&helper->topology, command->peer_guid, command->peer_port))
        return error_set(error, "the port has been cabled to another device; nothing was changed");
    helper->commands.port = port;
    link_check_reroute(helper);
    if (command->operation == OPERATION_FORGET)
        return forget(helper, port, error);
    return command->operation == OPERATION_CLEAR ? start_clear(helper, error)
                                                 : start_port_change(helper, port, error);
}

void commands_step(struct helper *helper)
{
    struct commands *commands = &helper->commands;
    struct error error;

    /* The checks need the true topology, which a visit in progress may be about to change. */
    while (commands->queue.count && !commands->running && helper->poll.asked && !helper->checks.prompt) {
        commands->running = true;
        commands->port = NULL;
        commands->has_set = false;
        if (!start(helper, &error))
            finish(helper, false, error.text);
    }
}
