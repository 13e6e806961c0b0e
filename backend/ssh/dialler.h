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
    size_t refused_count;
    /* While they refuse: when one of them is next tried, and how many have been let in. */
    uint64_t trial_ms;
    size_t admitted_count;
    /* Phrases, or NULL: what keeps this host from dialling, and how to mend that. */
    char *problem;
    const char *fix;
};

/* `peers` holds struct peer. Without `remote`, only this host is started. */
void dialler_run(struct dialler *dialler, struct live *live, const struct map *peers, bool remote);
void dialler_free(struct dialler *dialler);
