/* Which device is the master subnet manager, and the last failover. It is kept with the topology, so that a
 * failover between two runs is seen. No I/O. */
#pragma once

#include "base/buf.h"
#include "model/model.h"

/* Starts as {0}. Times are in milliseconds since 1970. */
struct mastership {
    /* The only master, and when it was last seen to be. */
    uint64_t guid;
    int64_t seen_ms;
    /* The master before it, and when the change was seen. */
    uint64_t previous_guid;
    int64_t changed_ms;
    /* It is from an earlier run, and no sweep of this one has borne it out. */
    bool remembered;
};

/* Takes in that this device is the only master now, and puts the last failover into the model. */
void mastership_note(struct mastership *mastership, struct row *subnet, uint64_t guid, int64_t now_ms);
/* Forgets what lies before `oldest_ms`: a change since then cannot be called recent. */
void mastership_expire(struct mastership *mastership, int64_t oldest_ms);

void mastership_encode(const struct mastership *mastership, struct buf *out);
/* Gives {0} if the bytes are cut short. */
struct mastership mastership_decode(struct cursor *in);
