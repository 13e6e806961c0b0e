/* Quiets findings that are open, or lets them sound again. */
#include "actions/fabric/quiet.h"

#include "base/units.h"
#include "model/findings.h"
#include "model/phrase.h"
#include "sources/history/history.h"
#include "sources/history/source.h"

#include <stdlib.h>

extern const struct action acknowledge_action;

/* A finding that only a silence quiets has no acknowledgement to withdraw. */
static bool applies(const struct action *action, const struct live *live, const struct row *row)
{
    return row_kind(row) == KIND_FINDING &&
           (action == &acknowledge_action ||
            (row_known(row, FINDING_ACKED_UNTIL) &&
             model_find(live->model, KIND_ACK,
                        KEY(.text = {row_text(row, FINDING_RULE), row_string(row, FINDING_SUBJECT)}))));
}

static bool plan_findings(struct plan *plan, const struct vec *rows, struct error *error)
{
    vec_each (const struct row *, row, rows) {
        if (!applies(plan->action, plan->live, row))
            continue;
        struct plan_target *target =
            plan_add_target(plan, row, row_text(row, FINDING_NODE), "%s on %s", row_text(row, FINDING_RULE),
                            row_phrase(row, FINDING_WHERE));
        struct buf places = {0};

        target->frozen.severity = (enum severity)row_int(row, FINDING_SEVERITY);
        target->frozen_text = mem_strdup(row_string(row, FINDING_SUBJECT));
        finding_add_places(row, &places);
        vec_push(&target->frozen_list, buf_take(&places));
    }
    if (plan->action == &acknowledge_action)
        quiet_add_inputs(plan, "24h");
    return plan->targets.count || error_set(error, "there is no such finding here");
}

static bool describe(struct plan *plan, struct error *error)
{
    int64_t until_ms;

    if (plan->action != &acknowledge_action) {
        plan_add_command(plan, "Remove the acknowledgement from fabtop's history");
        return true;
    }
    if (!quiet_read_end(plan, &until_ms, error))
        return false;
    char *end = quiet_describe_end(until_ms);
    plan_add_command(plan, "Note it in fabtop's history; nothing on the cluster changes");
    plan->meaning = mem_printf("Quiet %s, unless it gets worse, spreads, or outlasts a repair", end);
    free(end);
    return true;
}

static void run(struct plan *plan)
{
    struct history *history = history_of(plan->live);
    int64_t until_ms = 0;

    if (plan->action == &acknowledge_action)
        quiet_read_end(plan, &until_ms, &(struct error){0});
    vec_each (const struct plan_target *, target, &plan->targets) {
        if (history)
            history_acknowledge(history, &(struct acknowledgement){.rule = (char *)target->row.key.text[0],
                                                                   .subject = target->frozen_text,
                                                                   .user = plan->operator_name,
                                                                   .places = target->frozen_list.items[0],
                                                                   .severity = target->frozen.severity,
                                                                   .until_ms = until_ms,
                                                                   .changed_ms = wall_clock_ms(),
                                                                   .note = (char *)plan_input(plan, "note")});
    }
    quiet_save(plan);
}

const struct action acknowledge_action = {
    .name = "acknowledge",
    .title = "Acknowledge the finding for a time",
    .rows = KIND_FINDING,
    .applies = applies,
    .plan = plan_findings,
    .describe = describe,
    .run = run,
    .data = "acknowledged",
};

const struct action unacknowledge_action = {
    .name = "unacknowledge",
    .title = "Withdraw the acknowledgement",
    .rows = KIND_FINDING,
    .applies = applies,
    .plan = plan_findings,
    .describe = describe,
    .run = run,
    .data = "no longer acknowledged",
};
