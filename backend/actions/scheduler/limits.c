/* A job's walltime, a queue's limits, and whether a queue takes and starts jobs. */
#include "actions/scheduler/change.h"

#include "base/text.h"
#include "base/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

extern const struct action allow_interactive_action;

enum {
    /* What an input gives that leaves a limit as it is. */
    LIMIT_KEPT = BATCH_NOT_KNOWN,
    MOST_SECONDS = 3650 * 86400,
};

enum queue_input {
    INPUT_MAX,
    INPUT_MIN,
};

static struct label limit_words(int64_t seconds)
{
    if (seconds >= 0)
        return units_duration_words(seconds);
    return seconds == BATCH_NO_LIMIT ? (struct label){"no limit"} : (struct label){"unknown"};
}

/* Clocks and bare numbers are read as the scheduler would read them. */
static bool parse_length(const struct scheduler_ops *ops, const char *text, int64_t *seconds,
                         struct error *error)
{
    int64_t step = ops->time_step_seconds, clock = batch_parse_clock(text);
    double amount = (double)clock;

    if (clock >= 0 && !strpbrk(text, ":-"))
        amount *= (double)step;
    if (clock < 0 && (!strpbrk(text, "smhdw") || !units_parse_duration(text, &amount, error)))
        return error_set(error, "type a duration, such as 90m, 5h, 2d or 5:00:00");
    if (amount < 1 || amount > MOST_SECONDS)
        return error_set(error, "a duration must be from a second to ten years");
    *seconds = (int64_t)ceil(amount / (double)step) * step;
    return true;
}

static bool parse_limit(const struct scheduler_ops *ops, const char *typed, int64_t *seconds,
                        struct error *error)
{
    char *copy = mem_strdup(typed);
    const char *text = text_trim(copy);
    bool parsed = true;

    if (!*text)
        *seconds = LIMIT_KEPT;
    else if (text_equal(text, "none") || batch_parse_clock(text) == BATCH_NO_LIMIT)
        *seconds = BATCH_NO_LIMIT;
    else
        parsed = parse_length(ops, text, seconds, error);
    free(copy);
    return parsed;
}

/* The job or queue that a row stands for, or NULL. */
static const struct row *subject_of(const struct row *row, enum kind kind)
{
    if (row_kind(row) != KIND_FINDING)
        return row_kind(row) == kind ? row : NULL;
    const char *name = row_text(row, kind == KIND_JOB ? FINDING_JOB : FINDING_QUEUE);
    return name ? model_find(row_model(row), kind, KEY(.text = {name})) : NULL;
}

static bool add_targets(struct plan *plan, const struct vec *rows, enum kind kind, struct error *error)
{
    struct map seen = {0};

    if (!change_begin(plan, error))
        return false;
    vec_each (const struct row *, row, rows) {
        const struct row *subject = subject_of(row, kind);
        const char *name = subject ? row_key(subject)->text[0] : NULL;
        if (!name || map_put(&seen, name, plan))
            continue;
        struct plan_target *target = kind == KIND_JOB
                                         ? plan_add_target(plan, subject, NULL, "job %s of " P_USER, name,
                                                           row_string(subject, JOB_USER))
                                         : plan_add_target(plan, subject, NULL, "queue " P_NAME, name);
        target->frozen_text = mem_strdup(name);
    }
    map_free(&seen, NULL);
    return plan->targets.count || error_set(error, "select a %s first", kind == KIND_JOB ? "job" : "queue");
}

static bool is_fixed(const struct scheduler_ops *ops, const char *id)
{
    return ops->fixed_subjobs && strchr(id, '[');
}

static bool applies_to_job(UNUSED const struct action *action, const struct live *live, const struct row *row)
{
    const struct row *job = subject_of(row, KIND_JOB);

    return batch_can(scheduler_in_use(live), VERB_WALLTIME) && job &&
           !is_fixed(scheduler_in_use(live), row_text(job, JOB_ID));
}

static bool plan_walltime(struct plan *plan, const struct vec *rows, struct error *error)
{
    if (!add_targets(plan, rows, KIND_JOB, error))
        return false;
    vec_each (struct plan_target *, target, &plan->targets) {
        const struct batch_job *job =
            map_get(&scheduler_report(plan->live, SUBJECT_JOBS)->jobs, target->frozen_text);
        const struct row *row = row_ref_find(&target->row, plan->live->model);
        if (is_fixed(scheduler_in_use(plan->live), job->id))
            return error_set(error, "%s is a running part of an array, whose walltime cannot be changed",
                             job->id);
        target->frozen.limit_seconds = job->limit_seconds;
        if (plan->targets.count == 1 && job->elapsed_seconds >= 0)
            plan_add_note(plan, SEVERITY_OK, "It has run for %s on " P_HOSTS "; its limit: %s",
                          units_duration_words(row_int(row, JOB_ELAPSED)).text, row_string(row, JOB_NODES),
                          limit_words(job->limit_seconds).text);
    }
    plan_add_input(plan, "walltime", "Walltime", "");
    return true;
}

/* +2h counts from the limit that the dialog showed. */
static bool new_walltime(const struct plan *plan, const struct scheduler_ops *ops,
                         const struct plan_target *target, int64_t *seconds, struct error *error)
{
    const char *typed = plan_input(plan, "walltime") + strspn(plan_input(plan, "walltime"), " ");
    bool relative = *typed == '+';

    if (!parse_limit(ops, typed + relative, seconds, error))
        return false;
    if (*seconds < 0)
        return error_set(error, "type the new walltime, such as 12h or 12:00:00, or +2h for more");
    if (relative && target->frozen.limit_seconds < 0)
        return error_set(error, "it has no limit to add to");
    *seconds += relative ? target->frozen.limit_seconds : 0;
    return true;
}

static bool prepare_walltime(const struct observed *before, struct planned_change *planned,
                             struct error *error)
{
    const struct batch_job *job = before->item;
    int64_t seconds = 0;

    if (!new_walltime(before->plan, before->ops, before->target, &seconds, error))
        return false;
    /* Else what was meant as more time could take away what someone has just given. */
    if (job->limit_seconds != before->target->frozen.limit_seconds)
        return error_set(error, "its walltime has meanwhile become %s; look again",
                         limit_words(job->limit_seconds).text);
    if (seconds <= job->elapsed_seconds)
        return error_set(error, "%s would end the job at once: it has run for %s", limit_words(seconds).text,
                         limit_words(job->elapsed_seconds).text);
    planned->steps[planned->step_count++] = (struct batch_change){.verb = VERB_WALLTIME, .seconds = seconds};
    return true;
}

static bool took_walltime(const struct observed *after, const struct planned_change *planned,
                          struct buf *result)
{
    const struct batch_job *job = after->item;

    buf_printf(result, "its walltime is %s", limit_words(job->limit_seconds).text);
    return job->limit_seconds == planned->steps[0].seconds;
}

static bool describe_walltime(struct plan *plan, struct error *error)
{
    const struct plan_target *first = plan->targets.items[0];
    int64_t seconds = 0, before = first->frozen.limit_seconds;

    if (!new_walltime(plan, scheduler_in_use(plan->live), first, &seconds, error) ||
        !change_describe(plan, error))
        return false;
    if (plan->targets.count == 1)
        plan->meaning = mem_printf("The walltime becomes %s%s.", limit_words(seconds).text,
                                   before == BATCH_NO_LIMIT || seconds < before ? ", which is shorter" : "");
    else if (strchr(plan_input(plan, "walltime"), '+'))
        plan->meaning = mem_printf("Each walltime grows by %s.", limit_words(seconds - before).text);
    else
        plan->meaning = mem_printf("Each walltime becomes %s.", limit_words(seconds).text);
    return true;
}

static bool applies_to_queue(UNUSED const struct action *action, const struct live *live,
                             const struct row *row)
{
    return batch_can(scheduler_in_use(live), VERB_QUEUE_MAX) && subject_of(row, KIND_QUEUE);
}

static bool plan_limits(struct plan *plan, const struct vec *rows, struct error *error)
{
    if (!add_targets(plan, rows, KIND_QUEUE, error))
        return false;
    const struct scheduler_ops *ops = scheduler_in_use(plan->live);
    const struct plan_target *first = plan->targets.items[0];
    const struct batch_queue *queue =
        map_get(&scheduler_report(plan->live, SUBJECT_QUEUES)->queues, first->frozen_text);

    plan_add_input(plan, "max", "Maximum walltime", "");
    if (batch_can(ops, VERB_QUEUE_MIN))
        plan_add_input(plan, "min", "Minimum walltime", "");
    if (plan->targets.count == 1)
        plan_add_note(plan, SEVERITY_OK, "Its maximum now: %s; its minimum: %s",
                      limit_words(queue->max_seconds).text, limit_words(queue->min_seconds).text);
    if (ops->queue_caveat)
        plan_add_note(plan, SEVERITY_WARNING, "%s", ops->queue_caveat);
    return true;
}

static bool new_limits(const struct plan *plan, const struct scheduler_ops *ops, int64_t limits[2],
                       struct error *error)
{
    limits[INPUT_MAX] = limits[INPUT_MIN] = LIMIT_KEPT;
    if (!parse_limit(ops, plan_input(plan, "max"), &limits[INPUT_MAX], error) ||
        !parse_limit(ops, plan_input(plan, "min"), &limits[INPUT_MIN], error))
        return false;
    if (limits[INPUT_MAX] == LIMIT_KEPT && limits[INPUT_MIN] == LIMIT_KEPT)
        return error_set(error,
                         "type a limit, such as 48h or 48:00:00, or none. An empty field keeps its limit");
    return true;
}

static bool prepare_limits(const struct observed *before, struct planned_change *planned, struct error *error)
{
    const struct batch_queue *queue = before->item;
    int64_t limits[2];

    if (!new_limits(before->plan, before->ops, limits, error))
        return false;
    int64_t max = limits[INPUT_MAX] == LIMIT_KEPT ? queue->max_seconds : limits[INPUT_MAX];
    int64_t min = limits[INPUT_MIN] == LIMIT_KEPT ? queue->min_seconds : limits[INPUT_MIN];
    if (max >= 0 && min > max)
        return error_set(error, "the minimum, %s, would be above the maximum, %s", limit_words(min).text,
                         limit_words(max).text);
    if (limits[INPUT_MAX] != LIMIT_KEPT)
        planned->steps[planned->step_count++] = (struct batch_change){.verb = VERB_QUEUE_MAX, .seconds = max};
    if (limits[INPUT_MIN] != LIMIT_KEPT)
        planned->steps[planned->step_count++] = (struct batch_change){.verb = VERB_QUEUE_MIN, .seconds = min};
    return true;
}

static bool took_limits(const struct observed *after, const struct planned_change *planned,
                        struct buf *result)
{
    const struct batch_queue *queue = after->item;
    bool took = true;

    for (size_t i = 0; i < planned->step_count; i++) {
        bool is_max = planned->steps[i].verb == VERB_QUEUE_MAX;
        int64_t seconds = is_max ? queue->max_seconds : queue->min_seconds;
        buf_separate(result, "; ");
        buf_printf(result, "its %s: %s", is_max ? "maximum" : "minimum", limit_words(seconds).text);
        took = took && seconds == planned->steps[i].seconds;
    }
    return took;
}

static bool describe_limits(struct plan *plan, struct error *error)
{
    struct buf meaning = {0};
    int64_t limits[2];

    if (!new_limits(plan, scheduler_in_use(plan->live), limits, error) || !change_describe(plan, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (limits[i] == LIMIT_KEPT)
            continue;
        buf_separate(&meaning, " ");
        buf_printf(&meaning, "The %s becomes %s.", i == INPUT_MAX ? "maximum" : "minimum",
                   limit_words(limits[i]).text);
    }
    plan->meaning = buf_take(&meaning);
    return true;
}

static bool allows(const struct action *action)
{
    return action == &allow_interactive_action;
}

static bool applies_interactive(const struct action *action, const struct live *live, const struct row *row)
{
    return batch_can(scheduler_in_use(live), VERB_REFUSE_INTERACTIVE) &&
           row_is(subject_of(row, KIND_QUEUE), QUEUE_INTERACTIVE, !allows(action));
}

static bool plan_interactive(struct plan *plan, const struct vec *rows, struct error *error)
{
    return add_targets(plan, rows, KIND_QUEUE, error);
}

static bool prepare_interactive(const struct observed *before, struct planned_change *planned,
                                UNUSED struct error *error)
{
    const struct batch_queue *queue = before->item;

    planned->steps[planned->step_count++] = (struct batch_change){
        .verb = allows(before->plan->action) ? VERB_ALLOW_INTERACTIVE : VERB_REFUSE_INTERACTIVE,
        .other_types = queue->refuses_other_types,
    };
    return true;
}

static bool took_interactive(const struct observed *after, UNUSED const struct planned_change *planned,
                             struct buf *result)
{
    const struct batch_queue *queue = after->item;

    buf_printf(result, "it %s interactive jobs", queue->refuses_interactive ? "refuses" : "allows");
    return queue->refuses_interactive != allows(after->plan->action);
}

/* One way of one of a queue's two switches. */
struct queue_switch {
    /* First, so that the action's data is both. */
    struct change_kind kind;
    enum batch_verb verb;
    bool on;
    const char *meaning;
};

static bool applies_switch(const struct action *action, const struct live *live, const struct row *row)
{
    const struct queue_switch *wanted = action->data;

    return batch_can(scheduler_in_use(live), wanted->verb) &&
           row_is(subject_of(row, KIND_QUEUE),
                  wanted->verb == VERB_QUEUE_STARTED ? QUEUE_STARTED : QUEUE_ENABLED, !wanted->on);
}

static bool plan_switch(struct plan *plan, const struct vec *rows, struct error *error)
{
    if (!add_targets(plan, rows, KIND_QUEUE, error))
        return false;
    if (scheduler_in_use(plan->live)->queue_caveat)
        plan_add_note(plan, SEVERITY_WARNING, "%s", scheduler_in_use(plan->live)->queue_caveat);
    return true;
}

static bool describe_switch(struct plan *plan, struct error *error)
{
    plan->meaning = mem_strdup(((const struct queue_switch *)plan->action->data)->meaning);
    return change_describe(plan, error);
}

static bool prepare_switch(const struct observed *before, struct planned_change *planned,
                           UNUSED struct error *error)
{
    const struct queue_switch *wanted = before->plan->action->data;
    const struct batch_queue *queue = before->item;

    planned->steps[planned->step_count++] = (struct batch_change){
        .verb = wanted->verb,
        .stopped = wanted->verb == VERB_QUEUE_STARTED ? !wanted->on : queue->stopped,
        .disabled = wanted->verb == VERB_QUEUE_ENABLED ? !wanted->on : queue->disabled,
    };
    return true;
}

static bool took_switch(const struct observed *after, const struct planned_change *planned,
                        struct buf *result)
{
    const struct batch_queue *queue = after->item;

    buf_printf(result, "it starts %sjobs, and takes %snew ones", queue->stopped ? "no " : "",
               queue->disabled ? "no " : "");
    return queue->stopped == planned->steps[0].stopped && queue->disabled == planned->steps[0].disabled;
}

#define SWITCH_ACTION(name_, title_, ...)                                                    \
    {                                                                                        \
        name_, title_, KIND_QUEUE, applies_switch, plan_switch, describe_switch, change_run, \
            .data = &(const struct queue_switch)                                             \
        {                                                                                    \
            {SUBJECT_QUEUES, prepare_switch, .took = took_switch}, __VA_ARGS__               \
        }                                                                                    \
    }

const struct action stop_queue_action =
    SWITCH_ACTION("stop-queue", "Stop the queue", VERB_QUEUE_STARTED, false,
                  "Running jobs go on, and waiting ones do not start.");
const struct action start_queue_action = SWITCH_ACTION("start-queue", "Start the queue", VERB_QUEUE_STARTED,
                                                       true, "Waiting jobs may start at once.");
const struct action disable_queue_action =
    SWITCH_ACTION("disable-queue", "Disable the queue", VERB_QUEUE_ENABLED, false,
                  "New jobs are refused. Those in it stay.");
const struct action enable_queue_action =
    SWITCH_ACTION("enable-queue", "Enable the queue", VERB_QUEUE_ENABLED, true, "New jobs are taken.");

const struct action walltime_action = {
    .name = "walltime",
    .title = "Change the job's walltime",
    .rows = KIND_JOB,
    .applies = applies_to_job,
    .plan = plan_walltime,
    .describe = describe_walltime,
    .run = change_run,
    .data = &(const struct change_kind){SUBJECT_JOBS, prepare_walltime, .took = took_walltime},
};

const struct action queue_limits_action = {
    .name = "queue-limits",
    .title = "Set the queue's walltime limits",
    .rows = KIND_QUEUE,
    .applies = applies_to_queue,
    .plan = plan_limits,
    .describe = describe_limits,
    .run = change_run,
    .data = &(const struct change_kind){SUBJECT_QUEUES, prepare_limits, .took = took_limits},
};

static const struct change_kind interactive_kind = {SUBJECT_QUEUES, prepare_interactive,
                                                    .took = took_interactive};

const struct action allow_interactive_action = {
    .name = "allow-interactive",
    .title = "Allow interactive jobs",
    .rows = KIND_QUEUE,
    .applies = applies_interactive,
    .plan = plan_interactive,
    .describe = change_describe,
    .run = change_run,
    .data = &interactive_kind,
};

const struct action refuse_interactive_action = {
    .name = "refuse-interactive",
    .title = "Refuse interactive jobs",
    .rows = KIND_QUEUE,
    .applies = applies_interactive,
    .plan = plan_interactive,
    .describe = change_describe,
    .run = change_run,
    .data = &interactive_kind,
};
