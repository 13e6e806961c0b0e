/* Drain, hard down and resume. */
#include "actions/scheduler/change.h"

#include "actions/targets.h"
#include "base/text.h"
#include "sources/scheduler/pbs_vnodes.h"
#include "sources/scheduler/reason.h"

#include <stdlib.h>
#include <string.h>

/* In a reason for several nodes, it stands for each one's own evidence. */
#define EVIDENCE "{finding}"

enum {
    MOST_NOTES_OF_A_KIND = 3,
};

static bool applies(UNUSED const struct action *action, const struct live *live, const struct row *row)
{
    const struct row *node = subject_node(row);

    return scheduler_in_use(live) &&
           (node ? row_text(node, NODE_BATCH_STATE) != NULL : targets_has_nodes(row));
}

static const struct batch_node *node_of(const struct plan *plan, const struct plan_target *target)
{
    return scheduler_node(plan->live, target->node);
}

static bool blames_nodes(const struct plan *plan, const struct vec *rows, struct error *error)
{
    vec_each (const struct row *, row, rows)
        if (row_kind(row) == KIND_FINDING && row_int(row, FINDING_SHARED) && !row_text(row, FINDING_NODE) &&
            !text_equal(plan->action->name, "resume"))
            return error_set(error, "the cause is a server's, not these nodes'; to take some out all the "
                                    "same, tag them in Nodes");
    return true;
}

/* Adds the nodes that the scheduler knows and `wanted` takes, and notes the rest. */
static bool add_targets(struct plan *plan, const struct vec *rows,
                        bool (*wanted)(const struct scheduler_ops *, const struct batch_node *,
                                       struct error *),
                        struct error *error)
{
    const struct scheduler_ops *ops = change_begin(plan, error);
    struct vec nodes = {0}, outside = {0}, unwanted = {0};

    if (!ops || !blames_nodes(plan, rows, error) || !targets_nodes(rows, &nodes, error))
        return false;
    vec_each (const struct row *, row, &nodes) {
        const char *host = row_text(row, NODE_NAME);
        const struct batch_node *node = scheduler_node(plan->live, host);
        if (!node) {
            error_set(error, "%s is outside the scheduler", host);
            vec_push(&outside, (void *)host);
        } else if (wanted && !wanted(ops, node, error)) {
            error_prefix(error, "%s", host);
            vec_push(&unwanted, (void *)host);
        } else {
            struct plan_target *target = plan_add_target(plan, row, host, P_HOST, host);
            target->frozen_text = mem_strdup(node->name);
            target->frozen.node.reason_hash = map_hash_text(0, node->reason);
        }
    }
    targets_note(plan, SEVERITY_WATCH, "Skipped, as outside the scheduler:", &outside);
    targets_note(plan, SEVERITY_WATCH, "Skipped, with no drain to clear:", &unwanted);
    vec_free(&nodes);
    vec_free(&outside);
    vec_free(&unwanted);
    return plan->targets.count > 0;
}

static void add_clean_private(struct buf *out, const char *text)
{
    struct buf clean = {0};

    text_add_clean(&clean, text, strlen(text));
    buf_printf(out, P_PRIVATE, buf_text(&clean));
    buf_free(&clean);
}

static bool is_signed(const struct plan *plan, const char *reason)
{
    struct vec authors = {0};

    reason_authors(reason, REASON_OPERATOR, &authors);
    bool found = vec_has_text(&authors, plan->operator_name);
    vec_free_all(&authors);
    return found;
}

/* Each gives a part of a reason, for the caller to free; NULL if there is nothing to note. */
typedef char *reason_part(const struct plan *plan, const char *reason);

static char *foreign_part(const struct plan *plan, const char *reason)
{
    char *foreign = reason_without(reason, REASON_OPERATOR, plan->operator_name);

    if (!*foreign)
        mem_replace(&foreign, NULL);
    return foreign;
}

static char *foreign_drain(const struct plan *plan, const char *reason)
{
    return *reason ? foreign_part(plan, reason) : mem_strdup("no reason given");
}

/* Several people may share one name, as root. The warning puts the old words into the audit log. */
static char *reason_if_signed(const struct plan *plan, const char *reason)
{
    return is_signed(plan, reason) ? mem_strdup(reason) : NULL;
}

/* Quotes that part for the first few targets that have one, and names the rest. */
static void note_reasons(struct plan *plan, enum severity severity, const char *what, reason_part *part_of)
{
    struct vec more = {0};
    size_t noted = 0;

    vec_each (const struct plan_target *, target, &plan->targets) {
        char *part = part_of(plan, node_of(plan, target)->reason);
        struct buf text = {0};
        if (part && noted++ < MOST_NOTES_OF_A_KIND) {
            add_clean_private(&text, part);
            plan_add_note(plan, severity, "%s " P_HOST ": %s", what, target->node, text.data);
        } else if (part) {
            vec_push(&more, target->node);
        }
        buf_free(&text);
        free(part);
    }
    targets_note(plan, severity, what, &more);
    vec_free(&more);
}

static void freeze_evidence(struct plan *plan)
{
    struct map findings = {0};
    const char *shared = NULL;

    targets_worst_findings(plan->live->model, &findings);
    vec_each (struct plan_target *, target, &plan->targets) {
        char *evidence = targets_evidence(map_get(&findings, target->node));
        vec_push(&target->frozen_list, evidence);
        shared = !shared || text_equal(shared, evidence) ? evidence : EVIDENCE;
    }
    char *reason = reason_add("", REASON_OPERATOR, shared ? shared : "", plan->operator_name, SIZE_MAX);
    plan_add_input(plan, "reason", "Reason", reason);
    free(reason);
    map_free(&findings, NULL);
}

static void note_what_ends_it(struct plan *plan)
{
    const struct map *listed = &scheduler_report(plan->live, SUBJECT_DETAILS)->nodes;
    struct vec timed = {0}, rebooting = {0};

    vec_each (struct plan_target *, target, &plan->targets) {
        const struct batch_node *details = map_get(listed, target->frozen_text);

        target->frozen.node.cancels_resume = details && details->resume_time;
        if (target->frozen.node.cancels_resume)
            vec_push(&timed, target->node);
        if (node_of(plan, target)->reboot_pending)
            vec_push(&rebooting, target->node);
    }
    targets_note(plan, SEVERITY_WARNING, "This cancels the ResumeAfter that someone has set on", &timed);
    targets_note(plan, SEVERITY_WARNING,
                 "A pending reboot with ASAP or nextstate=resume ends this by itself. To prevent that, run "
                 "scontrol cancel_reboot",
                 &rebooting);
    vec_free(&timed);
    vec_free(&rebooting);
}

static void note_held_back(struct plan *plan)
{
    struct vec hosts = {0};

    vec_each (const struct plan_target *, target, &plan->targets)
        if (node_of(plan, target)->held_back)
            vec_push(&hosts, target->node);
    targets_note(plan, SEVERITY_WATCH, "Vnodes that someone else took offline are left as they are on",
                 &hosts);
    vec_free(&hosts);
}

static bool plan_drain(struct plan *plan, const struct vec *rows, struct error *error)
{
    if (!add_targets(plan, rows, NULL, error))
        return false;
    freeze_evidence(plan);
    note_what_ends_it(plan);
    note_held_back(plan);
    note_reasons(plan, SEVERITY_WATCH, "Someone else's reason is kept on", foreign_part);
    note_reasons(plan, SEVERITY_WARNING, "This replaces the earlier reason in your name on",
                 reason_if_signed);
    return true;
}

/* Torque and OpenPBS have no state that ends jobs, so theirs are deleted. The ids follow the evidence. */
static void freeze_jobs(struct plan *plan)
{
    const struct map *jobs = &scheduler_report(plan->live, SUBJECT_JOBS)->jobs;

    vec_each (struct plan_target *, target, &plan->targets) {
        char *ids = mem_strdup(row_string(model_node(plan->live->model, target->node), NODE_JOBS)), *rest;
        for (const char *id = strtok_r(ids, ",", &rest); id; id = strtok_r(NULL, ",", &rest)) {
            const struct batch_job *job = map_get(jobs, id);
            if (job)
                vec_push_copy(&target->frozen_list, job->full_id);
        }
        free(ids);
    }
}

static bool plan_down(struct plan *plan, const struct vec *rows, struct error *error)
{
    if (!plan_drain(plan, rows, error))
        return false;
    if (!batch_can(scheduler_in_use(plan->live), VERB_DOWN))
        freeze_jobs(plan);
    plan_add_note(plan, SEVERITY_CRITICAL,
                  "This kills the jobs on these nodes. A drain would let them finish");

    struct vec dead = {0};

    vec_each (const struct plan_target *, target, &plan->targets)
        if (target->frozen_list.count > 1 && node_of(plan, target)->down)
            vec_push(&dead, target->node);
    if (((const struct change_kind *)plan->action->data)->purges)
        plan_add_note(plan, SEVERITY_CRITICAL,
                      "The server forgets the jobs without asking the node. Their processes may run on "
                      "there, and no epilogue cleans up: reboot it before you resume it");
    else
        targets_note(plan, SEVERITY_WARNING,
                     "qdel fails while a node's MOM is dead. Choose \"Purge\" in the menu of actions for",
                     &dead);
    vec_free(&dead);
    return true;
}

static char *merged_reason(const struct observed *before)
{
    const struct batch_node *node = before->item;
    const char *typed = plan_input(before->plan, "reason"), *hole = strstr(typed, EVIDENCE);
    char *text = hole
                     ? mem_printf("%.*s%s%s", (int)(hole - typed), typed,
                                  (const char *)before->target->frozen_list.items[0], hole + strlen(EVIDENCE))
                     : mem_strdup(typed);
    char *reason = reason_add(node->reason, REASON_OPERATOR, text, before->plan->operator_name,
                              batch_reason_limit(before->ops, node));

    /* An operator's drain must leave its mark, or the health check would take the drain for its own. */
    if (!reason) {
        char *shorter = reason_without(node->reason, REASON_CHECK, NULL);
        reason = reason_add(shorter, REASON_OPERATOR, text, before->plan->operator_name,
                            batch_reason_limit(before->ops, node));
        free(shorter);
    }
    free(text);
    return reason;
}

static bool reason_has_changed(const struct observed *observed)
{
    const struct batch_node *node = observed->item;

    return map_hash_text(0, node->reason) != observed->target->frozen.node.reason_hash;
}

static bool prepare_drain(const struct observed *before, struct planned_change *planned, struct error *error)
{
    const struct batch_node *node = before->item;

    if (reason_has_changed(before) && is_signed(before->plan, node->reason))
        return error_set(error, "a reason in your name was set since the dialog opened; look again");
    planned->reason = merged_reason(before);
    planned->steps[planned->step_count++] =
        (struct batch_change){.verb = VERB_DRAIN, .lasting = before->target->frozen.node.cancels_resume};
    return true;
}

static bool prepare_down(const struct observed *before, struct planned_change *planned, struct error *error)
{
    const struct vec *frozen = &before->target->frozen_list;

    if (!prepare_drain(before, planned, error))
        return false;
    if (batch_can(before->ops, VERB_DOWN))
        planned->steps[0].verb = VERB_DOWN;
    for (size_t i = 1; i < frozen->count; i++)
        vec_push_copy(&planned->jobs, frozen->items[i]);
    return true;
}

static void say_state(const struct batch_node *node, struct buf *result)
{
    buf_printf(result, "now %s", schema_choice_name(NODE_BATCH_STATE, node->state));
    if (node->drained && node->state != BATCH_DRAINED && node->state != BATCH_DRAINING)
        buf_puts(result, " and drained");
    if (node->reboot_pending)
        buf_puts(result, ", with a reboot pending");
    if (*node->reason) {
        buf_puts(result, ": ");
        add_clean_private(result, node->reason);
    }
    if (node->held_back) {
        buf_puts(result, "; ");
        add_clean_private(result, node->held_back);
    }
}

/* A node that was drained before shows the change only in its reason. */
static bool has_new_reason(const struct observed *after, const struct planned_change *planned)
{
    const struct batch_node *node = after->item;

    if (!planned->reason || text_equal(node->reason, planned->reason))
        return true;
    char *plain = vnodes_plain_comment(planned->reason);
    /* The scheduler may have altered a character. */
    bool has = text_equal(node->reason, plain) ||
               (reason_has_changed(after) && is_signed(after->plan, node->reason));

    free(plain);
    return has;
}

static bool took_drain(const struct observed *after, const struct planned_change *planned, struct buf *result)
{
    const struct batch_node *node = after->item;

    say_state(node, result);
    if (!planned->reason)
        buf_puts(result, " (no room to add our reason)");
    change_say_if_it_resumes(after, result);
    bool out = planned->steps[0].verb == VERB_DOWN ? node->down : node->drained;
    return out && has_new_reason(after, planned);
}

static bool took_down(const struct observed *after, const struct planned_change *planned, struct buf *result)
{
    const struct batch_node *node = after->item;

    if (node->state != BATCH_DRAINING || planned->jobs.count || planned->steps[0].verb == VERB_DOWN)
        return took_drain(after, planned, result);
    say_state(node, result);
    buf_puts(result, " (" CHANGE_OTHER_JOBS ")");
    return false;
}

static bool describe_drain(struct plan *plan, struct error *error)
{
    plan->meaning =
        mem_printf("%s%s",
                   plan->action->drastic ? "Running jobs are killed, and no new ones start."
                                         : "Running jobs finish, and no new ones start.",
                   strstr(plan_input(plan, "reason"), EVIDENCE) ? " " EVIDENCE " is each node's worst." : "");
    return change_describe(plan, error);
}

/* Where a scheduler has no VERB_RESUME, `down` is its own observation, and ends when the node reports. */
static bool can_resume(const struct scheduler_ops *ops, const struct batch_node *node, struct error *error)
{
    if (node->drained)
        return true;
    if (!node->down)
        return error_set(error, "it is not drained");
    if (node->reboot_pending)
        return error_set(error, "it is down for a reboot, which resuming would cancel");
    return batch_can(ops, VERB_RESUME) ||
           error_set(error, "it is not drained, but down until it reports again");
}

static void note_remaining_faults(struct plan *plan)
{
    struct map findings = {0};
    struct vec more = {0};
    size_t noted = 0;

    targets_worst_findings(plan->live->model, &findings);
    vec_each (const struct plan_target *, target, &plan->targets) {
        const struct row *finding = map_get(&findings, target->node);
        if (finding && noted++ < MOST_NOTES_OF_A_KIND)
            plan_add_note(plan,
                          row_int(finding, FINDING_SEVERITY) == SEVERITY_WATCH ? SEVERITY_WATCH
                                                                               : SEVERITY_WARNING,
                          "The fault is still there on " P_HOST ": %s", target->node,
                          row_phrase(finding, FINDING_MESSAGE));
        else if (finding)
            vec_push(&more, target->node);
    }
    targets_note(plan, SEVERITY_WARNING, "The fault is still there on", &more);
    map_free(&findings, NULL);
    vec_free(&more);
}

static bool plan_resume(struct plan *plan, const struct vec *rows, struct error *error)
{
    struct vec rebooting = {0};

    if (!add_targets(plan, rows, can_resume, error))
        return false;
    note_remaining_faults(plan);
    note_held_back(plan);
    note_reasons(plan, SEVERITY_WARNING, "Someone else drained", foreign_drain);
    vec_each (const struct plan_target *, target, &plan->targets)
        if (node_of(plan, target)->reboot_pending)
            vec_push(&rebooting, target->node);
    targets_note(plan, SEVERITY_WATCH, "A reboot stays pending on", &rebooting);
    vec_free(&rebooting);
    return true;
}

static bool prepare_resume(const struct observed *before, struct planned_change *planned, struct error *error)
{
    const struct batch_node *node = before->item;

    if (!node->drained && !node->down)
        return true;
    if (reason_has_changed(before))
        return error_set(error, "its reason has changed since the dialog opened; look again");
    if (!can_resume(before->ops, node, error))
        return false;
    bool clears_down = node->down && !node->reboot_pending && batch_can(before->ops, VERB_RESUME);
    planned->steps[planned->step_count++].verb = clears_down ? VERB_RESUME : VERB_UNDRAIN;

    char *others = reason_without(node->reason, NULL, NULL);
    /* The command would cut what is too long, so such a reason is left whole. */
    if (before->ops->reason_lingers && !text_equal(others, node->reason) &&
        strlen(others) <= batch_reason_limit(before->ops, node))
        planned->reason = others;
    else
        free(others);
    return true;
}

static bool took_resume(const struct observed *after, const struct planned_change *planned,
                        struct buf *result)
{
    const struct batch_node *node = after->item;

    say_state(node, result);
    if (!planned->step_count)
        buf_puts(result, " (it had already been resumed)");
    return !node->drained && !(planned->steps[0].verb == VERB_RESUME && node->down);
}

static bool applies_resume(const struct action *action, const struct live *live, const struct row *row)
{
    const char *host = row_text(subject_node(row), NODE_NAME);
    struct error error;

    if (!applies(action, live, row))
        return false;
    const struct batch_node *node = host ? scheduler_node(live, host) : NULL;
    return !node || can_resume(scheduler_in_use(live), node, &error);
}

const struct action drain_action = {
    .name = "drain",
    .title = "Drain the node",
    .applies = applies,
    .plan = plan_drain,
    .describe = describe_drain,
    .run = change_run,
    .data = &(const struct change_kind){SUBJECT_NODES, prepare_drain, took_drain, .wants_details = true},
};

const struct action down_action = {
    .name = "down",
    .title = "Hard down: kill the node's jobs",
    .applies = applies,
    .plan = plan_down,
    .describe = describe_drain,
    .run = change_run,
    .drastic = true,
    .data = &(const struct change_kind){SUBJECT_NODES, prepare_down, took_down, .wants_details = true},
};

static bool applies_purge(const struct action *action, const struct live *live, const struct row *row)
{
    const struct row *node = subject_node(row);

    return batch_can(scheduler_in_use(live), VERB_PURGE_JOB) && applies(action, live, row) &&
           (!node || *row_string(node, NODE_JOBS));
}

const struct action purge_action = {
    .name = "purge",
    .title = "Purge the jobs of a dead node, and drain it",
    .applies = applies_purge,
    .plan = plan_down,
    .describe = describe_drain,
    .run = change_run,
    .drastic = true,
    .data = &(const struct change_kind){SUBJECT_NODES, prepare_down, took_down, .purges = true},
};

const struct action resume_action = {
    .name = "resume",
    .title = "Resume the node",
    .applies = applies_resume,
    .plan = plan_resume,
    .describe = change_describe,
    .run = change_run,
    .data = &(const struct change_kind){SUBJECT_NODES, prepare_resume, .took = took_resume},
};
