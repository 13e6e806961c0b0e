/* The statistics of a network interface, as `ethtool -S` shows them. The call may stall on a sick card. */
#pragma once

#include "programs/agent/collect/tree.h"

/* Calls `take` for each. A sysroot has them where a sosreport does. False if there are none. */
bool ethtool_read(struct tree *tree, const char *interface,
                  void (*take)(void *context, const char *name, int64_t value), void *context);
