/* Copying between a model's rows and a sheet's columns. */
#include "record/sheet.h"

#include "model/update.h"

#include <string.h>

/* Rows are turned into columns this many at a time, so that both sides stay in the cache. */
enum {
    ROWS_IN_BLOCK = 32
};

static void describe_model(struct sheet *sheet)
{
    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++) {
        struct sheet_table *table = sheet_add_table(sheet, kind_table[kind].id);

        for (size_t slot = 0; slot < layout.kinds[kind].slot_count; slot++) {
            const struct field_spec *spec = &field_table[layout.kinds[kind].stored[slot]];

            sheet_add_column(table, spec->name, (uint8_t)spec->type, spec->key);
        }
    }
}

static void capture_block(struct sheet_table *table, size_t first, struct row *const *rows, size_t count)
{
    for (size_t slot = 0; slot < table->columns.count; slot++) {
        struct column *column = table->columns.items[slot];

        for (size_t i = 0; i < count; i++) {
            if (column->cells[first + i].number != rows[i]->cells[slot].number ||
                column->states[first + i] != rows[i]->states[slot])
                column_set(column, first + i, rows[i]->states[slot], rows[i]->cells[slot]);
        }
    }
}

void sheet_from_model(struct sheet *sheet, const struct model *model)
{
    enum kind kind = KIND_NONE;

    if (!sheet->tables.count)
        describe_model(sheet);
    vec_each (struct sheet_table *, table, &sheet->tables) {
        struct row *block[ROWS_IN_BLOCK], *row = model_first(model, ++kind);

        sheet_set_rows(table, model_count(model, kind));
        for (size_t first = 0, count; row; first += count) {
            for (count = 0; row && count < ROWS_IN_BLOCK; row = row_next(row), count++) {
                block[count] = row;
                table->ids[first + count] = row->serial;
            }
            capture_block(table, first, block, count);
        }
    }
}

/* The table's column for each slot of a kind, or NULL. */
struct binding {
    enum kind kind;
    const struct column *columns[CELLS_LIMIT];
};

static void bind_columns(const struct sheet_table *table, struct binding *binding)
{
    vec_each (const struct column *, column, &table->columns) {
        enum field field = schema_find_field(binding->kind, column->name);

        /* Texts are alike but for how they are anonymized; a number of another type would be misread. */
        if (field && schema_is_stored(field) &&
            (schema_is_text(field) ? column_is_text(column) : column->type == field_table[field].type))
            binding->columns[layout.slot[field]] = column;
    }
}

/* Returns the number of key slots, or SIZE_MAX if the row lacks a part of its key. */
static size_t read_key(const struct binding *binding, size_t index, struct key *key)
{
    size_t slot = 0, texts = 0, numbers = 0;

    for (const enum field *field = schema_fields(binding->kind); field_table[*field].key; field++, slot++) {
        const struct column *column = binding->columns[slot];

        if (!column || column->states[index] != VALUE_KNOWN)
            return SIZE_MAX;
        if (schema_is_text(*field))
            key->text[texts++] = column->cells[index].text->plain;
        else
            key->number[numbers++] = column->cells[index].number;
    }
    return slot;
}

static void restore_row(const struct binding *binding, size_t index, struct model *model)
{
    const struct kind_layout *place = &layout.kinds[binding->kind];
    struct key key = {0};
    size_t slot = read_key(binding, index, &key);

    if (slot == SIZE_MAX)
        return;
    for (struct row *row = update_row(model, binding->kind, &key); slot < place->slot_count; slot++) {
        const struct column *column = binding->columns[slot];
        union cell cell = column ? column->cells[index] : (union cell){0};

        if (cell.number != row->cells[slot].number && schema_is_text(place->stored[slot])) {
            text_hold(cell.text);
            text_release(row->cells[slot].text);
        }
        row->cells[slot] = cell;
        row->states[slot] = column ? column->states[index] : VALUE_UNKNOWN;
    }
}

void sheet_to_model(const struct sheet *sheet, struct model *model)
{
    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++)
        update_mark(model, NULL, kind);
    vec_each (const struct sheet_table *, table, &sheet->tables) {
        struct binding binding = {.kind = schema_find_kind(table->name)};

        if (!binding.kind)
            continue;
        bind_columns(table, &binding);
        for (size_t index = 0; index < table->rows; index++)
            restore_row(&binding, index, model);
    }
    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++)
        update_sweep(model, NULL, kind);
    model_free_removed(model);
}
