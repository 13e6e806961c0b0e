/* Which hosts are watched: -w and -x, extra_nodes, this host, and what the scheduler offers. It adds their
 * rows to the model, which must outlive it. */
#pragma once

#include "base/config.h"
#include "model/model.h"

struct roster;

struct roster *roster_new(const struct config *config, struct model *model, struct error *error);
void roster_free(struct roster *roster);
/* As live_offer_node and live_node_was_offered. */
struct row *roster_offer(struct roster *roster, const char *name);
bool roster_was_offered(const struct roster *roster, const char *name);
