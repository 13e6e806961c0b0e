/* The config's [check NAME] sections, and the nodes that each may run on. A list owns copies of all that it
 * needs. */
#pragma once

#include "config/config.h"

struct check_list;

/* Reads the node files that the sections name, so call it at start-up. NULL for a check that could never run,
 * or a list of nodes that cannot be read. */
struct check_list *check_list_new(const struct config *config, struct error *error);
void check_list_free(struct check_list *list);
/* Appends a site-check line of the agent's protocol for each check that covers the node. */
void check_list_add_lines(const struct check_list *list, const char *node, struct buf *out);
