#include "model/update.h"

#include "base/text.h"
#include "model/storage.h"
#include "model/trend.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool is_storable(const char *text)
{
    return !text || (text_is_clean(text) && strlen(text) <= UPDATE_TEXT_LIMIT);
}

/* Rows are stored, and so must be found, under the cleaned form of their key. */
static struct row *update_row_cleaned(struct model *model, enum kind kind, const struct key *key)
{
    struct key clean = *key;
    struct shared_text *texts[COUNT_OF(key->text)] = {0};

    for (size_t i = 0; i < COUNT_OF(texts) && key->text[i]; i++) {
        texts[i] = shared_text_new(key->text[i], false);
        clean.text[i] = texts[i]->plain;
    }
    struct row *row = update_row(model, kind, &clean);

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        shared_text_release(texts[i]);
    return row;
}

struct row *update_keep(struct row *row)
{
    row->marked = false;
    return row;
}

struct row *update_row(struct model *model, enum kind kind, const struct key *key)
{
    struct row *row = model_find(model, kind, key), *parent = NULL;

    if (row)
        return update_keep(row);
    if (!is_storable(key->text[0]) || !is_storable(key->text[1]))
        return update_row_cleaned(model, kind, key);
    if (kind_table[kind].parent) {
        struct key parent_key = schema_parent_key(kind, key);

        parent = update_row(model, kind_table[kind].parent, &parent_key);
    }
    return model_insert(model, kind, key, parent);
}

static void each_child(struct row *row, void (*visit)(struct row *))
{
    for (size_t i = 0; i < schema_child_kinds(row->kind); i++) {
        for (struct row *child = row->children[i].first; child; child = row_next_sibling(child))
            visit(child);
    }
}

void update_remove(struct row *row)
{
    if (!row || row->removed || row->kind == KIND_CLUSTER)
        return;
    each_child(row, update_remove);
    model_unlink(row);
}

static struct field_store *writable(const struct row *row, enum field field)
{
    struct field_store *store = storage_of(row, field);

    assert(store->values && !field_table[field].key);
    return store;
}

void update_uint(struct row *row, enum field field, uint64_t value)
{
    struct field_store *store = writable(row, field);

    assert(!store->is_text);
    storage_put(store, row->index, VALUE_KNOWN, (union datum){value});
}

void update_int(struct row *row, enum field field, int64_t value)
{
    update_uint(row, field, (uint64_t)value);
}

void update_real(struct row *row, enum field field, double value)
{
    enum field_type type = field_table[field].type;
    uint64_t bits;

    memcpy(&bits, &value, sizeof(bits));
    if (!isfinite(value) || (type != TYPE_REAL && fabs(value) > 9e17))
        update_state(row, field, VALUE_UNKNOWN);
    else if (type == TYPE_REAL)
        update_uint(row, field, bits);
    else
        update_int(row, field, llround(type == TYPE_PERCENT ? 10 * value : value));
}

void update_text(struct row *row, enum field field, const char *text)
{
    struct field_store *store = writable(row, field);

    assert(store->is_text);
    if (text)
        storage_put_text(row, field, text);
    else
        storage_put(store, row->index, VALUE_UNKNOWN, (union datum){0});
}

static PRINTF_LIKE(3, 0) void update_vprintf(struct row *row, enum field field, const char *format,
                                             va_list arguments)
{
    char *text = mem_vprintf(format, arguments);

    update_text(row, field, text);
    free(text);
}

void update_printf(struct row *row, enum field field, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    update_vprintf(row, field, format, arguments);
    va_end(arguments);
}

static void set_state_bits(struct field_store *store, size_t index, int mask, int bits)
{
    storage_put(store, index, (uint8_t)((store->states[index] & ~mask) | bits), store->values[index]);
}

void update_state(struct row *row, enum field field, enum value_state state)
{
    struct field_store *store = writable(row, field);

    if (!state_has_value((uint8_t)state))
        storage_put(store, row->index, (uint8_t)state, (union datum){0});
    else if (state_has_value(store->states[row->index]))
        set_state_bits(store, row->index, STATE_VALUE_MASK, (int)state);
    if (field_table[field].type == TYPE_COUNTER && state != VALUE_KNOWN)
        storage_put(store + 1, row->index, VALUE_UNKNOWN, (union datum){0});
}

void update_stale(struct row *row)
{
    if (!row)
        return;
    for (const enum field *field = schema_stored_fields(row->kind); *field; field++) {
        const struct field_spec *spec = &field_table[*field];

        if (!spec->key && !spec->lasting && spec->type != TYPE_DELTA)
            update_state(row, *field, VALUE_STALE);
    }
    each_child(row, update_stale);
}

void update_copy(struct row *row, enum field field, const struct row *from, enum field from_field)
{
    const struct field_store *store = &from->model->fields[from_field];

    storage_put(storage_of(row, field), row->index, store->states[from->index], store->values[from->index]);
}

void update_counter(struct row *row, enum field counter, uint64_t value, uint64_t maximum)
{
    struct field_store *total = storage_of(row, counter), *gain = total + 1;
    size_t index = row->index;

    assert(total->read);
    /* A reading touches more arrays than the processor follows by itself. */
    __builtin_prefetch(&total->values[index + STORAGE_LOOKAHEAD]);
    __builtin_prefetch(&gain->values[index + STORAGE_LOOKAHEAD]);

    uint64_t old = total->values[index].number;
    bool had_value = state_has_value(total->states[index]), again = total->read[index];
    /* Once part of a sample's gain is unknown, all of it is. */
    bool gained =
        had_value && value >= old && old < maximum && (!again || gain->states[index] == VALUE_KNOWN);
    uint64_t delta = gained ? value - old + (again ? gain->values[index].number : 0) : 0;
    enum counter_state state = COUNTER_COUNTING;

    if (value >= maximum)
        state = COUNTER_SATURATED;
    else if (had_value && value < old)
        state = COUNTER_RESET;
    else if (!gained)
        state = row_counter_state(row, counter) == COUNTER_RESET ? COUNTER_RESET : COUNTER_BASELINE;
    total->read[index] = true;
    storage_put(total, index, (uint8_t)(VALUE_KNOWN | state << STATE_COUNTER_SHIFT), (union datum){value});
    storage_put(gain, index, gained ? VALUE_KNOWN : VALUE_UNKNOWN, (union datum){delta});
}

static struct row *first_of(struct model *model, struct row *parent, enum kind kind)
{
    return parent ? row_first_child(parent, kind) : model_first(model, kind);
}

void update_mark(struct model *model, struct row *parent, enum kind kind)
{
    for (struct row *row = first_of(model, parent, kind); row; row = parent ? row->next_sibling : row->next)
        row->marked = true;
}

void update_sweep(struct model *model, struct row *parent, enum kind kind)
{
    for (struct row *row = first_of(model, parent, kind); row;
         row = parent ? row_next_sibling(row) : row_next(row)) {
        if (row->marked)
            update_remove(row);
    }
}

struct row *update_event(struct model *model, enum event_type type, enum severity severity, const char *node,
                         const char *format, ...)
{
    struct row *event = update_row(model, KIND_EVENT, KEY(.number = {++model->last_event_id}));
    va_list arguments;

    update_int(event, EVENT_TIME, model_time_ms(model));
    update_int(event, EVENT_TYPE, type);
    update_int(event, EVENT_SEVERITY, severity);
    update_text(event, EVENT_NODE, node);
    va_start(arguments, format);
    update_vprintf(event, EVENT_MESSAGE, format, arguments);
    va_end(arguments);
    return event;
}

void update_source(struct model *model, const char *name, enum source_status status, const char *problem,
                   const char *fix)
{
    struct row *source = update_row(model, KIND_SOURCE, KEY(.text = {name}));
    bool was_bad =
        row_is(source, SOURCE_STATUS, STATUS_DEGRADED) || row_is(source, SOURCE_STATUS, STATUS_FAILED);
    bool is_bad = status == STATUS_DEGRADED || status == STATUS_FAILED;

    if ((is_bad || (was_bad && status == STATUS_OK)) && !row_is(source, SOURCE_STATUS, status)) {
        const char *fallback = is_bad ? schema_choice_name(SOURCE_STATUS, status) : "works again";
        struct row *event = update_event(model, EVENT_STATE, is_bad ? SEVERITY_WARNING : SEVERITY_OK, NULL,
                                         "%s: %s", name, problem ? problem : fallback);

        update_text(event, EVENT_SOURCE, name);
    }
    update_int(source, SOURCE_STATUS, status);
    update_text(source, SOURCE_PROBLEM, problem);
    update_text(source, SOURCE_FIX, fix);
}

void update_clock(struct model *model, int64_t unix_ms, int64_t elapsed_ms)
{
    struct row *cluster = model_cluster(model);

    trend_advance(model, row_int(cluster, CLUSTER_ELAPSED_MS), elapsed_ms);
    update_int(cluster, CLUSTER_TIME, unix_ms);
    update_int(cluster, CLUSTER_ELAPSED_MS, elapsed_ms);
}

/* Marking the clocks, and not each of their counters, keeps it cheap here and small in a recording. */
static void mark_unread_clock(struct field_store *clock, size_t rows)
{
    for (size_t index = 0; index < rows; index++) {
        if (clock[1].states[index] == VALUE_KNOWN && !clock->read[index])
            set_state_bits(clock, index, STATE_NOT_READ, STATE_NOT_READ);
    }
}

void update_end_readings(struct model *model)
{
    bool is_clock[FIELD_COUNT] = {0};

    for (enum field field = FIELD_NONE + 1; field < FIELD_COUNT; field++)
        is_clock[field_table[field].clock] = true;
    for (enum field field = FIELD_NONE + 1; field < FIELD_COUNT; field++) {
        struct field_store *store = &model->fields[field];
        size_t rows = model->kinds[store->kind].used;

        if (!store->read)
            continue;
        if (is_clock[field])
            mark_unread_clock(store, rows);
        memset(store->read, 0, rows * sizeof(*store->read));
    }
}

void update_commit(struct model *model)
{
    struct row *cluster = model_cluster(model);

    update_int(cluster, CLUSTER_SAMPLE, row_int(cluster, CLUSTER_SAMPLE) + 1);
    /* This sample's own events all stay until the next, so that a recording misses none of a burst. */
    model_each (event, model, KIND_EVENT) {
        if (event->key.number[0] > model->stamped_event_id)
            update_int(event, EVENT_TIME, model_time_ms(model));
        else if (model_count(model, KIND_EVENT) > UPDATE_EVENT_LIMIT)
            update_remove(event);
    }
    model->stamped_event_id = model->last_event_id;
    update_end_readings(model);
    model_free_removed(model);
}
