/* The topology and the master subnet manager of the last run, kept in the state folder. It makes a start
 * quick, and lets a link that went down between two runs be missed. The helper checks all of it, so a cache
 * that is lost or wrong costs only time. */
#pragma once

#include "config/config.h"
#include "programs/fabric/topology.h"
#include "sources/fabric/mastership.h"

/* Each way to a fabric has a file of its own. For the caller to free. */
char *cache_path(const struct config *config);
/* Leaves the topology empty if there is no usable file. Drops the links that have been down for `memory_ms`.
 */
void cache_load(struct topology *topology, struct mastership *master, const char *path, int64_t now_ms,
                int64_t memory_ms);
void cache_encode(const struct topology *topology, const struct mastership *master, struct buf *out);
/* `encoded` is from cache_encode. It blocks. */
void cache_save(const char *path, const struct buf *encoded);
