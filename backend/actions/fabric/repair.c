/* Marks a link, a GPU or a node repaired, which changes only what fabtop remembers. */
#include "actions/fabric/target.h"

#include "actions/fabric/quiet.h"
#include "base/text.h"
#include "base/units.h"
#include "base/words.h"
#include "model/findings.h"
#include "model/parts.h"
#include "model/phrase.h"
#include "model/subject.h"
#include "sources/history/source.h"
#include "sources/parts/source.h"
#include <stdlib.h>

extern const struct action mark_node_repaired_action;

static bool node_repair_applies(const struct action *action UNUSED, const struct live *live UNUSED,
                                const struct row *row)
{
    if (row_kind(row) != KIND_FINDING)
        return row_kind(row) == KIND_NODE || row_kind(row) == KIND_GPU;
    return row_known(row, FINDING_MARKS) ||
           (finding_hardware(row) && row_kind(finding_hardware(row)) != KIND_PORT);
}

static void add_finding_target(struct plan *plan, const struct row *finding)
{
    vec_each (const struct plan_target *, listed, &plan->targets)
        if (row_ref_find(&listed->row, row_model(finding)) == finding)
            return;

    struct plan_target *target =
        plan_add_target(plan, finding, row_text(finding, FINDING_NODE), "%s on %s",
                        row_text(finding, FINDING_RULE), row_phrase(finding, FINDING_WHERE));

    target->frozen_text = mem_strdup(row_string(finding, FINDING_SUBJECT));
    vec_push_copy(&target->frozen_list, row_string(finding, FINDING_MARKS));
}

static bool repair_applies(const struct action *action UNUSED, const struct live *live, const struct row *row)
{
    const struct row *port = fabric_port_of(row);

    return port && (history_port(history_of(live), port) || history_port(history_of(live), port_peer(port)));
}

/* A node or GPU stands for its findings, and for itself only if neither those nor its links are targets. */
static void add_part_target(struct plan *plan, const struct row *row, const struct vec *ports)
{
    const char *node = row_text(subject_node(row), NODE_NAME);
    struct vec findings = {0};
    bool covered = false;

    findings_on_node(row_model(row), node, &findings);
    vec_each (const struct row *, finding, &findings) {
        if (!node_repair_applies(plan->action, plan->live, finding) || !row_text(finding, FINDING_NODE) ||
            (row_kind(row) == KIND_GPU &&
             !list_has_word(row_text(finding, FINDING_GPUS), row_text(row, GPU_ADDRESS))))
            continue;
        add_finding_target(plan, finding);
        covered = true;
    }
    vec_each (const struct plan_target *, target, &plan->targets)
        covered |= row_kind(row) == KIND_NODE && text_equal(target->node, node);
    vec_each (const struct row *, port, ports)
        covered |= row_kind(row) == KIND_NODE && text_equal(port_link_host(port), node);
    if (!covered) {
        char *where = parts_where(row);

        plan_add_target(plan, row, node, "%s", where);
        free(where);
    }
    vec_free(&findings);
}

/* The port, GPU or node. NULL if it has gone, or for a finding on many. */
static const struct row *part_of(const struct plan *plan, const struct plan_target *target)
{
    const struct row *row = row_ref_find(&target->row, plan->live->model);

    if (target->row.kind != KIND_FINDING)
        return row;
    return row && finding_hardware(row) ? finding_hardware(row) : model_node(plan->live->model, target->node);
}

static void note_swaps(struct plan *plan)
{
    enum {
        MOST_NOTES = 5
    };

    for (size_t i = 0; i < plan->targets.count && i < MOST_NOTES; i++) {
        const struct plan_target *target = plan->targets.items[i];
        struct buf swaps = {0};

        if (part_of(plan, target))
            parts_describe_swaps(part_of(plan, target), &swaps);
        if (swaps.length)
            plan_add_note(plan, SEVERITY_OK, "%s: %s", target->label, swaps.data);
        buf_free(&swaps);
    }
}

static bool plan_repair(struct plan *plan, const struct vec *rows, struct error *error)
{
    struct vec ports = {0};

    vec_each (const struct row *, row, rows) {
        if (row_kind(row) == KIND_FINDING && node_repair_applies(plan->action, plan->live, row))
            add_finding_target(plan, row);
        else if (repair_applies(plan->action, plan->live, row))
            vec_push(&ports, fabric_port_of(row));
    }
    vec_each (const struct row *, row, rows)
        if (row_kind(row) == KIND_NODE || row_kind(row) == KIND_GPU)
            add_part_target(plan, row, &ports);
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
    note_swaps(plan);
    quiet_add_note(plan);
    return plan->targets.count ||
           error_set(error, "there is no link here whose counters have been read, and no logged fault");
}

static bool describe_repair(struct plan *plan, struct error *error)
{
    const struct plan_target *first = plan->targets.items[0],
                             *last = plan->targets.items[plan->targets.count - 1];

    if (first->row.kind != KIND_PORT)
        plan_add_command(plan, "Note the repair in fabtop's history; nothing on the node changes");
    if (last->row.kind == KIND_PORT)
        plan_add_command(plan, "Restart the link's windows in fabtop's history; no counter is cleared");
    return quiet_check_note(plan, error);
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

/* Two findings on one part are one repair. */
static void remember(struct plan *plan, const struct row *part, struct vec *remembered)
{
    struct buf note = {0}, swaps = {0};

    vec_each (const struct row *, other, remembered)
        part = other == part ? NULL : part;
    if (!part)
        return;
    vec_push(remembered, (void *)part);
    parts_describe_swaps(part, &swaps);
    phrase_add_plain(&note, plan_input(plan, "note"));
    if (swaps.length)
        buf_separate(&note, "; ");
    phrase_add_plain(&note, buf_text(&swaps));
    parts_remember_repair(plan->live, part, plan->operator_name, buf_text(&note));
    buf_free(&swaps);
    buf_free(&note);
}

static void run_repair(struct plan *plan)
{
    struct history *history = history_of(plan->live);
    struct vec remembered = {0};

    vec_each (struct plan_target *, target, &plan->targets) {
        const struct row *part = history ? part_of(plan, target) : NULL;

        if (history && target->row.kind == KIND_FINDING)
            repair_finding(history, plan, target);
        else if (!part || (target->row.kind == KIND_PORT &&
                           (row_uint(part, PORT_PEER_GUID) != target->frozen.peer.guid ||
                            row_uint(part, PORT_PEER_PORT) != target->frozen.peer.port)))
            plan_finish(plan, target, OUTCOME_FAILED, "the link has gone or been recabled");
        else if (target->row.kind == KIND_PORT)
            history_repair(history, part, wall_clock_ms());
        if (target->outcome == OUTCOME_PENDING)
            remember(plan, part, &remembered);
    }
    vec_free(&remembered);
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
