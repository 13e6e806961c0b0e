/* What the model can hold: kinds of rows and their fields, from the one table in metrics/. JSON, recordings,
 * anonymizing, filters, details, Prometheus and the agent's protocol all follow this table, so a new metric
 * is one row there plus its reader.
 *
 * Names are promises: JSON and recordings carry them. Choices are recorded by number, so add new ones last.
 */
#pragma once

#include "model/metrics/core.h"
#include "model/metrics/fabric.h"
#include "model/metrics/node.h"
#include "model/metrics/scheduler.h"

#include <stdbool.h>
#include <stddef.h>

enum kind {
    KIND_NONE,
#define KIND(id, ...) KIND_##id,
#define FIELD(...)
#define COUNTER(...)
#include "model/metrics/all.def"
    KIND_COUNT
};

/* FIELD(NODE, REACH, ...) is NODE_REACH. A counter is followed by its delta. */
enum field {
    FIELD_NONE,
#define KIND(...)
#define FIELD(kind, id, ...) kind##_##id,
#define COUNTER(kind, id, ...) kind##_##id, kind##_##id##_DELTA,
#include "model/metrics/all.def"
    FIELD_COUNT
};

/* A type says how a value is shown, and what anonymizing does to it. Recorded by number. */
enum field_type {
    TYPE_NUMBER,
    /* A number that an agent may report below zero. */
    TYPE_SIGNED = TYPE_NUMBER,
    TYPE_FLAG,
    /* An index into the field's choices. */
    TYPE_CHOICE,
    TYPE_GUID,
    /* Milliseconds since 1970, UTC. */
    TYPE_TIME,
    TYPE_SECONDS,
    TYPE_BYTES,
    /* Tenths of a percent; row_real and JSON give the percent. */
    TYPE_PERCENT,
    /* A double. It records poorly: for many rows prefer a whole number or a derived field. */
    TYPE_REAL,
    /* A sparkline; see trend.h. */
    TYPE_TREND,
    TYPE_COUNTER,
    TYPE_DELTA,

    /* Text that identifies no site or person: a version, a driver, a tty. The rest match phrase.h. */
    TYPE_TEXT = 32,
    TYPE_HOST,
    TYPE_HOSTS,
    TYPE_USER,
    TYPE_DEVICE,
    TYPE_NAME,
    TYPE_ADDRESS,
    TYPE_PRIVATE,
    TYPE_PHRASE,
};

struct key;
struct row;

struct kind_spec {
    /* Its table in recordings, such as "HCA_PORT". */
    const char *id;
    /* Its array in JSON. */
    const char *name;
    /* Rows belong to a row of this kind, go with it, and nest in it in JSON. Their key starts with its key.
     */
    enum kind parent;
    /* In JSON at the top, though it has a parent. */
    bool top_level;
    /* Not in JSON. */
    bool hidden;
    /* A row of that kind may have one of these, under the same key. In JSON it is a member of that row. */
    enum kind extends;
    /* Reports read it in every sample, so recordings keep it where it can be read alone. */
    bool summary;
};

struct field_spec {
    enum kind kind;
    /* Its key in JSON. "peer.guid" nests, and the object is null when none of its members is known. */
    const char *name;
    enum field_type type;
    const char *help;
    /* Its name in a detail, if not the one that its JSON name gives. */
    const char *label;
    /* Its Prometheus name after "fabtop_", if it has one. Optional: the factor to the base unit, and its
     * help. */
    const char *metric;
    double metric_scale;
    const char *metric_help;
    /* Part of the row's key: at most two texts and two numbers, declared before the kind's other fields. */
    bool key;
    /* Still true when its source falls silent: update_stale leaves it. */
    bool lasting;
    /* Not in JSON. */
    bool hidden;
    /* NULL-terminated. */
    const char *const *choices;
    /* Its text has commas between items, and is an array in JSON. */
    bool list;
    /* Its choices are ordered by level_rank. */
    bool level;
    /* For a counter: the counter of microseconds that is read with it, which gives its rate. */
    enum field clock;
    /* A derived field is computed on each read, from its row or the rest of the model, and is not stored.
     * Numbers use derive and are read with row_real; text uses derive_text. False or NULL means unknown. */
    bool (*derive)(const struct row *row, double *value);
    const char *(*derive_text)(const struct row *row);
};

#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})

extern const struct kind_spec kind_table[KIND_COUNT];
extern const struct field_spec field_table[FIELD_COUNT];

/* The kind's fields in table order, ended by FIELD_NONE. */
const enum field *schema_fields(enum kind kind);
/* The same without the derived ones. */
const enum field *schema_stored_fields(enum kind kind);
/* How many kinds have this parent, and which of its parent's a kind is, from 0. */
size_t schema_child_kinds(enum kind kind);
size_t schema_place_in_parent(enum kind kind);
/* The part of a row's key that is its parent's. */
struct key schema_parent_key(enum kind kind, const struct key *key);
/* KIND_NONE and FIELD_NONE for unknown names. */
enum kind schema_find_kind(const char *id);
enum field schema_find_field(enum kind kind, const char *name);
/* "unknown" for a number from a later release. */
const char *schema_choice_name(enum field field, long long choice);

static inline bool schema_is_text(enum field field)
{
    return field_table[field].type >= TYPE_TEXT;
}

static inline bool schema_is_stored(enum field field)
{
    return !field_table[field].derive && !field_table[field].derive_text;
}
