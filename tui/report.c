#include "report.h"

#include "base/text.h"
#include "base/units.h"
#include "command.h"
#include "model/findings.h"
#include "views/view.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    COLUMNS_LIMIT = 14,
    PADDED_WIDTH_LIMIT = 48
};

/* These have no view. */
static const struct column no_columns[] = {{0}};
static const struct table_spec sources = {
    .kind = KIND_SOURCE, .columns = no_columns, .printed = "name:SOURCE status:STATUS problem:PROBLEM"};
static const struct table_spec members = {
    .kind = KIND_MEMBER, .columns = no_columns, .printed = "rule:RULE where:WHERE"};
static const struct table_spec undecided = {
    .kind = KIND_UNDECIDED, .columns = no_columns, .printed = "rule:RULE count:COUNT reason:WHY"};

static bool is_worded(enum field field)
{
    return schema_is_text(field) || field_table[field].type == TYPE_CHOICE;
}

static char *format_value(const struct row *row, enum field field)
{
    double value = 0;

    if (!row_known(row, field))
        return mem_strdup(row_state(row, field) == VALUE_STALE ? "(old)" : "-");
    if (field == FINDING_MESSAGE && row_known(row, FINDING_ACKED_UNTIL))
        return mem_printf("%s (acknowledged)%s%s%s%s", row_text(row, field),
                          row_text(row, FINDING_ACKED_BY) ? " by " : "", row_string(row, FINDING_ACKED_BY),
                          row_text(row, FINDING_NOTE) ? ": " : "", row_string(row, FINDING_NOTE));
    if (is_worded(field))
        return mem_strdup(row_text(row, field));
    row_real(row, field, &value);
    switch (field_table[field].type) {
    case TYPE_TIME:
        return mem_strdup(units_local_time(row_int(row, field), "%Y-%m-%dT%H:%M:%S").text);
    case TYPE_SECONDS:
        return mem_strdup(units_age(value).text);
    case TYPE_BYTES:
        return mem_strdup(units_bytes(value).text);
    case TYPE_PERCENT:
        return mem_printf("%.0f%%", value);
    case TYPE_REAL:
        return mem_strdup(units_short(value).text);
    default:
        return mem_printf("%.0f", value);
    }
}

static int count_characters(const char *text)
{
    int count = 0;

    for (; *text; text++)
        count += ((unsigned char)*text & 0xc0) != 0x80;
    return count;
}

/* `cells` holds the heading and then each row, `count` to a line. */
static void write_cells(const enum field *fields, const struct vec *cells, size_t count, struct buf *out)
{
    int widths[COLUMNS_LIMIT] = {0};

    for (size_t i = 0; i < cells->count; i++) {
        int width = count_characters(cells->items[i]);

        if (width > widths[i % count] && width <= PADDED_WIDTH_LIMIT)
            widths[i % count] = width;
    }
    for (size_t i = 0; i < cells->count; i++) {
        const char *cell = cells->items[i];
        int spare = widths[i % count] - count_characters(cell);
        int before = is_worded(fields[i % count]) || spare < 0 ? 0 : spare;

        buf_printf(out, "%*s%s", before, "", cell);
        if (i % count == count - 1)
            buf_puts(out, "\n");
        else
            buf_printf(out, "%*s", 2 + (spare > before ? spare - before : 0), "");
    }
}

static void list_rows(const struct model *model, enum kind kind, struct vec *rows)
{
    if (kind == KIND_FINDING) {
        findings_ranked(model, rows);
        return;
    }
    model_each (row, model, kind)
        vec_push(rows, row);
}

static void write_fixes(const struct model *model, struct buf *out)
{
    model_each (source, model, KIND_SOURCE) {
        if (row_text(source, SOURCE_FIX))
            buf_printf(out, "To mend %s: %s\n", row_text(source, SOURCE_NAME), row_text(source, SOURCE_FIX));
    }
}

/* Gives the field and the heading of each column that is printed. */
static void choose_columns(const struct table_spec *spec, enum field *fields, struct vec *headings)
{
    char *names = mem_strdup(spec->printed), *rest = names;

    for (char *heading; (heading = strsep(&rest, " "));) {
        const char *name = strsep(&heading, ":");
        const struct column *column = spec->columns;

        while (column->name && !text_equal(column->name, name))
            column++;
        fields[headings->count] = column->field ? column->field : schema_find_field(spec->kind, name);
        assert(fields[headings->count] && headings->count + 1 < COLUMNS_LIMIT);
        vec_push_copy(headings, heading ? heading : column->title);
    }
    free(names);
}

static void write_rows(const struct table_spec *table, const struct vec *rows, struct buf *out)
{
    struct vec cells = {0};
    enum field fields[COLUMNS_LIMIT] = {0};

    choose_columns(table, fields, &cells);
    size_t count = cells.count;
    vec_each (const struct row *, row, rows) {
        for (size_t i = 0; i < count; i++)
            vec_push(&cells, format_value(row, fields[i]));
    }
    if (count)
        write_cells(fields, &cells, count, out);
    vec_free_all(&cells);
}

static void write_table(const struct model *model, const char *title, const struct table_spec *table,
                        struct buf *out)
{
    struct vec rows = {0};

    list_rows(model, table->kind, &rows);
    if (rows.count) {
        buf_printf(out, "\n%s\n", title);
        write_rows(table, &rows, out);
    } else if (table->kind == KIND_FINDING) {
        buf_puts(out, "\nNo problems found in what could be read.\n");
    }
    if (table->kind == KIND_SOURCE)
        write_fixes(model, out);
    vec_free(&rows);
}

void report_write_rows(const struct model *model, const struct table_spec *table, const struct vec *rows,
                       struct buf *out)
{
    write_rows(table, rows, out);
    model_each (source, model, KIND_SOURCE)
        if (source_is_troubled(source))
            command_fail(EXIT_DONE, "rows may be missing: %s: %s", row_text(source, SOURCE_NAME),
                         row_string(source, SOURCE_PROBLEM));
}

void report_write(const struct model *model, struct buf *out)
{
    static const struct view *const views[] = {&problems_view, &nodes_view, &cpus_view, &sessions_view,
                                               &jobs_view,     &ports_view, &gpus_view};

    buf_printf(out, "fabtop on %s at %s\n", row_string(model_cluster(model), CLUSTER_HOST),
               units_time(model_time_ms(model)).text);
    write_table(model, "Sources", &sources, out);
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        write_table(model, views[i]->title, views[i]->tables[0], out);
        if (views[i] == &problems_view) {
            write_table(model, "Members of folded problems", &members, out);
            write_table(model, "Unchecked", &undecided, out);
            write_table(model, "Silences", problems_view.tables[1], out);
        }
    }
}
