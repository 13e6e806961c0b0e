#include "widgets/value.h"

#include "base/units.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum unit value_unit(enum field field)
{
    const struct field_spec *spec = &field_table[field];

    switch (spec->type) {
    case TYPE_TIME:
    case TYPE_SECONDS:
        return UNIT_SECONDS;
    case TYPE_BYTES:
        return UNIT_BYTES;
    case TYPE_PERCENT:
        return UNIT_PERCENT;
    case TYPE_COUNTER:
    case TYPE_DELTA:
        return UNIT_COUNT;
    case TYPE_REAL:
        return strstr(spec->name, "bytes_per_second") ? UNIT_BIT_RATE : UNIT_SHORT;
    default:
        return UNIT_PLAIN;
    }
}

bool value_exists(const struct row *row, enum field field)
{
    enum value_state state = row_state(row, field);

    return state == VALUE_KNOWN || state == VALUE_STALE;
}

static double stale_number(const struct row *row, enum field field)
{
    uint64_t bits = row_uint(row, field);
    double real;

    switch (field_table[field].type) {
    case TYPE_REAL:
        memcpy(&real, &bits, sizeof(real));
        return real;
    case TYPE_PERCENT:
        return (double)row_int(row, field) / 10;
    case TYPE_COUNTER:
        return (double)bits;
    default:
        return (double)row_int(row, field);
    }
}

bool value_number(const struct row *row, enum field field, double *number)
{
    if (!row_real(row, field, number)) {
        if (!schema_is_stored(field) || row_state(row, field) != VALUE_STALE)
            return false;
        *number = stale_number(row, field);
    }
    if (field_table[field].level)
        *number = level_rank((long long)*number);
    if (field_table[field].type == TYPE_TIME)
        *number = ((double)model_time_ms(row_model(row)) - *number) / 1000;
    return true;
}

static struct label number_label(enum unit unit, double number)
{
    struct label label;

    switch (unit) {
    case UNIT_SECONDS:
        return units_age(fmax(number, 0));
    case UNIT_BYTES:
        return units_bytes(number);
    case UNIT_BIT_RATE:
        return units_bit_rate(number);
    case UNIT_PERCENT:
        snprintf(label.text, sizeof(label.text), "%.0f%%", number);
        return label;
    case UNIT_PLAIN:
        snprintf(label.text, sizeof(label.text), "%.0f", number);
        return label;
    default:
        if (number > 0 && number < 1e-3) {
            snprintf(label.text, sizeof(label.text), "%.1e", number);
            return label;
        }
        return unit == UNIT_COUNT && number >= 0 && number < 1e9 ? units_count((uint64_t)number)
                                                                 : units_short(number);
    }
}

void value_add_number(struct buf *out, enum unit unit, double number)
{
    buf_puts(out, number_label(unit, number).text);
}

void value_add_unknown(struct buf *out)
{
    styled_text(out, ROLE_DIM, "?");
}

void value_add_level(struct buf *out, int64_t level)
{
    if (level == LEVEL_ACKNOWLEDGED)
        styled_text(out, ROLE_DIM, "acked");
    else if (level > SEVERITY_OK)
        styled_severity(out, (enum severity)level);
}

void value_add_as(struct buf *out, const struct row *row, enum field field, enum role role, const char *text)
{
    switch (row_state(row, field)) {
    case VALUE_KNOWN:
        styled_text(out, role, text);
        break;
    case VALUE_STALE:
        styled_printf(out, ROLE_STALE, "~%s", text);
        break;
    case VALUE_UNSUPPORTED:
        styled_text(out, ROLE_DIM, "-");
        break;
    default:
        value_add_unknown(out);
    }
}

static struct label field_label(const struct row *row, enum field field)
{
    double number;

    if (!value_number(row, field, &number))
        return (struct label){"?"};
    switch (field_table[field].type) {
    case TYPE_FLAG:
        return number != 0 ? (struct label){"yes"} : (struct label){"no"};
    case TYPE_GUID:
        return units_guid(row_uint(row, field));
    case TYPE_TIME:
        return units_local_time(row_int(row, field), "%Y-%m-%d %H:%M:%S");
    case TYPE_COUNTER:
        return units_count(row_uint(row, field));
    default:
        return number_label(value_unit(field), number);
    }
}

void value_add(struct buf *out, const struct row *row, enum field field)
{
    enum field_type type = field_table[field].type;

    if (type == TYPE_TREND)
        styled_sparkline(out, ROLE_GRAPH, row_uint(row, field));
    else if (schema_is_text(field) || type == TYPE_CHOICE)
        value_add_as(out, row, field, ROLE_TEXT, row_string(row, field));
    else
        value_add_as(out, row, field, ROLE_TEXT, field_label(row, field).text);
}

void value_add_share(struct buf *out, double percent)
{
    enum {
        BAR_WIDTH = 8
    };

    if (isnan(percent)) {
        value_add_unknown(out);
        return;
    }
    styled_bar(out, ROLE_GRAPH, percent / 100, BAR_WIDTH);
    buf_printf(out, " %3.0f%%", percent);
}

void value_add_bar(struct buf *out, const struct row *row, enum field field)
{
    double percent;

    if (row_real(row, field, &percent))
        value_add_share(out, percent);
    else
        value_add(out, row, field);
}

void value_add_rate(struct buf *out, const struct row *row, enum field counter)
{
    enum counter_state state = row_counter_state(row, counter);
    double rate;

    if (state == COUNTER_SATURATED)
        styled_text(out, ROLE_WARNING, "full");
    else if (state == COUNTER_RESET)
        styled_text(out, ROLE_DIM, "reset");
    else if (state == COUNTER_UNSUPPORTED)
        styled_text(out, ROLE_DIM, "-");
    else if (row_rate(row, counter, &rate))
        styled_printf(out, rate > 0 ? ROLE_TEXT : ROLE_DIM, "%s/s", units_short(rate).text);
    else
        value_add_unknown(out);
}

void value_add_limit(struct buf *out, const struct row *row, enum field field)
{
    double seconds;

    if (row_state(row, field) == VALUE_UNSUPPORTED)
        buf_puts(out, "unlimited");
    else if (field_table[field].type == TYPE_SECONDS && value_number(row, field, &seconds))
        value_add_as(out, row, field, ROLE_TEXT, units_duration_words(row_int(row, field)).text);
    else
        value_add(out, row, field);
}
