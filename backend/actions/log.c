/* What is said of an attempt in the audit log, syslog and the events. */
#include "actions/registry.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* One large action must not push every other event out of the model. */
    MOST_OUTCOME_EVENTS = 20,
};

static uint64_t add_record(struct attempt *attempt, const char *target_phrase, struct audit_record record)
{
    char *target = phrase_plain(target_phrase);

    record.attempt = attempt->number;
    record.action = attempt->plan.action->name;
    record.operator_name = attempt->plan.operator_name;
    record.target = target;
    record.peer = attempt->plan.peer_name;
    record.peer_uid = attempt->plan.peer_uid;
    uint64_t number = audit_add(attempt->registry->audit, &record);
    free(target);
    return number;
}

static bool is_site_action(const struct attempt *attempt)
{
    vec_each (const struct action *, action, &attempt->registry->site_actions)
        if (action == attempt->plan.action)
            return true;
    return false;
}

static void add_event(const struct attempt *attempt, enum severity severity, const char *node,
                      const char *target, const char *message)
{
    const struct plan *plan = &attempt->plan;

    if (attempt->registry->stopped)
        return;
    /* The name that a site gave its action may identify the site. */
    bool through_sudo = plan->peer_name && !text_equal(plan->peer_name, plan->operator_name);
    bool is_sites = is_site_action(attempt);
    char *name = is_sites ? mem_printf(P_NAME, plan->action->name) : mem_strdup(plan->action->name);
    struct row *event =
        update_event(plan->live->model, EVENT_ACTION, severity, node, "%s %s by " P_USER "%s: %s", name,
                     target, plan->operator_name, through_sudo ? " as root" : "", message);
    free(name);
    update_text(event, EVENT_RULE, is_sites ? "site-action" : plan->action->name);
    update_text(event, EVENT_USER, plan->operator_name);
}

static const char *only_node(const struct plan *plan)
{
    return plan->targets.count == 1 ? ((const struct plan_target *)plan->targets.items[0])->node : NULL;
}

void attempt_log_start(struct attempt *attempt)
{
    const struct plan *plan = &attempt->plan;
    struct vec commands = {0}, warnings = {0};
    char *targets = plan_targets_phrase(plan);
    const char *own_note = plan_input(plan, "note");
    char *message = mem_printf("started%s%s", plan->commands.count == 1 ? ": " : "",
                               plan->commands.count == 1 ? (const char *)plan->commands.items[0] : "");

    vec_each (const char *, command, &plan->commands)
        vec_push(&commands, phrase_plain(command));
    vec_each (const struct plan_note *, note, &plan->notes)
        if (note->severity >= SEVERITY_WARNING)
            vec_push(&warnings, phrase_plain(note->text));
    attempt->first_record = add_record(attempt, targets,
                                       (struct audit_record){.stage = "attempt",
                                                             .note = *own_note ? own_note : NULL,
                                                             .commands = &commands,
                                                             .warnings = &warnings});
    if (*own_note) {
        struct buf clean = {0};

        text_add_clean(&clean, own_note, strlen(own_note));
        free(message);
        message = mem_printf("started, with the note " P_PRIVATE, buf_text(&clean));
        buf_free(&clean);
    }
    add_event(attempt, SEVERITY_OK, only_node(plan), targets, message);
    vec_free_all(&commands);
    vec_free_all(&warnings);
    free(targets);
    free(message);
}

void plan_log_argv(struct plan *plan, const struct vec *argv)
{
    struct buf line = {0};
    struct vec commands = {0};

    text_add_command(&line, argv);
    vec_push(&commands, buf_take(&line));
    add_record((struct attempt *)plan, "", (struct audit_record){.stage = "command", .commands = &commands});
    vec_free_all(&commands);
}

void attempt_log_outcome(struct attempt *attempt, const struct plan_target *target)
{
    bool done = target->outcome == OUTCOME_DONE;
    const char *outcome = done ? "done" : "failed";
    char *result = phrase_plain(target->result);
    char *message = mem_printf("%s: %s", outcome, target->result);

    add_record(attempt, target->label,
               (struct audit_record){.stage = "outcome", .outcome = outcome, .message = result});
    if (attempt->plan.targets.count <= MOST_OUTCOME_EVENTS &&
        !(done && attempt->plan.action->reports_results))
        add_event(attempt, done ? SEVERITY_OK : SEVERITY_WARNING, target->node, target->label, message);
    free(result);
    free(message);
}

void attempt_log_end(struct attempt *attempt)
{
    const struct plan *plan = &attempt->plan;
    struct plan failures = {0};

    if (plan->targets.count == 1)
        return;
    vec_each (struct plan_target *, target, &plan->targets)
        if (target->outcome == OUTCOME_FAILED)
            vec_push(&failures.targets, target);

    size_t failed = failures.targets.count;
    char *targets = plan_targets_phrase(plan), *which = plan_targets_phrase(&failures);
    char *message = mem_printf("%zu done, %zu failed%s%s", plan->targets.count - failed, failed,
                               failed ? ": " : "", failed ? which : "");
    add_event(attempt, failed ? SEVERITY_WARNING : SEVERITY_OK, NULL, targets, message);
    vec_free(&failures.targets);
    free(targets);
    free(which);
    free(message);
}
