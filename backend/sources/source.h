/* What a source implements, and the run that it works in. engine/sampler.c lists the sources and calls them.
 */
#pragma once

#include "config/config.h"
#include "model/update.h"
#include "sources/roster.h"

#include <uv.h>

enum live_mode {
    /* Runs until it is stopped. */
    LIVE_WATCH,
    /* Prints one state: sources gather at once everything that they otherwise gather rarely. */
    LIVE_SNAPSHOT,
};

/* What sources may use. It outlives them. */
struct live {
    uv_loop_t *loop;
    const struct config *config;
    struct model *model;
    enum live_mode mode;
    /* When the next interval begins, by uv_now; 0 before the first. */
    uint64_t next_tick_ms;
    /* Set by the source that keeps it, for the rules. */
    const struct history *history;
    struct roster *roster;
    /* The state folder has not answered since the start, so it must not be touched. */
    bool state_hangs;
    /* Whether every source has settled. */
    bool settled;
    /* Of struct running_source, in the order of their start. */
    struct vec sources;
    /* For a source that is no longer busy: the sample is made once its call has returned. */
    void (*wake)(struct live *live);
};

/* Only `name`, `start` and `stop` are required. `self` is what start gave. A source reports how it is doing
 * with update_source, and never prints. */
struct source_ops {
    const char *name;
    /* Fails only for a wrong option or config, which ends the run. It may block on small local files. Leaves
     * *self NULL if it is left out, and then gets no more calls. */
    bool (*start)(struct live *live, void **self, struct error *error);
    /* An interval begins. */
    void (*tick)(void *self);
    /* The sample waits while this is true, at most until the next tick. Call `wake` when it turns false. */
    bool (*busy)(void *self);
    /* It has answered in full or failed, at least once. Samples count towards -n only when all have. */
    bool (*settled)(void *self);
    /* The sample has its time. The loop may turn once more before `prepare`, so that neither holds it for
     * long. */
    void (*gather)(void *self);
    /* Just before the rules: mark what is out of date, and join with other sources' rows. */
    void (*prepare)(void *self);
    /* Just after the rules. */
    void (*judged)(void *self);
    /* Nodes were added or removed, or their scheduler state changed. */
    void (*nodes_changed)(void *self);
    /* The forwarding tables that were asked for are in; or with `changed`, links, LIDs or routes may be
     * others. */
    void (*routes_news)(void *self, bool changed);
    /* Someone has begun to look at this (model/focus.h), or the last who did has stopped. */
    void (*focus)(void *self, const char *focus, bool focused);
    /* Saves what must last, closes its handles, and frees itself by the time that they have closed. It must
     * not touch the model after it returns. */
    void (*stop)(void *self);
};

struct running_source {
    const struct source_ops *ops;
    void *self;
};

/* Calls an optional hook of every running source. */
#define LIVE_CALL(live, hook, ...)                                      \
    vec_each (const struct running_source *, source_, &(live)->sources) \
        if (source_->ops->hook)                                         \
    source_->ops->hook(source_->self, ##__VA_ARGS__)

bool live_start_source(struct live *live, const struct source_ops *ops, struct error *error);
/* The last started is the first stopped. */
void live_stop_sources(struct live *live);
/* The source's `self`, or NULL if it is left out or stopped. */
void *live_source(const struct live *live, const struct source_ops *ops);
