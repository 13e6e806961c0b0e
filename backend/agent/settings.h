/* Turns the config into the lines that tell an agent what to do. */
#pragma once

#include "base/config.h"

/* What differs from one agent or moment to the next. */
struct agent_wishes {
    bool snapshot, cores;
    /* No sweep covers the InfiniBand ports, so their counters are wanted as well as those of RoCE ports. */
    bool all_counters;
    /* The agent runs in an SSH login, so its own limits are a login's. */
    bool remote;
};

/* Refuses a [check NAME] that could never run. Call it at start-up. */
bool agent_settings_validate(const struct config *config, struct error *error);
/* Appends a line for each site check that covers the node. */
void agent_settings_add_checks(struct buf *out, const struct config *config, const char *node);
void agent_settings_add(struct buf *out, const struct config *config, const char *node,
                        const struct agent_wishes *wishes);
