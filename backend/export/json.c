#include "export/json.h"

#include "base/hostlist.h"
#include "base/units.h"
#include "model/phrase.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SCHEMA_VERSION = 1
};

static json_t *from_real(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *from_unsigned(uint64_t value)
{
    return value <= INT64_MAX ? json_integer((json_int_t)value) : json_real((double)value);
}

static json_t *from_hosts(const char *list)
{
    json_t *array = json_array();
    struct vec names = {0};
    struct error error;

    /* A name from a node description need not be a valid host name. */
    if (!hostlist_expand(list, &names, &error)) {
        vec_free_all(&names);
        vec_push_copy(&names, list);
    }
    vec_each (const char *, name, &names)
        json_array_append_new(array, json_string(name));
    vec_free_all(&names);
    return array;
}

static json_t *from_list(const char *list)
{
    json_t *array = json_array();

    for (size_t length; *list; list += length + (list[length] == ','))
        json_array_append_new(array, json_stringn(list, length = strcspn(list, ",")));
    return array;
}

static json_t *from_counter(const struct row *row, enum field counter)
{
    static const char *const state_names[] = {
        [COUNTER_UNKNOWN] = "unknown",       [COUNTER_UNSUPPORTED] = "unsupported",
        [COUNTER_UNANSWERED] = "unanswered", [COUNTER_BASELINE] = "baseline",
        [COUNTER_COUNTING] = "counting",     [COUNTER_SATURATED] = "saturated",
        [COUNTER_RESET] = "reset",
    };
    enum counter_state state = row_counter_state(row, counter);
    bool known = row_known(row, counter), saturated = state == COUNTER_SATURATED;
    uint64_t delta;
    double rate;

    return json_pack("{so so so so ss}", "value", known ? from_unsigned(row_uint(row, counter)) : json_null(),
                     "delta", row_delta(row, counter, &delta) ? from_unsigned(delta) : json_null(),
                     "per_second",
                     !saturated && row_rate(row, counter, &rate) ? from_real(rate) : json_null(), "saturated",
                     known ? json_boolean(saturated) : json_null(), "state", state_names[state]);
}

static json_t *from_known(const struct row *row, enum field field)
{
    double value = NAN;

    switch (field_table[field].type) {
    case TYPE_FLAG:
        return json_boolean(row_int(row, field));
    case TYPE_GUID:
        return json_string(units_guid(row_uint(row, field)).text);
    case TYPE_TIME:
        return json_string(units_time(row_int(row, field)).text);
    case TYPE_PERCENT:
    case TYPE_REAL:
        row_real(row, field, &value);
        return from_real(value);
    case TYPE_HOSTS:
        return from_hosts(row_text(row, field));
    case TYPE_CHOICE:
        return json_string(row_text(row, field));
    default:
        return schema_is_text(field) ? json_string(row_text(row, field)) : json_integer(row_int(row, field));
    }
}

static json_t *from_field(const struct row *row, enum field field)
{
    const struct field_spec *spec = &field_table[field];
    enum value_state state = row_state(row, field);

    if (spec->type == TYPE_COUNTER)
        return from_counter(row, field);
    if (spec->list)
        return from_list(row_string(row, field));
    if (state == VALUE_KNOWN)
        return from_known(row, field);
    /* A choice that has a word for it uses that, not null, once its value is out of date. */
    if (state == VALUE_STALE && spec->choices && strcmp(spec->choices[0], "unknown") == 0)
        return json_string("unknown");
    return json_null();
}

/* Sets "a.b" as b inside a. */
static void set_path(json_t *object, const char *path, json_t *value)
{
    const char *dot = strchr(path, '.');

    if (!dot) {
        json_object_set_new_nocheck(object, path, value);
        return;
    }
    char *head = mem_strndup(path, (size_t)(dot - path));

    if (!json_is_object(json_object_get(object, head)))
        json_object_set_new_nocheck(object, head, json_object());
    set_path(json_object_get(object, head), dot + 1, value);
    free(head);
}

/* Replaces each inner object that holds only nulls by null, and says whether this one does. */
static bool collapse_unknown(json_t *object)
{
    bool empty = true;

    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        json_t *value = json_object_iter_value(at);

        if (json_is_object(value) && collapse_unknown(value))
            json_object_iter_set_new(object, at, json_null());
        else if (!json_is_null(value))
            empty = false;
    }
    return empty;
}

static void add_row(json_t *object, const struct row *row);

static void add_children(json_t *object, const struct row *row, enum kind kind)
{
    json_t *array = json_array();

    row_each_child (child, row, kind) {
        json_t *item = json_object();

        add_row(item, child);
        json_array_append_new(array, item);
    }
    json_object_set_new(object, kind_table[kind].name, array);
}

static void add_row(json_t *object, const struct row *row)
{
    for (const enum field *field = schema_fields(row_kind(row)); *field; field++) {
        if (!field_table[*field].hidden)
            set_path(object, field_table[*field].name, from_field(row, *field));
    }
    collapse_unknown(object);
    if (row_is_stale(row))
        json_object_set_new(object, "out_of_date", json_true());
    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++) {
        const struct kind_spec *spec = &kind_table[kind];

        if (spec->parent == row_kind(row) && !spec->top_level && !spec->hidden)
            add_children(object, row, kind);
        if (spec->extends == row_kind(row)) {
            const struct row *extension = model_find(row_model(row), kind, row_key(row));
            json_object_set_new(object, spec->name, extension ? json_of_row(extension) : json_null());
        }
    }
}

static int append_chunk(const char *bytes, size_t length, void *out)
{
    buf_add(out, bytes, length);
    return 0;
}

/* Takes the object. Rows are built one at a time, so memory does not grow with the cluster. */
static void write_row(json_t *object, const struct row *row, struct buf *out)
{
    add_row(object, row);
    json_dump_callback(object, append_chunk, out, JSON_REAL_PRECISION(15));
    json_decref(object);
}

json_t *json_of_row(const struct row *row)
{
    json_t *object = json_object();

    add_row(object, row);
    return object;
}

void json_add(const json_t *value, struct buf *out)
{
    json_dump_callback(value, append_chunk, out, JSON_REAL_PRECISION(15));
    buf_puts(out, "\n");
}

/* Out of its node's list, a row must say whose it is. */
static json_t *begin_row(const struct row *row)
{
    bool on_node = kind_table[row_kind(row)].parent == KIND_NODE;

    return on_node ? json_pack("{ss}", "node", row_string(row_parent(row), NODE_NAME)) : json_object();
}

static void write_list(enum kind kind, const struct vec *rows, struct buf *out)
{
    buf_printf(out, ",\n \"%s\": [", kind_table[kind].name);
    vec_each (const struct row *, row, rows) {
        buf_puts(out, row_at ? ",\n  " : "\n  ");
        write_row(begin_row(row), row, out);
    }
    buf_puts(out, "]");
}

static void write_kind(const struct model *model, enum kind kind, struct buf *out)
{
    struct vec rows = {0};

    model_each (row, model, kind)
        vec_push(&rows, row);
    write_list(kind, &rows, out);
    vec_free(&rows);
}

/* Leaves the cluster's object open, for the lists. */
static void write_cluster(const struct model *model, struct buf *out)
{
    write_row(json_pack("{si}", "schema", SCHEMA_VERSION), model_cluster(model), out);
    buf_truncate(out, out->length - 1);
}

void json_write_model(const struct model *model, struct buf *out)
{
    write_cluster(model, out);
    for (enum kind kind = KIND_CLUSTER + 1; kind < KIND_COUNT; kind++) {
        const struct kind_spec *spec = &kind_table[kind];

        if (!spec->hidden && (!spec->parent || spec->top_level))
            write_kind(model, kind, out);
    }
    buf_puts(out, "}\n");
}

void json_write_rows(const struct model *model, enum kind kind, const struct vec *rows, struct buf *out)
{
    write_cluster(model, out);
    write_kind(model, KIND_SOURCE, out);
    write_list(kind, rows, out);
    buf_puts(out, "}\n");
}

json_t *json_of_phrase(const char *phrase)
{
    char *plain = phrase ? phrase_plain(phrase) : NULL;
    json_t *value = plain ? json_string(plain) : NULL;

    free(plain);
    return value ? value : json_null();
}
