/* Between a model and a sample. */
#include "record/sample_tables.h"

#include "model/storage.h"
#include "model/update.h"

#include <stdlib.h>
#include <string.h>

/* The kinds of the summary come first. */
static enum kind kind_at(size_t index)
{
    for (int summary = 1; summary >= 0; summary--)
        for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++)
            if (kind_table[kind].summary == summary && index-- == 0)
                return kind;
    return KIND_NONE;
}

static void describe_model(struct sample_tables *sample)
{
    sample->borrowed = true;
    for (enum kind kind; (kind = kind_at(sample->tables.count));) {
        struct sample_table *table = sample_tables_add(sample, kind_table[kind].id);

        for (const enum field *field = schema_stored_fields(kind); *field; field++) {
            const struct field_spec *spec = &field_table[*field];

            sample_table_add_column(table, spec->name, (uint8_t)spec->type, spec->key);
        }
    }
}

void sample_tables_from_model(struct sample_tables *sample, const struct model *model)
{

    if (!sample->tables.count)
        describe_model(sample);
    vec_each (struct sample_table *, table, &sample->tables) {
        enum kind kind = kind_at(table_at);
        const enum field *field = schema_stored_fields(kind);

        /* It changes no value, and after a commit it has nothing to do. */
        storage_arrange((struct model *)model, kind);
        table->rows = model->kinds[kind].count;
        table->ids = model->kinds[kind].serials;
        vec_each (struct sample_column *, column, &table->columns) {
            const struct field_store *store = &model->fields[*field++];

            column->states = store->states;
            column->values = store->values;
            column->version = store->version;
        }
    }
}

/* The table's column for each field of a kind, or NULL. */
struct column_binding {
    enum kind kind;
    const struct sample_column *columns[FIELD_COUNT];
};

static void bind_columns(const struct sample_table *table, struct column_binding *binding)
{
    vec_each (const struct sample_column *, column, &table->columns) {
        enum field field = schema_find_field(binding->kind, column->name);

        /* Texts are alike but for how they are anonymized; a number of another type would be misread. */
        if (field && schema_is_stored(field) &&
            (schema_is_text(field) ? sample_column_is_text(column) : column->type == field_table[field].type))
            binding->columns[field] = column;
    }
}

/* NULL if the sample's row lacks a part of its key. */
static struct row *restore_row(const struct column_binding *binding, size_t index, struct model *model)
{
    struct key key = {0};
    size_t texts = 0, numbers = 0;

    for (const enum field *field = schema_fields(binding->kind); field_table[*field].key; field++) {
        const struct sample_column *column = binding->columns[*field];

        if (!column || column->states[index] != VALUE_KNOWN)
            return NULL;
        if (schema_is_text(*field))
            key.text[texts++] = column->values[index].text->plain;
        else
            key.number[numbers++] = column->values[index].number;
    }

    /* A thinned frame's findings are newer than its lists of their members. */
    const struct row *finding =
        kind_table[binding->kind].parent == KIND_FINDING
            ? model_find(model, KIND_FINDING, KEY(.text = {key.text[0]}, .number = {key.number[0]}))
            : NULL;

    if (kind_table[binding->kind].parent == KIND_FINDING && (!finding || finding->marked))
        return NULL;
    return update_row(model, binding->kind, &key);
}

enum {
    NO_ROW = -1
};

/* `places` has the model's index for each of the sample's rows. */
static void restore_field(struct field_store *store, const struct sample_column *column,
                          const int32_t *places, size_t rows)
{
    for (size_t index = 0; index < rows; index++) {
        if (places[index] != NO_ROW)
            storage_put(store, (size_t)places[index], column ? column->states[index] : VALUE_UNKNOWN,
                        column ? column->values[index] : (union datum){0});
    }
}

static bool is_same_column(const struct field_store *store, const struct sample_column *column, size_t rows)
{
    return memcmp(store->states, column->states, rows) == 0 &&
           memcmp(store->values, column->values, rows * sizeof(*column->values)) == 0;
}

/* Whether the model has the table's rows already, at the same indexes, as it has from one sample to the next.
 */
static bool has_rows(struct model *model, const struct sample_table *table, enum kind kind)
{
    struct column_binding binding = {.kind = kind};

    if (!table->rows || model_count(model, kind) != table->rows)
        return false;
    bind_columns(table, &binding);
    storage_arrange(model, kind);
    for (const enum field *field = schema_fields(kind); field_table[*field].key; field++) {
        const struct sample_column *column = binding.columns[*field];
        const struct field_store *store = &model->fields[*field];

        if (!column || memcmp(store->states, column->states, table->rows) != 0 ||
            (!store->is_text && !is_same_column(store, column, table->rows)))
            return false;
        for (size_t row = 0; store->is_text && row < table->rows; row++)
            if (strcmp(store->values[row].text->plain, column->values[row].text->plain) != 0)
                return false;
    }
    return true;
}

static void restore_table(const struct sample_table *table, enum kind kind, bool in_place,
                          struct model *model)
{
    struct column_binding binding = {.kind = kind};
    int32_t *places = mem_resize(NULL, table->rows, sizeof(*places));

    bind_columns(table, &binding);
    for (size_t index = 0; index < table->rows; index++) {
        const struct row *row = in_place ? NULL : restore_row(&binding, index, model);

        places[index] = in_place ? (int32_t)index : row ? (int32_t)row->index : NO_ROW;
    }
    for (const enum field *field = schema_stored_fields(kind); *field; field++) {
        const struct sample_column *column = binding.columns[*field];

        if (!field_table[*field].key &&
            !(in_place && column && is_same_column(&model->fields[*field], column, table->rows)))
            restore_field(&model->fields[*field], column, places, table->rows);
    }
    free(places);
}

void sample_tables_to_model(const struct sample_tables *sample, struct model *model)
{
    const struct sample_table *in_place[KIND_COUNT] = {0};

    vec_each (const struct sample_table *, table, &sample->tables) {
        enum kind kind = schema_find_kind(table->name);

        in_place[kind] = kind && has_rows(model, table, kind) ? table : NULL;
    }
    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++)
        if (!in_place[kind])
            update_mark(model, NULL, kind);
    vec_each (const struct sample_table *, table, &sample->tables) {
        enum kind kind = schema_find_kind(table->name);

        if (kind)
            restore_table(table, kind, in_place[kind] == table, model);
    }
    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++)
        if (!in_place[kind])
            update_sweep(model, NULL, kind);
    model_free_removed(model);
}
