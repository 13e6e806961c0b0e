/* Gets each node's settings from `ssh -G`, a few runs at a time and once for each group of hosts. It owns the
 * settings, which last as long as it does. */
#pragma once

#include "config/config.h"
#include "sources/nodes/ssh/settings.h"

#include <uv.h>

struct lookup;

/* All that is needed to dial one node. */
struct target {
    const char *node;
    /* Shared with other nodes: its `hostname` is not this node's. */
    const struct settings *settings;
    char *hostname;
    /* Of the local user. */
    const char *home;
};

/* `on_progress` is called whenever asking again may give more. Reads the ssh_config files, and blocks on
 * them. */
struct lookup *lookup_new(uv_loop_t *loop, const struct config *config, void (*on_progress)(void *context),
                          void *context);
void lookup_free(struct lookup *lookup);

enum lookup_result {
    LOOKUP_PENDING,
    /* The target for `target->node` is filled in, and the caller owns its hostname. */
    LOOKUP_FOUND,
    /* For a while; then it is tried again. */
    LOOKUP_FAILED,
};

enum lookup_result lookup_find(struct lookup *lookup, struct target *target, struct error *error);
