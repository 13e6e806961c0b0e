/* One stored value and its state, in the form that the model and the recording's codec share. */
#pragma once

#include "model/model.h"

/* Immutable and shared by count, so that a codec can keep the previous sample's text without a copy. */
struct shared_text {
    /* Atomic, for the recorder's thread. */
    _Atomic size_t references;
    /* The phrase with its marks, or `plain` itself. */
    const char *marked;
    char plain[];
};

union datum {
    uint64_t number;
    /* NULL unless the state is known or stale. */
    struct shared_text *text;
};

/* A datum's state byte: an enum value_state, and above it a counter's enum counter_state. */
enum {
    STATE_VALUE_MASK = 3,
    STATE_COUNTER_SHIFT = 2,
    STATE_COUNTER_MASK = 7 << STATE_COUNTER_SHIFT,
    /* On a clock: this sample has no new reading of its counters, whose deltas are then an earlier one's. */
    STATE_NOT_READ = 1 << 5,
};

static inline bool state_has_value(uint8_t state)
{
    return (state & STATE_VALUE_MASK) == VALUE_KNOWN || (state & STATE_VALUE_MASK) == VALUE_STALE;
}

/* Cleans the text and cuts it to the limit. The caller holds the one reference. */
struct shared_text *shared_text_new(const char *source, bool is_phrase);
/* Both take NULL. */
struct shared_text *shared_text_hold(struct shared_text *text);
void shared_text_release(struct shared_text *text);
