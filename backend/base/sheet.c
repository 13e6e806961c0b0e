#include "base/sheet.h"

#include "base/text.h"
#include "base/words.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>

enum {
    MOST_CELLS = 4096
};

struct splitting {
    sheet_row_handler *take;
    void *context;
    struct error *error;
    /* The row so far: its cells, each with a NUL. */
    struct buf row;
    struct vec cells;
    size_t line, first_line;
    bool failed;
};

static void on_cell(void *bytes, size_t length, void *context)
{
    struct splitting *splitting = context;

    buf_add(&splitting->row, length ? bytes : "", length);
    buf_add_u8(&splitting->row, 0);
}

static void on_row(int ending UNUSED, void *context)
{
    struct splitting *splitting = context;
    bool filled = false;

    splitting->cells.count = 0;
    for (size_t at = 0; at < splitting->row.length && splitting->cells.count < MOST_CELLS;) {
        char *cell = splitting->row.data + at;

        at += strlen(cell) + 1;
        vec_push(&splitting->cells, cell = text_trim(cell));
        filled |= *cell != '\0';
    }
    if (filled && !splitting->failed &&
        !splitting->take(splitting->context, &splitting->cells, splitting->first_line, splitting->error))
        splitting->failed = !error_prefix(splitting->error, "line %zu", splitting->first_line);
    buf_truncate(&splitting->row, 0);
    splitting->first_line = 0;
}

bool sheet_split(const struct buf *text, char separator, bool one_line, sheet_row_handler *take,
                 void *context, struct error *error)
{
    struct splitting splitting = {take, context, error, .line = 1};
    struct csv_parser parser;

    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_blk_size(&parser, 1 << 16);
    for (size_t at = 0, length; at < text->length && !splitting.failed; at += length, splitting.line++) {
        length = strcspn(text->data + at, "\r\n");
        length += text_starts_with(text->data + at + length, "\r\n") ? 2 : at + length < text->length;
        splitting.first_line = splitting.first_line ? splitting.first_line : splitting.line;
        csv_parse(&parser, text->data + at, length, on_cell, on_row, &splitting);
        if (one_line)
            csv_fini(&parser, on_cell, on_row, &splitting);
    }
    csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI);
    if (csv_fini(&parser, on_cell, on_row, &splitting) != 0 && !splitting.failed)
        splitting.failed = !error_set(error, "line %zu: a quote is not closed", splitting.first_line);
    csv_free(&parser);
    buf_free(&splitting.row);
    vec_free(&splitting.cells);
    return !splitting.failed;
}

struct sheet_reading {
    const struct sheet_column *columns;
    size_t count;
    sheet_row_handler *take;
    void *context;
    bool has_header;
    /* Each column's place in a row, from 1. */
    size_t places[SHEET_COLUMNS_LIMIT];
};

static bool take_header(struct sheet_reading *reading, const struct vec *cells)
{
    size_t places[SHEET_COLUMNS_LIMIT] = {0}, column;

    vec_each (const char *, cell, cells) {
        char heading[32];
        size_t length = 0;

        for (; *cell && length < sizeof(heading) - 1; cell++)
            if (isalpha((unsigned char)*cell))
                heading[length++] = (char)tolower((unsigned char)*cell);
        heading[length] = '\0';
        for (column = 0; column < reading->count; column++)
            if (!places[column] && list_has_word(reading->columns[column].headings, heading))
                break;
        if (column < reading->count)
            places[column] = cell_at + 1;
    }
    for (column = 0; column < reading->count; column++)
        if (reading->columns[column].required && !places[column])
            return false;
    memcpy(reading->places, places, sizeof(places));
    return reading->has_header = true;
}

static bool take_row(void *context, const struct vec *cells, size_t line, struct error *error)
{
    struct sheet_reading *reading = context;
    struct vec chosen = {0};

    if (take_header(reading, cells) || !reading->has_header || *(const char *)cells->items[0] == '#')
        return true;
    for (size_t column = 0; column < reading->count; column++) {
        const char *cell =
            reading->places[column] - 1 < cells->count ? cells->items[reading->places[column] - 1] : "";
        struct buf clean = {0};

        cell += *cell == '\'';
        for (size_t length = strlen(cell); length >= 2 && text_equal(cell + length - 2, "\u00a0");
             length -= 2)
            ((char *)cell)[length - 2] = '\0';
        text_add_clean(&clean, cell, strlen(cell));
        vec_push(&chosen, buf_take(&clean));
    }

    bool good = reading->take(reading->context, &chosen, line, error);

    vec_free_all(&chosen);
    return good;
}

bool sheet_read(const struct buf *text, const struct sheet_column *columns, size_t count, const char *wanted,
                sheet_row_handler *take, void *context, struct error *error)
{
    for (const char *separator = ",;\t"; *separator; separator++) {
        struct sheet_reading reading = {columns, count, take, context, .has_header = false};
        bool good = sheet_split(text, *separator, false, take_row, &reading, error);

        if (reading.has_header)
            return good;
    }
    return error_set(error, "no line has the headings %s, with commas, semicolons or tabs between", wanted);
}

/* What starts with anything but a letter may be a formula, a number or a date. */
void sheet_add_text(struct buf *out, const char *text)
{
    char *cell =
        mem_printf("%s%s", isalpha((unsigned char)*text) || text_starts_with(text, "0x") ? "" : "'", text);
    size_t length = strlen(cell), room = 2 * length + 2;

    if (strpbrk(cell, ",;\"\t"))
        buf_extend(out, csv_write(buf_reserve(out, room), room, cell, length));
    else
        buf_puts(out, cell);
    free(cell);
}
