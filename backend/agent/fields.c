#include "agent/fields.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

enum {
    NODE_TEXT_LIMIT = 2048,
    /* For the kinds that have many rows. */
    ROW_TEXT_LIMIT = 256,
    GUID_DIGITS = 16,
};

static const double NUMBER_LIMIT = 9e15, PERCENT_LIMIT = 1e6, TIME_LIMIT = 1e11;

static const enum field NODE_DEF[] = {
#define KIND(...)
#define FIELD(kind, id, ...) kind##_##id,
#include "model/metrics/node.def"
#undef KIND
#undef FIELD
};

static bool is_consoles_own(enum field field)
{
    return field == SESSION_ACTIVITY || field == SESSION_TAGGABLE || field == NODE_AGENT ||
           field_table[field].key || !schema_is_stored(field);
}

enum field fields_find(enum kind kind, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(NODE_DEF); i++) {
        const struct field_spec *spec = &field_table[NODE_DEF[i]];
        if (spec->kind == kind && strcmp(spec->name, name) == 0)
            return is_consoles_own(NODE_DEF[i]) ? FIELD_NONE : NODE_DEF[i];
    }
    return FIELD_NONE;
}

void fields_drop_stale(struct row *row)
{
    for (size_t i = 0; i < COUNT_OF(NODE_DEF); i++) {
        enum field field = NODE_DEF[i];
        if (field_table[field].kind == row_kind(row) && schema_is_stored(field) &&
            row_state(row, field) == VALUE_STALE)
            update_state(row, field, VALUE_UNKNOWN);
    }
}

static bool set_text(struct row *row, enum field field, const char *value)
{
    char text[NODE_TEXT_LIMIT + 1];
    size_t length = text_cut_length(value, row_kind(row) == KIND_NODE ? NODE_TEXT_LIMIT : ROW_TEXT_LIMIT);
    memcpy(text, value, length);
    text[length] = '\0';
    update_text(row, field, text);
    return true;
}

static bool set_choice(struct row *row, enum field field, const char *value)
{
    const char *const *choices = field_table[field].choices;
    for (int64_t i = 0; choices[i]; i++) {
        if (strcmp(choices[i], value) == 0) {
            update_int(row, field, i);
            return true;
        }
    }
    return false;
}

static bool set_guid(struct row *row, enum field field, const char *value)
{
    char digits[sizeof("0x") + GUID_DIGITS];
    size_t length = 0;
    for (; *value && length < sizeof(digits) - 1; value++)
        if (*value != ':')
            digits[length++] = *value;
    digits[length] = '\0';
    uint64_t guid;
    if (*value || !text_to_uint(digits, 16, &guid) || !guid)
        return false;
    update_uint(row, field, guid);
    return true;
}

static bool set_number(struct row *row, enum field field, const char *value, int64_t clock_offset_seconds)
{
    enum field_type type = field_table[field].type;
    double limit = type == TYPE_FLAG ? 1 : type == TYPE_TIME ? TIME_LIMIT : NUMBER_LIMIT;
    double number;
    if (!text_to_real(value, &number) ||
        !(number >= 0 && number <= (type == TYPE_PERCENT ? PERCENT_LIMIT : limit)))
        return false;
    if (type == TYPE_PERCENT || type == TYPE_REAL)
        update_real(row, field, number);
    else if (type == TYPE_TIME)
        update_int(row, field, ((int64_t)number + clock_offset_seconds) * 1000);
    else
        update_int(row, field, (int64_t)number);
    return true;
}

static bool set_value(struct row *row, enum field field, const char *value, int64_t clock_offset_seconds)
{
    if (schema_is_text(field))
        return set_text(row, field, value);
    if (field_table[field].type == TYPE_CHOICE)
        return set_choice(row, field, value);
    if (field_table[field].type == TYPE_GUID)
        return set_guid(row, field, value);
    return set_number(row, field, value, clock_offset_seconds);
}

void fields_set(struct row *row, enum field field, const char *value, int64_t clock_offset_seconds)
{
    if (strcmp(value, "-") == 0)
        update_state(row, field, VALUE_UNSUPPORTED);
    else if (!*value || !set_value(row, field, value, clock_offset_seconds))
        update_state(row, field, VALUE_UNKNOWN);
}
