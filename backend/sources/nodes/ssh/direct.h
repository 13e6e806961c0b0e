/* The libssh2 transport: looks the node up, connects, and hands the socket to a session. Whatever it cannot
 * settle as OpenSSH would, it ends with `hand_over`. */
#pragma once

#include "sources/nodes/ssh/batch.h"
#include "sources/nodes/ssh/lookup.h"
#include "sources/nodes/ssh/stream.h"

#define DIRECT_KEYS_REFUSED "the node took none of the keys that libssh2 can use"

/* The target must outlive the stream. */
struct stream *direct_open(uv_loop_t *loop, struct batch *batch, const struct target *target,
                           double connect_seconds, const struct stream_events *events);
