/* The blocks of forwarding tables that have been asked of one helper. No I/O. Times are uv_now's. */
#pragma once

#include "base/buf.h"
#include "base/guid_table.h"
#include "base/vec.h"

enum {
    /* In place of a port: it has been asked for; it cannot be read. */
    EXIT_PORT_AWAITED = -1,
    EXIT_PORT_UNKNOWN = -2,
};

/* Starts as {0}. */
struct forwarding {
    struct guid_table index;
    struct vec blocks;
    /* Whether there is a helper that reads them. */
    bool available;
    /* The payload of the next request, for the holder to send and empty. */
    struct buf requests;
    size_t awaited;
    unsigned lmc;
    /* Entries that were found changed, for the holder to tell of and clear. */
    size_t rerouted;
};

/* The port by which a switch sends to a LID, as read no earlier than that. It may be TABLE_NO_ROUTE. */
int forwarding_exit(struct forwarding *forwarding, uint64_t guid, unsigned lid, uint64_t not_before_ms);
bool forwarding_take(struct forwarding *forwarding, struct cursor *in, uint64_t now_ms);
/* The helper has ended. */
void forwarding_give_up(struct forwarding *forwarding);
void forwarding_free(struct forwarding *forwarding);
