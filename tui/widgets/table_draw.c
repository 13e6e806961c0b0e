#include "widgets/table.h"

#include <stdlib.h>

enum {
    /* For the marks of the selection and of a tag. */
    MARGIN = 2,
    WIDEST_CELL = 160,
};

static bool sorts_by(const struct table *table, size_t column)
{
    return column == table->sort && !table->spec->tree;
}

static void add_heading(const struct table *table, size_t column, struct buf *out)
{
    buf_puts(out, table->columns[column].title);
    if (sorts_by(table, column))
        buf_puts(out, table_sorts_descending(table) ? "▼" : "▲");
}

/* Gives the styled text of each wanted column, for the headings and then each visible row. */
static struct buf *format_cells(struct table *table, size_t lines)
{
    struct buf *cells = mem_new(lines * table->column_count, sizeof(*cells));

    for (size_t column = 0; column < table->column_count; column++) {
        struct column_state *state = &table->states[column];

        for (size_t line = 0; line < lines && table_column_wanted(table, column); line++) {
            struct buf *cell = &cells[line * table->column_count + column];

            if (line == 0)
                add_heading(table, column, cell);
            else
                column_draw(&table->columns[column], table_at(table, table->top + line - 1), cell);
            state->filled |= line > 0 && cell->length > 0;
            state->wanted_width = int_clamp(styled_width(buf_text(cell)), state->wanted_width, WIDEST_CELL);
        }
    }
    return cells;
}

static int least_width(const struct table *table, size_t column)
{
    int wanted = table->states[column].wanted_width, least = table->columns[column].min_width;

    return least ? int_min(least, wanted) : wanted;
}

static int priority_of(const struct table *table, size_t column)
{
    if (sorts_by(table, column) || table->states[column].choice == COLUMN_ON)
        return 0;
    if (table->columns[column].optional && !table->states[column].filled)
        return COLUMN_LOWEST_PRIORITY;
    return table->columns[column].priority;
}

/* Shares spare width, or a lack of it, among the columns that can be cut. None grows past `stretch` times its
 * least width. Returns what is left. */
static int share_width(struct table *table, int spare, int stretch)
{
    enum {
        NARROWEST = 6
    };

    for (int before = 0; spare != before;) {
        before = spare;
        for (size_t column = 0; column < table->column_count; column++) {
            struct column_state *state = &table->states[column];
            int widest = int_min(state->wanted_width, table->columns[column].min_width * stretch);
            int step = spare > 0 ? state->width < widest : -(spare < 0 && state->width > NARROWEST);

            if (state->width && table->columns[column].min_width) {
                state->width += step;
                spare -= step;
            }
        }
    }
    return spare;
}

/* Admits columns in order of priority until one does not fit. Returns the width that is left. */
static int admit_columns(struct table *table, int room, int gap)
{
    /* Columns from this priority on are not worth cutting a text short for. */
    enum {
        EXTRAS = 6
    };

    room += gap;
    for (size_t column = 0; column < table->column_count; column++)
        table->states[column].width = 0;
    for (int priority = 0; priority <= COLUMN_LOWEST_PRIORITY; priority++) {
        if (priority == EXTRAS)
            room = share_width(table, room, 3);
        for (size_t column = 0; column < table->column_count; column++) {
            if (!table_column_wanted(table, column) || priority_of(table, column) != priority)
                continue;
            if (priority > 0 && least_width(table, column) + gap > room)
                return room;
            table->states[column].width = least_width(table, column);
            room -= least_width(table, column) + gap;
        }
    }
    return room;
}

static void lay_out(struct table *table, struct area area)
{
    int gap = area.width >= 110 ? 2 : 1, x = area.x + MARGIN, shown = 0;
    int spare = share_width(table, admit_columns(table, area.width - MARGIN - 1, gap), WIDEST_CELL);

    for (size_t column = 0; column < table->column_count; column++)
        shown += table->states[column].width > 0;
    gap += gap == 1 && spare >= shown - 1;
    for (size_t column = 0; column < table->column_count; column++) {
        struct column_state *state = &table->states[column];

        state->x = x;
        x += state->width ? state->width + gap : 0;
    }
}

static void draw_name(struct canvas *canvas, int x, int y, int width, const char *name)
{
    struct buf text = {0};

    styled_add_name(&text, name, width);
    canvas_text(canvas, x, y, width, buf_text(&text));
    buf_free(&text);
}

static void draw_cells(const struct table *table, struct canvas *canvas, int y, const struct buf *cells)
{
    for (size_t column = 0; column < table->column_count; column++) {
        const struct column_state *state = &table->states[column];
        const char *text = buf_text(&cells[column]);

        if (column_aligns_right(&table->columns[column]))
            canvas_text_right(canvas, state->x, y, state->width, text);
        else if (table->columns[column].is_name)
            draw_name(canvas, state->x, y, state->width, text);
        else
            canvas_text(canvas, state->x, y, state->width, text);
    }
}

static void mark_row(struct table *table, struct canvas *canvas, int y, size_t position, bool focused)
{
    bool selected = focused && !table->lost && position == table->cursor;
    bool tagged = table_is_tagged(table, table_at(table, position)->row);
    struct buf marks = {0};

    styled_text(&marks, ROLE_KEY, selected ? "▶" : " ");
    styled_text(&marks, ROLE_TAGGED, tagged ? "*" : " ");
    canvas_text(canvas, table->area.x, y, MARGIN, marks.data);
    if (selected || tagged)
        canvas_underlay(canvas, table->area.x, y, table->area.width, selected ? ROLE_SELECTED : ROLE_TAGGED);
    buf_free(&marks);
}

/* Returns how many rows show. */
static size_t scroll_to_cursor(struct table *table, size_t room)
{
    size_t count = table_count(table), rows = count < room ? count : room;

    if (table->cursor < table->top)
        table->top = table->cursor;
    if (table->cursor >= table->top + room)
        table->top = table->cursor + 1 - room;
    if (table->top > count - rows)
        table->top = count - rows;
    return rows;
}

void table_draw(struct table *table, struct canvas *canvas, struct area area, bool focused)
{
    table->area = area;
    if (area.height < 1)
        return;

    size_t lines = 1 + scroll_to_cursor(table, (size_t)area.height - 1);
    struct buf *cells = format_cells(table, lines);

    lay_out(table, area);
    for (size_t line = 0; line < lines; line++) {
        int y = area.y + (int)line;

        draw_cells(table, canvas, y, &cells[line * table->column_count]);
        if (line == 0)
            canvas_underlay(canvas, area.x, y, area.width, ROLE_HEADING);
        else
            mark_row(table, canvas, y, table->top + line - 1, focused);
    }
    for (size_t i = 0; i < lines * table->column_count; i++)
        buf_free(&cells[i]);
    free(cells);
}

bool table_click(struct table *table, int x, int y)
{
    int line = y - table->area.y;

    if (line < 0 || line >= table->area.height)
        return false;
    if (line > 0 && table->top + (size_t)line <= table_count(table))
        table_select(table, (int64_t)table->top + line - 1);
    for (size_t column = 0; column < table->column_count && line == 0 && !table->spec->tree; column++) {
        const struct column_state *state = &table->states[column];

        if (x >= state->x && x < state->x + state->width)
            table_set_sort(table, column, column == table->sort && !table->inverted);
    }
    return true;
}
