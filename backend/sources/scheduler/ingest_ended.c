/* The runs of jobs that have ended. Reports find them in recordings. */
#include "sources/scheduler/ingest.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "model/update.h"

#include <stdlib.h>

static struct row *add_ended(struct model *model, const struct batch_job *job, int64_t started_ms,
                             int64_t ended_ms)
{
    struct row *row = update_row(model, KIND_ENDED, KEY(.text = {job->id}, .number = {(uint64_t)started_ms}));
    char *nodes = hostlist_fold(&job->nodes);

    update_text(row, ENDED_RAW_ID, text_equal(job->raw_id, job->id) ? NULL : job->raw_id);
    update_text(row, ENDED_NAME, job->name);
    update_text(row, ENDED_USER, job->user);
    update_text(row, ENDED_QUEUE, job->queue);
    update_text(row, ENDED_STATE, job->ended_ms ? job->state : ENDED_SOMEHOW);
    update_text(row, ENDED_NODES, nodes);
    update_int(row, ENDED_ELAPSED, (ended_ms - started_ms) / 1000);
    update_int(row, ENDED_TIME, ended_ms);
    update_int(row, ENDED_NOTICED, row_int(model_cluster(model), CLUSTER_JOBS_TIME));
    free(nodes);
    return row;
}

/* Slurm sets a job's start anew once its nodes have booted, and clears it while a requeued job leaves them.
 */
static bool is_another_run(const struct batch_job *earlier, const struct batch_job *now)
{
    if (text_equal(now->state, "completing"))
        return false;
    if (text_equal(earlier->state, "completing"))
        return !text_equal(now->state, "suspended");
    if (earlier->started_ms && now->started_ms)
        return earlier->started_ms != now->started_ms && !text_equal(earlier->state, "configuring");
    return now->elapsed_seconds >= 0 && now->elapsed_seconds < earlier->elapsed_seconds;
}

static int compare_times(const void *left, const void *right)
{
    return (*(const int64_t *)left < *(const int64_t *)right) -
           (*(const int64_t *)left > *(const int64_t *)right);
}

/* Those of one list go together, so that a reader knows since when none is missing. */
static void drop_oldest(struct model *model, int64_t now_ms)
{
    int64_t *times = mem_new(model_count(model, KIND_ENDED), sizeof(*times)),
            oldest_ms = now_ms - ENDED_JOBS_KEPT_MS;
    size_t count = 0;

    model_each (row, model, KIND_ENDED)
        times[count++] = row_int(row, ENDED_NOTICED);
    qsort(times, count, sizeof(*times), compare_times);
    if (count > ENDED_JOBS_KEPT && times[ENDED_JOBS_KEPT - 1] > oldest_ms)
        oldest_ms = times[ENDED_JOBS_KEPT - 1];
    model_each (row, model, KIND_ENDED)
        if (row_int(row, ENDED_NOTICED) < oldest_ms)
            update_remove(row);
    free(times);
}

void batch_ingest_put_ended(struct batch_ingest *ingest, const struct batch_report *earlier)
{
    const struct batch_report *report = &ingest->reports[SUBJECT_JOBS];
    struct model *model = ingest->live->model;
    int64_t now_ms = row_int(model_cluster(model), CLUSTER_JOBS_TIME);

    map_each (entry, &earlier->jobs) {
        const struct batch_job *job = entry->value, *now = map_get(&report->jobs, entry->key);
        struct row *row =
            now && !is_another_run(job, now) ? NULL : model_find(model, KIND_JOB, KEY(.text = {job->id}));
        if (row_known(row, JOB_STARTED))
            update_text(add_ended(model, job, row_int(row, JOB_STARTED),
                                  now && now->started_ms ? now->started_ms : now_ms),
                        ENDED_NODES, row_text(row, JOB_NODES));
        update_remove(row);
    }
    map_each (entry, &report->ended) {
        const struct batch_job *job = entry->value;
        if (!map_get(&earlier->ended, entry->key))
            add_ended(model, job, job->started_ms, job->ended_ms);
    }
    drop_oldest(model, now_ms);
}
