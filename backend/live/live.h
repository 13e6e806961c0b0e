/* A live run: starts the sources on one loop, and at each interval commits a sample of what they put into the
 * model. A sample goes: tick, wait while a source is busy, prepare, rules, judged, commit, listeners. */
#pragma once

#include "base/config.h"
#include "model/update.h"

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
    /* The sample waits while this is true, at most until the next tick. Call live_wake when it turns false.
     */
    bool (*busy)(void *self);
    /* It has answered in full or failed, at least once. Samples count towards -n only when all have. */
    bool (*settled)(void *self);
    /* Just before the rules: mark what is out of date, and join with other sources' rows. */
    void (*prepare)(void *self);
    /* Just after the rules. */
    void (*judged)(void *self);
    /* Nodes were added or removed, or their scheduler state changed. */
    void (*nodes_changed)(void *self);
    /* The operator opened this node's detail; NULL when it closed. */
    void (*focus)(void *self, const char *node);
    /* Saves what must last, closes its handles, and frees itself by the time that they have closed. It must
     * not touch the model after it returns. */
    void (*stop)(void *self);
};

/* The table of sources, in the order of every call but stop. */
extern const struct source_ops scheduler_source, nodes_source, fabric_source, history_source, actions_source;

/* Adds the nodes that the config names, and starts the sources. NULL means a wrong option or config. Call it
 * before anything else is started on the loop: a failure runs the loop out. */
struct live *live_new(uv_loop_t *loop, const struct config *config, enum live_mode mode, struct error *error);
/* Stops the timers and sources; no listener is called afterwards. Then let the loop run out, and live_free.
 */
void live_stop(struct live *live);
void live_free(struct live *live);

/* The source's `self`, or NULL if it is left out or stopped. */
void *live_source(const struct live *live, const struct source_ops *source);
void live_wake(struct live *live);
void live_focus(struct live *live, const char *node);

/* Called after each sample, in the order added. A listener may call live_stop. */
void live_listen(struct live *live, void (*on_sample)(void *context), void *context);
/* Whether every source has settled. */
bool live_settled(const struct live *live);
/* Samples that were made after that, with no source still busy. */
int64_t live_full_samples(const struct live *live);

/* The row for a node that the scheduler knows, matching short and full names. It is added if the scheduler's
 * nodes are watched. NULL if it is not watched, or its name is not safe. */
struct row *live_offer_node(struct live *live, const char *name);
/* Whether the node is there only because the scheduler offered it, so that it should go when that drops it.
 */
bool live_node_was_offered(const struct live *live, const char *name);
/* Tells every source; call it after a round of offers or state changes. */
void live_nodes_changed(struct live *live);

int64_t live_wall_ms(void);
