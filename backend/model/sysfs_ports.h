/* Ports as a node's own /sys/class/infiniband shows them: what the Ports view and the rules run on where no
 * sweep reaches. counters.h names the files. */
#pragma once

#include "model/counters.h"

/* Whether the counters of this row of KIND_HCA_PORT are to come from its node: it is not InfiniBand, there is
 * no sweep, or the sweep has not found it, as on another subnet. The answer can change at any sample. */
bool sysfs_port_wanted(const struct row *hca_port);
/* Whether a sweep runs or is starting, and whether it is known yet which ports it covers. */
bool sysfs_has_sweep(const struct model *model);
bool sysfs_coverage_known(const struct model *model);
/* The row of KIND_PORT for a row of KIND_HCA_PORT, or NULL. port_hca_port leads back. */
struct row *sysfs_fabric_port(const struct row *hca_port);

/* The key of an HCA's device: its GUID. For a capture that lacks that, a locally administered one (0x02...)
 * is made from the names of the node and the HCA. */
uint64_t sysfs_device_guid(const struct row *hca);

/* Turns a row of KIND_HCA_PORT, already updated, and its counters into a device and a port. Set `present` for
 * each file that gave a number, and leave `wide` zero. `clock_us` is the node's monotonic clock. Call it for
 * ports that are down too. It ignores a port that is not wanted or that has never been up. */
void sysfs_update_port(struct model *model, const struct row *hca_port, uint64_t clock_us,
                       const struct reading *reading);
/* Marks such ports out of date once their node's rows are, and down once their card has gone. The fabric
 * source calls it at each sample. */
void sysfs_mark_stale(struct model *model);
