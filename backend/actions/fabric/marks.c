/* Actions that change only fabtop's own history: acknowledgements and repairs. */
#include "actions/fabric/target.h"

#include "base/units.h"
#include "model/findings.h"
#include "sources/history/source.h"

extern const struct action acknowledge_action, unacknowledge_action, mark_node_repaired_action;

enum {
    LONGEST_ACKNOWLEDGEMENT_SECONDS = 366 * 86400
};

static void on_saved(void *context, const char *problem)
{
    struct plan *plan = context;

    vec_each (struct plan_target *, target, &plan->targets) {
        if (target->outcome != OUTCOME_PENDING)
            continue;
        if (problem)
            plan_finish(plan, target, OUTCOME_FAILED, "it holds for this run only: " P_PRIVATE, problem);
        else
            plan_finish(plan, target, OUTCOME_DONE, "%s", (const char *)plan->action->data);
    }
}

static void save(struct plan *plan)
{
    if (!history_of(plan->live))
        on_saved(plan, "fabtop is stopping");
    else if (plan_count(plan, OUTCOME_PENDING))
        history_save_soon(plan->live, on_saved, plan);
}

static bool acknowledgement_applies(const struct action *action, const struct live *live UNUSED,
                                    const struct row *row)
{
    return row_kind(row) == KIND_FINDING &&
           (action == &acknowledge_action || row_known(row, FINDING_ACKED_UNTIL));
}

static bool plan_acknowledgement(struct plan *plan, const struct vec *rows, struct error *error)
{
    vec_each (const struct row *, row, rows) {
        if (!acknowledgement_applies(plan->action, plan->live, row))
            continue;

        struct plan_target *target =
            plan_add_target(plan, row, row_text(row, FINDING_NODE), "%s on %s", row_text(row, FINDING_RULE),
                            row_phrase(row, FINDING_WHERE));

        target->frozen.severity = (enum severity)row_int(row, FINDING_SEVERITY);
        target->frozen_text = mem_strdup(row_string(row, FINDING_SUBJECT));

        struct buf places = {0};

        finding_add_places(row, &places);
        vec_push(&target->frozen_list, buf_take(&places));
    }
    if (plan->action == &acknowledge_action)
        plan_add_input(plan, "for", "For", "24h");
    return plan->targets.count || error_set(error, "there is no such finding here");
}

static bool read_duration(const struct plan *plan, double *seconds, struct error *error)
{
    return units_parse_duration(plan_input(plan, "for"), seconds, error) &&
           ((*seconds >= 1 && *seconds <= LONGEST_ACKNOWLEDGEMENT_SECONDS) ||
            error_set(error, "give a time from a second to a year, such as 8h"));
}

static bool describe_acknowledgement(struct plan *plan, struct error *error)
{
    double seconds;

    if (plan->action == &unacknowledge_action) {
        plan_add_command(plan, "Remove the acknowledgement from fabtop's history");
        return true;
    }
    if (!read_duration(plan, &seconds, error))
        return false;
    plan_add_command(plan, "Note it in fabtop's history; nothing on the cluster changes");
    plan->meaning = mem_printf("Quiet for %s, unless it gets worse, spreads, or outlasts a repair",
                               units_duration_words((int64_t)seconds).text);
    return true;
}

static void run_acknowledgement(struct plan *plan)
{
    struct history *history = history_of(plan->live);
    int64_t now_ms = wall_clock_ms();
    double seconds = 0;
    struct error error;

    if (plan->action == &acknowledge_action)
        read_duration(plan, &seconds, &error);
    vec_each (const struct plan_target *, target, &plan->targets) {
        if (history)
            history_acknowledge(history, &(struct acknowledgement){
                                             .rule = (char *)target->row.key.text[0],
                                             .subject = target->frozen_text,
                                             .user = plan->operator_name,
                                             .places = target->frozen_list.items[0],
                                             .severity = target->frozen.severity,
                                             .until_ms = seconds > 0 ? now_ms + (int64_t)(seconds * 1000) : 0,
                                             .changed_ms = now_ms});
    }
    save(plan);
}

const struct action acknowledge_action = {
    .name = "acknowledge",
    .title = "Acknowledge the finding for a time",
    .applies = acknowledgement_applies,
    .plan = plan_acknowledgement,
    .describe = describe_acknowledgement,
    .run = run_acknowledgement,
    .data = "acknowledged",
};

const struct action unacknowledge_action = {
    .name = "unacknowledge",
    .title = "Withdraw the acknowledgement",
    .applies = acknowledgement_applies,
    .plan = plan_acknowledgement,
    .describe = describe_acknowledgement,
    .run = run_acknowledgement,
    .data = "no longer acknowledged",
};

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
    save(plan);
}

const struct action mark_repaired_action = {
    .name = "mark-repaired",
    .title = "Mark the link repaired",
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
