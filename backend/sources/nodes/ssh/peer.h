/* One watched node, from waiting its turn to a running agent and back. It keeps the node's reach in the
 * model. source.c owns the peers, and the dialler says when each may dial. */
#pragma once

#include "base/map.h"
#include "sources/nodes/link.h"
#include "sources/nodes/ssh/connection.h"
#include "sources/nodes/ssh/hung_logins.h"

enum peer_state {
    /* Wants to dial. */
    PEER_DUE,
    PEER_DIALLING,
    PEER_RUNNING,
    /* Backing off after a failure. */
    PEER_RESTING,
};

struct peer;

/* What all peers share. It outlives them. */
struct peer_pool {
    struct live *live;
    struct batch *batch;
    struct check_list *checks;
    /* Something about the peer that bears on dialling has changed. It must not free or dial peers from here.
     */
    void (*on_change)(void *context, struct peer *peer);
    void *context;
    struct hung_logins *hung_logins;
};

struct peer {
    const struct peer_pool *pool;
    char *name;
    /* Where the scheduler says that it is, or NULL. That is dialled whenever the name has led nowhere. */
    char *address;
    /* While it is: how the name failed. Otherwise NULL. */
    char *name_failure;
    enum reach name_reach;
    bool local, focused;
    enum peer_state state;
    /* It is due but is not dialled, for this reason: a constant. */
    const char *held;
    struct target target;
    struct connection connection;
    struct agent_link *link;
    /* As in memos.h. */
    struct map memos;
    uv_timer_t timer;

    enum reach reach;
    enum batch_state batch_state;
    /* At some time in this run: a login worked; the login or its host key was turned down. */
    bool admitted, was_refused;
    /* Its dial waits on a host that has not answered, and takes nobody's turn. */
    bool unanswered;
    /* Its last attempt failed through a fault of this host's. */
    bool own_fault;
    bool settled;
    unsigned failures, quick_retries;
    uint64_t started_ms, heard_ms, failed_ms;

    /* The dialler's own: the traits that it is counted under, and the queue that the peer is in. */
    unsigned counted;
    struct map *queue;
};

struct peer *peer_new(const struct peer_pool *pool, const struct row *node);
/* The memory goes on the loop's next turn. */
void peer_free(struct peer *peer);

/* A remote peer's target must have been looked up. */
void peer_dial(struct peer *peer);
/* Says why a due peer is not dialled. With `forget`, its last failure no longer stands. */
void peer_hold(struct peer *peer, const char *reason, bool forget);
/* It has turned the login or its host key down, and has never let one in. */
bool peer_is_refused(const struct peer *peer);
/* Forgets such a refusal, and cuts its rest short. */
void peer_forgive(struct peer *peer);
/* Its detail is opened or closed. Opening it is how an admin asks for another try. */
void peer_focus(struct peer *peer, bool focused);
/* A new state or address in the scheduler is a reason to look again, unless the login was refused. */
void peer_follow_scheduler(struct peer *peer, const struct row *node);

bool peer_is_overdue(const struct peer *peer);
/* Once a sample: notices silence, and an agent that never finishes its first report. Unless the console has
 * been `listening`, silence makes the data out of date, but is not held against the node. */
void peer_check(struct peer *peer, bool listening);
