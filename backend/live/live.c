#include "live/live.h"

#include "live/roster.h"
#include "rules/rules.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum {
    SETTLE_POLL_MS = 10
};

static const struct source_ops *const source_table[] = {&scheduler_source, &nodes_source, &fabric_source,
                                                        &history_source, &actions_source};

struct listener {
    void (*on_sample)(void *context);
    void *context;
};

struct run {
    /* First, so that a struct live is its run. */
    struct live live;
    void *sources[COUNT_OF(source_table)];
    struct roster *roster;
    struct rules *rules;
    struct vec listeners;
    /* The wake timer gets a commit out of the call stack of the source that made it possible. */
    uv_timer_t tick_timer, wake_timer;
    uint64_t started_ns;
    double next_tick_ms;
    int64_t full_samples;
    bool sample_open, settled, stopped;
};

/* Calls an optional hook of every running source. */
#define CALL_SOURCES(run, hook, ...)                                 \
    for (size_t i = 0; i < COUNT_OF(source_table); i++) {            \
        if ((run)->sources[i] && source_table[i]->hook)              \
            source_table[i]->hook((run)->sources[i], ##__VA_ARGS__); \
    }

int64_t live_wall_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static double elapsed_ms(const struct run *run)
{
    return (double)(uv_hrtime() - run->started_ns) / 1e6;
}

static bool any_busy(const struct run *run)
{
    for (size_t i = 0; i < COUNT_OF(source_table); i++) {
        if (run->sources[i] && source_table[i]->busy && source_table[i]->busy(run->sources[i]))
            return true;
    }
    return false;
}

static bool all_settled(struct run *run)
{
    for (size_t i = 0; !run->settled && i < COUNT_OF(source_table); i++) {
        if (run->sources[i] && source_table[i]->settled && !source_table[i]->settled(run->sources[i]))
            return false;
    }
    run->settled = true;
    return true;
}

static void commit_sample(struct run *run)
{
    struct model *model = run->live.model;
    int64_t now_ms = live_wall_ms(), elapsed = (int64_t)elapsed_ms(run);
    int64_t last_elapsed = row_int(model_cluster(model), CLUSTER_ELAPSED_MS);

    run->sample_open = false;
    run->full_samples += all_settled(run) && !any_busy(run);
    /* No two samples share a time, so that a time finds its own. */
    if (now_ms <= model_time_ms(model) && now_ms > model_time_ms(model) - 10)
        now_ms = model_time_ms(model) + 1;
    update_clock(model, now_ms, elapsed > last_elapsed ? elapsed : last_elapsed + 1);
    CALL_SOURCES(run, prepare)
    rules_run(run->rules, model, run->live.history);
    CALL_SOURCES(run, judged)
    update_commit(model);
    vec_each (struct listener *, listener, &run->listeners) {
        if (!run->stopped)
            listener->on_sample(listener->context);
    }
}

/* Until the sources have settled, a sample waits for that too. */
static void on_wake(uv_timer_t *timer)
{
    struct run *run = timer->data;

    if (!all_settled(run))
        uv_timer_start(timer, on_wake, SETTLE_POLL_MS, 0);
    else if (run->sample_open && !any_busy(run))
        commit_sample(run);
}

static void on_tick(uv_timer_t *timer)
{
    struct run *run = timer->data;
    double delay_ms = 1000 * run->live.config->delay;

    if (run->sample_open)
        commit_sample(run);
    if (run->stopped)
        return;
    double now_ms = elapsed_ms(run);

    /* Keeps the beat through small delays, but does not hurry to make up for a stall. */
    run->next_tick_ms += delay_ms;
    if (run->next_tick_ms < now_ms + 0.9 * delay_ms - 5)
        run->next_tick_ms = now_ms + delay_ms;
    uv_update_time(run->live.loop);
    uint64_t wait_ms = (uint64_t)ceil(run->next_tick_ms - now_ms);

    uv_timer_start(timer, on_tick, wait_ms, 0);
    run->live.next_tick_ms = uv_now(run->live.loop) + wait_ms;
    run->sample_open = true;
    CALL_SOURCES(run, tick)
    live_wake(&run->live);
}

static bool start_sources(struct run *run, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(source_table); i++) {
        if (source_table[i]->start && !source_table[i]->start(&run->live, &run->sources[i], error)) {
            run->sources[i] = NULL;
            return false;
        }
    }
    return true;
}

struct live *live_new(uv_loop_t *loop, const struct config *config, enum live_mode mode, struct error *error)
{
    struct run *run = mem_new(1, sizeof(*run));
    struct live *live = &run->live;

    *live = (struct live){.loop = loop, .config = config, .model = model_new(), .mode = mode};
    run->started_ns = uv_hrtime();
    update_clock(live->model, live_wall_ms(), 0);
    update_real(model_cluster(live->model), CLUSTER_DELAY, config->delay);
    uv_timer_init(loop, &run->tick_timer);
    uv_timer_init(loop, &run->wake_timer);
    run->tick_timer.data = run->wake_timer.data = run;
    run->rules = rules_new(config, 0, error);
    run->roster = run->rules ? roster_new(config, live->model, error) : NULL;
    if (!run->roster || !start_sources(run, error)) {
        live_stop(live);
        uv_run(loop, UV_RUN_DEFAULT);
        live_free(live);
        return NULL;
    }
    uv_timer_start(&run->tick_timer, on_tick, 0, 0);
    return live;
}

void live_stop(struct live *live)
{
    struct run *run = (struct run *)live;

    if (run->stopped)
        return;
    run->stopped = true;
    uv_close((uv_handle_t *)&run->tick_timer, NULL);
    uv_close((uv_handle_t *)&run->wake_timer, NULL);
    for (size_t i = COUNT_OF(source_table); i-- > 0;) {
        void *self = run->sources[i];

        run->sources[i] = NULL;
        if (self)
            source_table[i]->stop(self);
    }
}

void live_free(struct live *live)
{
    struct run *run = (struct run *)live;

    if (!run)
        return;
    vec_free_all(&run->listeners);
    rules_free(run->rules);
    roster_free(run->roster);
    model_free(live->model);
    free(run);
}

void *live_source(const struct live *live, const struct source_ops *source)
{
    for (size_t i = 0; i < COUNT_OF(source_table); i++) {
        if (source_table[i] == source)
            return ((const struct run *)live)->sources[i];
    }
    return NULL;
}

void live_wake(struct live *live)
{
    struct run *run = (struct run *)live;

    if (!run->stopped)
        uv_timer_start(&run->wake_timer, on_wake, 0, 0);
}

void live_focus(struct live *live, const char *node)
{
    CALL_SOURCES((struct run *)live, focus, node)
}

void live_nodes_changed(struct live *live)
{
    CALL_SOURCES((struct run *)live, nodes_changed)
}

void live_listen(struct live *live, void (*on_sample)(void *context), void *context)
{
    struct listener *listener = mem_new(1, sizeof(*listener));

    *listener = (struct listener){on_sample, context};
    vec_push(&((struct run *)live)->listeners, listener);
}

bool live_settled(const struct live *live)
{
    return ((const struct run *)live)->settled;
}

int64_t live_full_samples(const struct live *live)
{
    return ((const struct run *)live)->full_samples;
}

struct row *live_offer_node(struct live *live, const char *name)
{
    return roster_offer(((struct run *)live)->roster, name);
}

bool live_node_was_offered(const struct live *live, const char *name)
{
    return roster_was_offered(((const struct run *)live)->roster, name);
}
