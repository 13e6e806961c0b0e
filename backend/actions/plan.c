/* The life of a plan: frozen, edited, confirmed, logged, run, finished. */
#include "actions/registry.h"

#include <assert.h>
#include <stdlib.h>

enum {
    MOST_TARGETS_WITHOUT_COUNT = 10,
    AUDIT_WAIT_MS = 5000,
};

static struct attempt *attempt_of(struct plan *plan)
{
    return (struct attempt *)plan;
}

static void drop(struct attempt *attempt)
{
    struct plan *plan = &attempt->plan;

    if (--attempt->holders)
        return;
    plan_free_contents(plan);
    free(attempt->refusal);
    registry_drop(attempt->registry);
    free(attempt);
}

void plan_release(struct plan *plan)
{
    if (!plan)
        return;
    plan->on_change = NULL;
    drop(attempt_of(plan));
}

static void clear_description(struct plan *plan)
{
    vec_free_all(&plan->commands);
    mem_replace(&plan->meaning, NULL);
}

static bool describe(struct plan *plan, struct error *error)
{
    clear_description(plan);
    plan->overruled_by = NULL;
    bool accepted = !plan->action->describe || plan->action->describe(plan, error);
    if (!accepted)
        clear_description(plan);
    mem_replace(&attempt_of(plan)->refusal, accepted ? NULL : error->text);
    return accepted;
}

static bool freeze(struct plan *plan, const struct vec *rows, struct error *error)
{
    if (!plan->action->plan(plan, rows, error))
        return false;
    if (!plan->targets.count)
        return error_set(error, "nothing here to act on");
    if (plan->action->drastic || plan->targets.count > MOST_TARGETS_WITHOUT_COUNT)
        plan->typed_count = plan->targets.count;
    attempt_add_notes(attempt_of(plan), rows);

    /* With an input to edit, the operator can still mend what `describe` refuses. */
    if (describe(plan, error))
        return true;
    plan->meaning = mem_printf(P_PRIVATE, error->text);
    return plan->inputs.count > 0;
}

static bool may_plan(const struct live *live, const struct action *action, const struct vec *rows,
                     struct error *error)
{
    if (live->config->read_only)
        return error_set(error, "fabtop is read-only: every action is off");
    if (!action || !live_source(live, &actions_source))
        return error_set(error, "there is no such action");
    vec_each (const struct row *, row, rows)
        if (row_model(row) != live->model)
            return error_set(error, "actions work only on the live cluster, not on its past");
    return true;
}

struct plan *plan_new(struct live *live, const struct action *action, const char *operator_name,
                      const struct vec *rows, struct error *error)
{
    if (!may_plan(live, action, rows, error))
        return NULL;

    struct attempt *attempt = mem_new(1, sizeof(*attempt));
    attempt->plan = (struct plan){
        action->name,     action->title, mem_strdup(operator_name), .can_cancel = action->cancel != NULL,
        .action = action, .live = live};
    attempt->holders = 1;
    attempt->registry = live_source(live, &actions_source);
    attempt->registry->holders++;
    if (freeze(&attempt->plan, rows, error))
        return &attempt->plan;
    drop(attempt);
    return NULL;
}

bool plan_set_input(struct plan *plan, const char *name, const char *value, struct error *error)
{
    struct plan_input *input = plan_find_input(plan, name);

    if (!input)
        return error_set(error, "%s takes no %s", plan->name, name);
    if (attempt_of(plan)->stage != ATTEMPT_OPEN)
        return error_set(error, "it has already begun");
    mem_replace(&input->value, value);
    return describe(plan, error);
}

static void finish_all(struct plan *plan, const char *result)
{
    vec_each (struct plan_target *, target, &plan->targets)
        plan_finish(plan, target, OUTCOME_FAILED, "%s", result);
}

void attempt_proceed(struct attempt *attempt, const char *problem)
{
    if (attempt->stage != ATTEMPT_LOGGING)
        return;
    attempt->stage = ATTEMPT_RUNNING;
    uv_timer_stop(&attempt->timer);
    if (!problem || attempt->warned || attempt->plan.action->unattended) {
        attempt->plan.action->run(&attempt->plan);
        return;
    }
    char *result = mem_printf("not run: the audit log cannot be written (" P_PRIVATE
                              "). Repeat the action to go on without it",
                              problem);
    finish_all(&attempt->plan, result);
    free(result);
}

static void on_audit_stuck(uv_timer_t *timer)
{
    struct attempt *attempt = timer->data;

    if (!attempt->warned)
        audit_mark_stuck(attempt->registry->audit);
    attempt_proceed(attempt, audit_problem(attempt->registry->audit));
}

bool plan_run(struct plan *plan, plan_changed *on_change, void *context, struct error *error)
{
    struct attempt *attempt = attempt_of(plan);
    struct registry *registry = attempt->registry;

    if (attempt->stage != ATTEMPT_OPEN)
        return error_set(error, "it has already begun");
    if (registry->stopped)
        return error_set(error, "fabtop is quitting");
    if (attempt->refusal)
        return error_set(error, "%s", attempt->refusal);

    plan->on_change = on_change;
    plan->context = context;
    attempt->stage = ATTEMPT_LOGGING;
    attempt->number = ++registry->attempts;
    attempt->holders++;
    vec_push(&registry->running, attempt);
    attempt_log_start(attempt);
    uv_timer_init(plan->live->loop, &attempt->timer);
    attempt->timer.data = attempt;
    uv_timer_start(&attempt->timer, on_audit_stuck, attempt->warned ? 0 : AUDIT_WAIT_MS, 0);
    return true;
}

void plan_cancel(struct plan *plan)
{
    struct attempt *attempt = attempt_of(plan);

    if (attempt->stage == ATTEMPT_LOGGING)
        finish_all(plan, "cancelled before it began");
    else if (attempt->stage == ATTEMPT_RUNNING && plan->action->cancel)
        plan->action->cancel(plan);
}

static void set_result(struct plan_target *target, char *result)
{
    free(target->result);
    target->result = result;
}

static void notify(struct plan *plan)
{
    if (plan->on_change && !attempt_of(plan)->registry->stopped)
        plan->on_change(plan->context, plan);
}

void plan_progress(struct plan *plan, struct plan_target *target, const char *format, ...)
{
    if (target->outcome != OUTCOME_PENDING)
        return;
    set_result(target, mem_format_arguments(format));
    notify(plan);
}

static void on_closed(uv_handle_t *timer)
{
    drop(timer->data);
}

void plan_finish(struct plan *plan, struct plan_target *target, enum outcome outcome, const char *format, ...)
{
    struct attempt *attempt = attempt_of(plan);

    assert(outcome != OUTCOME_PENDING && attempt->stage != ATTEMPT_OPEN);
    if (target->outcome != OUTCOME_PENDING)
        return;
    set_result(target, mem_format_arguments(format));
    target->outcome = outcome;
    plan->done_count += outcome == OUTCOME_DONE;
    plan->failed_count += outcome == OUTCOME_FAILED;
    attempt_log_outcome(attempt, target);

    if (!plan_count(plan, OUTCOME_PENDING)) {
        attempt->stage = ATTEMPT_FINISHED;
        attempt_log_end(attempt);
        vec_remove(&attempt->registry->running, attempt);
        uv_close((uv_handle_t *)&attempt->timer, on_closed);
    }
    notify(plan);
}
