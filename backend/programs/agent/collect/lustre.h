/* Lustre's own word on its targets. Its statfs succeeds while one of them is away. It runs in a worker. */
#pragma once

#include "programs/agent/collect/context.h"

/* Appends the file system's targets that are away, as "scratch-OST0004 DISCONN". False if it shows none at
 * all.
 */
bool lustre_find_absent(struct collect_context *context, const char *name, struct buf *absent);
