/* How many peers are in each condition that bears on dialling. The counts follow each peer's changes, so that
 * nothing has to walk all the peers. */
#pragma once

#include "ssh/peer.h"

enum census_trait {
    CENSUS_REMOTE,
    /* The outcome so far. A peer that has relented refused a login, and let a later one in. */
    CENSUS_UNTRIED,
    CENSUS_ADMITTED,
    CENSUS_RELENTED,
    CENSUS_AUTH,
    CENSUS_HOST_KEY,
    CENSUS_DOWN,
    CENSUS_OWN_FAULT,
    /* Remote dials in progress; and of those, the ones through a proxy and the ones that get no answer. */
    CENSUS_DIALLING,
    CENSUS_PROXIED,
    CENSUS_UNANSWERED,
    /* It holds one socket; it holds a child's pipes, or may come to. */
    CENSUS_SOCKET,
    CENSUS_PIPES,
    CENSUS_TRAIT_COUNT,
};

/* Starts as {0}. */
struct census {
    size_t count[CENSUS_TRAIT_COUNT];
};

/* Counts the peer as it is now, in place of how it was. */
void census_update(struct census *census, struct peer *peer);
void census_remove(struct census *census, struct peer *peer);
