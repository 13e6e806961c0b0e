/* A column of a table: what it shows of a row, and the value that sorting and filters see. Most columns only
 * name a field of the model. */
#pragma once

#include "widgets/value.h"

enum {
    COLUMN_LOWEST_PRIORITY = 9
};

/* One line of a table. */
struct item {
    const struct row *row;
    /* Tells apart the places of a row that a tree shows more than once. */
    uint64_t path;
    /* Both are the view's own. A detail's grid leaves them empty. */
    enum severity severity;
    const void *extra;
};

struct column {
    /* For filters and the remembered layout. */
    const char *name;
    const char *title;
    /* The default is the field's. */
    const char *help;

    /* The value is this field of the row, or of the row that `via` leads to. */
    enum field field;
    struct row *(*via)(const struct row *row);
    /* Or one of these gives it. `text` may build its result in the empty buffer. False and NULL are unknown.
     */
    bool (*number)(const struct item *item, double *value);
    const char *(*text)(const struct item *item, struct buf *scratch);
    /* Optional: a number that sorts as the text would, and is quicker to get. NAN is unknown. */
    double (*order)(const struct item *item);
    enum unit unit;
    /* A percent that is drawn with a bar. */
    bool bar;
    /* A severity, which is blank while all is well. */
    bool level;
    /* Optional: appends the cell as styled text. */
    void (*draw)(const struct item *item, struct buf *out);

    /* As the window narrows, the highest number goes first. 0 stays. */
    int priority;
    /* If not 0, the column may be cut down to this width. */
    int min_width;
    /* It names a host, port or link, so a cut spares the part that tells it from others. */
    bool is_name;
    /* Its text is names with commas between, and a filter may match any one. */
    bool is_list;
    /* Sorting by it starts with the largest. */
    bool descending;
    /* Sorting by it gives the order that the view lists its rows in. */
    bool listed_order;
    /* Most rows have no value, so none is a blank. */
    bool optional;
    /* Shown only when chosen. */
    bool off;
    /* Another column shows the same field, so only filters use this name. */
    bool alias;
};

bool column_is_text(const struct column *column);
bool column_is_choice(const struct column *column);
bool column_aligns_right(const struct column *column);
enum unit column_unit(const struct column *column);
const char *column_help(const struct column *column);

/* In a row of another kind a column shows the field of the same name, if there is one. */
enum field column_field(const struct column *column, const struct item *item);
bool column_number(const struct column *column, const struct item *item, double *value);
/* For a column of text or of choices. NULL if there is no value. */
const char *column_text(const struct column *column, const struct item *item, struct buf *scratch);
void column_draw(const struct column *column, const struct item *item, struct buf *out);
