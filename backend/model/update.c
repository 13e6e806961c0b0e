#include "model/update.h"

#include "base/text.h"
#include "model/cells.h"
#include "model/phrase.h"
#include "model/trend.h"

#include <assert.h>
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
    struct text *texts[COUNT_OF(key->text)] = {0};

    for (size_t i = 0; i < COUNT_OF(texts) && key->text[i]; i++) {
        texts[i] = text_new(key->text[i], false);
        clean.text[i] = texts[i]->plain;
    }
    struct row *row = update_row(model, kind, &clean);

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        text_release(texts[i]);
    return row;
}

struct row *update_row(struct model *model, enum kind kind, const struct key *key)
{
    struct row *row = model_find(model, kind, key), *parent = NULL;

    if (row) {
        row->marked = false;
        return row;
    }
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
    for (size_t i = 0; i < layout.kinds[row->kind].child_kind_count; i++) {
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

static size_t writable_slot(const struct row *row, enum field field)
{
    assert(!field_table[field].key);
    return row_slot(row, field);
}

void update_uint(struct row *row, enum field field, uint64_t value)
{
    size_t slot = writable_slot(row, field);

    assert(!schema_is_text(field));
    row->cells[slot].number = value;
    row->states[slot] = VALUE_KNOWN;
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
    size_t slot = writable_slot(row, field);
    struct text *old = row->cells[slot].text;

    assert(schema_is_text(field));
    row->states[slot] = text ? VALUE_KNOWN : VALUE_UNKNOWN;
    if (old && text && strcmp(old->marked, text) == 0)
        return;
    row->cells[slot].text = text ? text_new(text, field_table[field].type == TYPE_PHRASE) : NULL;
    text_release(old);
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

void update_state(struct row *row, enum field field, enum value_state state)
{
    size_t slot = writable_slot(row, field);
    enum value_state old = row->states[slot] & STATE_VALUE_MASK;

    if (state == VALUE_KNOWN || state == VALUE_STALE) {
        if (old == VALUE_KNOWN || old == VALUE_STALE)
            row->states[slot] = (uint8_t)((row->states[slot] & ~STATE_VALUE_MASK) | (int)state);
    } else {
        if (schema_is_text(field))
            text_release(row->cells[slot].text);
        row->cells[slot].number = 0;
        row->states[slot] = (uint8_t)state;
    }
    if (field_table[field].type == TYPE_COUNTER && state != VALUE_KNOWN)
        update_state(row, field + 1, VALUE_UNKNOWN);
}

void update_stale(struct row *row)
{
    if (!row)
        return;
    const struct kind_layout *place = &layout.kinds[row->kind];

    for (size_t slot = 0; slot < place->slot_count; slot++) {
        const struct field_spec *spec = &field_table[place->stored[slot]];

        if (!spec->key && !spec->lasting && spec->type != TYPE_DELTA)
            update_state(row, place->stored[slot], VALUE_STALE);
    }
    each_child(row, update_stale);
}

static bool is_read_in_this_sample(const struct row *row, size_t slot)
{
    return row->read_sample == row->model->commits && row->read[slot / 64] >> (slot % 64) & 1;
}

static void note_reading(struct row *row, size_t slot)
{
    if (row->read_sample != row->model->commits) {
        row->read_sample = row->model->commits;
        memset(row->read, 0, sizeof(row->read));
    }
    row->read[slot / 64] |= UINT64_C(1) << (slot % 64);
}

void update_counter(struct row *row, enum field counter, uint64_t value, uint64_t maximum)
{
    size_t slot = writable_slot(row, counter);
    enum value_state old_state = row->states[slot] & STATE_VALUE_MASK;
    uint64_t old = row->cells[slot].number;
    bool had_value = old_state == VALUE_KNOWN || old_state == VALUE_STALE;
    bool again = is_read_in_this_sample(row, slot);
    /* Once part of a sample's gain is unknown, all of it is. */
    bool gained =
        had_value && value >= old && old < maximum && (!again || row->states[slot + 1] == VALUE_KNOWN);
    enum counter_state state = COUNTER_COUNTING;

    assert(field_table[counter].type == TYPE_COUNTER);
    note_reading(row, slot);
    if (value >= maximum)
        state = COUNTER_SATURATED;
    else if (had_value && value < old)
        state = COUNTER_RESET;
    else if (!gained)
        state = row_counter_state(row, counter) == COUNTER_RESET ? COUNTER_RESET : COUNTER_BASELINE;
    row->cells[slot].number = value;
    row->states[slot] = (uint8_t)(VALUE_KNOWN | state << STATE_COUNTER_SHIFT);
    row->cells[slot + 1].number = gained ? value - old + (again ? row->cells[slot + 1].number : 0) : 0;
    row->states[slot + 1] = gained ? VALUE_KNOWN : VALUE_UNKNOWN;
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
static void mark_unread_clocks(struct model *model)
{
    bool done[FIELD_COUNT] = {[FIELD_NONE] = true};

    for (enum field field = FIELD_NONE + 1; field < FIELD_COUNT; field++) {
        enum field clock = field_table[field].clock;
        size_t slot = layout.slot[clock];

        if (done[clock])
            continue;
        done[clock] = true;
        model_each (row, model, field_table[clock].kind) {
            if (row->states[slot + 1] == VALUE_KNOWN && !is_read_in_this_sample(row, slot))
                row->states[slot] |= STATE_NOT_READ;
        }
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
    mark_unread_clocks(model);
    model->commits++;
    model_free_removed(model);
}
