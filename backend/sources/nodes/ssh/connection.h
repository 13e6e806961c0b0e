/* One attempt at a running agent on one node: picks the transport, falls back to OpenSSH or to the shell
 * agent where it must, launches the agent, and then carries its bytes. Callbacks never run inside a call to
 * it. */
#pragma once

#include "sources/nodes/ssh/batch.h"
#include "sources/nodes/ssh/launch.h"
#include "sources/nodes/ssh/lookup.h"
#include "sources/nodes/ssh/stream.h"

struct connection_events {
    /* The agent is about to run, and may be written to. It comes again if the shell agent must take its
     * place. */
    void (*on_start)(void *context);
    /* As for a stream. After on_end the connection is closed. */
    struct stream_events stream;
};

/* Its holder sets the first five members, and may read the next three. It may be opened again once closed. */
struct connection {
    uv_loop_t *loop;
    struct batch *batch;
    const struct config *config;
    /* NULL for this host. */
    const struct target *target;
    struct connection_events events;

    enum transport transport;
    /* Why it is not libssh2, or NULL. */
    char *openssh_reason;
    struct launch launch;

    struct stream *stream;
    bool agent_heard;
    /* The node turned down libssh2's keys, so later attempts spare it that failed login. */
    bool keys_refused;
    /* The holder sets this to have a trial login come first. It is cleared when that has ended. */
    bool trial;
};

void connection_open(struct connection *connection);
void connection_write(struct connection *connection, const void *bytes, size_t length);
/* Safe at any time, and from any callback. */
void connection_close(struct connection *connection);
/* It is let in, and its login has not yet run anything of fabtop's. */
bool connection_is_logging_in(const struct connection *connection);
/* How long the node has to answer at all. */
double connection_timeout_seconds(const struct connection *connection);
