/* One subnet: keeps its helper running, and asks it for a sweep at each interval. */
#pragma once

#include "sources/fabric/source.h"

struct sweeper;

/* `config` is only read here. `subnet` is the name of its row or NULL, and must outlive it. */
struct sweeper *sweeper_start(struct live *live, const struct config *config, const char *subnet,
                              const char *source_name, struct error *error);
/* It frees itself in a later turn of the loop. */
void sweeper_stop(struct sweeper *sweeper);
void sweeper_tick(struct sweeper *sweeper);
bool sweeper_busy(const struct sweeper *sweeper);
bool sweeper_settled(const struct sweeper *sweeper);
/* Before each sample. True if devices or cables have changed since the last. */
bool sweeper_prepare(struct sweeper *sweeper);
/* Marks its ports out of date if the sweep is late. */
void sweeper_note_lateness(struct sweeper *sweeper);
const struct row *sweeper_subnet(const struct sweeper *sweeper);

/* As their namesakes in source.h. The first two take NULL for a subnet that nobody sweeps. */
struct topology *sweeper_topology(struct sweeper *sweeper);
void sweeper_command(struct sweeper *sweeper, struct port_command command, fabric_command_done *done,
                     void *context);
struct forwarding *sweeper_forwarding(struct sweeper *sweeper, uint64_t guid);
void sweeper_ask_for_tables(struct sweeper *sweeper);
