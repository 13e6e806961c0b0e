#include "record/sample_tables.h"

#include "base/mem.h"

#include <stdlib.h>
#include <string.h>

static void release_texts(struct sample_column *column, size_t first, size_t count)
{
    for (size_t row = first; sample_column_is_text(column) && row < first + count; row++)
        shared_text_release(column->values[row].text);
}

static void free_rows(struct sample_table *table)
{
    vec_each (struct sample_column *, column, &table->columns) {
        release_texts(column, 0, table->rows);
        free(column->states);
        free(column->values);
    }
    free(table->ids);
}

void sample_tables_free(struct sample_tables *sample)
{
    vec_each (struct sample_table *, table, &sample->tables) {
        if (!sample->borrowed)
            free_rows(table);
        vec_each (struct sample_column *, column, &table->columns)
            free(column->name);
        vec_free_all(&table->columns);
        free(table->name);
    }
    vec_free_all(&sample->tables);
    sample->borrowed = false;
}

struct sample_table *sample_tables_add(struct sample_tables *sample, const char *name)
{
    struct sample_table *table = mem_new(1, sizeof(*table));

    table->name = mem_strdup(name);
    vec_push(&sample->tables, table);
    return table;
}

void sample_table_add_column(struct sample_table *table, const char *name, uint8_t type, bool key)
{
    struct sample_column *column = mem_new(1, sizeof(*column));

    *column = (struct sample_column){.name = mem_strdup(name), .type = type, .key = key};
    vec_push(&table->columns, column);
}

void sample_tables_copy_schema(struct sample_tables *sample, const struct sample_tables *other)
{
    sample_tables_free(sample);
    vec_each (const struct sample_table *, original, &other->tables) {
        struct sample_table *table = sample_tables_add(sample, original->name);

        vec_each (const struct sample_column *, column, &original->columns)
            sample_table_add_column(table, column->name, column->type, column->key);
    }
}

void sample_table_set_rows(struct sample_table *table, size_t rows)
{
    size_t kept = rows < table->rows ? rows : table->rows;

    if (rows != table->rows)
        sample_table_edit_rows(table, &(struct row_edit){kept, table->rows - kept, rows - kept}, 1);
}

/* Returns the edited copy of an array, and frees the old one. */
static void *edit_array(void *old, size_t item_size, size_t rows, const struct row_edit *edits, size_t count)
{
    char *edited = mem_new(rows, item_size);
    size_t from = 0, to = 0;

    for (const struct row_edit *edit = edits; edit < edits + count; edit++) {
        if (edit->keep)
            memcpy(edited + to * item_size, (char *)old + from * item_size, edit->keep * item_size);
        from += edit->keep + edit->drop;
        to += edit->keep + edit->add;
    }
    free(old);
    return edited;
}

void sample_table_edit_rows(struct sample_table *table, const struct row_edit *edits, size_t count)
{
    size_t rows = 0;

    if (count == 0 || (count == 1 && !edits->drop && !edits->add))
        return;
    for (size_t i = 0; i < count; i++)
        rows += edits[i].keep + edits[i].add;
    vec_each (struct sample_column *, column, &table->columns) {
        for (size_t i = 0, from = 0; i < count; i++) {
            release_texts(column, from + edits[i].keep, edits[i].drop);
            from += edits[i].keep + edits[i].drop;
        }
        column->states = edit_array(column->states, sizeof(*column->states), rows, edits, count);
        column->values = edit_array(column->values, sizeof(*column->values), rows, edits, count);
        column->version = 0;
    }
    table->ids = edit_array(table->ids, sizeof(*table->ids), rows, edits, count);
    table->rows = rows;
}

void sample_column_set(struct sample_column *column, size_t row, uint8_t state, union datum value)
{
    if (sample_column_is_text(column)) {
        shared_text_hold(value.text);
        shared_text_release(column->values[row].text);
    }
    column->states[row] = state;
    column->values[row] = value;
}

static void copy_column(struct sample_column *copy, const struct sample_column *column, size_t rows)
{
    if (!rows || (copy->version == column->version && copy->version))
        return;
    copy->version = column->version;
    /* Many columns stay empty. Left unwritten, their pages take no memory. */
    if (memcmp(copy->states, column->states, rows) != 0)
        memcpy(copy->states, column->states, rows);
    if (!sample_column_is_text(column)) {
        if (memcmp(copy->values, column->values, rows * sizeof(*column->values)) != 0)
            memcpy(copy->values, column->values, rows * sizeof(*column->values));
        return;
    }
    for (size_t row = 0; row < rows; row++)
        if (copy->values[row].text != column->values[row].text)
            sample_column_set(copy, row, column->states[row], column->values[row]);
}

void sample_tables_copy(struct sample_tables *copy, const struct sample_tables *sample)
{
    if (!copy->tables.count)
        sample_tables_copy_schema(copy, sample);
    vec_each (const struct sample_table *, table, &sample->tables) {
        struct sample_table *own = copy->tables.items[table_at];

        sample_table_set_rows(own, table->rows);
        if (table->rows)
            memcpy(own->ids, table->ids, table->rows * sizeof(*table->ids));
        vec_each (const struct sample_column *, column, &table->columns)
            copy_column(own->columns.items[column_at], column, table->rows);
    }
}
