/* The transports that are child processes: a shell on this host, and the OpenSSH client. */
#pragma once

#include "sources/nodes/ssh/lookup.h"
#include "sources/nodes/ssh/stream.h"

#include <uv.h>

struct stream *process_open_local(uv_loop_t *loop, const struct stream_events *events);
struct stream *process_open_openssh(uv_loop_t *loop, const struct config *config, const struct target *target,
                                    double connect_seconds, const struct stream_events *events);
