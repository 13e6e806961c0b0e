/* The history as a source: observes each sample, and saves a copy on a worker thread now and then. */
#include "sources/history/source.h"

#include "model/phrase.h"

#include <stdlib.h>

/* Also how long another console's acknowledgements take to arrive. */
enum {
    SAVE_EVERY_MS = 30000
};

struct waiter {
    history_saved *saved;
    void *context;
};

struct keeper {
    struct live *live;
    struct history *history;
    uint64_t due_ms;
    /* Of struct waiter: for the save in progress, and for the next. */
    struct vec served, waiting;
    bool stopped;

    /* The worker's, while `copy` is set. */
    uv_work_t work;
    struct history *copy;
    bool saved;
    struct error error;
};

static void report(struct keeper *keeper, const char *verb, const char *cause)
{
    char *problem = cause ? mem_printf("the error history could not be %s: " P_PRIVATE, verb, cause) : NULL;

    update_source(
        keeper->live->model, history_source.name, cause ? STATUS_DEGRADED : STATUS_OK, problem,
        cause ? "Verdicts rest on this run alone. A damaged file is set aside; otherwise mend the folder, "
                "or set state_dir."
              : NULL);
    free(problem);
}

static void tell_waiters(struct keeper *keeper, struct vec *waiters)
{
    struct vec told = *waiters;

    *waiters = (struct vec){0};
    vec_each (const struct waiter *, waiter, &told)
        waiter->saved(waiter->context, keeper->saved ? NULL : keeper->error.text);
    vec_free_all(&told);
}

/* The run is over, so the last save may block. */
static void finish(struct keeper *keeper)
{
    keeper->saved = history_save(keeper->history, &keeper->error);
    tell_waiters(keeper, &keeper->waiting);
    history_free(keeper->history);
    free(keeper);
}

static void save_copy(uv_work_t *work)
{
    struct keeper *keeper = work->data;

    keeper->saved = history_save(keeper->copy, &keeper->error);
}

static void start_save(struct keeper *keeper);

static void on_saved(uv_work_t *work, int status UNUSED)
{
    struct keeper *keeper = work->data;

    history_merge(keeper->history, keeper->copy);
    history_free(keeper->copy);
    keeper->copy = NULL;
    tell_waiters(keeper, &keeper->served);
    if (keeper->stopped) {
        finish(keeper);
        return;
    }
    report(keeper, "saved", keeper->saved ? NULL : keeper->error.text);
    if (keeper->waiting.count)
        start_save(keeper);
}

static void start_save(struct keeper *keeper)
{
    if (keeper->copy)
        return;
    keeper->due_ms = uv_now(keeper->live->loop) + SAVE_EVERY_MS;
    keeper->served = keeper->waiting;
    keeper->waiting = (struct vec){0};
    keeper->copy = history_copy(keeper->history);
    keeper->work.data = keeper;
    uv_queue_work(keeper->live->loop, &keeper->work, save_copy, on_saved);
}

static bool start(struct live *live, void **self, struct error *error UNUSED)
{
    struct keeper *keeper = mem_new(1, sizeof *keeper);

    keeper->live = live;
    live->history = keeper->history = history_new(live->config);
    if (history_load(keeper->history, &keeper->error)) {
        report(keeper, NULL, NULL);
    } else {
        report(keeper, "read", keeper->error.text);
        /* Long enough for that to be seen. */
        keeper->due_ms = uv_now(live->loop) + SAVE_EVERY_MS;
    }
    *self = keeper;
    return true;
}

static void prepare(void *self)
{
    struct keeper *keeper = self;

    history_observe(keeper->history, keeper->live->model);
    if (uv_now(keeper->live->loop) >= keeper->due_ms && keeper->live->settled)
        start_save(keeper);
}

static void stop(void *self)
{
    struct keeper *keeper = self;

    keeper->stopped = true;
    keeper->live->history = NULL;
    if (!keeper->copy)
        finish(keeper);
}

struct history *history_of(const struct live *live)
{
    const struct keeper *keeper = live_source(live, &history_source);

    return keeper ? keeper->history : NULL;
}

void history_save_soon(struct live *live, history_saved *saved, void *context)
{
    struct keeper *keeper = live_source(live, &history_source);
    struct waiter *waiter = mem_new(1, sizeof *waiter);

    *waiter = (struct waiter){saved, context};
    vec_push(&keeper->waiting, waiter);
    start_save(keeper);
}

const struct source_ops history_source = {
    .name = "history", .start = start, .prepare = prepare, .stop = stop};
