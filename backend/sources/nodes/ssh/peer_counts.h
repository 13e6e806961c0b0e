/* How many peers are in each condition that bears on dialling. The counts follow each peer's changes, so that
 * nothing has to walk all the peers. */
#pragma once

#include "sources/nodes/ssh/peer.h"

enum peer_trait {
    PEERS_REMOTE,
    /* The outcome so far. A peer that has relented refused a login, and let a later one in. */
    PEERS_UNTRIED,
    PEERS_ADMITTED,
    PEERS_RELENTED,
    PEERS_AUTH,
    PEERS_HOST_KEY,
    PEERS_DOWN,
    PEERS_OWN_FAULT,
    /* Remote dials in progress; and of those, the ones through a proxy and the ones that get no answer. */
    PEERS_DIALLING,
    PEERS_PROXIED,
    PEERS_UNANSWERED,
    /* It holds one socket; it holds a child's pipes, or may come to. */
    PEERS_SOCKET,
    PEERS_PIPES,
    PEER_TRAIT_COUNT,
};

/* Starts as {0}. */
struct peer_counts {
    size_t count[PEER_TRAIT_COUNT];
};

/* Counts the peer as it is now, in place of how it was. */
void peer_counts_update(struct peer_counts *counts, struct peer *peer);
void peer_counts_remove(struct peer_counts *counts, struct peer *peer);
