#include "actions/scheduler/change.h"

#include "base/child.h"
#include "scheduler/query.h"

#include <stdlib.h>

enum {
    /* Keeps a hostlist that does not fold within the kernel's limit for one argument. */
    MOST_NAMES_A_COMMAND = 500,
};

/* A target with its wish, and the complaint of a command that failed for it. */
struct errand {
    struct plan_target *target;
    struct wish wish;
    char *failure;
    /* Its node could not be taken offline, so new jobs would only take the place of deleted ones. */
    bool spares_jobs;
};

/* One command, for all the errands that need the same. */
struct step {
    struct batch_change change;
    struct vec names, errands, argv;
};

struct change {
    struct plan *plan;
    const struct change_kind *kind;
    const struct scheduler_ops *ops;
    struct vec errands, steps;
    size_t next_step;
    /* After one timeout the rest are not tried, so that the plan ends in bounded time. */
    bool timed_out;
};

static struct change *change_new(struct plan *plan)
{
    struct change *change = mem_new(1, sizeof(*change));

    *change = (struct change){.plan = plan, .kind = plan->action->data, .ops = scheduler_in_use(plan->live)};
    return change;
}

static void change_free(struct change *change)
{
    vec_each (struct errand *, errand, &change->errands) {
        free(errand->wish.reason);
        vec_free_all(&errand->wish.jobs);
        free(errand->failure);
    }
    vec_each (struct step *, step, &change->steps) {
        vec_free(&step->names);
        vec_free(&step->errands);
        vec_free_all(&step->argv);
    }
    vec_free_all(&change->errands);
    vec_free_all(&change->steps);
    free(change);
}

static bool sight(const struct change *change, const struct plan_target *target,
                  const struct batch_report *report, struct sighting *sighting)
{
    const struct map *items[] = {&report->nodes, &report->jobs, &report->queues};

    *sighting = (struct sighting){change->plan, target, change->ops,
                                  map_get(items[change->kind->subject], target->frozen_text)};
    return sighting->item != NULL;
}

static struct step *add_step(struct change *change, struct batch_change what)
{
    struct step *step = mem_new(1, sizeof(*step));

    step->change = what;
    step->change.names = &step->names;
    vec_push(&change->steps, step);
    return step;
}

/* Nodes that get the same verb and reason share a command. */
static struct step *step_for(struct change *change, struct map *shared, struct batch_change what)
{
    if (change->kind->subject != SUBJECT_NODES)
        return add_step(change, what);

    char *key = mem_printf("%d%c%s", what.verb, what.reason ? '=' : '-', what.reason ? what.reason : "");
    struct step *step = map_get(shared, key);
    if (!step || step->names.count == MOST_NAMES_A_COMMAND) {
        step = add_step(change, what);
        map_put(shared, key, step);
    }
    free(key);
    return step;
}

static bool add_errand(struct change *change, struct plan_target *target, const struct batch_report *report,
                       struct map *shared, struct error *error)
{
    struct sighting before;

    if (!sight(change, target, report, &before))
        return error_set(error, "%s no longer lists it", change->ops->title);
    struct errand *errand = mem_new(1, sizeof(*errand));
    errand->target = target;
    vec_push(&change->errands, errand);
    if (!change->kind->wish(&before, &errand->wish, error))
        return false;

    const struct batch_job *job = change->kind->subject == SUBJECT_JOBS ? before.item : NULL;
    for (size_t i = 0; i < errand->wish.step_count; i++) {
        errand->wish.steps[i].reason = errand->wish.reason;
        struct step *step = step_for(change, shared, errand->wish.steps[i]);
        vec_push(&step->names, job ? job->full_id : target->frozen_text);
        vec_push(&step->errands, errand);
    }
    return true;
}

/* After the nodes are offline, so that no new job takes the place of one that is deleted. */
static void add_deletions(struct change *change)
{
    struct map steps = {0};

    vec_each (struct errand *, errand, &change->errands) {
        vec_each (char *, id, &errand->wish.jobs) {
            struct step *step = map_get(&steps, id);
            if (!step) {
                step = add_step(change, (struct batch_change){.verb = VERB_DELETE_JOB});
                vec_push(&step->names, id);
                map_put(&steps, id, step);
            }
            vec_push(&step->errands, errand);
        }
    }
    map_free(&steps, NULL);
}

/* The steps' names may point into the report, so this is done while that lives. */
static bool write_commands(struct change *change, struct error *error)
{
    add_deletions(change);
    vec_each (struct step *, step, &change->steps)
        if (!batch_command(change->ops, &step->change, &step->argv, error))
            return false;
    return true;
}

const struct scheduler_ops *change_begin(struct plan *plan, struct error *error)
{
    const struct scheduler_ops *ops = scheduler_in_use(plan->live);
    const struct change_kind *kind = plan->action->data;

    if (!live_source(plan->live, &scheduler_source)) {
        error_set(error, "there is no scheduler, and the config has no [action %s]", plan->action->name);
        return NULL;
    }
    if (!ops || !scheduler_report(plan->live, SUBJECT_NODES)->nodes.count) {
        error_set(error, "the scheduler has not answered");
        return NULL;
    }
    if (!scheduler_is_fresh(plan->live, kind->subject))
        plan_add_note(plan, SEVERITY_WARNING, "%s is not answering: what is shown is out of date",
                      ops->title);
    return ops;
}

bool change_describe(struct plan *plan, struct error *error)
{
    struct change *change = change_new(plan);
    const struct batch_report *report = scheduler_report(plan->live, change->kind->subject);
    struct map shared = {0};
    bool accepted = true;

    for (size_t i = 0; accepted && i < plan->targets.count; i++) {
        struct plan_target *target = plan->targets.items[i];
        accepted = add_errand(change, target, report, &shared, error);
        if (!accepted && plan->targets.count > 1)
            error_prefix(error, "%s", target->frozen_text);
    }
    accepted = accepted && write_commands(change, error);
    if (accepted)
        vec_each (const struct step *, step, &change->steps)
            plan_add_argv(plan, &step->argv);
    map_free(&shared, NULL);
    change_free(change);
    return accepted;
}

static void end_with(struct change *change, const char *what, const char *failure)
{
    vec_each (struct plan_target *, target, &change->plan->targets)
        plan_finish(change->plan, target, OUTCOME_FAILED, "%s: " P_PRIVATE, what, failure);
    change_free(change);
}

/* The state decides, not the exit status: a command for several nodes can fail and still change some, and
 * Torque's can succeed and change none. Only a deleted job is not read back. */
static void judge_errand(struct change *change, const struct errand *errand,
                         const struct batch_report *report)
{
    struct sighting after;
    struct buf result = {0};
    bool took = false;

    if (sight(change, errand->target, report, &after))
        took = change->kind->took(&after, &errand->wish, &result) &&
               !(errand->failure && errand->wish.jobs.count);
    else
        buf_printf(&result, "%s no longer lists it", change->ops->title);
    if (errand->wish.jobs.count && !errand->failure)
        buf_printf(&result, "; %zu job%s given to qdel", errand->wish.jobs.count,
                   errand->wish.jobs.count == 1 ? "" : "s");
    if (took)
        plan_finish(change->plan, errand->target, OUTCOME_DONE, "%s", buf_text(&result));
    else if (errand->failure)
        plan_finish(change->plan, errand->target, OUTCOME_FAILED, P_PRIVATE "; %s", errand->failure,
                    buf_text(&result));
    else
        plan_finish(change->plan, errand->target, OUTCOME_FAILED, "it did not take effect; %s",
                    buf_text(&result));
    buf_free(&result);
}

static void on_read_back(void *context, struct batch_report *report, const char *failure)
{
    struct change *change = context;

    if (!report) {
        end_with(change, "outcome unknown, since the state could not be read back", failure);
        return;
    }
    vec_each (const struct errand *, errand, &change->errands)
        judge_errand(change, errand, report);
    change_free(change);
}

static void fail_step(const struct step *step, const char *failure)
{
    vec_each (struct errand *, errand, &step->errands) {
        errand->spares_jobs |= step->change.verb == VERB_DRAIN;
        if (!errand->failure)
            errand->failure = mem_strdup(failure);
    }
}

static bool is_called_off(const struct change *change, const struct step *step)
{
    if (change->timed_out)
        return true;
    vec_each (const struct errand *, errand, &step->errands)
        if (!errand->spares_jobs)
            return false;
    return true;
}

static void run_next_step(struct change *change);

static void on_step_ended(void *context, const struct child_exit *exit)
{
    struct change *change = context;

    if (exit->failure)
        fail_step(change->steps.items[change->next_step], exit->failure);
    change->timed_out = exit->timed_out;
    change->next_step++;
    run_next_step(change);
}

static void run_next_step(struct change *change)
{
    const struct live *live = change->plan->live;

    for (; change->next_step < change->steps.count; change->next_step++) {
        if (!is_called_off(change, change->steps.items[change->next_step]))
            break;
        fail_step(change->steps.items[change->next_step], "not run, since an earlier command got no answer");
    }
    if (change->next_step == change->steps.count) {
        scheduler_refresh(live);
        query_list(live->loop, live->config, change->ops, change->kind->subject, on_read_back, change);
        return;
    }
    const struct step *step = change->steps.items[change->next_step];
    plan_log_argv(change->plan, &step->argv);
    child_start(live->loop, &(struct child_options){.argv = &step->argv,
                                                    .timeout_seconds = live->config->scheduler_timeout,
                                                    .on_exit = on_step_ended,
                                                    .context = change});
}

static void on_read(void *context, struct batch_report *report, const char *failure)
{
    struct change *change = context;
    struct plan *plan = change->plan;
    struct map shared = {0};
    struct error error;

    if (!report) {
        end_with(change, "nothing was changed", failure);
        return;
    }
    vec_each (struct plan_target *, target, &plan->targets)
        if (!add_errand(change, target, report, &shared, &error))
            plan_finish(plan, target, OUTCOME_FAILED, "left alone: %s", error.text);
    map_free(&shared, NULL);
    if (!plan_count(plan, OUTCOME_PENDING)) {
        scheduler_refresh(plan->live);
        change_free(change);
    } else if (write_commands(change, &error)) {
        run_next_step(change);
    } else {
        end_with(change, "nothing was changed", error.text);
    }
}

void change_run(struct plan *plan)
{
    struct change *change = change_new(plan);

    if (change->ops)
        query_list(plan->live->loop, plan->live->config, change->ops, change->kind->subject, on_read, change);
    else
        end_with(change, "nothing was changed", "fabtop is quitting");
}
