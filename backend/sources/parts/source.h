/* The memory of parts as a source: observes each sample, and merges with the file on a thread now and then.
 */
#pragma once

#include "sources/source.h"

extern const struct source_ops parts_source;

/* Takes a port, a GPU or a node. It is saved at once. */
void parts_remember_repair(struct live *live, const struct row *row, const char *user, const char *note);
