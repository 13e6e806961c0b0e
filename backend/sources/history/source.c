/* The history as a source: observes each sample, and saves a copy on a worker thread now and then. */
#include "sources/history/source.h"

#include "base/disk_work.h"
#include "model/phrase.h"

#include <stdlib.h>

#define NO_ANSWER "the state folder does not answer"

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
    uv_loop_t *loop;
    struct history *history;
    uint64_t due_ms;
    /* Of struct waiter: for the save in progress, and for the next. */
    struct vec served, waiting;
    bool stopped;
    /* The save in progress is the last; or it does not return. */
    bool finishing, stuck;

    /* The worker's, while `copy` is set. */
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

static void tell_waiters(struct vec *waiters, const char *problem)
{
    struct vec told = *waiters;

    *waiters = (struct vec){0};
    vec_each (const struct waiter *, waiter, &told)
        waiter->saved(waiter->context, problem);
    vec_free_all(&told);
}

static void keeper_free(struct keeper *keeper)
{
    history_free(keeper->history);
    free(keeper);
}

static void on_stuck(void *context)
{
    struct keeper *keeper = context;

    keeper->stuck = true;
    tell_waiters(&keeper->served, NO_ANSWER);
    tell_waiters(&keeper->waiting, NO_ANSWER);
    if (!keeper->stopped)
        report(keeper, "saved", NO_ANSWER);
}

static void save_copy(void *context)
{
    struct keeper *keeper = context;

    keeper->saved = history_save(keeper->copy, &keeper->error);
}

static void start_save(struct keeper *keeper);

static void on_saved(void *context)
{
    struct keeper *keeper = context;
    const char *problem = keeper->saved ? NULL : keeper->error.text;

    history_merge(keeper->history, keeper->copy);
    history_free(keeper->copy);
    keeper->copy = NULL;
    keeper->stuck = false;
    tell_waiters(&keeper->served, problem);
    if (keeper->finishing) {
        keeper_free(keeper);
        return;
    }
    if (!keeper->stopped)
        report(keeper, "saved", problem);
    if (keeper->waiting.count || keeper->stopped)
        start_save(keeper);
}

static void start_save(struct keeper *keeper)
{
    if (keeper->copy)
        return;
    keeper->finishing = keeper->stopped;
    keeper->due_ms = uv_now(keeper->loop) + SAVE_EVERY_MS;
    keeper->served = keeper->waiting;
    keeper->waiting = (struct vec){0};
    keeper->copy = history_copy(keeper->history);
    disk_work_start(keeper->loop, (struct disk_work){save_copy, on_saved, on_stuck, keeper});
}

static bool start(struct live *live, void **self, struct error *error UNUSED)
{
    struct keeper *keeper = mem_new(1, sizeof *keeper);

    keeper->live = live;
    keeper->loop = live->loop;
    live->history = keeper->history = history_new(live->config);
    if (live->config->ibdiagnet) {
        keeper->due_ms = UINT64_MAX;
    } else if (live->state_hangs) {
        report(keeper, "read", NO_ANSWER);
    } else if (history_load(keeper->history, &keeper->error)) {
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
}

/* Not with the rules, since copying a large history takes about as long as they do. */
static void tick(void *self)
{
    struct keeper *keeper = self;

    if (uv_now(keeper->loop) >= keeper->due_ms && keeper->live->settled && !keeper->live->state_hangs)
        start_save(keeper);
}

static void stop(void *self)
{
    struct keeper *keeper = self;

    keeper->stopped = true;
    keeper->live->history = NULL;
    if (keeper->live->state_hangs || keeper->live->config->ibdiagnet)
        keeper_free(keeper);
    else
        start_save(keeper);
}

struct history *history_of(const struct live *live)
{
    const struct keeper *keeper = live_source(live, &history_source);

    return keeper ? keeper->history : NULL;
}

void history_save_soon(struct live *live, history_saved *saved, void *context)
{
    struct keeper *keeper = live_source(live, &history_source);

    if (live->state_hangs || keeper->stuck) {
        saved(context, NO_ANSWER);
        return;
    }
    struct waiter *waiter = mem_new(1, sizeof *waiter);

    *waiter = (struct waiter){saved, context};
    vec_push(&keeper->waiting, waiter);
    start_save(keeper);
}

const struct source_ops history_source = {
    .name = "history", .start = start, .tick = tick, .prepare = prepare, .stop = stop};
