/* The agent's collectors run once from this process, for a health check. It blocks until their workers have
 * answered, or have had most of check_timeout. */
#pragma once

#include "base/map.h"
#include "config/config.h"
#include "model/update.h"

/* Fills the node's row and its children as one sample of an agent would, HCA counters included. What needs
 * two readings rests on the memos of the last run, as in memos.h, which it brings up to date. Honours the
 * sysroot. Fails for a wrong site check, or if nothing at all could be read. */
bool agent_collect_local(const struct config *config, struct model *model, const char *node,
                         struct map *memos, struct error *error);
