/* One sample as named tables of columns: the form in which samples are compared, stored and anonymized. A
 * sample read from a file has that file's columns, known to this release or not. It owns all that it points
 * to, unless it shows a model. */
#pragma once

#include "base/vec.h"
#include "model/datum.h"

struct sample_column {
    char *name;
    /* An enum field_type, perhaps from a later release. */
    uint8_t type;
    bool key;
    /* One of each for every row, as in datum.h. */
    uint8_t *states;
    union datum *values;
    /* If not 0: a column that has the same version holds the same. */
    uint64_t version;
};

struct sample_table {
    char *name;
    struct vec columns;
    size_t rows;
    /* Tells the rows of one sample from those of the next. A new row's id is above all earlier ones. */
    uint64_t *ids, last_id;
};

/* Starts as {0}. */
struct sample_tables {
    struct vec tables;
    /* Its ids, states and values are a model's. */
    bool borrowed;
};

/* A step from one sample's rows to the next: keep some, then drop some, then add some empty ones. */
struct row_edit {
    size_t keep, drop, add;
};

static inline bool sample_column_is_text(const struct sample_column *column)
{
    return column->type >= TYPE_TEXT;
}

void sample_tables_free(struct sample_tables *sample);
struct sample_table *sample_tables_add(struct sample_tables *sample, const char *name);
/* Only while the table has no rows. */
void sample_table_add_column(struct sample_table *table, const char *name, uint8_t type, bool key);
/* Replaces the sample by one with the other's tables and columns, and no rows. */
void sample_tables_copy_schema(struct sample_tables *sample, const struct sample_tables *other);
/* `copy` is empty, or a copy of an earlier sample with the same columns. Only what has changed is copied. */
void sample_tables_copy(struct sample_tables *copy, const struct sample_tables *sample);
/* New rows are empty. */
void sample_table_set_rows(struct sample_table *table, size_t rows);
/* The edits must use up the table's rows exactly. Added rows have the id 0. */
void sample_table_edit_rows(struct sample_table *table, const struct row_edit *edits, size_t count);
/* Holds the value's text, if it is one, and releases what was there. */
void sample_column_set(struct sample_column *column, size_t row, uint8_t state, union datum value);

/* Makes the sample show the model, without a copy: it can be read until the model next changes, and freed at
 * any time. It must be empty, or have been filled by this call from the same model. */
void sample_tables_from_model(struct sample_tables *sample, const struct model *model);
/* Makes the model hold the sample, less the tables and columns that this release does not know. */
void sample_tables_to_model(const struct sample_tables *sample, struct model *model);
