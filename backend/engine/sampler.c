#include "engine/sampler.h"

#include "actions/action.h"
#include "base/disk_work.h"
#include "base/units.h"
#include "rules/rules.h"
#include "sources/cabling/source.h"
#include "sources/fabric/dump.h"
#include "sources/fabric/source.h"
#include "sources/history/source.h"
#include "sources/nodes/link.h"
#include "sources/parts/source.h"
#include "sources/routes/source.h"
#include "sources/scheduler/scheduler.h"

#include <math.h>
#include <stdlib.h>

enum {
    SETTLE_POLL_MS = 10
};

/* In the order of every call but stop. */
static const struct source_ops *const source_table[] = {&routes_source,  &scheduler_source, &nodes_source,
                                                        &dump_source,    &fabric_source,    &cabling_source,
                                                        &history_source, &parts_source,     &actions_source};

static double elapsed_ms(const struct sampler *sampler)
{
    return (double)(uv_hrtime() - sampler->started_ns) / 1e6;
}

static bool any_busy(const struct sampler *sampler)
{
    vec_each (const struct running_source *, source, &sampler->live.sources)
        if (source->ops->busy && source->ops->busy(source->self))
            return true;
    return false;
}

static bool all_settled(struct sampler *sampler)
{
    vec_each (const struct running_source *, source, &sampler->live.sources)
        if (!sampler->live.settled && source->ops->settled && !source->ops->settled(source->self))
            return false;
    sampler->live.settled = true;
    return true;
}

static void gather_sample(struct sampler *sampler)
{
    struct model *model = sampler->live.model;
    int64_t now_ms = wall_clock_ms(), elapsed = (int64_t)elapsed_ms(sampler);
    int64_t last_elapsed = row_int(model_cluster(model), CLUSTER_ELAPSED_MS);

    /* No two samples share a time, so that a time finds its own. */
    if (now_ms <= model_time_ms(model) && now_ms > model_time_ms(model) - 10)
        now_ms = model_time_ms(model) + 1;
    update_clock(model, now_ms, elapsed > last_elapsed ? elapsed : last_elapsed + 1);
    sampler->full = all_settled(sampler) && !any_busy(sampler);
    sampler->gathered = true;
    LIVE_CALL(&sampler->live, gather);
}

static void commit_sample(struct sampler *sampler)
{
    struct model *model = sampler->live.model;

    if (!sampler->gathered)
        gather_sample(sampler);
    sampler->sample_open = sampler->gathered = false;
    if (sampler->live.settled)
        roster_report_exclusions(sampler->live.roster);
    LIVE_CALL(&sampler->live, prepare);
    rules_run(sampler->rules, model, sampler->live.history);
    LIVE_CALL(&sampler->live, judged);
    /* What the rules have found may raise questions. */
    sampler->full_samples += sampler->full && !any_busy(sampler);
    update_commit(model);
    sampler->on_sample(sampler);
}

/* Until the sources have settled, a sample waits for that too. */
static void on_wake(uv_timer_t *timer)
{
    struct sampler *sampler = timer->data;

    if (sampler->gathered) {
        commit_sample(sampler);
    } else if (!all_settled(sampler)) {
        uv_timer_start(timer, on_wake, SETTLE_POLL_MS, 0);
    } else if (sampler->sample_open && !any_busy(sampler)) {
        gather_sample(sampler);
        sampler->live.wake(&sampler->live);
    }
}

/* The timer gets a commit out of the call stack of the source that made it possible, and gives the loop a
 * turn between the two. */
static void wake(struct live *live)
{
    struct sampler *sampler = (struct sampler *)live;

    if (sampler->stopped)
        return;
    uv_update_time(live->loop);
    uv_timer_start(&sampler->wake_timer, on_wake, 1, 0);
}

static void on_tick(uv_timer_t *timer)
{
    struct sampler *sampler = timer->data;
    double delay_ms = 1000 * sampler->live.config->delay;

    if (sampler->sample_open)
        commit_sample(sampler);
    if (sampler->stopped)
        return;
    double now_ms = elapsed_ms(sampler);

    /* Keeps the beat through small delays, but does not hurry to make up for a stall. */
    sampler->next_tick_ms += delay_ms;
    if (sampler->next_tick_ms < now_ms + 0.9 * delay_ms - 5)
        sampler->next_tick_ms = now_ms + delay_ms;
    uv_update_time(sampler->live.loop);
    uint64_t wait_ms = (uint64_t)ceil(sampler->next_tick_ms - now_ms);

    uv_timer_start(timer, on_tick, wait_ms, 0);
    sampler->live.next_tick_ms = uv_now(sampler->live.loop) + wait_ms;
    sampler->sample_open = true;
    sampler->live.state_hangs = sampler->live.state_hangs && !disk_look_has_ended(sampler->state_look);
    LIVE_CALL(&sampler->live, tick);
    wake(&sampler->live);
}

bool sampler_start(struct sampler *sampler, struct error *error)
{
    struct live *live = &sampler->live;
    char *state_folder = config_state_path(live->config, ".");

    sampler->state_look = disk_look_at(state_folder);
    live->state_hangs = sampler->state_look != 0;
    free(state_folder);
    live->model = model_new();
    live->wake = wake;
    sampler->started_ns = uv_hrtime();
    update_clock(live->model, wall_clock_ms(), 0);
    update_real(model_cluster(live->model), CLUSTER_DELAY, live->config->delay);
    uv_timer_init(live->loop, &sampler->tick_timer);
    uv_timer_init(live->loop, &sampler->wake_timer);
    sampler->tick_timer.data = sampler->wake_timer.data = sampler;
    sampler->rules = rules_new(live->config, 0, error);
    live->roster = sampler->rules ? roster_new(live->config, live->model, error) : NULL;
    for (size_t i = 0; i < COUNT_OF(source_table); i++)
        if (!live->roster || !live_start_source(live, source_table[i], error))
            return false;
    uv_timer_start(&sampler->tick_timer, on_tick, 0, 0);
    return true;
}

void sampler_stop(struct sampler *sampler)
{
    if (sampler->stopped)
        return;
    sampler->stopped = true;
    uv_close((uv_handle_t *)&sampler->tick_timer, NULL);
    uv_close((uv_handle_t *)&sampler->wake_timer, NULL);
    live_stop_sources(&sampler->live);
}

void sampler_free(struct sampler *sampler)
{
    rules_free(sampler->rules);
    roster_free(sampler->live.roster);
    model_free(sampler->live.model);
}
