/* Decides which of the due peers dial now: a bounded number at a time, none that is switched off, none past
 * the descriptor limit, and hardly any once the whole cluster turns the login down. */
#pragma once

#include "base/map.h"
#include "ssh/peer.h"

/* Starts as {0}. */
struct dialler {
    struct lookup *lookup;
    /* REACH_AUTH or REACH_HOST_KEY while nearly all nodes refuse; otherwise REACH_CONNECTING. */
    enum reach refusal;
    /* While they refuse: when one of them is next tried. */
    uint64_t trial_ms;
    /* Nodes that refused, and let a later login in. */
    size_t relented;
    /* Phrases, or NULL: what keeps this host from dialling, and how to mend that. */
    char *problem;
    const char *fix;
};

/* `peers` holds struct peer. Without `remote`, only this host is started. */
void dialler_run(struct dialler *dialler, struct live *live, const struct map *peers, bool remote);
void dialler_free(struct dialler *dialler);
