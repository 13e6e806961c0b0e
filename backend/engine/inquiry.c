#include "engine/inquiry.h"

#include "base/disk_work.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "record/ring.h"
#include "sources/scheduler/query.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Each may take a few hundred megabytes, even after it has been cancelled. */
    MOST_AT_ONCE = 4,
    KEEP_ALIVE_MS = 3600000,
};

static size_t threads_at_work;

struct local_inquiry {
    struct inquiry base;
    const struct config *config;
    struct report_request request;
    /* The texts of the request, and the path. */
    struct vec texts;
    const char *path;
    struct ring *ring;
    const struct scheduler_ops *scheduler;
    struct batch_query *query;
    size_t lookups;
    /* Of struct job_run. */
    struct vec runs;
    /* It takes the first step, and then keeps the loop alive, which a slow thread does not. */
    uv_timer_t timer;
    bool reading;
    json_t *report;
    struct error error;
};

static void on_closed(uv_handle_t *timer)
{
    struct local_inquiry *inquiry = timer->data;

    vec_each (struct job_run *, run, &inquiry->runs)
        job_run_free(run);
    vec_free(&inquiry->runs);
    vec_free_all(&inquiry->texts);
    ring_free(inquiry->ring);
    json_decref(inquiry->report);
    free(inquiry);
}

static void finish(struct local_inquiry *inquiry)
{
    if (inquiry->base.done)
        inquiry->base.done(inquiry->base.context, inquiry->report,
                           inquiry->report ? NULL : inquiry->error.text);
    uv_close((uv_handle_t *)&inquiry->timer, on_closed);
}

static void read_recording(void *context)
{
    struct local_inquiry *inquiry = context;
    inquiry->report =
        report_make(&inquiry->request, inquiry->path, inquiry->ring, &inquiry->runs, &inquiry->error);
}

static void on_read(void *context)
{
    threads_at_work--;
    finish(context);
}

static char *clean_copy(const char *text)
{
    struct buf clean = {0};
    text_add_clean(&clean, text, strlen(text));
    return buf_take(&clean);
}

static void take_runs(struct local_inquiry *inquiry, const struct map *jobs)
{
    map_each (entry, jobs) {
        const struct batch_job *job = entry->value;
        struct job_run *run = mem_new(1, sizeof(*run));
        *run = (struct job_run){mem_strdup(job->id),
                                clean_copy(job->name),
                                clean_copy(job->user),
                                clean_copy(job->queue),
                                clean_copy(job->state),
                                hostlist_fold(&job->nodes),
                                job->exit ? clean_copy(job->exit) : NULL,
                                job->started_ms ? job->started_ms
                                                : wall_clock_ms() - 1000 * job->elapsed_seconds,
                                job->ended_ms,
                                .estimated = !job->started_ms};
        vec_push(&inquiry->runs, run);
    }
}

static void go_on(struct local_inquiry *inquiry);

/* A scheduler may keep no accounts, or have forgotten the job. The recording then has to do. */
static void on_looked_up(void *context, struct batch_report *report, const char *failure UNUSED)
{
    struct local_inquiry *inquiry = context;

    inquiry->query = NULL;
    if (report) {
        take_runs(inquiry, &report->ended);
        take_runs(inquiry, &report->jobs);
    }
    go_on(inquiry);
}

static void go_on(struct local_inquiry *inquiry)
{
    const struct batch_listing *lookup = inquiry->scheduler && inquiry->lookups < BATCH_LOOKUPS
                                             ? &inquiry->scheduler->lookups[inquiry->lookups++]
                                             : NULL;

    if (lookup && lookup->request) {
        inquiry->query = query_look_up(inquiry->timer.loop, inquiry->config, lookup, inquiry->request.job,
                                       on_looked_up, inquiry);
    } else if (threads_at_work == MOST_AT_ONCE) {
        error_set(&inquiry->error, "%d reports are being made already; try again in a moment", MOST_AT_ONCE);
        finish(inquiry);
    } else {
        threads_at_work++;
        inquiry->reading = true;
        disk_work_start(inquiry->timer.loop, (struct disk_work){read_recording, on_read, NULL, inquiry});
    }
}

static void on_detected(void *context, const struct scheduler_ops *ops)
{
    struct local_inquiry *inquiry = context;
    inquiry->query = NULL;
    inquiry->scheduler = ops;
    go_on(inquiry);
}

static void keep_alive(uv_timer_t *timer UNUSED)
{
}

static void begin(uv_timer_t *timer)
{
    struct local_inquiry *inquiry = timer->data;
    const char *job = inquiry->request.job;

    uv_timer_start(timer, keep_alive, KEEP_ALIVE_MS, KEEP_ALIVE_MS);
    if (job && batch_job_id_is_safe(job) && query_choose(inquiry->config, &inquiry->scheduler) &&
        !inquiry->scheduler)
        inquiry->query = query_detect(timer->loop, inquiry->config, on_detected, inquiry);
    else
        go_on(inquiry);
}

static void cancel(struct inquiry *base)
{
    struct local_inquiry *inquiry = (struct local_inquiry *)base;

    uv_timer_stop(&inquiry->timer);
    if (inquiry->query)
        query_stop(inquiry->query);
    if (!inquiry->reading)
        finish(inquiry);
}

static const char *keep(struct local_inquiry *inquiry, const char *text)
{
    if (text)
        vec_push_copy(&inquiry->texts, text);
    return text ? inquiry->texts.items[inquiry->texts.count - 1] : NULL;
}

struct inquiry *inquiry_start(uv_loop_t *loop, const struct config *config,
                              const struct report_request *request, const char *path, const struct ring *ring,
                              report_done *done, void *context)
{
    struct local_inquiry *inquiry = mem_new(1, sizeof(*inquiry));

    *inquiry = (struct local_inquiry){
        {done, context, cancel}, config, *request, .ring = path ? NULL : ring_copy(ring)};
    inquiry->request.job = keep(inquiry, request->job);
    inquiry->request.since = keep(inquiry, request->since);
    inquiry->request.until = keep(inquiry, request->until);
    inquiry->request.at = keep(inquiry, request->at);
    inquiry->path = keep(inquiry, path);
    uv_timer_init(loop, &inquiry->timer);
    inquiry->timer.data = inquiry;
    uv_timer_start(&inquiry->timer, begin, 0, 0);
    return &inquiry->base;
}

void inquiry_cancel(struct inquiry *inquiry)
{
    if (!inquiry)
        return;
    inquiry->done = NULL;
    inquiry->cancel(inquiry);
}
