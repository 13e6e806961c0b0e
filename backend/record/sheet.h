/* One sample as named tables of columns: the form in which samples are compared, stored and anonymized. A
 * sheet read from a file has that file's columns, known to this release or not. It owns all that it points
 * to, unless it shows a model. */
#pragma once

#include "base/vec.h"
#include "model/datum.h"

struct sheet_column {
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

struct sheet_table {
    char *name;
    struct vec columns;
    size_t rows;
    /* Tells the rows of one sample from those of the next. A new row's id is above all earlier ones. */
    uint64_t *ids, last_id;
};

/* Starts as {0}. */
struct sheet {
    struct vec tables;
    /* Its ids, states and values are a model's. */
    bool borrowed;
};

/* A step from one sample's rows to the next: keep some, then drop some, then add some empty ones. */
struct row_edit {
    size_t keep, drop, add;
};

static inline bool sheet_column_is_text(const struct sheet_column *column)
{
    return column->type >= TYPE_TEXT;
}

void sheet_free(struct sheet *sheet);
struct sheet_table *sheet_add_table(struct sheet *sheet, const char *name);
/* Only while the table has no rows. */
void sheet_add_column(struct sheet_table *table, const char *name, uint8_t type, bool key);
/* Replaces the sheet by one with the other's tables and columns, and no rows. */
void sheet_copy_schema(struct sheet *sheet, const struct sheet *other);
/* New rows are empty. */
void sheet_set_rows(struct sheet_table *table, size_t rows);
/* The edits must use up the table's rows exactly. Added rows have the id 0. */
void sheet_edit_rows(struct sheet_table *table, const struct row_edit *edits, size_t count);
/* Holds the value's text, if it is one, and releases what was there. */
void sheet_column_set(struct sheet_column *column, size_t row, uint8_t state, union datum value);

/* Makes the sheet show the model, without a copy: it can be read until the model next changes, and freed at
 * any time. It must be empty, or have been filled by this call from the same model. */
void sheet_from_model(struct sheet *sheet, const struct model *model);
/* Makes the model hold the sheet, less the tables and columns that this release does not know. */
void sheet_to_model(const struct sheet *sheet, struct model *model);
