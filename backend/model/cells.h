/* How rows are stored. Only the model itself and the recording's codec include this. */
#pragma once

#include "model/model.h"

/* Immutable and shared by count, so that a codec can keep the previous sample's text without a copy. */
struct text {
    size_t references;
    /* The phrase with its marks, or `plain` itself. */
    const char *marked;
    char plain[];
};

union cell {
    uint64_t number;
    /* NULL unless the state is known or stale. */
    struct text *text;
};

/* A cell's state byte: an enum value_state, and above it a counter's enum counter_state. */
enum {
    STATE_VALUE_MASK = 3,
    STATE_COUNTER_SHIFT = 2,
    STATE_COUNTER_MASK = 7 << STATE_COUNTER_SHIFT,
    /* On a clock: this sample has no new reading of its counters, whose deltas are then an earlier one's. */
    STATE_NOT_READ = 1 << 5,
    CELLS_LIMIT = 256,
};

struct row_list {
    struct row *first, *last;
};

struct row {
    /* What every pass over a table reads comes first, to share a cache line. */
    struct row *next, *previous;
    enum kind kind;
    bool marked, removed;
    uint8_t *states;
    struct model *model;
    /* Never used for another row of this model. */
    uint64_t serial;
    /* Its text points into the key's cells. */
    struct key key;
    struct row *parent, *chain;
    struct row *next_sibling, *previous_sibling;
    /* One list for each kind whose parent this is. */
    struct row_list *children;
    /* The counters that were read in the sample `read_sample`, a bit for each slot. */
    uint64_t read_sample, read[CELLS_LIMIT / 64];
    union cell cells[];
};

struct table {
    struct row_list rows;
    size_t count;
    bool unsorted;
    struct row **buckets;
    size_t bucket_count;
};

struct model {
    struct table tables[KIND_COUNT];
    uint64_t next_serial, commits;
    /* Removed rows stay readable until the commit; they are chained by `chain`. */
    struct row *removed;
    uint64_t last_event_id, stamped_event_id;
};

/* Worked out once from the tables of schema.h. */
struct layout {
    /* Where a stored field is in its row's cells. */
    uint16_t slot[FIELD_COUNT];
    struct kind_layout {
        enum field fields[2 * CELLS_LIMIT], stored[CELLS_LIMIT];
        size_t slot_count;
        size_t child_kind_count, place_in_parent;
    } kinds[KIND_COUNT];
};

extern struct layout layout;

/* Cleans the text and cuts it to the limit. */
struct text *text_new(const char *source, bool is_phrase);
struct text *text_hold(struct text *text);
void text_release(struct text *text);

struct row *model_insert(struct model *model, enum kind kind, const struct key *key, struct row *parent);
void model_unlink(struct row *row);
void model_free_removed(struct model *model);
struct row_list *row_children(const struct row *parent, enum kind kind);
size_t row_slot(const struct row *row, enum field field);
