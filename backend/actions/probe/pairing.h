/* Who is tested with whom, in rounds that tell a slow node from its partner. No I/O.
 *
 * A port passes with any partner. One that has not is tried with a port that has, which settles it; or, while
 * none has, with up to three others. */
#pragma once

#include "actions/probe/perftest_output.h"
#include "base/vec.h"

enum {
    PAIRING_TRIES = 3
};

struct tested_port {
    /* Its node's place among the targets. */
    size_t node;
    char *hca;
    unsigned number;
    bool infiniband;
    /* The link's rate, or 0. */
    double bytes_per_second;
    /* It is only a partner. */
    bool borrowed;

    /* No other node has a card of its name. */
    bool lonely;
    /* In this round, or NULL. The client is the one that sends. */
    struct tested_port *partner;
    bool is_client;
    const struct tested_port *partners[PAIRING_TRIES];
    size_t tries;
    bool passed, convicted;

    /* Of the test that counts: its partner, and its result or else its failure, a phrase. */
    const struct tested_port *witness;
    struct perftest_output result;
    char *failure;
    bool was_client;
};

/* Gives partners for the next round, so that no node is in two pairs. False if there is no pair. */
bool pairing_next(const struct vec *ports, size_t nodes);
/* Notes how a port has done with its partner. Call it for both before setting either's `passed`. Returns
 * whether this test is now the one that counts. */
bool pairing_note(struct tested_port *port, bool passed);
