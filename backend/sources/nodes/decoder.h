/* Turns an agent's lines about its node into updates. They are untrusted: they reach only that node's rows
 * and the fields of node.def, in bounded number and size. It does no I/O and reads no clock. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "model/update.h"
#include "programs/agent/protocol.h"
#include "sources/nodes/clock.h"

/* Set the first two members, and the next two if there is use for them. Zero the rest. It owns nothing. */
struct decoder {
    struct model *model;
    const char *node;
    /* As in memos.h. */
    struct map *memos;
    /* When the agent was sent its settings. Without that its clock is not measured. */
    int64_t began_ms;

    bool greeted, sampled, settled, lacks_health;
    enum agent_kind kind;
    /* The node's clock has stepped, or its data was marked out of date. The caller clears these. */
    bool wants_resend, wants_clock;
    /* Rows that were walked, for the caller to count against the agent's rate, and to clear. */
    size_t work;

    int64_t clock_offset_seconds;
    struct clock_bounds clock;
    size_t row_counts[KIND_COUNT], identities;
    /* Events taken since that time. */
    size_t events;
    int64_t events_since_ms;
};

/* False if the line breaks the protocol or a bound. Lines for a node that has left the model are dropped. */
bool decoder_take(struct decoder *decoder, const struct message *message, int64_t now_ms,
                  struct error *error);
/* Whether it is a row of some kind, with values. */
bool decoder_knows(const struct message *message);
