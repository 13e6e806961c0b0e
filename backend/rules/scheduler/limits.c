/* The rules about jobs and queues. */
#include "rules/rules.h"

#include "base/units.h"
#include "model/walltime.h"

enum {
    MOST_JOBS_APART = 10,
};

static void report_job(const struct judge *judge, const struct row *job)
{
    const char *id = row_text(job, JOB_ID);
    double elapsed = (double)row_int(job, JOB_ELAPSED), limit = (double)row_int(job, JOB_LIMIT);

    judge_report(
        judge,
        &(struct finding){
            .subject = id,
            .severity = SEVERITY_WATCH,
            .job = id,
            .where = judge_printf(judge, "job %s", id),
            .message = elapsed < limit
                           ? judge_printf(judge, "%s of walltime left", units_age(limit - elapsed).text)
                           : "at the end of its walltime",
            .seen = judge_printf(judge, "%.0f%% used", elapsed * 100 / limit),
            .expected = judge_printf(judge, "a limit of %s", units_duration_words((int64_t)limit).text),
            .next_step = "The scheduler ends it at the limit. If it needs longer, change its walltime.",
        });
}

static void report_many_jobs(const struct judge *judge, size_t count)
{
    judge_report(judge, &(struct finding){
                            .subject = WALLTIME_MANY_JOBS,
                            .severity = SEVERITY_WATCH,
                            .where = judge_printf(judge, "%zu jobs", count),
                            .message = "near the end of their walltime",
                            .seen = judge_printf(judge, "%g%% or more used", judge->config->walltime_percent),
                            .expected = "time to finish",
                            .next_step = "The scheduler ends each at its limit. The Jobs view marks them.",
                        });
}

static void judge_jobs(const struct judge *judge)
{
    struct vec near = {0};
    /* A count that hovers at the limit must not open and close findings in every sample. */
    size_t most_apart = judge_previous(judge, WALLTIME_MANY_JOBS) ? MOST_JOBS_APART / 2 : MOST_JOBS_APART;

    model_each (job, judge->model, KIND_JOB) {
        if (row_state(job, JOB_ELAPSED) == VALUE_STALE) {
            judge_keep(judge, row_text(job, JOB_ID));
            judge_keep(judge, WALLTIME_MANY_JOBS);
        } else if (walltime_is_near(job, judge->config->walltime_percent)) {
            vec_push(&near, job);
        }
    }
    if (near.count > most_apart)
        report_many_jobs(judge, near.count);
    else
        vec_each (const struct row *, job, &near)
            report_job(judge, job);
    vec_free(&near);
}

static void judge_queue(const struct judge *judge, const struct row *queue)
{
    const char *name = row_text(queue, QUEUE_NAME);

    if (row_state(queue, QUEUE_MAX_WALLTIME) != VALUE_UNSUPPORTED || row_int(queue, QUEUE_ROUTES))
        return;
    judge_report(judge, &(struct finding){
                            .subject = name,
                            .severity = SEVERITY_WATCH,
                            .queue = name,
                            .where = judge_printf(judge, "queue " P_NAME, name),
                            .message = "no maximum walltime",
                            .seen = "no maximum",
                            .expected = "a maximum walltime",
                            .next_step = "A hung job can hold its nodes for ever, and a drain may never end. "
                                         "Set the queue's limits.",
                        });
}

static void judge_queues(const struct judge *judge)
{
    model_each (queue, judge->model, KIND_QUEUE)
        judge_queue(judge, queue);
}

const struct rule walltime_rule = {
    .name = "walltime",
    .help = "A running job is near the end of its walltime",
    .needs = NEEDS_SCHEDULER,
    .evaluate = judge_jobs,
};

const struct rule queue_limit_rule = {
    .name = "queue-limit",
    .help = "A queue has no maximum walltime",
    .needs = NEEDS_SCHEDULER,
    .evaluate = judge_queues,
};
