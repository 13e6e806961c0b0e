#include "widgets/column.h"

#include "base/units.h"
#include "model/trend.h"

static bool has_type(const struct column *column, enum field_type type)
{
    return column->field && !column->number && !column->text && field_table[column->field].type == type;
}

bool column_is_text(const struct column *column)
{
    return column->text || has_type(column, TYPE_GUID) ||
           (column->field && !column->number && schema_is_text(column->field));
}

bool column_is_choice(const struct column *column)
{
    return has_type(column, TYPE_CHOICE);
}

bool column_aligns_right(const struct column *column)
{
    return !column_is_text(column) && !column_is_choice(column) && !has_type(column, TYPE_FLAG) &&
           !has_type(column, TYPE_TREND);
}

enum unit column_unit(const struct column *column)
{
    return column->unit || !column->field ? column->unit : value_unit(column->field);
}

const char *column_help(const struct column *column)
{
    return column->help ? column->help : column->field ? field_table[column->field].help : "";
}

static const struct row *source_row(const struct column *column, const struct item *item)
{
    return column->via ? column->via(item->row) : item->row;
}

enum field column_field(const struct column *column, const struct item *item)
{
    if (!column->field || column->via || field_table[column->field].kind == row_kind(item->row))
        return column->field;
    return schema_find_field(row_kind(item->row), field_table[column->field].name);
}

/* A sparkline sorts by its area. */
static double trend_sum(uint64_t trend)
{
    unsigned sum = 0;

    for (unsigned bucket = 0; bucket < TREND_BUCKETS; bucket++)
        sum += trend_level(trend, bucket);
    return sum;
}

bool column_number(const struct column *column, const struct item *item, double *value)
{
    if (column->number)
        return column->number(item, value);
    if (!column_field(column, item))
        return false;
    if (!has_type(column, TYPE_TREND))
        return value_number(source_row(column, item), column_field(column, item), value);
    *value = trend_sum(row_uint(source_row(column, item), column->field));
    return true;
}

const char *column_text(const struct column *column, const struct item *item, struct buf *scratch)
{
    buf_truncate(scratch, 0);
    if (column->text)
        return column->text(item, scratch);
    if (!column_field(column, item))
        return NULL;

    const struct row *row = source_row(column, item);
    if (!has_type(column, TYPE_GUID))
        return row_text(row, column_field(column, item));
    if (!value_exists(row, column->field))
        return NULL;
    buf_puts(scratch, units_guid(row_uint(row, column->field)).text);
    return scratch->data;
}

static void draw_computed(const struct column *column, const struct item *item, struct buf *out)
{
    struct buf scratch = {0};
    const char *text = column->text ? column->text(item, &scratch) : NULL;
    double number;

    if (text)
        buf_puts(out, text);
    else if (column->number && column->bar && column->number(item, &number))
        value_add_share(out, number);
    else if (column->number && column->number(item, &number))
        value_add_number(out, column_unit(column), number);
    else if (!column->optional)
        value_add_unknown(out);
    buf_free(&scratch);
}

static void draw_namesake(struct buf *out, const struct row *row, enum field field)
{
    if (field)
        value_add(out, row, field);
}

void column_draw(const struct column *column, const struct item *item, struct buf *out)
{
    double number;

    if (column->draw)
        column->draw(item, out);
    else if (column->text || column->number)
        draw_computed(column, item, out);
    else if (column_field(column, item) != column->field)
        draw_namesake(out, item->row, column_field(column, item));
    else if (column->bar)
        value_add_bar(out, source_row(column, item), column->field);
    else if (column->level)
        value_add_level(out, row_int(source_row(column, item), column->field));
    else if (column->unit && row_real(source_row(column, item), column->field, &number))
        value_add_number(out, column->unit, number);
    else if (!column->optional || value_exists(source_row(column, item), column->field))
        value_add(out, source_row(column, item), column->field);
}
