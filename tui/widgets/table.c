#include "widgets/table.h"

#include "base/text.h"
#include "base/units.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    PREFETCH_ROWS = 12
};

size_t table_find_column(const struct table *table, const char *name)
{
    size_t index = 0;

    while (index < table->column_count && strcasecmp(table->columns[index].name, name) != 0)
        index++;
    return index;
}

static void add_column(struct table *table, struct column column)
{
    table->columns = mem_resize(table->columns, table->column_count + 1, sizeof(column));
    table->columns[table->column_count++] = column;
}

static bool shows_field(const struct table *table, enum field field)
{
    for (size_t i = 0; i < table->own_count; i++)
        if (table->columns[i].field == field)
            return true;
    return false;
}

static void add_field_columns(struct table *table)
{
    for (const enum field *field = schema_fields(table->spec->kind); *field; field++) {
        const struct field_spec *spec = &field_table[*field];
        const char *name = spec->name + (text_starts_with(spec->name, "counters.") ? strlen("counters.") : 0);

        if (spec->hidden || spec->type == TYPE_DELTA || table_find_column(table, name) < table->column_count)
            continue;
        add_column(table, (struct column){.name = name,
                                          .title = name,
                                          .field = *field,
                                          .off = true,
                                          .alias = shows_field(table, *field),
                                          .min_width = schema_is_text(*field) ? 16 : 0,
                                          .descending = !schema_is_text(*field)});
    }
}

struct table *table_new(const struct table_spec *spec)
{
    struct table *table = mem_new(1, sizeof(*table));

    table->spec = spec;
    table->memo = spec->memo ? mem_new(1, spec->memo->size) : NULL;
    for (const struct column *column = spec->columns; column->name; column++)
        add_column(table, *column);
    table->own_count = table->column_count;
    if (spec->kind)
        add_field_columns(table);
    table->sort = spec->sort ? table_find_column(table, spec->sort) : 0;
    table->states = mem_new(table->column_count, sizeof(*table->states));
    return table;
}

void table_free(struct table *table)
{
    if (!table)
        return;
    if (table->memo)
        table->spec->memo->free(table->memo);
    free(table->memo);
    table_clear_tags(table);
    map_free(&table->toggled, NULL);
    row_ref_set(&table->selected, NULL);
    ranking_free(&table->ranking);
    filter_free(table->filter);
    free(table->filter_text);
    free(table->items);
    free(table->states);
    free(table->columns);
    free(table);
}

struct item *table_add(struct table *table, const struct row *row)
{
    if (table->item_count == table->item_capacity) {
        table->item_capacity = table->item_capacity * 2 + 64;
        table->items = mem_resize(table->items, table->item_capacity, sizeof(*table->items));
    }
    table->items[table->item_count] = (struct item){.row = row};
    return &table->items[table->item_count++];
}

static void drop_list(struct table *table)
{
    table->item_count = table->ranking.count = 0;
    table->listed = table->ranked = false;
}

void table_invalidate(struct table *table)
{
    drop_list(table);
    table->model = NULL;
}

bool table_sorts_descending(const struct table *table)
{
    return table->columns[table->sort].descending != table->inverted;
}

static void rank_items(struct table *table)
{
    const struct column *column = &table->columns[table->sort];
    bool by_text = column_is_text(column);
    struct buf scratch = {0};

    ranking_reset(&table->ranking, table->item_count,
                  column->listed_order ? table->inverted : table_sorts_descending(table));
    for (size_t i = 0; i < table->item_count; i++) {
        const struct item *item = &table->items[i];
        double number;

        /* A pass over 100,000 rows mostly waits for memory. */
        if (i + PREFETCH_ROWS < table->item_count)
            __builtin_prefetch(item[PREFETCH_ROWS].row);
        if (table->filter && !filter_matches(table->filter, item))
            continue;
        if (column->listed_order)
            ranking_add_number(&table->ranking, i, (double)i);
        else if (column->order)
            ranking_add_number(&table->ranking, i, column->order(item));
        else if (by_text)
            ranking_add_text(&table->ranking, i, column_text(column, item, &scratch));
        else
            ranking_add_number(&table->ranking, i, column_number(column, item, &number) ? number : NAN);
    }
    buf_free(&scratch);
    table->ranked = true;
}

static bool find_selected(struct table *table, size_t *position)
{
    const struct row *row = row_ref_find(&table->selected, table->model);
    size_t found = table->item_count;

    for (size_t i = 0; row && i < table->item_count; i++)
        if (table->items[i].row == row &&
            (found == table->item_count || table->items[i].path == table->selected_path))
            found = i;
    return ranking_find(&table->ranking, found, position);
}

static void put_cursor(struct table *table, size_t position)
{
    const struct item *item = position < table_count(table) ? table_at(table, position) : NULL;

    row_ref_set(&table->selected, item ? item->row : NULL);
    table->selected_path = item ? item->path : 0;
    table->cursor = position;
    table->lost = false;
}

/* The row keeps its line on the screen, unless the top of the list was in view. */
static void follow_selected(struct table *table)
{
    size_t line = table->cursor > table->top ? table->cursor - table->top : 0;

    table->lost = !find_selected(table, &table->cursor);
    if (table->top > 0)
        table->top = table->cursor > line ? table->cursor - line : 0;
}

static void place_selection(struct table *table, bool follow_top)
{
    bool at_head_of_log = table->spec->log && table->cursor == 0;

    follow_selected(table);
    if (!table->selected.kind || at_head_of_log || (follow_top && !table->chosen && !table->lost))
        put_cursor(table, 0);
}

static void list_items(struct table *table)
{
    if (table->spec->list) {
        table->spec->list(table, table->model);
    } else {
        model_each (row, table->model, table->spec->kind)
            table_add(table, row);
    }
    table->listed = true;
}

void table_update(struct table *table, const struct model *model, bool follow_top)
{
    if (table->model != model) {
        drop_list(table);
        table->model = model;
        if (table->memo)
            table->spec->memo->read(table->memo, model);
    }
    if (!table->listed)
        list_items(table);
    if (table->ranked)
        return;
    rank_items(table);
    place_selection(table, follow_top);
}

size_t table_count(const struct table *table)
{
    return table->ranking.count;
}

const struct item *table_at(struct table *table, size_t position)
{
    return &table->items[ranking_at(&table->ranking, position)];
}

const struct item *table_selected(struct table *table)
{
    return table->lost || table->cursor >= table_count(table) ? NULL : table_at(table, table->cursor);
}

void table_select(struct table *table, int64_t position)
{
    int64_t last = (int64_t)table_count(table) - 1;

    position = position > last ? last : position;
    put_cursor(table, position < 0 ? 0 : (size_t)position);
    table->chosen = true;
}

void table_select_nearest(struct table *table)
{
    bool chosen = table->chosen;

    table_select(table, (int64_t)table->cursor);
    table->chosen = chosen;
}

void table_move(struct table *table, int64_t rows)
{
    /* From a row that has gone, one step down reaches the row that closed the gap. */
    table_select(table, (int64_t)table->cursor + rows - (table->lost && rows > 0));
}

static bool passes_filter(void *context, size_t index)
{
    struct table *table = context;

    return filter_matches(table->filter, &table->items[index]);
}

bool table_set_filter(struct table *table, const char *text, struct error *error)
{
    const struct model *model = table->model;
    struct filter *filter = NULL;

    if (text[strspn(text, " ")]) {
        filter = filter_new(text, table->columns, table->column_count, table->own_count,
                            model ? model_time_ms(model) : 0, error);
        if (!filter)
            return false;
    }
    bool narrower = table->ranked && filter && table->filter && filter_narrows(filter, table->filter);
    filter_free(table->filter);
    table->filter = filter;
    mem_replace(&table->filter_text, filter ? text : NULL);
    if (narrower) {
        ranking_keep(&table->ranking, passes_filter, table);
        place_selection(table, true);
    } else {
        table->ranked = false;
        if (table->spec->tree)
            drop_list(table);
        table_update(table, model, filter != NULL);
    }
    /* The operator is looking, so the first match may take the selection. */
    if (table->lost)
        put_cursor(table, 0);
    return true;
}

void table_set_sort(struct table *table, size_t column, bool inverted)
{
    table->sort = column;
    table->inverted = inverted;
    table->ranked = false;
    if (table->model)
        table_update(table, table->model, !table->filter);
}

bool table_column_wanted(const struct table *table, size_t column)
{
    enum column_choice choice = table->states[column].choice;

    return choice == COLUMN_AUTO ? !table->columns[column].off || column == table->sort : choice == COLUMN_ON;
}

/* Text from the model is clean, so a tab cannot be part of a key. */
static char *tag_name(const struct row *row)
{
    const struct key *key = row_key(row);

    return mem_printf("%d\t%s\t%s\t%llx\t%llx", row_kind(row), key->text[0] ? key->text[0] : "",
                      key->text[1] ? key->text[1] : "", (unsigned long long)key->number[0],
                      (unsigned long long)key->number[1]);
}

static void free_tag(void *tag)
{
    if (tag)
        row_ref_set(tag, NULL);
    free(tag);
}

bool table_is_tagged(const struct table *table, const struct row *row)
{
    if (!table->tags.count)
        return false;
    char *name = tag_name(row);
    bool tagged = map_get(&table->tags, name) != NULL;
    free(name);
    return tagged;
}

void table_set_tag(struct table *table, const struct row *row, bool tagged)
{
    char *name = tag_name(row);

    free_tag(map_remove(&table->tags, name));
    if (tagged) {
        struct row_ref *ref = mem_new(1, sizeof(*ref));

        row_ref_set(ref, row);
        map_put(&table->tags, name, ref);
    }
    free(name);
}

void table_clear_tags(struct table *table)
{
    map_free(&table->tags, free_tag);
}

void table_tagged_rows(const struct table *table, const struct model *model, struct vec *rows)
{
    map_each (entry, &table->tags) {
        struct row *row = row_ref_find(entry->value, model);

        if (row)
            vec_push(rows, row);
    }
}

bool table_is_toggled(const struct table *table, uint64_t path)
{
    return table->toggled.count && map_get(&table->toggled, units_guid(path).text);
}

void table_toggle(struct table *table, uint64_t path)
{
    if (!map_remove(&table->toggled, units_guid(path).text))
        map_put(&table->toggled, units_guid(path).text, table);
    drop_list(table);
}
