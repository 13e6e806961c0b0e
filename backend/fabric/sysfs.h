/* Ports as a node's own /sys/class/infiniband shows them: what the Ports view and the rules run on where no
 * sweep reaches. counters.h names the files. */
#pragma once

#include "fabric/counters.h"

/* Whether agents should read the counters of their InfiniBand ports: only while there is no sweep. The answer
 * can change at any sample. Those of Ethernet ports are always wanted. */
bool sysfs_counters_wanted(const struct model *model);

/* The key of an HCA's device: its GUID. For a capture that lacks that, a locally administered one (0x02...)
 * is made from the names of the node and the HCA. */
uint64_t sysfs_device_guid(const struct row *hca);

/* Turns a row of KIND_HCA_PORT, already updated, and its counters into a device and a port. Set `present` for
 * each file that gave a number, and leave `wide` zero. `clock_us` is the node's monotonic clock. Call it for
 * ports that are down too. It ignores a port that the sweep reads or that has never been up. */
void sysfs_update_port(struct model *model, const struct row *hca_port, uint64_t clock_us,
                       const struct reading *reading);
/* Marks such ports out of date once their node's rows are. The fabric source calls it at each sample. */
void sysfs_mark_stale(struct model *model);
