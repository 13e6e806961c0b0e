/* Which hosts are watched: -w and -x, extra_nodes, this host, and what the scheduler offers. It adds their
 * rows to the model, which must outlive it. */
#pragma once

#include "config/config.h"
#include "model/model.h"

struct roster;

struct roster *roster_new(const struct config *config, struct model *model, struct error *error);
void roster_free(struct roster *roster);
/* The row for a node that the scheduler knows, matching short and full names. It is added if the scheduler's
 * nodes are watched. NULL if it is not watched, or its name is not safe. */
struct row *roster_offer(struct roster *roster, const char *name);
/* Whether the node is there only because the scheduler offered it, and so goes when that drops it. */
bool roster_was_offered(const struct roster *roster, const char *name);
/* Reports, as the source "exclude", the names of -x that no node has had so far. */
void roster_report_exclusions(struct roster *roster);
