/* Reading the values of a row. */
#include "model/storage.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

enum kind row_kind(const struct row *row)
{
    return row->kind;
}

const struct key *row_key(const struct row *row)
{
    return &row->key;
}

size_t row_place(const struct row *row)
{
    return row->index;
}

struct row *row_parent(const struct row *row)
{
    return row ? row->parent : NULL;
}

const struct model *row_model(const struct row *row)
{
    return row->model;
}

static enum value_state derived_state(const struct row *row, enum field field)
{
    const struct field_spec *spec = &field_table[field];
    double value;

    if (spec->derive_text)
        return spec->derive_text(row) ? VALUE_KNOWN : VALUE_UNKNOWN;
    return spec->derive(row, &value) ? VALUE_KNOWN : VALUE_UNKNOWN;
}

static inline enum value_state state_of(const struct row *row, enum field field)
{
    if (!row)
        return VALUE_UNKNOWN;
    const struct field_store *store = storage_of(row, field);

    return store->states ? store->states[row->index] & STATE_VALUE_MASK : derived_state(row, field);
}

enum value_state row_state(const struct row *row, enum field field)
{
    return state_of(row, field);
}

bool row_known(const struct row *row, enum field field)
{
    return state_of(row, field) == VALUE_KNOWN;
}

bool row_is_stale(const struct row *row)
{
    for (const enum field *field = schema_stored_fields(row ? row->kind : KIND_NONE); row && *field;
         field++) {
        if (state_of(row, *field) == VALUE_STALE)
            return true;
    }
    return false;
}

static uint64_t derived_uint(const struct row *row, enum field field)
{
    double value;

    return field_table[field].derive(row, &value) && value > -9e18 && value < 9e18 ? (uint64_t)(int64_t)value
                                                                                   : 0;
}

static inline uint64_t number_of(const struct row *row, enum field field)
{
    if (!row)
        return 0;
    const struct field_store *store = storage_of(row, field);

    assert(!store->is_text);
    return store->values ? store->values[row->index].number : derived_uint(row, field);
}

uint64_t row_uint(const struct row *row, enum field field)
{
    return number_of(row, field);
}

int64_t row_int(const struct row *row, enum field field)
{
    /* About 8,900 years in milliseconds. */
    const int64_t limit = INT64_C(1) << 48;
    int64_t value = (int64_t)number_of(row, field);

    if (field_table[field].type != TYPE_TIME && field_table[field].type != TYPE_SECONDS)
        return value;
    return value > limit ? limit : value < -limit ? -limit : value;
}

bool row_is(const struct row *row, enum field field, int64_t value)
{
    return state_of(row, field) == VALUE_KNOWN && row_int(row, field) == value;
}

bool row_real(const struct row *row, enum field field, double *value)
{
    if (row && !storage_of(row, field)->values)
        return field_table[field].derive(row, value);
    if (state_of(row, field) != VALUE_KNOWN)
        return false;
    uint64_t number = number_of(row, field);

    switch (field_table[field].type) {
    case TYPE_REAL:
        memcpy(value, &number, sizeof(*value));
        break;
    case TYPE_PERCENT:
        *value = (double)(int64_t)number / 10;
        break;
    case TYPE_GUID:
    case TYPE_COUNTER:
    case TYPE_DELTA:
        *value = (double)number;
        break;
    default:
        *value = (double)(int64_t)number;
    }
    return true;
}

const char *row_text(const struct row *row, enum field field)
{
    const struct field_spec *spec = &field_table[field];

    if (!row)
        return NULL;
    assert(spec->kind == row->kind && (schema_is_text(field) || spec->type == TYPE_CHOICE));
    if (spec->derive_text)
        return spec->derive_text(row);
    if (spec->type == TYPE_CHOICE)
        return state_has_value((uint8_t)state_of(row, field)) ? schema_choice_name(field, row_int(row, field))
                                                              : NULL;
    const struct shared_text *text = storage_of(row, field)->values[row->index].text;

    return text ? text->plain : NULL;
}

const char *row_string(const struct row *row, enum field field)
{
    const char *text = row_text(row, field);

    return text ? text : "";
}

const char *row_phrase(const struct row *row, enum field field)
{
    assert(schema_is_text(field) && schema_is_stored(field));
    const struct shared_text *text = row ? storage_of(row, field)->values[row->index].text : NULL;

    return text ? text->marked : "";
}

enum counter_state row_counter_state(const struct row *row, enum field counter)
{
    assert(field_table[counter].type == TYPE_COUNTER);
    switch (state_of(row, counter)) {
    case VALUE_KNOWN: {
        unsigned bits = storage_of(row, counter)->states[row->index];
        unsigned state = (bits & STATE_COUNTER_MASK) >> STATE_COUNTER_SHIFT;

        return state >= COUNTER_BASELINE && state <= COUNTER_RESET ? state : COUNTER_BASELINE;
    }
    case VALUE_STALE:
        return COUNTER_UNANSWERED;
    case VALUE_UNSUPPORTED:
        return COUNTER_UNSUPPORTED;
    default:
        return COUNTER_UNKNOWN;
    }
}

/* Between the last two readings, whichever samples they were in. */
static inline bool last_gain(const struct row *row, enum field counter, uint64_t *delta)
{
    assert(field_table[counter].type == TYPE_COUNTER);
    if (!row)
        return false;
    const struct field_store *total = storage_of(row, counter), *gain = total + 1;

    if ((total->states[row->index] & STATE_VALUE_MASK) != VALUE_KNOWN ||
        gain->states[row->index] != VALUE_KNOWN)
        return false;
    *delta = gain->values[row->index].number;
    return true;
}

bool row_delta(const struct row *row, enum field counter, uint64_t *delta)
{
    enum field clock = field_table[counter].clock;

    if (!last_gain(row, counter, delta))
        return false;
    if (clock && storage_of(row, clock)->states[row->index] & STATE_NOT_READ)
        *delta = 0;
    return true;
}

bool row_rate(const struct row *row, enum field counter, double *per_second)
{
    enum field clock = field_table[counter].clock;
    uint64_t gain, microseconds;

    if (!clock || !last_gain(row, counter, &gain) || !last_gain(row, clock, &microseconds) || !microseconds)
        return false;
    *per_second = (double)gain * 1e6 / (double)microseconds;
    return true;
}

void row_ref_set(struct row_ref *ref, const struct row *row)
{
    struct row_ref old = *ref;

    *ref = row ? (struct row_ref){row->kind, row->key} : (struct row_ref){0};
    for (size_t i = 0; i < COUNT_OF(old.key.text); i++) {
        ref->key.text[i] = mem_strdup(ref->key.text[i]);
        free((char *)old.key.text[i]);
    }
}

struct row *row_ref_find(const struct row_ref *ref, const struct model *model)
{
    return ref->kind ? model_find(model, ref->kind, &ref->key) : NULL;
}
