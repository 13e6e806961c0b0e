#include "report.h"

#include "base/text.h"
#include "base/units.h"
#include "model/findings.h"

#include <string.h>

enum {
    COLUMNS_LIMIT = 14,
    PADDED_WIDTH_LIMIT = 48
};

struct report_table {
    const char *title;
    enum kind kind;
    struct report_column {
        const char *title;
        enum field field;
    } columns[COLUMNS_LIMIT];
};

static const struct report_table tables[] = {
    {"Sources",
     KIND_SOURCE,
     {{"SOURCE", SOURCE_NAME}, {"STATUS", SOURCE_STATUS}, {"PROBLEM", SOURCE_PROBLEM}}},
    {"Problems",
     KIND_FINDING,
     {{"LEVEL", FINDING_SEVERITY},
      {"RULE", FINDING_RULE},
      {"WHERE", FINDING_WHERE},
      {"WHAT", FINDING_MESSAGE}}},
    {"Members of folded problems", KIND_MEMBER, {{"RULE", MEMBER_RULE}, {"WHERE", MEMBER_WHERE}}},
    {"Nodes",
     KIND_NODE,
     {{"NODE", NODE_NAME},
      {"REACH", NODE_REACH},
      {"STATE", NODE_BATCH_STATE},
      {"CPUS", NODE_CPUS},
      {"MHZ", NODE_MHZ},
      {"LOAD", NODE_LOAD},
      {"MEMORY", NODE_MEMORY_TOTAL},
      {"USED", NODE_MEMORY_USED},
      {"REASON", NODE_BATCH_REASON}}},
    {"CPUs",
     KIND_SOCKET,
     {{"NODE", SOCKET_NODE},
      {"SOCKET", SOCKET_ID},
      {"CPUS", SOCKET_CPUS},
      {"MIN", SOCKET_MHZ_MIN},
      {"MEAN", SOCKET_MHZ_MEAN},
      {"MAX", SOCKET_MHZ_MAX},
      {"NOMINAL", SOCKET_MHZ_NOMINAL},
      {"LOAD", SOCKET_LOAD},
      {"GOVERNOR", SOCKET_GOVERNOR}}},
    {"Sessions",
     KIND_SESSION,
     {{"NODE", SESSION_NODE},
      {"USER", SESSION_USER},
      {"TTY", SESSION_TTY},
      {"PID", SESSION_PID},
      {"FROM", SESSION_ORIGIN},
      {"IDLE", SESSION_IDLE},
      {"ACTIVITY", SESSION_ACTIVITY},
      {"COMMAND", SESSION_COMMAND}}},
    {"Jobs",
     KIND_JOB,
     {{"JOB", JOB_ID},
      {"USER", JOB_USER},
      {"QUEUE", JOB_QUEUE},
      {"STATE", JOB_STATE},
      {"TIME", JOB_ELAPSED},
      {"LIMIT", JOB_LIMIT},
      {"NODES", JOB_NODES}}},
    {"Ports",
     KIND_PORT,
     {{"DEVICE", PORT_SHORT_NAME},
      {"PORT", PORT_NUMBER},
      {"PEER", PORT_PEER_SHORT_NAME},
      {"PORT", PORT_PEER_PORT},
      {"STATE", PORT_STATE},
      {"WIDTH", PORT_WIDTH},
      {"SPEED", PORT_SPEED},
      {"TX-B/S", PORT_TX_RATE},
      {"RX-B/S", PORT_RX_RATE},
      {"ERR/S", PORT_ERROR_RATE},
      {"SYMBOL-ERRORS", PORT_SYMBOL_ERRORS}}},
};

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
        return mem_printf("%s (acknowledged)", row_text(row, field));
    if (is_worded(field))
        return mem_strdup(row_text(row, field));
    row_real(row, field, &value);
    switch (field_table[field].type) {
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
static void write_cells(const struct report_table *table, const struct vec *cells, size_t count,
                        struct buf *out)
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
        int before = is_worded(table->columns[i % count].field) || spare < 0 ? 0 : spare;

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

static void write_table(const struct model *model, const struct report_table *table, struct buf *out)
{
    struct vec rows = {0}, cells = {0};

    list_rows(model, table->kind, &rows);
    for (const struct report_column *column = table->columns; column->title; column++)
        vec_push_copy(&cells, column->title);
    size_t count = cells.count;

    vec_each (const struct row *, row, &rows) {
        for (size_t i = 0; i < count; i++)
            vec_push(&cells, format_value(row, table->columns[i].field));
    }
    if (rows.count && count) {
        buf_printf(out, "\n%s\n", table->title);
        write_cells(table, &cells, count, out);
    } else if (table->kind == KIND_FINDING) {
        buf_puts(out, "\nNo problems found in what could be read.\n");
    }
    if (table->kind == KIND_SOURCE)
        write_fixes(model, out);
    vec_free_all(&cells);
    vec_free(&rows);
}

void report_write(const struct model *model, struct buf *out)
{
    buf_printf(out, "fabtop on %s at %s\n", row_string(model_cluster(model), CLUSTER_HOST),
               units_time(model_time_ms(model)).text);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        write_table(model, &tables[i], out);
}
