/* Facts that rarely change: what should be alike on alike nodes, SELinux, and USB network interfaces. */
#pragma once

#include "programs/agent/collect/cpus.h"

void system_survey(struct report *report, struct collect_context *context, const struct cpus *cpus);
/* NULL if it is unknown. It lasts until the tree's next read. */
const char *system_kernel_release(struct tree *tree);
/* Appends the options of a kernel command line that do not name one node or its disks. Changes `line`. */
void system_add_kernel_options(struct buf *out, char *line, const char *node);
/* As a number that the protocol carries exactly, or -1. */
int64_t system_boot_id(struct tree *tree);
