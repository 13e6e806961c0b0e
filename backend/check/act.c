/* check --drain: reads the node's state, changes it if the policy says so, reads it back, and logs that. It
 * runs the loop for each step in turn. */
#include "check/policy.h"

#include "actions/audit.h"
#include "base/child.h"
#include "base/file.h"
#include "base/text.h"
#include "scheduler/query.h"
#include "scheduler/reason.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct act {
    const struct check *check;
    uv_loop_t loop;
    const struct scheduler_ops *ops;
    struct batch_report report;
    /* From the last step, or NULL. */
    char *failure;
    /* This file exists while the check may hold a drain, so that healthy nodes never ask the controller. */
    char *marker;
};

static void on_detected(void *context, const struct scheduler_ops *ops)
{
    ((struct act *)context)->ops = ops;
}

static bool find_scheduler(struct act *act, struct error *error)
{
    if (!query_choose(act->check->config, &act->ops))
        return error_set(error, QUERY_NO_SCHEDULER);
    if (!act->ops)
        query_detect(&act->loop, act->check->config, on_detected, act);
    uv_run(&act->loop, UV_RUN_DEFAULT);
    return true;
}

static void on_listed(void *context, struct batch_report *report, const char *failure)
{
    struct act *act = context;

    batch_report_free(&act->report);
    mem_replace(&act->failure, failure);
    if (report) {
        act->report = *report;
        *report = (struct batch_report){0};
    }
}

/* Good until the next call. */
static const struct batch_node *read_node(struct act *act, struct error *error)
{
    query_list(&act->loop, act->check->config, act->ops, SUBJECT_NODES, on_listed, act);
    uv_run(&act->loop, UV_RUN_DEFAULT);

    const struct batch_node *node = batch_find_host(&act->report, act->check->node);
    if (act->failure)
        error_set(error, "%s", act->failure);
    else if (!node)
        error_set(error, "%s has no one node named %s; give its name with --name", act->ops->title,
                  act->check->node);
    return node;
}

static void on_ended(void *context, const struct child_exit *exit)
{
    mem_replace(&((struct act *)context)->failure, exit->failure);
}

static bool run_and_read_back(struct act *act, const struct vec *argv, bool drains, struct error *error)
{
    child_start(&act->loop, &(struct child_options){.argv = argv,
                                                    .timeout_seconds = act->check->config->scheduler_timeout,
                                                    .on_exit = on_ended,
                                                    .context = act});
    uv_run(&act->loop, UV_RUN_DEFAULT);
    if (act->failure)
        return error_set(error, "%s", act->failure);
    const struct batch_node *node = read_node(act, error);
    if (!node)
        return error_prefix(error, "outcome unknown");
    return node->drained == drains || error_set(error, "the command had no effect");
}

static void log_record(struct act *act, struct audit *audit, struct audit_record record)
{
    record.attempt = 1;
    record.target = act->check->node;
    audit_add(audit, &record);
    uv_run(&act->loop, UV_RUN_DEFAULT);
}

static bool run_audited(struct act *act, const struct vec *argv, bool drains, struct buf *out,
                        struct error *error)
{
    const char *action = drains ? "check-drain" : "check-resume";
    struct audit *audit = audit_new(&act->loop, act->check->config, NULL, NULL);
    struct buf line = {0};
    struct vec commands = {0};

    text_add_command(&line, argv);
    vec_push(&commands, buf_take(&line));
    log_record(act, audit,
               (struct audit_record){.action = action, .stage = "attempt", .commands = &commands});
    bool done = run_and_read_back(act, argv, drains, error);
    log_record(act, audit,
               (struct audit_record){.action = action,
                                     .stage = "outcome",
                                     .outcome = done ? "done" : "failed",
                                     .message = done ? NULL : error->text});
    if (done)
        buf_printf(out, "%s %s\n", drains ? "drained" : "resumed", act->check->node);
    if (audit_problem(audit))
        buf_printf(out, "note: the audit log cannot be written: %s\n", audit_problem(audit));
    audit_free(audit);
    vec_free_all(&commands);
    return done;
}

static bool change_node(struct act *act, const struct batch_node *node, enum batch_verb verb,
                        const char *reason, struct buf *out, struct error *error)
{
    struct vec names = {0}, argv = {0};

    vec_push(&names, node->name);
    bool done =
        batch_command(act->ops, &(struct batch_change){.verb = verb, .names = &names, .reason = reason},
                      &argv, error) &&
        run_audited(act, &argv, verb == VERB_DRAIN, out, error);
    vec_free(&names);
    vec_free_all(&argv);
    return done;
}

static bool drain(struct act *act, const struct batch_node *node, struct buf *out, struct error *error)
{
    char *reason = policy_drain_reason(act->check, node, act->ops->reason_limit);
    struct error ignored;

    if (!reason) {
        buf_printf(out, "%s is drained already\n", act->check->node);
        return true;
    }
    bool done =
        change_node(act, node, VERB_DRAIN, text_equal(reason, node->reason) ? NULL : reason, out, error);
    /* Without it the node only waits for an operator. */
    file_replace(act->marker, "", 0, 0644, &ignored);
    free(reason);
    return done;
}

static bool resume(struct act *act, const struct batch_node *node, struct buf *out, struct error *error)
{
    bool is_ours = node->drained && strstr(node->reason, REASON_CHECK);

    if (is_ours && !policy_may_resume(act->check, node)) {
        buf_printf(out, "%s stays drained\n", act->check->node);
        return true;
    }
    if (is_ours && !change_node(act, node, VERB_UNDRAIN, act->ops->reason_lingers ? "" : NULL, out, error))
        return false;
    unlink(act->marker);
    return true;
}

static bool act_on_node(struct act *act, bool drains, struct buf *out, struct error *error)
{
    if (act->check->config->read_only)
        return error_set(error, "fabtop is read-only");
    const struct batch_node *node = find_scheduler(act, error) ? read_node(act, error) : NULL;
    return node && (drains ? drain : resume)(act, node, out, error);
}

void check_act(const struct check *check, struct buf *out)
{
    char *name = mem_printf("check-drained-%s", check->node);
    struct act act = {.check = check, .marker = config_state_path(check->config, name)};
    bool drains = policy_wants_drain(check);
    struct error error;

    if (drains || (check->config->check_resume && access(act.marker, F_OK) == 0)) {
        uv_loop_init(&act.loop);
        if (!act_on_node(&act, drains, out, &error))
            buf_printf(out, "not %s: %s\n", drains ? "drained" : "resumed", error.text);
        uv_loop_close(&act.loop);
    }
    batch_report_free(&act.report);
    free(act.failure);
    free(act.marker);
    free(name);
}
