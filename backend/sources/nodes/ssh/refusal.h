/* Says why a node could not be reached, from what a client or a command left behind. Each function appends a
 * phrase to `detail`, with the other program's words marked private. */
#pragma once

#include "base/buf.h"
#include "sources/nodes/ssh/stream.h"

/* Our own words, then the last line of `theirs`, which may be NULL. */
void refusal_describe(struct buf *detail, const char *ours, const char *theirs);
/* For a command that ended. A negative status means that it was killed. */
void refusal_from_exit(struct buf *detail, int status, const char *errors);
/* For ssh's own failure. Sets `reach`, `transient` and `hung_up`. */
void refusal_from_openssh(const char *errors, bool logged_in, struct stream_end *end, struct buf *detail);
