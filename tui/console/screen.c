/* Lays the screen out: header, tabs, the view or a page, timeline, status line and key bar. */
#include "console/console.h"

#include "base/units.h"
#include "console/dialog.h"
#include "console/job_page.h"
#include "console/keys.h"
#include "console/timeline.h"
#include "details/detail.h"

enum {
    NOTICE_LINES = 4,
    TWO_COLUMN_WIDTH = 160
};

static struct area indented(struct area area)
{
    return (struct area){area.x + 1, area.y, int_max(area.width - 2, 0), area.height};
}

/* With no `after_title`, only the current view has its title. */
static void add_tabs(struct console *console, struct buf *out, const char *separator, const char *after_title)
{
    buf_truncate(out, 0);
    for (size_t view = 0; view < VIEW_COUNT; view++) {
        console->tab_ends[view] = styled_width(buf_text(out));
        if (view != console->view && !view_shows(view_table[view], console_model(console)))
            continue;
        styled_text(out, ROLE_BORDER, view ? separator : "");
        if (view == console->view) {
            styled_printf(out, ROLE_TAB, "[%zu %s]", view + 1, view_table[view]->title);
        } else {
            styled_printf(out, ROLE_KEY, " %zu ", view + 1);
            buf_printf(out, "%s%s", after_title ? view_table[view]->title : "",
                       after_title ? after_title : "");
        }
        console->tab_ends[view] = styled_width(out->data);
    }
}

static void draw_tabs(struct console *console, struct canvas *canvas, struct area line)
{
    struct buf tabs = {0};

    add_tabs(console, &tabs, "│", " ");
    if (styled_width(tabs.data) > line.width)
        add_tabs(console, &tabs, "", " ");
    if (styled_width(tabs.data) > line.width)
        add_tabs(console, &tabs, "", "");
    if (styled_width(tabs.data) > line.width)
        add_tabs(console, &tabs, "", NULL);
    console->tab_y = line.height ? line.y : -1;
    if (line.height)
        canvas_text(canvas, line.x, line.y, line.width, tabs.data);
    buf_free(&tabs);
}

static void draw_table(struct console *console, struct table *table, struct canvas *canvas, struct area area)
{
    const struct view *view = view_table[console->view];
    struct buf text = {0};

    table_draw(table, canvas, area, table == console_table(console));
    if (table_count(table))
        return;
    if (table->filter)
        buf_printf(&text, "No %s matches the filter. Esc clears it.", table->spec->noun);
    else if (table->spec == view->tables[0])
        view->explain_empty(console_model(console), &text);
    area_take_top(&area, area.height > 3 ? 2 : 1);
    page_draw(buf_text(&text), canvas, indented(indented(area)), NULL);
    buf_free(&text);
}

static void draw_view(struct console *console, struct canvas *canvas, struct area area)
{
    const struct view *view = view_table[console->view];
    struct table *first = console_pane(console, 0), *second = console_pane(console, 1);

    if (view->draw_below) {
        const struct draw_context context = {console_model(console), console_subject(console),
                                             table_count(first), &console->map, detail_write_evidence};
        view->draw_below(&context, canvas, &area);
    }
    if (second && second->item_count) {
        /* The second starts right below a short first, and gets at most a third of the room from a long one.
         */
        int needed = int_max((int)table_count(second), 1) + 1,
            first_needed = (table_count(first) ? (int)table_count(first) : 4) + 2;
        int rows = int_max(area.height - first_needed, int_min(needed, int_max(area.height / 3, 2)));

        draw_table(console, second, canvas, area_take_bottom(&area, rows));
        area_take_bottom(&area, area.height > 4);
    }
    draw_table(console, first, canvas, area);
}

static void write_open_page(struct console *console, const struct open_page *open, struct page *page)
{
    const struct row *row = console_subject(console);

    buf_truncate(&page->text, 0);
    if (open->job)
        job_page_write(open, page);
    if (open->text)
        buf_puts(&page->text, open->text);
    else if (row && open->kernel_log)
        detail_of_kernel_log(page, row);
    else if (row)
        detail_write(page, row);
    else if (!open->job)
        styled_text(&page->text, ROLE_WATCH, "This has gone: it is not in this sample. Esc goes back.");
}

/* A page that is too long for a wide window runs on in a second column, unless it is a switch's, which is one
 * wide table. */
static void draw_open_page(struct console *console, struct open_page *open, struct canvas *canvas,
                           struct area area)
{
    struct page page = {.width = indented(area).width};
    const struct row *row = open->text ? NULL : console_subject(console);

    if (area.height > 8)
        canvas_rule(canvas, area.x, area_take_top(&area, 1).y, area.width);
    write_open_page(console, open, &page);
    if (area.width >= TWO_COLUMN_WIDTH && !(row && row_kind(row) == KIND_DEVICE) && !open->kernel_log &&
        !open->job && !open->ticket && page_height(buf_text(&page.text), page.width) > area.height) {
        page.width = page_column_width(page.width, 2);
        write_open_page(console, open, &page);
    }
    page_draw_columns(buf_text(&page.text), canvas, indented(area), page.width < indented(area).width ? 2 : 1,
                      &open->scroll);
    buf_free(&page.text);
}

static void add_table_status(struct table *table, struct buf *out)
{
    styled_role(out, ROLE_DIM);
    if (table->filter && !table->spec->tree)
        buf_printf(out, "%s of ", units_count(table_count(table)).text);
    styled_counted(out, table->spec->tree ? table_count(table) : table->item_count, table->spec->noun);
    if (table_selected(table) && table_count(table) >= (size_t)table->area.height)
        buf_printf(out, ", at %s", units_count(table->cursor + 1).text);
    if (table->tags.count)
        styled_printf(out, ROLE_TAGGED, "   %s tagged", units_count(table->tags.count).text);
    if (table->lost)
        styled_printf(out, ROLE_WATCH, "   The selected %s has gone", table->spec->noun);
    if (table->filter)
        styled_printf(out, ROLE_KEY, "   Filter: %s", table->filter_text);
}

static void add_status(struct console *console, struct buf *out)
{
    const struct open_page *page = console_page(console);

    if (console->prompt.ops) {
        styled_text(out, ROLE_DIM, console->prompt.ops->hint);
    } else if (!page) {
        add_table_status(console_table(console), out);
    } else if (page->scroll.total > page->scroll.height) {
        const struct scroll *scroll = &page->scroll;

        styled_printf(out, ROLE_DIM, "Lines %d-%d of %d%s", scroll->top + 1, scroll->top + scroll->height,
                      scroll->total, scroll->top + scroll->height < scroll->total ? " ▼" : "");
    }
}

static void draw_status(struct console *console, struct canvas *canvas, struct area line)
{
    struct buf text = {0};

    add_status(console, &text);
    if (line.height)
        canvas_text(canvas, line.x, line.y, line.width, buf_text(&text));
    buf_free(&text);
}

/* A long notice grows upwards, over the view. Returns its first line. */
static int draw_notice(struct console *console, struct canvas *canvas, int bottom)
{
    struct area screen = {0, 0, canvas->width, bottom};
    int height = int_min(page_height(console->notice.data, indented(screen).width), NOTICE_LINES);
    struct area area = area_take_bottom(&screen, height);

    canvas_fill(canvas, area, " ");
    page_draw(console->notice.data, canvas, indented(area), NULL);
    return area.y;
}

static void draw_prompt(const struct prompt *prompt, struct canvas *canvas, int y)
{
    struct buf label = {0};

    styled_printf(&label, ROLE_KEY, " %s: ", prompt->label);
    int x = int_min(styled_width(label.data), canvas->width / 2);
    canvas_text(canvas, 0, y, x, label.data);
    field_draw(&prompt->field, canvas, x, y, canvas->width - x);
    buf_free(&label);
}

void console_draw(struct console *console, struct canvas *canvas)
{
    struct area area = {0, 0, canvas->width, canvas->height};
    struct area bar = area_take_bottom(&area, area.height > 4 || console->prompt.ops);
    struct area status = area_take_bottom(&area, area.height > 7);
    struct area overlay = area;

    if (console->timeline.player && area.height > 8)
        timeline_draw(console, canvas, area_take_bottom(&area, 1).y);
    header_draw(console, canvas, &area);
    draw_tabs(console, canvas, area_take_top(&area, area.height > 3));
    if (console_page(console))
        draw_open_page(console, console_page(console), canvas, area);
    else
        draw_view(console, canvas, area);

    if (console->notice.length)
        overlay.height = draw_notice(console, canvas, bar.y);
    else
        draw_status(console, canvas, indented(status));
    area_take_top(&overlay, overlay.height > 10);
    if (dialog_shows(console)) {
        canvas_fade(canvas, overlay);
        dialog_draw(console, canvas, overlay);
    }
    if (console->menu.title)
        menu_draw(&console->menu, canvas, overlay);
    if (console->prompt.ops)
        draw_prompt(&console->prompt, canvas, bar.y);
    else
        keys_draw_bar(console, canvas, bar.y);
}
