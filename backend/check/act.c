/* check --drain: reads the node's state and, if the policy says so, changes it as the console's drain and
 * resume do: through a plan that is logged, run and read back. */
#include "check/policy.h"

#include "actions/audit.h"
#include "actions/scheduler/change.h"
#include "base/file.h"
#include "base/text.h"
#include "sources/scheduler/query.h"
#include "sources/scheduler/reason.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct act {
    /* First, so that a plan's action leads here. */
    struct action action;
    const struct check *check;
    uv_loop_t loop;
    const struct scheduler_ops *ops;
    struct batch_report report;
    /* What the policy has decided. */
    const struct batch_node *node;
    enum batch_verb verb;
    const char *reason;
    /* Why the state could not be read, or NULL. */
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

    mem_replace(&act->failure, failure);
    if (report) {
        act->report = *report;
        *report = (struct batch_report){0};
    }
}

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

static bool add_target(struct plan *plan, const struct vec *rows UNUSED, struct error *error UNUSED)
{
    const struct act *act = (const struct act *)plan->action;
    const char *name = act->check->node;

    plan_add_target(plan, NULL, name, P_HOST, name)->frozen_text = mem_strdup(act->node->name);
    return true;
}

static bool prepare(const struct observed *before, struct planned_change *planned, struct error *error UNUSED)
{
    const struct act *act = (const struct act *)before->plan->action;

    planned->reason = mem_strdup(act->reason);
    planned->steps[planned->step_count++].verb = act->verb;
    return true;
}

static bool took(const struct observed *after, const struct planned_change *planned, struct buf *result)
{
    const struct batch_node *node = after->item;

    buf_puts(result, node->drained ? "it is drained" : "it is not drained");
    return node->drained == (planned->steps[0].verb == VERB_DRAIN);
}

static bool describe(struct plan *plan, struct error *error)
{
    const struct act *act = (const struct act *)plan->action;

    return change_describe_from(plan, act->ops, &act->report, error);
}

static void run(struct plan *plan)
{
    struct act *act = (struct act *)plan->action;

    change_run_from(plan, act->ops, &act->report);
}

static bool run_plan(struct act *act, struct live *live, struct error *error)
{
    char *operator_name = audit_own_operator();
    struct plan *plan = plan_new(live, &act->action, operator_name, &(struct vec){0}, error);
    bool began = plan && plan_run(plan, NULL, NULL, error);

    uv_run(&act->loop, UV_RUN_DEFAULT);
    bool done = began && plan_count(plan, OUTCOME_DONE);
    if (began && !done) {
        char *result = phrase_plain(((const struct plan_target *)plan->targets.items[0])->result);

        error_set(error, "%s", result);
        free(result);
    }
    plan_release(plan);
    free(operator_name);
    return done;
}

static bool change_node(struct act *act, enum batch_verb verb, const char *reason, struct buf *out,
                        struct error *error)
{
    static const struct change_kind kind = {SUBJECT_NODES, prepare, .took = took};
    struct config config = *act->check->config;
    struct live live = {.loop = &act->loop, .config = &config, .model = act->check->model};

    /* A mistake in one of the site's own actions must not keep a sick node in service. */
    config.sections = (struct vec){0};
    act->verb = verb;
    act->reason = reason;
    act->action = (struct action){verb == VERB_DRAIN ? "check-drain" : "check-resume",
                                  .plan = add_target,
                                  .describe = describe,
                                  .run = run,
                                  .unattended = true,
                                  .data = &kind};
    if (!live_start_source(&live, &actions_source, error))
        return false;
    bool done = run_plan(act, &live, error);
    if (done)
        buf_printf(out, "%s %s\n", verb == VERB_DRAIN ? "drained" : "resumed", act->check->node);
    if (actions_audit_problem(&live))
        buf_printf(out, "note: the audit log cannot be written: %s\n", actions_audit_problem(&live));
    live_stop_sources(&live);
    return done;
}

static bool drain(struct act *act, const struct batch_node *node, struct buf *out, struct error *error)
{
    if (!node->drained && !policy_has_room(act->check, &act->report, error))
        return false;
    char *reason = policy_drain_reason(act->check, node, batch_reason_limit(act->ops, node));
    struct error ignored;

    if (!reason) {
        buf_printf(out, "%s is drained already\n", act->check->node);
        return true;
    }
    bool done = change_node(act, VERB_DRAIN, text_equal(reason, node->reason) ? NULL : reason, out, error);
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
    if (is_ours && !change_node(act, VERB_UNDRAIN, act->ops->reason_lingers ? "" : NULL, out, error))
        return false;
    unlink(act->marker);
    return true;
}

static bool act_on_node(struct act *act, bool drains, struct buf *out, struct error *error)
{
    if (act->check->config->read_only)
        return error_set(error, "fabtop is read-only");
    act->node = find_scheduler(act, error) ? read_node(act, error) : NULL;
    return act->node && (drains ? drain : resume)(act, act->node, out, error);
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
