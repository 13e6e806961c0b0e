#include "widgets/page.h"

#include <stdlib.h>
#include <string.h>

enum {
    COLUMN_GAP = 4,
    NARROWEST_WRAP = 18,
    FACT_VALUE_WIDTH = 19
};

void page_heading(struct page *page, const char *format, ...)
{
    char *title = mem_format_arguments(format);
    buf_separate(&page->text, "\n");
    styled_text(&page->text, ROLE_TITLE, title);
    buf_puts(&page->text, "\n");
    free(title);
}

void page_labelled(struct page *page, const char *label, const char *text)
{
    if (!*text)
        return;
    styled_printf(&page->text, ROLE_DIM, "%-*s%s", PAGE_LABEL_WIDTH, label,
                  strlen(label) > PAGE_LABEL_WIDTH ? ": " : " ");
    buf_printf(&page->text, STYLED_HANG "%s\n", text);
}

/* Cuts the next cell out of the text, in place. `last` says whether it ends its line. */
static char *next_cell(char **rest, bool *last)
{
    char *cell = *rest, *end = cell + strcspn(cell, "\t\n");

    *last = *end != '\t';
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return cell;
}

static void measure_columns(const char *rows, int *widths)
{
    char *copy = mem_strdup(rows), *rest = copy;
    bool last;

    for (int column = 0; *rest; column = last ? 0 : int_min(column + 1, PAGE_GRID_COLUMNS - 1))
        widths[column] = int_max(widths[column], styled_width(next_cell(&rest, &last)));
    free(copy);
}

void page_grid(struct page *page, struct buf *rows, const char *alignment)
{
    int widths[PAGE_GRID_COLUMNS] = {0};
    char *text = buf_take(rows), *rest = text;
    bool last;

    measure_columns(text, widths);
    for (int column = 0; *rest; column = last ? 0 : int_min(column + 1, PAGE_GRID_COLUMNS - 1)) {
        const char *cell = next_cell(&rest, &last);
        bool right = column < (int)strlen(alignment) && alignment[column] == 'r';
        int slack = widths[column] - styled_width(cell);

        styled_repeat(&page->text, " ", right ? slack : 0);
        buf_printf(&page->text, "%s%s%s", last ? STYLED_HANG : "", cell, last ? "\n" : "");
        if (!last)
            styled_repeat(&page->text, " ", right ? PAGE_GRID_GAP : slack + PAGE_GRID_GAP);
    }
    free(text);
}

int page_grid_width(const struct buf *rows)
{
    int widths[PAGE_GRID_COLUMNS] = {0}, total = -PAGE_GRID_GAP;

    measure_columns(buf_text(rows), widths);
    for (int column = 0; column < PAGE_GRID_COLUMNS; column++)
        total += widths[column] ? widths[column] + PAGE_GRID_GAP : 0;
    return total;
}

void page_facts(struct page *page, struct buf *rows)
{
    int widths[PAGE_GRID_COLUMNS] = {0}, x = 0;
    char *text = buf_take(rows), *rest = text;
    bool last;

    measure_columns(text, widths);
    int label_width = widths[0] + 1, pitch = label_width + FACT_VALUE_WIDTH + PAGE_GRID_GAP;
    pitch = int_min(pitch, int_max((page->width + PAGE_GRID_GAP) / 2, label_width + 12));
    while (*rest) {
        const char *label = next_cell(&rest, &last), *value = last ? "" : next_cell(&rest, &last);
        int start = (x + PAGE_GRID_GAP + pitch - 1) / pitch * pitch,
            width = label_width + styled_width(value);

        if (x > 0 && start + int_max(width, pitch - PAGE_GRID_GAP) > page->width) {
            buf_puts(&page->text, "\n");
            x = 0;
        }
        start = x > 0 ? start : 0;
        styled_repeat(&page->text, " ", start - x);
        styled_text(&page->text, ROLE_DIM, label);
        styled_repeat(&page->text, " ", label_width - styled_width(label));
        buf_printf(&page->text, STYLED_HANG "%s", value);
        x = start + width;
    }
    if (x > 0)
        buf_puts(&page->text, "\n");
    free(text);
}

/* Finds where a row of this width ends, at a space if it can. `role` goes from its start to its end. */
static const char *find_break(const char *text, int width, enum role *role)
{
    struct glyph glyph = {.role = *role};
    const char *at = text, *space = NULL;
    int x = 0;

    for (const char *before = at; styled_next(&at, &glyph); before = at) {
        x += glyph.width;
        if (glyph.code == ' ') {
            space = at;
            *role = glyph.role;
        } else if (x > width && before > text) {
            if (!space)
                *role = glyph.role;
            return space ? space : before;
        }
    }
    return at;
}

static int hanging_indent(const char *line, int width)
{
    const char *mark = strstr(line, STYLED_HANG);
    char *head = mem_strndup(line, mark ? (size_t)(mark - line) : 0);
    int indent = styled_width(head);

    free(head);
    return indent <= int_max(width * 2 / 3, width - NARROWEST_WRAP) ? indent : 0;
}

static void wrap_line(const char *line, int width, struct vec *lines)
{
    int indent = 0, hang = hanging_indent(line, width);
    enum role role = ROLE_TEXT;

    do {
        struct buf row = {0};

        styled_repeat(&row, " ", indent);
        styled_role(&row, role);
        const char *end = find_break(line, width - indent, &role), *last = end;
        while (last > line && last[-1] == ' ')
            last--;
        buf_add(&row, line, (size_t)(last - line));
        vec_push(lines, buf_take(&row));
        line = end;
        indent = hang;
    } while (*line);
}

void page_wrap(const char *text, int width, struct vec *lines)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        char *line = mem_strndup(text, length);

        wrap_line(line, int_max(width, 1), lines);
        free(line);
        text += length + (text[length] == '\n');
    }
}

int page_height(const char *text, int width)
{
    struct vec lines = {0};

    page_wrap(text, width, &lines);
    int height = (int)lines.count;
    vec_free_all(&lines);
    return height;
}

int page_column_width(int width, int columns)
{
    return (width - COLUMN_GAP * (columns - 1)) / columns;
}

/* Where the first column ends: after a whole section, if the rest then still fits in the second. */
static int first_column_lines(const struct vec *lines, int height)
{
    int total = (int)lines->count;

    for (int end = height; end < total && end > height / 2 && total - end <= height; end--)
        if (styled_width(lines->items[end - 1]) == 0)
            return end;
    return height;
}

void page_draw_columns(const char *text, struct canvas *canvas, struct area area, int columns,
                       struct scroll *scroll)
{
    int width = page_column_width(area.width, columns), room = area.height * columns, top = 0;
    struct vec lines = {0};

    page_wrap(text, width, &lines);
    int total = (int)lines.count;
    if (scroll) {
        top = int_clamp(scroll->top, 0, total - room);
        *scroll = (struct scroll){top, room, total};
    }
    int first = columns == 2 ? first_column_lines(&lines, area.height) : area.height;
    for (int i = 0; i < room && top + i < total; i++) {
        bool cut = !scroll && i == room - 1 && total > room;
        char *line = mem_printf("%s%s", (char *)lines.items[top + i], cut ? " …" : "");

        canvas_text(canvas, area.x + (i < first ? 0 : width + COLUMN_GAP),
                    area.y + (i < first ? i : i - first), width, line);
        free(line);
    }
    vec_free_all(&lines);
}

void page_draw(const char *text, struct canvas *canvas, struct area area, struct scroll *scroll)
{
    page_draw_columns(text, canvas, area, 1, scroll);
}
