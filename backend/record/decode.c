/* Every count here comes from a file: each is checked against a limit before anything is allocated for it. */
#include "record/codec.h"

#include "model/update.h"
#include "record/format.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A value with its state; and what a model keeps for a row beside its values. */
    CELL_BYTES = 9,
    ROW_BYTES = 160,
};

struct decoding {
    struct cursor in;
    /* What the tables so far hold. */
    size_t rows, cells, bytes;
    struct codec_budget *budget;
};

static void check_budget(struct decoding *decoding)
{
    struct codec_budget *budget = decoding->budget;

    budget->exceeded |= decoding->bytes + budget->text_bytes > budget->allowed;
    decoding->in.failed |= budget->exceeded;
}

/* A model has every field of the kind, however few the file has. */
static size_t row_bytes(const struct sample_table *table)
{
    size_t cells = table->columns.count;

    for (const enum field *field = schema_stored_fields(schema_find_kind(table->name)); *field; field++)
        cells++;
    return ROW_BYTES + cells * CELL_BYTES;
}

static size_t read_count(struct cursor *in, size_t limit)
{
    uint64_t count = cursor_varint(in);

    in->failed |= count > limit;
    return in->failed ? 0 : (size_t)count;
}

static void read_columns(struct sample_table *table, struct cursor *in)
{
    char name[NAME_BYTES_LIMIT + 1];
    bool after_counter = false;

    for (size_t count = read_count(in, COLUMNS_LIMIT); count && !in->failed; count--) {
        cursor_string(in, name, sizeof(name));
        uint8_t type = cursor_u8(in);

        sample_table_add_column(table, name, type, cursor_u8(in) & 1);
        in->failed |= after_counter != (type == TYPE_DELTA);
        after_counter = type == TYPE_COUNTER;
    }
    in->failed |= after_counter;
}

static void read_schema(struct sample_tables *sample, struct cursor *in)
{
    char name[NAME_BYTES_LIMIT + 1];

    sample_tables_free(sample);
    for (size_t count = read_count(in, TABLES_LIMIT); count && !in->failed; count--)
        read_columns(sample_tables_add(sample, cursor_string(in, name, sizeof(name))), in);
}

static void number_new_rows(struct sample_table *table)
{
    for (size_t row = 0; row < table->rows; row++) {
        if (!table->ids[row])
            table->ids[row] = ++table->last_id;
    }
}

static void read_edits(struct sample_table *table, struct decoding *decoding)
{
    struct cursor *in = &decoding->in;
    size_t count = read_count(in, in->left / 3 < ROWS_LIMIT ? in->left / 3 : ROWS_LIMIT), used = 0, rows = 0,
           added = 0;
    struct row_edit *edits = mem_new(count, sizeof(*edits));

    for (struct row_edit *edit = edits; edit < edits + count; edit++) {
        edit->keep = read_count(in, ROWS_LIMIT);
        edit->drop = read_count(in, ROWS_LIMIT);
        edit->add = read_count(in, ROWS_LIMIT);
        used += edit->keep + edit->drop;
        rows += edit->keep + edit->add;
        added += edit->add;
    }
    decoding->rows += rows;
    decoding->cells += rows * table->columns.count;
    /* Each added row, but a table's only one, has a key that takes at least a byte. */
    in->failed |= used != table->rows || added > in->left + 1 || decoding->rows > ROWS_LIMIT ||
                  decoding->cells > CELLS_IN_SAMPLE_LIMIT;
    decoding->bytes += in->failed ? 0 : rows * row_bytes(table);
    check_budget(decoding);
    if (!in->failed) {
        sample_table_edit_rows(table, edits, count);
        number_new_rows(table);
    }
    free(edits);
}

/* Returns a text that the caller releases, or NULL with the cursor failed. */
static struct shared_text *read_text(const struct sample_column *column, size_t row, struct shared_text *last,
                                     struct cursor *in)
{
    size_t tag = read_count(in, TEXT_LITERAL + UPDATE_TEXT_LIMIT);

    if (tag < TEXT_LITERAL) {
        struct shared_text *known = tag == TEXT_UNCHANGED ? column->values[row].text : last;

        in->failed |= !known;
        return shared_text_hold(known);
    }
    const char *bytes = cursor_bytes(in, tag - TEXT_LITERAL);
    char *copy = bytes ? mem_strndup(bytes, tag - TEXT_LITERAL) : NULL;
    struct shared_text *text = copy ? shared_text_new(copy, column->type == TYPE_PHRASE) : NULL;

    free(copy);
    return text;
}

static void read_texts(struct sample_column *column, const size_t *rows, const uint8_t *states, size_t count,
                       struct decoding *decoding)
{
    struct cursor *in = &decoding->in;
    struct shared_text *last = NULL;

    for (size_t i = 0; i < count && !in->failed; i++) {
        struct shared_text *text = state_has_value(states[i]) ? read_text(column, rows[i], last, in) : NULL;

        sample_column_set(column, rows[i], states[i], (union datum){.text = text});
        decoding->budget->text_bytes += text ? strlen(text->plain) : 0;
        check_budget(decoding);
        last = text ? text : last;
        shared_text_release(text);
    }
}

static void read_numbers(struct sample_column *column, const size_t *rows, const uint8_t *states,
                         size_t count, struct cursor *in)
{
    bool chained = read_count(in, NUMBERS_CHAINED) == NUMBERS_CHAINED;
    uint64_t residual = 0;

    for (size_t i = 0; i < count; i++) {
        residual = (uint64_t)cursor_zigzag(in) + (chained ? residual : 0);
        column->values[rows[i]].number += residual;
        column->states[rows[i]] = states[i];
    }
}

static void read_changes(struct sample_column *column, size_t row_count, size_t *rows,
                         struct decoding *decoding)
{
    struct cursor *in = &decoding->in;
    size_t count = read_count(in, row_count);

    for (size_t i = 0; i < count; i++) {
        rows[i] = read_count(in, row_count) + (i ? rows[i - 1] + 1 : 0);
        in->failed |= rows[i] >= row_count;
    }
    const uint8_t *states = cursor_bytes(in, count);

    if (count && states && sample_column_is_text(column))
        read_texts(column, rows, states, count, decoding);
    else if (count && states)
        read_numbers(column, rows, states, count, in);
}

static void read_table(struct sample_table *table, struct decoding *decoding)
{
    read_edits(table, decoding);
    size_t *rows = mem_resize(NULL, table->rows, sizeof(*rows));
    uint64_t *scratch = mem_new(table->rows, sizeof(*scratch));

    for (size_t i = 0; i < table->columns.count && !decoding->in.failed; i++) {
        codec_predict(table, i, scratch);
        read_changes(table->columns.items[i], table->rows, rows, decoding);
    }
    free(rows);
    free(scratch);
}

bool codec_decode(struct sample_tables *sample, bool key, bool only_summary, const void *payload,
                  size_t length, struct codec_budget *budget)
{
    struct decoding decoding = {.in = cursor_over(payload, length), .budget = budget};

    if (key)
        read_schema(sample, &decoding.in);
    for (size_t i = 0; i < sample->tables.count && !decoding.in.failed && (decoding.in.left || !only_summary);
         i++)
        read_table(sample->tables.items[i], &decoding);
    return !decoding.in.failed && decoding.in.left == 0;
}
