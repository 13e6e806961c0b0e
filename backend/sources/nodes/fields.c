#include "sources/nodes/fields.h"

#include "base/text.h"

#include <string.h>

enum {
    NODE_TEXT_LIMIT = 2048,
    /* For the kinds that have many rows. */
    ROW_TEXT_LIMIT = 256,
    GUID_DIGITS = 16,
};

static const double NUMBER_LIMIT = 9e15, PERCENT_LIMIT = 1e6, TIME_LIMIT = 1e11;

static bool is_consoles_own(enum field field)
{
    return field == SESSION_ACTIVITY || field == SESSION_TAGGABLE || field == NODE_AGENT ||
           field == GPU_SEVERITY || field_table[field].type == TYPE_TREND || field_table[field].key ||
           !schema_is_stored(field);
}

const struct wire_field *fields_find(enum kind kind, const char *name)
{
    for (const struct wire_field *wire = wire_fields; wire->field; wire++)
        if (wire->kind == kind && *wire->name == *name && strcmp(wire->name, name) == 0)
            return is_consoles_own(wire->field) ? NULL : wire;
    return NULL;
}

void fields_drop_stale(struct row *row)
{
    for (const struct wire_field *wire = wire_fields; wire->field; wire++)
        if (wire->kind == row_kind(row) && schema_is_stored(wire->field) &&
            row_state(row, wire->field) == VALUE_STALE)
            update_state(row, wire->field, VALUE_UNKNOWN);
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

uint64_t fields_guid(const char *value)
{
    char digits[sizeof("0x") + GUID_DIGITS];
    size_t length = 0;
    for (; value && *value && length < sizeof(digits) - 1; value++)
        if (*value != ':')
            digits[length++] = *value;
    digits[length] = '\0';

    uint64_t guid;
    return value && !*value && text_to_uint(digits, 16, &guid) ? guid : 0;
}

static bool set_guid(struct row *row, enum field field, const char *value)
{
    uint64_t guid = fields_guid(value);
    if (guid)
        update_uint(row, field, guid);
    return guid != 0;
}

static bool set_counter(struct row *row, enum field field, const char *value)
{
    uint64_t total;
    if (!text_to_uint(value, 10, &total))
        return false;
    update_counter(row, field, total, UINT64_MAX);
    return true;
}

static bool set_number(struct row *row, const struct wire_field *wire, const char *value,
                       int64_t clock_offset_seconds)
{
    enum field field = wire->field;
    enum field_type type = field_table[field].type;
    double limit = type == TYPE_FLAG ? 1 : type == TYPE_TIME ? TIME_LIMIT : NUMBER_LIMIT;
    double number;
    if (!text_to_real(value, &number) || !(number >= (wire->form == WIRE_SIGNED ? -limit : 0) &&
                                           number <= (type == TYPE_PERCENT ? PERCENT_LIMIT : limit)))
        return false;
    if (type == TYPE_PERCENT || type == TYPE_REAL)
        update_real(row, field, number);
    else if (type == TYPE_TIME)
        update_int(row, field, ((int64_t)number + clock_offset_seconds) * 1000);
    else
        update_int(row, field, (int64_t)number);
    return true;
}

static bool set_value(struct row *row, const struct wire_field *wire, const char *value,
                      int64_t clock_offset_seconds)
{
    enum field field = wire->field;
    if (wire->form == WIRE_COUNTER)
        return set_counter(row, field, value);
    if (schema_is_text(field))
        return set_text(row, field, value);
    if (field_table[field].type == TYPE_CHOICE)
        return set_choice(row, field, value);
    if (field_table[field].type == TYPE_GUID)
        return set_guid(row, field, value);
    return set_number(row, wire, value, clock_offset_seconds);
}

void fields_set(struct row *row, const struct wire_field *wire, const char *value,
                int64_t clock_offset_seconds)
{
    if (strcmp(value, "-") == 0)
        update_state(row, wire->field, VALUE_UNSUPPORTED);
    else if (!*value || !set_value(row, wire, value, clock_offset_seconds))
        update_state(row, wire->field, VALUE_UNKNOWN);
}
