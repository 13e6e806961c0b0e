/* The login on a libssh2 session: tries a route's keys in turn. An ssh-agent signs off the loop. */
#pragma once

#include "sources/nodes/ssh/offload.h"
#include "sources/nodes/ssh/route.h"
#include "sources/nodes/ssh/wire.h"

/* Its holder sets the members up to `context`, and zeroes the rest. */
struct auth {
    uv_loop_t *loop;
    struct wire *wire;
    const struct route *route;
    const char *user;
    /* The agent has answered: call auth_step again. */
    void (*on_signed)(void *context);
    void *context;

    size_t tried;
    struct offload *signing;
    struct signature *signature;
    bool aborted;
};

/* Zero once logged in, LIBSSH2_ERROR_EAGAIN while it waits, and any other value when no key is left. */
int auth_step(struct auth *auth);
/* Gives up any signature that is on its way. */
void auth_abort(struct auth *auth);
