/* A frame's payload: the changes that turn one sample into the next. A key frame starts from nothing, and
 * names the tables and columns. */
#pragma once

#include "base/buf.h"
#include "record/sample_tables.h"

/* Appends the changes, and makes `previous` equal to `next`. Unless `key` is set, the two have the same
 * columns. Returns how many of the bytes are the summary: the tables that reports read in every sample. */
size_t codec_encode(struct sample_tables *previous, const struct sample_tables *next, bool key,
                    struct buf *out);

/* What decoding may cost in memory, for the sample and for a model of it. */
struct codec_budget {
    size_t allowed;
    /* The text since the key frame, counted for every row that has it. */
    size_t text_bytes;
    bool exceeded;
};

/* Applies the changes; with only the summary, to its tables alone. After a failure the sample can only be
 * freed, or given a key frame. */
bool codec_decode(struct sample_tables *sample, bool key, bool only_summary, const void *payload,
                  size_t length, struct codec_budget *budget);
/* Whether a reader would accept a sample of this size. */
bool codec_fits(const struct sample_tables *sample);
/* How many of its first tables are the summary. */
size_t codec_summary_tables(const struct sample_tables *sample);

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
void codec_predict(struct sample_table *table, size_t column_index, uint64_t *scratch);
