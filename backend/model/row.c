/* Reading the values of a row. */
#include "model/cells.h"

#include "base/mem.h"

#include <assert.h>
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

struct row *row_parent(const struct row *row)
{
    return row ? row->parent : NULL;
}

const struct model *row_model(const struct row *row)
{
    return row->model;
}

size_t row_slot(const struct row *row, enum field field)
{
    assert(field_table[field].kind == row->kind && schema_is_stored(field));
    return layout.slot[field];
}

static bool derive(const struct row *row, enum field field, double *value)
{
    assert(field_table[field].kind == row->kind);
    return field_table[field].derive(row, value);
}

enum value_state row_state(const struct row *row, enum field field)
{
    double value;

    if (!row)
        return VALUE_UNKNOWN;
    if (field_table[field].derive)
        return derive(row, field, &value) ? VALUE_KNOWN : VALUE_UNKNOWN;
    if (field_table[field].derive_text)
        return row_text(row, field) ? VALUE_KNOWN : VALUE_UNKNOWN;
    return row->states[row_slot(row, field)] & STATE_VALUE_MASK;
}

bool row_known(const struct row *row, enum field field)
{
    return row_state(row, field) == VALUE_KNOWN;
}

bool row_is_stale(const struct row *row)
{
    for (size_t slot = 0; row && slot < layout.kinds[row->kind].slot_count; slot++) {
        if ((row->states[slot] & STATE_VALUE_MASK) == VALUE_STALE)
            return true;
    }
    return false;
}

uint64_t row_uint(const struct row *row, enum field field)
{
    double value;

    assert(!schema_is_text(field));
    if (row && field_table[field].derive)
        return derive(row, field, &value) && value > -9e18 && value < 9e18 ? (uint64_t)(int64_t)value : 0;
    return row ? row->cells[row_slot(row, field)].number : 0;
}

int64_t row_int(const struct row *row, enum field field)
{
    /* About 8,900 years in milliseconds. */
    const int64_t limit = INT64_C(1) << 48;
    int64_t value = (int64_t)row_uint(row, field);

    if (field_table[field].type != TYPE_TIME && field_table[field].type != TYPE_SECONDS)
        return value;
    return value > limit ? limit : value < -limit ? -limit : value;
}

bool row_is(const struct row *row, enum field field, int64_t value)
{
    return row_known(row, field) && row_int(row, field) == value;
}

bool row_real(const struct row *row, enum field field, double *value)
{
    if (row && field_table[field].derive)
        return derive(row, field, value);
    if (!row_known(row, field))
        return false;
    uint64_t number = row_uint(row, field);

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
    if (spec->type == TYPE_CHOICE) {
        enum value_state state = row_state(row, field);

        return state == VALUE_KNOWN || state == VALUE_STALE ? schema_choice_name(field, row_int(row, field))
                                                            : NULL;
    }
    const struct text *text = row->cells[layout.slot[field]].text;

    return text ? text->plain : NULL;
}

const char *row_string(const struct row *row, enum field field)
{
    const char *text = row_text(row, field);

    return text ? text : "";
}

const char *row_phrase(const struct row *row, enum field field)
{
    assert(schema_is_text(field));
    const struct text *text = row ? row->cells[row_slot(row, field)].text : NULL;

    return text ? text->marked : "";
}

enum counter_state row_counter_state(const struct row *row, enum field counter)
{
    assert(field_table[counter].type == TYPE_COUNTER);
    switch (row_state(row, counter)) {
    case VALUE_KNOWN: {
        unsigned state = (row->states[layout.slot[counter]] & STATE_COUNTER_MASK) >> STATE_COUNTER_SHIFT;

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
static bool last_gain(const struct row *row, enum field counter, uint64_t *delta)
{
    assert(field_table[counter].type == TYPE_COUNTER);
    if (!row)
        return false;
    size_t slot = row_slot(row, counter);

    if ((row->states[slot] & STATE_VALUE_MASK) != VALUE_KNOWN || row->states[slot + 1] != VALUE_KNOWN)
        return false;
    *delta = row->cells[slot + 1].number;
    return true;
}

bool row_delta(const struct row *row, enum field counter, uint64_t *delta)
{
    enum field clock = field_table[counter].clock;

    if (!last_gain(row, counter, delta))
        return false;
    if (clock && row->states[layout.slot[clock]] & STATE_NOT_READ)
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
