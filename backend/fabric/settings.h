/* The fabric's options, checked and turned into what the helper and the rules take. */
#pragma once

#include "base/config.h"
#include "fabric/protocol.h"

/* Checks the link rates too. */
bool settings_from_config(struct fabric_settings *settings, const struct config *config, struct error *error);
/* The command that starts the helper. `argv` owns its words. */
bool settings_helper_command(const struct config *config, struct vec *argv, struct error *error);
/* A rate such as 4xHDR, or HDR alone for 4x, in Gb/s of data. Zero if it is NULL or not a rate. */
double settings_rate_gbps(const char *rate);
