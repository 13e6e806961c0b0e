/* Sheets as people save them: CSV with commas, semicolons or tabs, and whatever stands above the header. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

enum {
    SHEET_BYTES_LIMIT = 64 << 20,
    SHEET_COLUMNS_LIMIT = 16,
};

/* The cells are trimmed, and last until it returns. */
typedef bool sheet_row_handler(void *context, const struct vec *cells, size_t line, struct error *error);

/* Gives each row that is not empty. With `one_line` a quote that stays open ends with its line. An error is
 * prefixed with its line. */
bool sheet_split(const struct buf *text, char separator, bool one_line, sheet_row_handler *take,
                 void *context, struct error *error);

struct sheet_column {
    /* Its headings, with spaces between, in lower case and with only their letters. A heading that two
     * columns have goes first to the earlier one. */
    const char *headings;
    bool required;
};

/* Finds the header, which may come again further down, and gives `take` each other row with a clean cell for
 * each of the columns. `wanted` names them for the message that there is no header. */
bool sheet_read(const struct buf *text, const struct sheet_column *columns, size_t count, const char *wanted,
                sheet_row_handler *take, void *context, struct error *error);

/* Appends a cell that a spreadsheet takes as text, and sheet_read as it was. */
void sheet_add_text(struct buf *out, const char *text);
