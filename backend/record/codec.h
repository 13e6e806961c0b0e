/* A frame's payload: the changes that turn one sheet into the next. A key frame starts from nothing, and
 * names the tables and columns. */
#pragma once

#include "base/buf.h"
#include "record/sheet.h"

/* Appends the changes, and makes `previous` equal to `next`. Unless `key` is set, the two have the same
 * columns. */
void codec_encode(struct sheet *previous, const struct sheet *next, bool key, struct buf *out);
/* Applies the changes. After a failure the sheet can only be freed, or given a key frame. */
bool codec_decode(struct sheet *sheet, bool key, const void *payload, size_t length);
/* Whether a reader would accept a sample of this size. */
bool codec_fits(const struct sheet *sheet);

/* The two sides share what follows. */

enum text_tag {
    TEXT_UNCHANGED,
    TEXT_AS_LAST_LISTED,
    /* Plus the length. */
    TEXT_LITERAL,
};

enum number_mode {
    NUMBERS_PLAIN,
    /* Each is stored less the one before, for columns whose rows move together, such as clocks. */
    NUMBERS_CHAINED,
};

/* Moves a table's counter and delta columns to what a sample is expected to hold, so that only the surprises
 * are stored: a counter gains what it last gained, and a delta is what its counter has just gained. Call it
 * for each column in turn, before its changes. `scratch` holds one number a row from one call to the next. */
void codec_predict(struct sheet_table *table, size_t column_index, uint64_t *scratch);
