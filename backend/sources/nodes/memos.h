/* What an agent leaves for the next one on its node: faults whose lines the kernel may drop, and baselines.
 * The console does not read them. They are a map from a key to an owned text, which map_free(memos, free)
 * ends. */
#pragma once

#include "base/map.h"
#include "programs/agent/protocol.h"

/* Takes an agent's memo line, within bounds. */
void memos_take(struct map *memos, const struct message *message);
/* Appends the lines that hand them to an agent. */
void memos_add_lines(const struct map *memos, struct buf *out);
