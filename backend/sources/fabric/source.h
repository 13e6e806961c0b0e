/* What actions may ask of the running fabric source. */
#pragma once

#include "programs/fabric/protocol.h"
#include "programs/fabric/topology.h"
#include "sources/fabric/forwarding.h"
#include "sources/source.h"

extern const struct source_ops fabric_source;

/* The result is a phrase. */
typedef void fabric_command_done(void *context, bool done, const char *result);

/* This run's copy of a subnet's topology, good until the loop's next turn. NULL unless it is checked and
 * current.
 */
struct topology *fabric_topology(const struct live *live, const struct row *subnet);
/* Sends a command, whose id it sets. The callback runs once: with the helper's result, when the helper or the
 * source ends, or at once if there is no helper. */
void fabric_command(struct live *live, struct port_command command, fabric_command_done *done, void *context);

/* The tables of the subnet that this switch is in, or NULL. They last as long as the source. */
struct forwarding *fabric_forwarding(const struct live *live, uint64_t guid);
/* Sends what forwarding_exit has asked for. The hook `routes_news` tells when all of it is in. */
void fabric_ask_for_tables(const struct live *live);
