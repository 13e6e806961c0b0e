/* Turns the config into the line that tells an agent what to do. */
#pragma once

#include "config/config.h"

/* What differs from one agent or moment to the next. */
struct agent_options {
    bool snapshot, cores, kernel_lines;
    /* There will be one sample. */
    bool once;
    /* As in struct collect_settings. */
    double patience_seconds;
    size_t nodes;
    /* Read the counters of InfiniBand ports too, but for those in `swept`: " mlx5_0/1 mlx5_1/1 ", or NULL. */
    bool all_counters;
    char *swept;
    /* The agent runs in an SSH login, so its own limits are a login's. */
    bool remote;
};

void agent_settings_add(struct buf *out, const struct config *config, const char *node,
                        const struct agent_options *options);
