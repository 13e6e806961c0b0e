/* The state of the cluster at one moment, as rows of the kinds in schema.h. This is the reading side;
 * update.h changes it. The model does no I/O and never reads a clock.
 *
 * The model owns its rows and their text. A row pointer is good until the model's next sample; to hold a row
 * longer, keep a struct row_ref. A text pointer is good until its field changes. */
#pragma once

#include "model/schema.h"

#include <stdint.h>

struct model;

/* A kind's text key fields fill `text` in order, and its other key fields fill `number`. */
struct key {
    const char *text[2];
    uint64_t number[2];
};

/* KEY(.text = {node}, .number = {socket}) */
#define KEY(...) (&(const struct key){__VA_ARGS__})

enum value_state {
    VALUE_UNKNOWN,
    VALUE_KNOWN,
    VALUE_UNSUPPORTED,
    /* The last value is kept, but its source has stopped confirming it. */
    VALUE_STALE,
};

/* What the last reading of a counter was. */
enum counter_state {
    COUNTER_UNKNOWN,
    COUNTER_UNSUPPORTED,
    COUNTER_UNANSWERED,
    /* The first reading: a total of unknown age, with no delta. */
    COUNTER_BASELINE,
    COUNTER_COUNTING,
    /* At its maximum, so the rate is unknown. The reading that reached it has a delta, as a lower bound. */
    COUNTER_SATURATED,
    /* It fell: someone cleared it. No delta. */
    COUNTER_RESET,
};

struct model *model_new(void);
void model_free(struct model *model);

/* The one row of KIND_CLUSTER. */
struct row *model_cluster(const struct model *model);
/* Of the last sample, in milliseconds since 1970. */
int64_t model_time_ms(const struct model *model);
size_t model_count(const struct model *model, enum kind kind);
struct row *model_find(const struct model *model, enum kind kind, const struct key *key);
/* model_find, quicker for a key that is asked for again and again. `guess` is its own, and starts as
 * anything. */
struct row *model_find_again(const struct model *model, enum kind kind, const struct key *key,
                             uint32_t *guess);
/* model_find, for a key that `from` names in every sample. It is quick while each row follows only one. */
struct row *row_follow(const struct row *from, enum kind kind, const struct key *key);
/* NULL for a NULL name too. */
struct row *model_node(const struct model *model, const char *name);
struct row *model_port(const struct model *model, uint64_t guid, uint64_t number);

/* Rows come in key order, natural for text. A loop may remove rows, but not add any of its own kind. */
struct row *model_first(const struct model *model, enum kind kind);
/* How many rows came before it at the last commit. Good only as a guess. */
size_t row_place(const struct row *row);
struct row *row_next(const struct row *row);
struct row *row_first_child(const struct row *parent, enum kind kind);
struct row *row_next_sibling(const struct row *row);
#define model_each(each, model, kind) \
    for (struct row *each = model_first(model, kind); (each); (each) = row_next(each))
#define row_each_child(each, parent, kind) \
    for (struct row *each = row_first_child(parent, kind); (each); (each) = row_next_sibling(each))

enum kind row_kind(const struct row *row);
const struct key *row_key(const struct row *row);
struct row *row_parent(const struct row *row);
const struct model *row_model(const struct row *row);

/* The readers below take a NULL row as unknown. Asking a row for another kind's field aborts. */
enum value_state row_state(const struct row *row, enum field field);
/* Known and up to date: what a verdict may rest on. */
bool row_known(const struct row *row, enum field field);
/* Whether any of its values is out of date. */
bool row_is_stale(const struct row *row);
/* The last value, even if out of date; 0 if there is none. Whatever a node or a recording claims, row_int
 * bounds times and seconds, so that their sums and differences cannot overflow. */
int64_t row_int(const struct row *row, enum field field);
uint64_t row_uint(const struct row *row, enum field field);
/* Whether the field is known, up to date and equal to the value. */
bool row_is(const struct row *row, enum field field, int64_t value);
/* Any numeric or derived field, if it is known and up to date. */
bool row_real(const struct row *row, enum field field, double *value);
/* The last text, even if out of date, or NULL. Always clean. A choice gives its name, a phrase its plain
 * form. */
const char *row_text(const struct row *row, enum field field);
/* The same with "" for NULL. */
const char *row_string(const struct row *row, enum field field);
/* A phrase with its marks, to build another phrase from; "" if there is none. */
const char *row_phrase(const struct row *row, enum field field);

enum counter_state row_counter_state(const struct row *row, enum field counter);
/* The gain since the previous sample: 0 if the counter has not been read since. */
bool row_delta(const struct row *row, enum field counter, uint64_t *delta);
/* Between the last two readings, by the source's own clock. */
bool row_rate(const struct row *row, enum field counter, double *per_second);

/* A row's identity, which outlives the row and finds it in any model. It owns its text. Starts as {0}. */
struct row_ref {
    enum kind kind;
    struct key key;
};

/* Replaces what the ref held. A NULL row empties it, which frees it. */
void row_ref_set(struct row_ref *ref, const struct row *row);
struct row *row_ref_find(const struct row_ref *ref, const struct model *model);
int key_compare(const struct key *left, const struct key *right);
