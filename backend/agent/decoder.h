/* Turns an agent's lines about its node into updates. They are untrusted: they reach only that node's rows
 * and the fields of node.def, in bounded number and size. It does no I/O and reads no clock. */
#pragma once

#include "agent/protocol.h"
#include "base/config.h"
#include "model/update.h"

enum {
    DECODER_ROW_TYPES = 10,
};

/* Set the first three members and zero the rest. It owns nothing. */
struct decoder {
    struct model *model;
    const struct config *config;
    const char *node;

    bool greeted, sampled, settled;
    enum agent_kind kind;
    /* The node's clock has stepped, or its data was marked out of date. The caller clears this. */
    bool wants_resend;
    /* Rows that were walked, for the caller to count against the agent's rate, and to clear. */
    size_t work;

    int64_t clock_offset_seconds;
    size_t row_counts[DECODER_ROW_TYPES], identities;
};

/* False if the line breaks the protocol or a bound. Lines for a node that has left the model are dropped. */
bool decoder_take(struct decoder *decoder, const struct message *message, int64_t now_ms,
                  struct error *error);
