/* The agent's collectors run once in this process, for a health check. It blocks: a few milliseconds of its
 * own work, plus ibv_devinfo and the site's checks, each under a timeout. */
#pragma once

#include "config/config.h"
#include "model/update.h"

/* Fills the node's row and its children as one sample of an agent would, HCA counters included. What needs
 * two readings stays unknown. Honours the sysroot. Fails for a wrong site check, or if nothing at all could
 * be read. */
bool agent_collect_local(const struct config *config, struct model *model, const char *node,
                         struct error *error);
