/* The sampling loop: starts the sources, and at each interval commits a sample of what they put into the
 * model. A sample goes: tick, wait while a source is busy, prepare, rules, judged, commit, on_sample. */
#pragma once

#include "sources/source.h"

/* Set the loop, config and mode of `live`, `on_sample` and its `context`, and zero the rest. */
struct sampler {
    /* First, so that a source's struct live leads to its sampler. */
    struct live live;
    /* It may call sampler_stop. */
    void (*on_sample)(struct sampler *sampler);
    void *context;
    /* Samples that were made with every source settled, and none still busy. */
    int64_t full_samples;

    struct rules *rules;
    /* From disk_look_at, for the state folder. */
    pid_t state_look;
    uv_timer_t tick_timer, wake_timer;
    uint64_t started_ns;
    double next_tick_ms;
    bool sample_open, stopped;
    /* The open sample has been gathered; every source had answered by then. */
    bool gathered, full;
};

/* Adds the nodes that the config names, and starts the sources. False means a wrong option or config. Either
 * way it needs sampler_stop, then the loop to run out, and then sampler_free. */
bool sampler_start(struct sampler *sampler, struct error *error);
void sampler_stop(struct sampler *sampler);
void sampler_free(struct sampler *sampler);
