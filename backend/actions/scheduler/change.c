#include "actions/scheduler/change.h"

#include "base/child.h"
#include "base/hostset.h"
#include "base/text.h"
#include "sources/scheduler/query.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Keeps a hostlist that does not fold within the kernel's limit for one argument. */
    MOST_NAMES_A_COMMAND = 500,
};

/* A target with its planned change, and the complaint of a command that failed for it. */
struct batch_errand {
    struct plan_target *target;
    struct planned_change planned;
    char *failure;
    /* What a command said of it while it exited with 0. */
    char *complaint;
    /* The jobs that the dialog showed, once `planned` holds only those that are still there. */
    struct vec shown_jobs;
    /* Its node was not seen to go offline, so new jobs would only take the place of deleted ones. */
    bool spares_jobs;
    /* Why jobs may be left on its node after the deletions, or NULL. */
    const char *jobs_left;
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
    /* Jobs are to be deleted once the steps have run and their nodes have been read back. */
    bool deletions_wait;
    struct batch_report details;
};

static struct change *change_new(struct plan *plan, const struct scheduler_ops *ops)
{
    struct change *change = mem_new(1, sizeof(*change));

    *change = (struct change){.plan = plan, .kind = plan->action->data, .ops = ops};
    return change;
}

static void change_free(struct change *change)
{
    vec_each (struct batch_errand *, errand, &change->errands) {
        free(errand->planned.reason);
        vec_free_all(&errand->planned.jobs);
        vec_free_all(&errand->shown_jobs);
        free(errand->failure);
        free(errand->complaint);
    }
    vec_each (struct step *, step, &change->steps) {
        vec_free(&step->names);
        vec_free(&step->errands);
        vec_free_all(&step->argv);
    }
    vec_free_all(&change->errands);
    vec_free_all(&change->steps);
    batch_report_free(&change->details);
    free(change);
}

static bool observe(const struct change *change, const struct plan_target *target,
                    const struct batch_report *report, struct observed *observed)
{
    const struct map *items[] = {&report->nodes, &report->jobs, &report->queues};

    *observed = (struct observed){change->plan, target, change->ops,
                                  map_get(items[change->kind->subject], target->frozen_text),
                                  map_get(&change->details.nodes, target->frozen_text)};
    return observed->item != NULL;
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

    char *key = mem_printf("%d%d%c%s", what.verb, what.lasting, what.reason ? '=' : '-',
                           what.reason ? what.reason : "");
    struct step *step = map_get(shared, key);
    if (!step || step->names.count == MOST_NAMES_A_COMMAND) {
        step = add_step(change, what);
        map_put(shared, key, step);
    }
    free(key);
    return step;
}

static bool add_vnode_steps(struct change *change, struct batch_errand *errand, const struct batch_node *node,
                            struct batch_change what, struct error *error)
{
    struct vec commands = {0};
    bool good = batch_vnode_commands(node, &what, &commands, error);

    vec_each (const struct vec *, argv, &commands) {
        struct step *step = add_step(change, what);

        step->argv = *argv;
        vec_push(&step->errands, errand);
    }
    vec_free_all(&commands);
    return good;
}

static bool add_errand(struct change *change, struct plan_target *target, const struct batch_report *report,
                       struct map *shared, struct error *error)
{
    struct observed before;

    if (!observe(change, target, report, &before))
        return error_set(error, "%s no longer lists it", change->ops->title);
    struct batch_errand *errand = mem_new(1, sizeof(*errand));
    errand->target = target;
    vec_push(&change->errands, errand);
    if (!change->kind->prepare(&before, &errand->planned, error))
        return false;
    change->deletions_wait |= errand->planned.jobs.count > 0;

    const struct batch_job *job = change->kind->subject == SUBJECT_JOBS ? before.item : NULL;
    const struct batch_node *node = change->kind->subject == SUBJECT_NODES ? before.item : NULL;
    for (size_t i = 0; i < errand->planned.step_count; i++) {
        errand->planned.steps[i].reason = errand->planned.reason;
        if (node && node->vnodes.count) {
            if (!add_vnode_steps(change, errand, node, errand->planned.steps[i], error))
                return false;
            continue;
        }
        struct step *step = step_for(change, shared, errand->planned.steps[i]);
        vec_push(&step->names, job ? job->full_id : target->frozen_text);
        vec_push(&step->errands, errand);
    }
    return true;
}

static void add_deletions(struct change *change)
{
    struct map steps = {0};

    vec_each (struct batch_errand *, errand, &change->errands) {
        vec_each (char *, id, &errand->planned.jobs) {
            struct step *step = map_get(&steps, id);
            if (!step) {
                step = add_step(change, (struct batch_change){
                                            .verb = change->kind->purges ? VERB_PURGE_JOB : VERB_DELETE_JOB});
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
    vec_each (struct step *, step, &change->steps)
        if (!step->argv.count && !batch_command(change->ops, &step->change, &step->argv, error))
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

bool change_describe_from(struct plan *plan, const struct scheduler_ops *ops,
                          const struct batch_report *report, struct error *error)
{
    struct change *change = change_new(plan, ops);
    struct map shared = {0};
    bool accepted = true;

    for (size_t i = 0; accepted && i < plan->targets.count; i++) {
        struct plan_target *target = plan->targets.items[i];
        accepted = add_errand(change, target, report, &shared, error);
        if (!accepted && plan->targets.count > 1)
            error_prefix(error, "%s", target->frozen_text);
    }
    add_deletions(change);
    accepted = accepted && write_commands(change, error);
    if (accepted)
        vec_each (const struct step *, step, &change->steps)
            plan_add_argv(plan, &step->argv);
    map_free(&shared, NULL);
    change_free(change);
    return accepted;
}

bool change_describe(struct plan *plan, struct error *error)
{
    const struct change_kind *kind = plan->action->data;

    return change_describe_from(plan, scheduler_in_use(plan->live),
                                scheduler_report(plan->live, kind->subject), error);
}

static void end_with(struct change *change, const char *what, const char *failure)
{
    vec_each (struct plan_target *, target, &change->plan->targets)
        plan_finish(change->plan, target, OUTCOME_FAILED, "%s: " P_PRIVATE, what, failure);
    change_free(change);
}

/* The state decides, not the exit status: a command for several nodes can fail and still change some, and
 * Torque's can succeed and change none. Only a deleted job is not read back. */
static void judge_errand(struct change *change, const struct batch_errand *errand,
                         const struct batch_report *report)
{
    struct observed after;
    struct buf result = {0};
    bool took = false;

    if (observe(change, errand->target, report, &after))
        took = change->kind->took(&after, &errand->planned, &result) && !errand->spares_jobs &&
               !(errand->failure && errand->planned.jobs.count);
    else
        buf_printf(&result, "%s no longer lists it", change->ops->title);
    if (errand->spares_jobs)
        buf_puts(&result, "; no job was deleted for it");
    if (errand->planned.jobs.count && !errand->failure)
        buf_printf(&result, "; %zu job%s given to qdel", errand->planned.jobs.count,
                   errand->planned.jobs.count == 1 ? "" : "s");
    if (errand->planned.jobs.count && errand->failure && !change->kind->purges)
        buf_puts(&result, ". If the node is dead, purge its jobs instead");
    if (took && errand->jobs_left)
        plan_finish(change->plan, errand->target, OUTCOME_FAILED, "%s (%s)", buf_text(&result),
                    errand->jobs_left);
    else if (took)
        plan_finish(change->plan, errand->target, OUTCOME_DONE, "%s", buf_text(&result));
    else if (errand->failure || errand->complaint)
        plan_finish(change->plan, errand->target, OUTCOME_FAILED, P_PRIVATE "; %s",
                    errand->failure ? errand->failure : errand->complaint, buf_text(&result));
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
    vec_each (const struct batch_errand *, errand, &change->errands)
        judge_errand(change, errand, report);
    change_free(change);
}

static void fail_step(const struct step *step, const char *failure)
{
    vec_each (struct batch_errand *, errand, &step->errands)
        if (!errand->failure)
            errand->failure = mem_strdup(failure);
}

/* Torque's pbsnodes exits with 0 when the server refuses, and says so in a line for each node. */
static void note_complaints(const struct step *step, const char *errors)
{
    vec_each (struct batch_errand *, errand, &step->errands) {
        char *name = mem_printf(" %s ", errand->target->frozen_text);
        const char *line = strstr(errors, name);
        struct buf clean = {0};

        free(name);
        if (!line && step->errands.count > 1)
            continue;
        for (line = line ? line : errors; line > errors && line[-1] != '\n';)
            line--;
        text_add_clean(&clean, line, strcspn(line, "\r\n"));
        if (clean.length)
            mem_replace(&errand->complaint, text_trim(clean.data));
        buf_free(&clean);
    }
}

static void run_next_step(struct change *change);

static void on_step_ended(void *context, const struct child_exit *exit)
{
    struct change *change = context;

    if (exit->failure)
        fail_step(change->steps.items[change->next_step], exit->failure);
    else if (exit->errors)
        note_complaints(change->steps.items[change->next_step], exit->errors);
    change->timed_out = exit->timed_out;
    change->next_step++;
    run_next_step(change);
}

static void spare_jobs(struct batch_errand *errand, const char *failure)
{
    errand->spares_jobs = true;
    vec_free_all(&errand->planned.jobs);
    if (!errand->failure)
        errand->failure = mem_strdup(failure);
}

static void sort_job(struct batch_errand *errand, const struct batch_job *job)
{
    if (vec_has_text(&errand->shown_jobs, job->full_id))
        vec_push_copy(&errand->planned.jobs, job->full_id);
    else if (!text_equal(job->state, "completing"))
        errand->jobs_left = CHANGE_OTHER_JOBS;
}

/* A job that the dialog showed may have ended since, or have been started again on another node. */
static void keep_present_jobs(struct change *change, const struct batch_report *report)
{
    struct hostset hosts = {0};
    struct map errands = {0};

    vec_each (struct batch_errand *, errand, &change->errands) {
        if (!errand->planned.jobs.count)
            continue;
        hostset_add(&hosts, errand->target->frozen_text);
        map_put(&errands, errand->target->frozen_text, errand);
        errand->shown_jobs = errand->planned.jobs;
        errand->planned.jobs = (struct vec){0};
    }
    map_each (entry, &report->jobs) {
        const struct batch_job *job = entry->value;
        vec_each (const char *, name, &job->nodes) {
            const char *host = hostset_find(&hosts, name);
            if (host)
                sort_job(map_get(&errands, host), job);
        }
    }
    vec_each (struct batch_errand *, errand, &change->errands)
        if (report->skipped && errand->planned.jobs.count < errand->shown_jobs.count)
            errand->jobs_left = "a job may still run there: its record could not be read";
    hostset_free(&hosts);
    map_free(&errands, NULL);
}

static void on_jobs_read(void *context, struct batch_report *report, const char *failure)
{
    struct change *change = context;
    struct error error;

    if (report)
        keep_present_jobs(change, report);
    vec_each (struct batch_errand *, errand, &change->errands)
        if (!report && errand->planned.jobs.count)
            spare_jobs(errand, failure);
    add_deletions(change);
    if (write_commands(change, &error))
        run_next_step(change);
    else
        end_with(change, "no job was deleted", error.text);
}

/* Here too the state decides: Torque's pbsnodes exits with 0 when the server refuses. */
static void on_nodes_read(void *context, struct batch_report *report, const char *failure)
{
    struct change *change = context;
    const struct live *live = change->plan->live;

    if (!report) {
        end_with(change, "no job was deleted, since the nodes could not be read back", failure);
        return;
    }
    vec_each (struct batch_errand *, errand, &change->errands) {
        struct observed after;
        struct buf result = {0};
        if (!errand->planned.jobs.count)
            continue;
        if (observe(change, errand->target, report, &after) &&
            change->kind->took(&after, &errand->planned, &result))
            mem_replace(&errand->failure, NULL);
        else
            spare_jobs(errand, NULL);
        buf_free(&result);
    }
    query_list(live->loop, live->config, change->ops, SUBJECT_JOBS, on_jobs_read, change);
}

static void on_details_read(void *context, struct batch_report *report, const char *failure UNUSED)
{
    struct change *change = context;
    const struct live *live = change->plan->live;

    if (report) {
        change->details = *report;
        *report = (struct batch_report){0};
    }
    query_list(live->loop, live->config, change->ops, SUBJECT_NODES, on_read_back, change);
}

void change_say_if_it_resumes(const struct observed *after, struct buf *result)
{
    const struct batch_node *node = after->item, *details = after->details;

    if (details && details->resume_time)
        buf_printf(result, ". BUT it will resume by itself at %s",
                   text_is_clean(details->resume_time) ? details->resume_time : "a set time");
    else if (node->reboot_pending && (!details || details->resumes_after_reboot))
        buf_printf(result, ". BUT it %s resume by itself after its reboot", details ? "will" : "may");
}

static void read_back(struct change *change)
{
    const struct live *live = change->plan->live;
    query_listed *listed = change->deletions_wait ? on_nodes_read : on_read_back;

    if (!change->deletions_wait)
        scheduler_refresh(live);
    change->deletions_wait = false;
    if (change->kind->wants_details && change->ops->listings[SUBJECT_DETAILS].request && !change->timed_out)
        query_list(live->loop, live->config, change->ops, SUBJECT_DETAILS, on_details_read, change);
    else
        query_list(live->loop, live->config, change->ops, change->kind->subject, listed, change);
}

static void run_next_step(struct change *change)
{
    const struct live *live = change->plan->live;

    while (change->timed_out && change->next_step < change->steps.count)
        fail_step(change->steps.items[change->next_step++],
                  "not run, since an earlier command got no answer");
    if (change->next_step == change->steps.count) {
        read_back(change);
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
    struct change *change = change_new(plan, scheduler_in_use(plan->live));

    if (change->ops)
        query_list(plan->live->loop, plan->live->config, change->ops, change->kind->subject, on_read, change);
    else
        end_with(change, "nothing was changed", "fabtop is quitting");
}

void change_run_from(struct plan *plan, const struct scheduler_ops *ops, struct batch_report *report)
{
    on_read(change_new(plan, ops), report, NULL);
}
