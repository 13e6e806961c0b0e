/* Reads the summaries of a recording's samples in place, without the cost of a model. */
#pragma once

#include "record/frame_index.h"
#include "record/sample_tables.h"

struct summaries {
    struct frame_index *frames;
    struct unpacker *unpacker;
    /* Of the sample that is loaded. */
    struct place place;
    /* Its rows have the ids that they had in the sample that was loaded before. */
    bool continues;
    const struct sample_table *tables[KIND_COUNT];
    const struct sample_column *columns[FIELD_COUNT];
};

/* The index outlives it. */
struct summaries *summaries_new(struct frame_index *frames);
void summaries_free(struct summaries *summaries);
/* Past damage it takes the nearest whole sample in that direction. */
bool summaries_load(struct summaries *summaries, struct place place, int direction);

size_t summaries_rows(const struct summaries *summaries, enum kind kind);
/* The row whose first key is this text, or the first that comes after it. */
size_t summaries_search(const struct summaries *summaries, enum field key, const char *text);
/* Whether it has a value, even one that is out of date. Without one the others give 0, NULL and "". */
bool summaries_has(const struct summaries *summaries, enum field field, size_t row);
int64_t summaries_int(const struct summaries *summaries, enum field field, size_t row);
struct shared_text *summaries_text(const struct summaries *summaries, enum field field, size_t row);
const char *summaries_string(const struct summaries *summaries, enum field field, size_t row);
/* NAN unless it is known and up to date. */
double summaries_real(const struct summaries *summaries, enum field field, size_t row);
/* What these counters of a port have gained in this sample. Only samples of format 1 have ports. */
int64_t summaries_port_gain(const struct summaries *summaries, uint64_t guid, uint64_t port,
                            uint32_t counters);
/* The longest time until the next sample that is no gap. */
int64_t summaries_patience_ms(const struct summaries *summaries);
