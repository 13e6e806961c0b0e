/* What one run of the check leaves for the next, in the state folder. It blocks. */
#pragma once

#include "base/map.h"
#include "config/config.h"

/* The path of the node's file of that kind, for the caller to free. */
char *check_state_path(const struct config *config, const char *kind, const char *node);
/* The agent's memos, as in sources/nodes/memos.h. A missing or damaged file gives none. */
void check_load_memos(const struct config *config, const char *node, struct map *memos);
bool check_save_memos(const struct config *config, const char *node, const struct map *memos,
                      struct error *error);
