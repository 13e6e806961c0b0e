/* The table of every view: rows of a model in the columns of a spec, filtered, sorted, tagged and selected.
 * The selection and the tags are kept as row_refs, so they stay with their rows from one sample to the next.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "term/canvas.h"
#include "widgets/filter.h"
#include "widgets/ranking.h"

struct table;

/* What a view works out once a sample, for its `list` and its columns. The table keeps it from one sample to
 * the next. */
struct memo_spec {
    /* It starts as zeroes. */
    size_t size;
    void (*read)(void *memo, const struct model *model);
    /* Frees what it holds. */
    void (*free)(void *memo);
};

struct table_spec {
    /* Its section in the remembered layout. */
    const char *name;
    /* What one row is, for counts: "port". */
    const char *noun;
    /* Every field of this kind can be a column too. KIND_NONE for rows of mixed kinds. */
    enum kind kind;
    /* Ended by one with no name. */
    const struct column *columns;
    /* Optional: calls table_add for each row. The default lists every row of the kind. */
    void (*list)(struct table *table, const struct model *model);
    /* The name of the column that it starts sorted by. The default is the first. */
    const char *sort;
    /* Optional. */
    const struct memo_spec *memo;
    /* It is listed anew for each filter, and cannot be sorted. */
    bool tree;
    /* New rows come in at the top, and a selection there stays there. */
    bool log;
    /* The names of the columns, or other fields, that `snapshot` prints. Scripts read those headings, so
     * where one differs from the column's own it follows a colon. */
    const char *printed;
};

enum column_choice {
    /* As the spec and the width have it. */
    COLUMN_AUTO,
    COLUMN_ON,
    COLUMN_OFF,
};

struct column_state {
    enum column_choice choice;
    /* Of its widest cell so far. It only grows, so that scrolling does not shake the layout. */
    int wanted_width;
    /* Some cell of it has not been blank. */
    bool filled;
    /* From the last drawing. The width is 0 if it was not shown. */
    int x, width;
};

struct table {
    const struct table_spec *spec;
    /* The spec's own columns, then one for each other field. */
    struct column *columns;
    struct column_state *states;
    size_t column_count, own_count;
    size_t sort;
    bool inverted;
    char *filter_text;
    struct filter *filter;
    /* Of struct row_ref. */
    struct map tags;
    /* For a tree: the paths that the operator has folded or unfolded. */
    struct map toggled;

    /* Good for one sample of one model. */
    const struct model *model;
    void *memo;
    struct item *items;
    size_t item_count, item_capacity;
    struct ranking ranking;
    bool listed, ranked;

    struct row_ref selected;
    uint64_t selected_path;
    /* The operator has picked the selected row. */
    bool chosen;
    /* The selected row has gone. No row takes its place until the operator moves. */
    bool lost;
    /* Positions in the sorted order. */
    size_t cursor, top;
    /* Of the last drawing, with the headings. */
    struct area area;
};

struct table *table_new(const struct table_spec *spec);
void table_free(struct table *table);
/* For a spec's `list`. The item is good until the next call. */
struct item *table_add(struct table *table, const struct row *row);

/* Call it when the rows may have changed, and table_update before any call below. */
void table_invalidate(struct table *table);
/* Lists and ranks, if that is due. With `follow_top` a selection that was never picked moves to the first
 * row, unless its row has gone. */
void table_update(struct table *table, const struct model *model, bool follow_top);

/* The rows that pass the filter. */
size_t table_count(const struct table *table);
const struct item *table_at(struct table *table, size_t position);
/* NULL if the table is empty or the selection is lost. */
const struct item *table_selected(struct table *table);
/* Clamps the position. */
void table_select(struct table *table, int64_t position);
/* Gives a lost selection to the row that is now in its place. */
void table_select_nearest(struct table *table);
void table_move(struct table *table, int64_t rows);

/* A wrong filter leaves the last one in force. */
bool table_set_filter(struct table *table, const char *text, struct error *error);
void table_set_sort(struct table *table, size_t column, bool inverted);
bool table_sorts_descending(const struct table *table);
/* The index of a column, or column_count. */
size_t table_find_column(const struct table *table, const char *name);
bool table_column_wanted(const struct table *table, size_t column);

bool table_is_tagged(const struct table *table, const struct row *row);
void table_set_tag(struct table *table, const struct row *row, bool tagged);
void table_clear_tags(struct table *table);
/* Appends the tagged rows that the model has, whatever the filter. */
void table_tagged_rows(const struct table *table, const struct model *model, struct vec *rows);

bool table_is_toggled(const struct table *table, uint64_t path);
void table_toggle(struct table *table, uint64_t path);

/* Formats only the rows that show. Without `focused` no row is marked as selected. */
void table_draw(struct table *table, struct canvas *canvas, struct area area, bool focused);
/* Selects the row, or sorts by the heading, at that cell. False if it is outside the table. */
bool table_click(struct table *table, int x, int y);
