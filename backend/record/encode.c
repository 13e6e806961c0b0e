#include "record/codec.h"

#include "record/format.h"

#include <stdlib.h>
#include <string.h>

void codec_predict(struct sample_table *table, size_t column_index, uint64_t *scratch)
{
    struct sample_column *column = table->columns.items[column_index];

    if (column->type == TYPE_COUNTER) {
        const struct sample_column *delta = table->columns.items[column_index + 1];

        for (size_t row = 0; row < table->rows; row++) {
            scratch[row] = column->values[row].number;
            column->values[row].number += delta->values[row].number;
        }
    } else if (column->type == TYPE_DELTA) {
        const struct sample_column *counter = table->columns.items[column_index - 1];

        for (size_t row = 0; row < table->rows; row++)
            column->values[row].number =
                column->states[row] == VALUE_KNOWN ? counter->values[row].number - scratch[row] : 0;
    }
}

bool codec_fits(const struct sample_tables *sample)
{
    size_t rows = 0, cells = 0;

    vec_each (const struct sample_table *, table, &sample->tables) {
        rows += table->rows;
        cells += table->rows * table->columns.count;
    }
    return rows <= ROWS_LIMIT && cells <= CELLS_IN_SAMPLE_LIMIT;
}

static void write_schema(const struct sample_tables *sample, struct buf *out)
{
    buf_add_varint(out, sample->tables.count);
    vec_each (const struct sample_table *, table, &sample->tables) {
        buf_add_string(out, table->name);
        buf_add_varint(out, table->columns.count);
        vec_each (const struct sample_column *, column, &table->columns) {
            buf_add_string(out, column->name);
            buf_add_u8(out, column->type);
            buf_add_u8(out, column->key);
        }
    }
}

/* Rows that stay keep their order, and new ones have higher ids than any old one. */
static size_t find_edits(const struct sample_table *old, const struct sample_table *next,
                         struct row_edit *edits)
{
    size_t count = 0, from = 0, to = 0;
    uint64_t newest = 0;

    for (size_t row = 0; row < old->rows; row++)
        newest = old->ids[row] > newest ? old->ids[row] : newest;
    while (from < old->rows || to < next->rows) {
        struct row_edit edit = {0};

        for (; from < old->rows && to < next->rows && old->ids[from] == next->ids[to]; from++, to++)
            edit.keep++;
        for (; to < next->rows && next->ids[to] > newest; to++)
            edit.add++;
        for (; from < old->rows && (to == next->rows || old->ids[from] != next->ids[to]); from++)
            edit.drop++;
        for (; from == old->rows && to < next->rows; to++)
            edit.add++;
        edits[count++] = edit;
    }
    return count;
}

static void write_edits(struct sample_table *previous, const struct sample_table *next, struct buf *out)
{
    struct row_edit *edits = mem_resize(NULL, previous->rows + next->rows, sizeof(*edits));
    size_t count = find_edits(previous, next, edits);

    buf_add_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        buf_add_varint(out, edits[i].keep);
        buf_add_varint(out, edits[i].drop);
        buf_add_varint(out, edits[i].add);
    }
    sample_table_edit_rows(previous, edits, count);
    if (next->rows)
        memcpy(previous->ids, next->ids, next->rows * sizeof(*next->ids));
    free(edits);
}

/* The rows of a column that differ. */
struct cell_changes {
    struct sample_column *previous;
    const struct sample_column *next;
    size_t *rows, count;
};

static bool same_text(const struct shared_text *left, const struct shared_text *right)
{
    return left == right || (left && right && strcmp(left->marked, right->marked) == 0);
}

static void find_changes(struct cell_changes *changes, size_t rows)
{
    const struct sample_column *old = changes->previous, *next = changes->next;

    if (!rows || (memcmp(old->states, next->states, rows) == 0 &&
                  memcmp(old->values, next->values, rows * sizeof(*old->values)) == 0))
        return;
    for (size_t row = 0; row < rows; row++) {
        if (old->states[row] != next->states[row] ||
            (sample_column_is_text(next) ? !same_text(old->values[row].text, next->values[row].text)
                                         : old->values[row].number != next->values[row].number))
            changes->rows[changes->count++] = row;
    }
}

static void write_texts(const struct cell_changes *changes, struct buf *out)
{
    const struct shared_text *last = NULL;

    for (size_t i = 0; i < changes->count; i++) {
        const struct shared_text *text = changes->next->values[changes->rows[i]].text;

        if (!text)
            continue;
        if (same_text(text, changes->previous->values[changes->rows[i]].text)) {
            buf_add_varint(out, TEXT_UNCHANGED);
        } else if (same_text(text, last)) {
            buf_add_varint(out, TEXT_AS_LAST_LISTED);
        } else {
            buf_add_varint(out, TEXT_LITERAL + strlen(text->marked));
            buf_puts(out, text->marked);
        }
        last = text;
    }
}

static uint64_t residual(const struct cell_changes *changes, size_t i)
{
    return changes->next->values[changes->rows[i]].number -
           changes->previous->values[changes->rows[i]].number;
}

static unsigned bits_in(uint64_t number)
{
    return 64 - (unsigned)__builtin_clzll(((int64_t)number < 0 ? ~number : number) | 1);
}

static void write_numbers(const struct cell_changes *changes, struct buf *out)
{
    size_t plain_bits = 0, chained_bits = 0;

    for (size_t i = 0; i < changes->count; i++) {
        plain_bits += bits_in(residual(changes, i));
        chained_bits += bits_in(residual(changes, i) - (i ? residual(changes, i - 1) : 0));
    }
    bool chained = chained_bits < plain_bits;

    buf_add_u8(out, chained ? NUMBERS_CHAINED : NUMBERS_PLAIN);
    for (size_t i = 0; i < changes->count; i++)
        buf_add_zigzag(out, (int64_t)(residual(changes, i) - (chained && i ? residual(changes, i - 1) : 0)));
}

static void write_changes(const struct cell_changes *changes, struct buf *out)
{
    const size_t *rows = changes->rows;

    buf_add_varint(out, changes->count);
    if (!changes->count)
        return;
    for (size_t i = 0; i < changes->count; i++)
        buf_add_varint(out, i ? rows[i] - rows[i - 1] - 1 : rows[i]);
    char *states = buf_reserve(out, changes->count);

    for (size_t i = 0; i < changes->count; i++)
        states[i] = (char)changes->next->states[rows[i]];
    buf_extend(out, changes->count);
    (sample_column_is_text(changes->next) ? write_texts : write_numbers)(changes, out);
    for (size_t i = 0; i < changes->count; i++)
        sample_column_set(changes->previous, rows[i], changes->next->states[rows[i]],
                          changes->next->values[rows[i]]);
}

static bool is_same_version(const struct sample_table *previous, const struct sample_table *next,
                            size_t index)
{
    const struct sample_column *old = previous->columns.items[index], *now = next->columns.items[index];

    return old->version && old->version == now->version;
}

static bool is_all_zero(const struct sample_column *column, size_t rows)
{
    return !rows || (!column->values[0].number &&
                     memcmp(column->values, column->values + 1, (rows - 1) * sizeof(*column->values)) == 0);
}

/* Whether there is sure to be nothing to write, as for most columns in most samples. A counter is predicted
 * from its delta, so the two stand together. */
static bool is_at_rest(const struct sample_table *previous, const struct sample_table *next, size_t index)
{
    const struct sample_column *column = next->columns.items[index];

    return is_same_version(previous, next, index) &&
           (column->type != TYPE_COUNTER || (is_same_version(previous, next, index + 1) &&
                                             is_all_zero(previous->columns.items[index + 1], next->rows)));
}

static void write_table(struct sample_table *previous, const struct sample_table *next, struct buf *out)
{
    size_t *rows = mem_resize(NULL, next->rows, sizeof(*rows));
    uint64_t *scratch = mem_resize(NULL, next->rows, sizeof(*scratch));
    bool at_rest = false;

    write_edits(previous, next, out);
    for (size_t i = 0; i < next->columns.count; i++) {
        struct cell_changes changes = {previous->columns.items[i], next->columns.items[i], rows, 0};

        if (changes.next->type != TYPE_DELTA)
            at_rest = is_at_rest(previous, next, i);
        if (!at_rest) {
            codec_predict(previous, i, scratch);
            find_changes(&changes, next->rows);
        }
        write_changes(&changes, out);
        changes.previous->version = changes.next->version;
    }
    free(rows);
    free(scratch);
}

/* A sample of format 1 has no ended jobs. Its reports need its ports too, so all of it is the summary. */
size_t codec_summary_tables(const struct sample_tables *sample)
{
    size_t count = 0;
    bool has_ended = false;

    vec_each (const struct sample_table *, table, &sample->tables) {
        enum kind kind = schema_find_kind(table->name);
        count = kind_table[kind].summary ? table_at + 1 : count;
        has_ended |= kind == KIND_ENDED;
    }
    return has_ended ? count : sample->tables.count;
}

size_t codec_encode(struct sample_tables *previous, const struct sample_tables *next, bool key,
                    struct buf *out)
{
    size_t start = out->length, summary_tables = codec_summary_tables(next), summary_end = start;

    if (key) {
        sample_tables_copy_schema(previous, next);
        write_schema(next, out);
    }
    for (size_t i = 0; i < next->tables.count; i++) {
        write_table(previous->tables.items[i], next->tables.items[i], out);
        summary_end = i < summary_tables ? out->length : summary_end;
    }
    return summary_end - start;
}
