/* Chooses which nodes to connect to next. It limits how many connect at once, skips nodes that are switched
 * off, and stays within the limit of open files. If nearly every node refuses the login, it tries only one
 * now and then, so that the account is not locked. It owns `lookup`; the peers are the nodes source's. */
#pragma once

#include "base/map.h"
#include "sources/nodes/ssh/peer_counts.h"

/* What a due peer waits for, in the order that they are served. */
enum dial_queue {
    DIAL_LOCAL,
    DIAL_FOR_LOOKUP,
    DIAL_FOR_PROXY,
    /* Nodes that have not failed go first, so that retries cannot starve them. */
    DIAL_FRESH,
    DIAL_RETRY,
    /* Not looked at again until dialler_review. */
    DIAL_HELD,
    DIAL_QUEUE_COUNT,
};

/* Its holder sets the first three members, and zeroes the rest. */
struct dialler {
    struct live *live;
    /* Of struct peer, by name, like the queues. */
    const struct map *peers;
    struct lookup *lookup;

    struct peer_counts counts;
    struct map queues[DIAL_QUEUE_COUNT];
    /* REACH_AUTH or REACH_HOST_KEY while nearly all nodes refuse; otherwise REACH_CONNECTING. */
    enum reach refusal;
    /* While they refuse: when one of them is next tried. */
    uint64_t trial_ms;
    /* The count at the last run. */
    size_t relented;
    /* Phrases, or NULL: why peers are held through a fault of this host's, and how to mend that. */
    char *problem;
    const char *fix;
    /* The problem has come up since the last review; the held peers are to be looked at again. */
    bool problem_confirmed, review_due;
};

/* Call it for a new peer, and whenever a peer announces a change. */
void dialler_note(struct dialler *dialler, struct peer *peer);
/* Before the peer is freed. */
void dialler_forget(struct dialler *dialler, struct peer *peer);
/* What held peers back may have changed. */
void dialler_review(struct dialler *dialler);
/* Brings `refusal` up to date. Each run does so too, but a sample may come before the next run. */
void dialler_judge_refusals(struct dialler *dialler);
/* Without `remote`, only this host is started. False if it stopped early to let the loop turn. */
bool dialler_run(struct dialler *dialler, bool remote);
/* What keeps this host from dialling, and how to mend that, as phrases; NULL if nothing does. */
const char *dialler_problem(const struct dialler *dialler, const char **fix);
void dialler_free(struct dialler *dialler);
