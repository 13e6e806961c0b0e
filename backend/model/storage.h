/* How a model is stored. Only the model itself and record/sample_tables_model.c include this.
 *
 * A row is a small handle. Its values lie at its `index` in one array for each field, because nearly all work
 * is a pass over a few fields of many rows, and would otherwise wait for memory at each row. */
#pragma once

#include "base/pool.h"
#include "model/datum.h"

#include <assert.h>

enum {
    /* An array may be prefetched this many values past its end. */
    STORAGE_LOOKAHEAD = 16
};

struct row_list {
    struct row *first, *last;
};

struct row {
    /* What every pass reads comes first, to share a cache line. */
    struct row *next;
    struct model *model;
    uint32_t index;
    uint16_t kind;
    bool marked, removed;
    struct row *parent, *chain;
    /* Its text points into the key fields' values. */
    struct key key;
    struct row *previous, *next_sibling, *previous_sibling;
    /* One list for each kind whose parent this is. */
    struct row_list children[];
};

/* The values of one field. The arrays move when a row of the kind is added, and are NULL for a derived field.
 */
struct field_store {
    uint8_t *states;
    union datum *values;
    /* For a counter: whether each row's has been read since the last commit. */
    bool *read;
    /* Rises whenever anything in `states` or `values` changes, so that a recorder can pass over the rest. */
    uint64_t version;
    /* The text that was last made for it. */
    struct shared_text *last_text;
    enum kind kind;
    bool is_text;
};

struct kind_store {
    /* In key order, unless `unsorted`. */
    struct row_list rows;
    size_t count;
    bool unsorted;
    struct row **buckets;
    size_t bucket_count;
    /* Holds the rows themselves. */
    struct pool pool;

    /* Indexes in use, which include those of removed rows. They follow `rows`, unless `scattered`. */
    size_t used, capacity;
    bool scattered;
    /* By index: the row, and a number that no other row of this model ever has. */
    struct row **handles;
    uint64_t *serials;
    /* By index: the index of the row that row_follow last led to. Only a guess, so it need not move. */
    uint32_t *followed;
    /* Holds those arrays and all of the fields'. */
    void *block;
};

struct model {
    struct field_store fields[FIELD_COUNT];
    struct kind_store kinds[KIND_COUNT];
    uint64_t last_serial;
    /* Removed rows stay readable until the commit; they are chained by `chain`. */
    struct row *removed;
    uint64_t last_event_id, stamped_event_id;
};

/* model.c */

struct row *model_insert(struct model *model, enum kind kind, const struct key *key, struct row *parent);
void model_unlink(struct row *row);
void model_free_removed(struct model *model);

/* storage.c */

void storage_init(struct model *model);
/* Frees the values, not the rows. */
void storage_free(struct model *model);
/* Gives a new row its index, with every value unknown. */
void storage_add(struct row *row);
/* Moves the kind's values into key order, from index 0, with those of removed rows after them. */
void storage_arrange(struct model *model, enum kind kind);
/* Arranges the kind, and gives up the indexes of its removed rows. */
void storage_trim(struct model *model, enum kind kind);

/* Sets a text field to a cleaned copy of the text. */
void storage_put_text(struct row *row, enum field field, const char *text);

static inline struct field_store *storage_of(const struct row *row, enum field field)
{
    struct field_store *store = &row->model->fields[field];

    assert(store->kind == row->kind);
    return store;
}

/* The only way that a value is written. It holds a text, and releases the one that was there. */
static inline void storage_put(struct field_store *store, size_t index, uint8_t state, union datum value)
{
    if (store->states[index] == state && store->values[index].number == value.number)
        return;
    if (store->is_text) {
        shared_text_hold(value.text);
        shared_text_release(store->values[index].text);
    }
    store->states[index] = state;
    store->values[index] = value;
    store->version++;
}
