/* Turns an agent's lines about its node into updates. They are untrusted: they reach only that node's rows
 * and the fields of node.def, in bounded number and size. It does no I/O and reads no clock. */
#pragma once

#include "base/error.h"
#include "model/update.h"
#include "programs/agent/protocol.h"

/* Set the first two members and zero the rest. It owns nothing. */
struct decoder {
    struct model *model;
    const char *node;

    bool greeted, sampled, settled;
    enum agent_kind kind;
    /* The node's clock has stepped, or its data was marked out of date. The caller clears this. */
    bool wants_resend;
    /* Rows that were walked, for the caller to count against the agent's rate, and to clear. */
    size_t work;

    int64_t clock_offset_seconds;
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
