/* A two-way byte stream to a shell on a node: what every transport gives. Callbacks never run inside a call
 * to the stream. A stream frees itself after on_end or `close`. */
#pragma once

#include "model/schema.h"

#include <stddef.h>

/* The login shell may be tcsh or fish, so this is all that it ever has to parse. The last word lets
 * agents tell this login from a person's. */
#define STREAM_COMMAND "exec /bin/sh -s fabtop-agent"
/* For a login that only shows whether logins finish. It has a terminal, so that it ends with its connection.
 */
#define STREAM_TRIAL_COMMAND "exec /bin/sh -c : fabtop-agent"

/* Output on stderr that an agent has no use for, and what is said of a node that passes such a bound. */
#define STREAM_ERRORS_LIMIT_BYTES (1 << 20)
#define STREAM_FLOODED "it sent far more than was asked for"

/* In place of a reach: the fault is this host's, and says nothing about the node. */
#define STREAM_OWN_FAULT REACH_CONNECTING

struct stream_end {
    /* REACH_AGENT_FAILED if the way in worked and the command ended. */
    enum reach reach;
    /* A phrase, valid during the callback. */
    const char *detail;
    /* libssh2 cannot settle this, for the reason in `detail`: let OpenSSH try. */
    bool hand_over;
    /* The server hung up before the login, as a busy one does. */
    bool transient;
    /* The server hung up later than that, and ssh does not say whether it had been asked for a login. */
    bool hung_up;
    /* With REACH_AUTH: it is the account that is turned down, not the key. */
    bool account_denied;
};

struct stream_events {
    void (*on_data)(void *context, const char *bytes, size_t length);
    void (*on_end)(void *context, const struct stream_end *end);
    /* Optional: the host is slow to answer at all, so waiting for it costs nobody anything. */
    void (*on_unanswered)(void *context);
    void *context;
    /* It runs STREAM_TRIAL_COMMAND. */
    bool trial;
};

struct stream {
    /* Queues a copy. */
    void (*write)(struct stream *stream, const void *bytes, size_t length);
    /* Whether the node has let the user in, as far as is known. */
    bool (*admitted)(const struct stream *stream);
    /* No more callbacks. May be called from on_data, but not in or after on_end. */
    void (*close)(struct stream *stream);
};
