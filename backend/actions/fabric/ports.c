/* Actions that the fabric helper carries out. The refusals here are for the dialog; the helper makes its own.
 */
#include "actions/fabric/target.h"

#include "base/hostlist.h"
#include "base/units.h"
#include "model/subnets.h"
#include "sources/fabric/source.h"
#include "sources/history/source.h"

#include <stdlib.h>

struct port_action {
    enum port_operation operation;
    const char *command;
};

static enum port_operation operation_of(const struct action *action)
{
    return ((const struct port_action *)action->data)->operation;
}

static bool takes_down(enum port_operation operation)
{
    return operation == OPERATION_DISABLE || operation == OPERATION_RESET;
}

static bool on_switch(const struct row *port)
{
    return port && row_is(row_parent(port), DEVICE_TYPE, DEVICE_IS_SWITCH);
}

/* The port that the operation would act on, which for a host's row is the switch's end. NULL if there is
 * none. */
static const struct row *operand(enum port_operation operation, const struct row *row)
{
    const struct row *port = fabric_port_of(row);

    /* A dead switch is forgotten through any of its links. */
    if (!port && operation == OPERATION_FORGET && row_kind(row) == KIND_FINDING &&
        row_known(row, FINDING_GUID))
        port = row_first_child(
            model_find(row_model(row), KIND_DEVICE, KEY(.number = {row_uint(row, FINDING_GUID)})), KIND_PORT);
    if (!row_is(port, PORT_ORIGIN, ORIGIN_SWEEP))
        return NULL;

    const struct row *peer = port_peer(port);

    if (operation == OPERATION_CLEAR)
        return row_is(port, PORT_ANSWERED, true) ? port : NULL;
    if (operation == OPERATION_FORGET)
        return row_is(port, PORT_STATE, LINK_DOWN) ||
                       (!row_known(port, PORT_STATE) && !row_known(peer, PORT_STATE))
                   ? port
                   : NULL;
    if (!on_switch(port) ||
        (operation == OPERATION_ENABLE && !row_is(port, PORT_PHYSICAL, PHYSICAL_DISABLED)))
        port = peer;
    return on_switch(port) &&
                   row_is(port, PORT_PHYSICAL, PHYSICAL_DISABLED) == (operation == OPERATION_ENABLE)
               ? port
               : NULL;
}

static bool applies(const struct action *action, const struct live *live UNUSED, const struct row *row)
{
    return operand(operation_of(action), row) != NULL;
}

static void add_hosts(const struct model *model, const struct vec *devices, struct vec *hosts)
{
    vec_each (const struct fabric_device *, device, devices) {
        const char *host =
            row_text(model_find(model, KIND_DEVICE, KEY(.number = {device->guid})), DEVICE_NODE);

        if (host)
            vec_push(hosts, (void *)host);
    }
}

static void note_cut(struct plan *plan, const struct vec *cut_off, const char *hosts)
{
    const char *when = operation_of(plan->action) == OPERATION_RESET ? " until the link is up again" : "";

    if (*hosts)
        plan_add_note(plan, SEVERITY_CRITICAL, "Cuts off " P_HOSTS "%s; jobs that use the link will fail",
                      hosts, when);
    else if (cut_off->count)
        plan_add_note(
            plan, SEVERITY_CRITICAL, "Cuts off " P_DEVICE "%s, whose host is not known",
            device_short_name_of(plan->live->model, ((const struct fabric_device *)cut_off->items[0])->guid),
            when);
    else
        plan_add_note(plan, SEVERITY_WATCH,
                      "Cuts off no host. Packets on the link are lost until it is routed round");
}

static void list_ports(const struct plan *plan, const struct topology *topology, struct vec *ports,
                       struct vec *masters)
{
    struct fabric_port *port;

    vec_each (const struct plan_target *, target, &plan->targets) {
        if ((port = topology_port(topology, target->row.key.number[0], (unsigned)target->row.key.number[1])))
            vec_push(ports, port);
    }
    model_each (manager, plan->live->model, KIND_MANAGER) {
        port = topology_port(topology, row_uint(manager, MANAGER_GUID),
                             (unsigned)row_uint(manager, MANAGER_PORT));
        if (port && row_is(manager, MANAGER_STATE, MANAGER_MASTER) &&
            fabric_topology(plan->live, subnet_named(plan->live->model, row_text(manager, MANAGER_SUBNET))) ==
                topology)
            vec_push(masters, port);
    }
}

static bool check_cut(struct plan *plan, struct topology *topology, struct error *error)
{
    struct vec ports = {0}, masters = {0}, cut_off = {0}, hosts = {0};
    const struct fabric_device *stranded;

    list_ports(plan, topology, &ports, &masters);

    bool allowed = topology_may_cut(topology, &ports, &masters, &cut_off, &stranded, error);

    add_hosts(plan->live->model, &cut_off, &hosts);

    char *folded = hostlist_fold(&hosts), *reason = allowed ? NULL : mem_strdup(error->text);

    if (allowed)
        note_cut(plan, &cut_off, folded);
    else
        error_set(error, "refused: %s%s%s%s", reason,
                  stranded ? device_short_name_of(plan->live->model, stranded->guid) : "",
                  *folded ? "; it would cut off " : "", folded);
    free(folded);
    free(reason);
    vec_free(&ports);
    vec_free(&masters);
    vec_free(&cut_off);
    vec_free(&hosts);
    return allowed;
}

static bool plan_ports(struct plan *plan, const struct vec *rows, struct error *error)
{
    enum port_operation operation = operation_of(plan->action);
    struct topology *topology = NULL;
    struct vec ports = {0};
    bool swept = subnets_surveyed(plan->live->model), mixed = false;

    vec_each (const struct row *, row, rows) {
        const struct row *port = operand(operation, row);

        if (!port)
            continue;

        struct topology *own = fabric_topology(plan->live, port_subnet(port));

        swept = swept && own;
        mixed |= topology && own != topology;
        topology = own;
        vec_push(&ports, (void *)port);
    }
    fabric_add_port_targets(plan, &ports, operation != OPERATION_CLEAR);
    vec_free(&ports);
    if (!swept)
        return error_set(error, "this needs a running sweep that has checked the whole fabric");
    if (mixed && takes_down(operation))
        return error_set(error, "these ports are in several subnets: take those of one at a time");
    if (!plan->targets.count)
        return error_set(error, "there is no port here that this applies to");
    if (operation == OPERATION_CLEAR)
        plan_add_note(plan, SEVERITY_WATCH,
                      "Other tools will see the counters fall. fabtop's own windows are kept");
    if (operation == OPERATION_FORGET)
        plan_add_note(plan, SEVERITY_WATCH,
                      "If a switch at either end is gone, all of its links are forgotten too");
    return !takes_down(operation) || check_cut(plan, topology, error);
}

static bool describe(struct plan *plan, struct error *error UNUSED)
{
    vec_each (const struct plan_target *, target, &plan->targets) {
        plan_add_command(plan, "%s: " P_GUID " port %u",
                         ((const struct port_action *)plan->action->data)->command,
                         units_guid(target->row.key.number[0]).text, (unsigned)target->row.key.number[1]);
    }
    return true;
}

struct port_errand {
    struct plan *plan;
    struct plan_target *target;
};

static void on_done(void *context, bool done, const char *result)
{
    struct port_errand *errand = context;

    plan_finish(errand->plan, errand->target, done ? OUTCOME_DONE : OUTCOME_FAILED, "%s", result);
    free(errand);
}

static void run(struct plan *plan)
{
    enum port_operation operation = operation_of(plan->action);
    struct history *history = history_of(plan->live);

    vec_each (struct plan_target *, target, &plan->targets) {
        const struct row *port = history ? row_ref_find(&target->row, plan->live->model) : NULL;
        struct port_errand *errand = mem_new(1, sizeof *errand);

        if (port && takes_down(operation))
            history_excuse_outage(history, port, wall_clock_ms());
        *errand = (struct port_errand){plan, target};
        fabric_command(plan->live,
                       (struct port_command){.operation = operation,
                                             .guid = target->row.key.number[0],
                                             .port = (uint8_t)target->row.key.number[1],
                                             .peer_guid = target->frozen.peer.guid,
                                             .peer_port = (uint8_t)target->frozen.peer.port},
                       on_done, errand);
    }
}

#define PORT_ACTION(action_name, action_title, ...)                                            \
    {                                                                                          \
        .name = (action_name), .title = (action_title), .rows = KIND_PORT, .applies = applies, \
        .plan = plan_ports, .describe = describe, .run = run,                                  \
        .data = &(const struct port_action){__VA_ARGS__},                                      \
    }

const struct action clear_counters_action = PORT_ACTION("clear-counters", "Clear the port's error counters",
                                                        OPERATION_CLEAR, "Set PortCounters, errors to zero");
const struct action disable_port_action =
    PORT_ACTION("disable-port", "Disable the switch port", OPERATION_DISABLE, "Set PortInfo to Disabled");
const struct action enable_port_action =
    PORT_ACTION("enable-port", "Enable the switch port", OPERATION_ENABLE, "Set PortInfo to Polling");
const struct action reset_port_action = PORT_ACTION("reset-port", "Reset the switch port", OPERATION_RESET,
                                                    "Set PortInfo to Disabled, then Polling");
const struct action forget_link_action =
    PORT_ACTION("forget-link", "Forget the link, which was removed on purpose", OPERATION_FORGET,
                "Drop from fabtop's topology");
