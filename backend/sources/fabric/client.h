/* One run of fabtop-fabric, seen from the console: starts it, checks that it is alive, and passes on what it
 * says. It frees itself after on_end, or when it is stopped. */
#pragma once

#include "base/frame.h"
#include "programs/fabric/protocol.h"

#include <uv.h>

struct client;

struct client_options {
    const struct vec *argv;
    const struct fabric_settings *settings;
    /* Takes the topologies, sweeps and results. */
    frame_handler *on_message;
    /* It has exited, hung or broken the protocol. Both are phrases. */
    void (*on_end)(void *context, const char *problem, const char *fix);
    void *context;
};

struct client *client_start(uv_loop_t *loop, const struct client_options *options);
void client_send(struct client *client, const struct buf *frames);
/* Whether an answer is awaited, so that silence means a hang. */
void client_expect(struct client *client, bool expected);
/* Whether the helper's release reads forwarding tables. */
bool client_offers_tables(const struct client *client);
/* No more callbacks. Not for use inside one. */
void client_stop(struct client *client);
