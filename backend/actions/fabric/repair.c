/* Marks a link or a node's fault repaired, which changes only fabtop's own history. */
#include "actions/fabric/target.h"

#include "actions/fabric/quiet.h"
#include "base/units.h"
#include "model/findings.h"
#include "sources/history/source.h"

extern const struct action mark_node_repaired_action;

static bool node_repair_applies(const struct action *action UNUSED, const struct live *live UNUSED,
                                const struct row *row)
{
    return row_kind(row) == KIND_FINDING && row_known(row, FINDING_MARKS);
}

static void add_finding_target(struct plan *plan, const struct row *finding)
{
    struct plan_target *target =
        plan_add_target(plan, finding, row_text(finding, FINDING_NODE), "%s on %s",
                        row_text(finding, FINDING_RULE), row_phrase(finding, FINDING_WHERE));

    target->frozen_text = mem_strdup(row_string(finding, FINDING_SUBJECT));
    vec_push_copy(&target->frozen_list, row_text(finding, FINDING_MARKS));
}

static bool repair_applies(const struct action *action UNUSED, const struct live *live, const struct row *row)
{
    const struct row *port = fabric_port_of(row);

    return port && (history_port(history_of(live), port) || history_port(history_of(live), port_peer(port)));
}

static bool plan_repair(struct plan *plan, const struct vec *rows, struct error *error)
{
    struct vec ports = {0};

    vec_each (const struct row *, row, rows) {
        if (node_repair_applies(plan->action, plan->live, row))
            add_finding_target(plan, row);
        else if (repair_applies(plan->action, plan->live, row))
            vec_push(&ports, fabric_port_of(row));
    }
    if (plan->targets.count) {
        plan->title = mark_node_repaired_action.title;
        plan_add_note(
            plan, SEVERITY_WATCH,
            "What was logged and counted so far no longer counts. A fault that is still there stays");
    }
    fabric_add_port_targets(plan, &ports, true);
    if (ports.count)
        plan_add_note(plan, SEVERITY_WATCH,
                      "The errors counted so far on both ends are forgotten, and cannot be brought back");
    vec_free(&ports);
    return plan->targets.count ||
           error_set(error, "there is no link here whose counters have been read, and no logged fault");
}

static bool describe_repair(struct plan *plan, struct error *error UNUSED)
{
    const struct plan_target *first = plan->targets.items[0],
                             *last = plan->targets.items[plan->targets.count - 1];

    if (first->row.kind == KIND_FINDING)
        plan_add_command(plan, "Note the repair in fabtop's history; nothing on the node changes");
    if (last->row.kind != KIND_FINDING)
        plan_add_command(plan, "Restart the link's windows in fabtop's history; no counter is cleared");
    return true;
}

/* A fault that comes back after a repair is news, so its acknowledgement ends. */
static void repair_finding(struct history *history, const struct plan *plan, const struct plan_target *target)
{
    const char *rule = target->row.key.text[0];

    history_repair_marks(history, target->frozen_list.items[0], plan->operator_name, wall_clock_ms());
    if (history_acknowledgement(history, rule, target->frozen_text))
        history_acknowledge(history,
                            &(struct acknowledgement){(char *)rule, target->frozen_text, plan->operator_name,
                                                      "", .changed_ms = wall_clock_ms()});
}

static void run_repair(struct plan *plan)
{
    struct history *history = history_of(plan->live);

    vec_each (struct plan_target *, target, &plan->targets) {
        const struct row *port = history ? row_ref_find(&target->row, plan->live->model) : NULL;

        if (history && target->row.kind == KIND_FINDING)
            repair_finding(history, plan, target);
        else if (!port || row_uint(port, PORT_PEER_GUID) != target->frozen.peer.guid ||
                 row_uint(port, PORT_PEER_PORT) != target->frozen.peer.port)
            plan_finish(plan, target, OUTCOME_FAILED, "the link has gone or been recabled");
        else
            history_repair(history, port, wall_clock_ms());
    }
    quiet_save(plan);
}

const struct action mark_repaired_action = {
    .name = "mark-repaired",
    .title = "Mark the link repaired",
    .rows = KIND_FINDING,
    .applies = repair_applies,
    .plan = plan_repair,
    .describe = describe_repair,
    .run = run_repair,
    .data = "marked repaired",
};

/* The same action, as the menu offers it for a node's finding. */
const struct action mark_node_repaired_action = {
    .name = "mark-repaired",
    .title = "Mark the node's fault repaired",
    .applies = node_repair_applies,
    .plan = plan_repair,
    .describe = describe_repair,
    .run = run_repair,
    .data = "marked repaired",
};
