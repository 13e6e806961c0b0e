/* The fabric's options, checked and turned into what the helper takes. */
#pragma once

#include "config/config.h"
#include "programs/fabric/protocol.h"

/* Checks the link rates too. */
bool settings_from_config(struct fabric_settings *settings, const struct config *config, struct error *error);
/* The command that starts the helper. `argv` owns its words. */
bool settings_helper_command(const struct config *config, struct vec *argv, struct error *error);
