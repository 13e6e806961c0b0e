#include "console/browse.h"

#include "console/dialog.h"
#include "console/job_page.h"
#include "console/timeline.h"
#include "details/detail.h"
#include "model/subject.h"
#include "reports/ticket.h"

static void show_view(struct console *console, size_t view)
{
    console_close_pages(console, 0);
    console->view = view;
}

void browse_view_by_number(struct console *console, const struct press *press, int argument UNUSED)
{
    size_t view = (size_t)(press->key - '1');

    if (view_shows(view_table[view], console_model(console)))
        show_view(console, view);
    else
        console_notice(console, ROLE_TEXT, "No node has reported any %s.", view_table[view]->title);
}

void browse_next_view(struct console *console, const struct press *press UNUSED, int direction)
{
    size_t view = console->view;

    do
        view = (size_t)((int)view + VIEW_COUNT + direction) % VIEW_COUNT;
    while (!view_shows(view_table[view], console_model(console)));
    show_view(console, view);
}

/* Of the dialog or page that is on top, or NULL. */
static struct scroll *top_scroll(struct console *console)
{
    struct open_page *page = console_page(console);

    return dialog_shows(console) ? &console->dialog.scroll : page ? &page->scroll : NULL;
}

/* One step past the end of a pane enters the pane beside that end. */
static void move_in_tables(struct console *console, int rows)
{
    struct table *table = console_table(console);
    size_t *pane = &console->panes[console->view];
    struct table *other = console_pane(console, 1 - *pane);
    bool at_border =
        *pane == 0 ? rows == 1 && table->cursor + 1 >= table_count(table) : rows == -1 && table->cursor == 0;

    if (at_border && other && table_count(other)) {
        *pane = 1 - *pane;
        table_select(other, rows > 0 ? 0 : BROWSE_FAR);
    } else {
        table_move(table, rows);
    }
}

void browse_move(struct console *console, const struct press *press UNUSED, int rows)
{
    struct scroll *scroll = top_scroll(console);

    if (console->menu.title)
        menu_move(&console->menu, rows);
    else if (scroll)
        scroll->top = int_clamp(scroll->top + rows, 0, BROWSE_FAR - 1);
    else
        move_in_tables(console, rows);
}

void browse_move_page(struct console *console, const struct press *press, int direction)
{
    const struct scroll *scroll = top_scroll(console);
    int height = console->menu.title ? console->menu.area.height
                 : scroll            ? scroll->height
                                     : console_table(console)->area.height;

    browse_move(console, press, direction * int_max(height - 1, 1));
}

static void click_tab(struct console *console, int x)
{
    size_t view = 0;

    while (view < VIEW_COUNT && x >= console->tab_ends[view])
        view++;
    if (view < VIEW_COUNT)
        show_view(console, view);
}

void browse_click(struct console *console, const struct press *press, int argument)
{
    if (console->menu.title) {
        if (menu_click(&console->menu, press->x, press->y))
            browse_menu_choose(console, press, argument);
        return;
    }
    if (press->y == console->tab_y) {
        click_tab(console, press->x);
        return;
    }
    for (size_t pane = 0; pane < VIEW_PANES && !console_page(console); pane++) {
        struct table *table = console_pane(console, pane);

        if (table && table_click(table, press->x, press->y)) {
            console->panes[console->view] = pane;
            console->layout_changed |= press->y == table->area.y;
        }
    }
}

bool browse_has_panes(struct console *console, int kind)
{
    const struct table *second = console->tables[console->view][1];

    return second && (int)second->spec->kind == kind &&
           (kind == KIND_QUEUE || console->panes[console->view] ||
            model_count(console_model(console), second->spec->kind));
}

void browse_other_pane(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    console->panes[console->view] = 1 - console->panes[console->view];
}

bool browse_is_tree(struct console *console, int argument UNUSED)
{
    return console->tables[console->view][0]->spec->tree;
}

void browse_fold(struct console *console, const struct press *press, int argument UNUSED)
{
    topology_fold(console_table(console), press->key == PRESS_LEFT);
}

/* A problem leads straight to what it is about; any other row first shows its own detail. */
static const struct row *destination(struct console *console)
{
    const struct row *row = console_subject(console);

    if (!row)
        return NULL;
    if (console_page(console))
        return detail_next(row);
    if (row_kind(row) == KIND_SILENCE)
        return NULL;
    return row_kind(row) == KIND_FINDING && detail_next(row) ? detail_next(row) : row;
}

bool browse_can_open(struct console *console, int argument UNUSED)
{
    return destination(console) || (console_page(console) && console_page(console)->job);
}

void browse_open(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    const struct row *row = destination(console);

    if (job_page_enter(console) || !row)
        return;
    console_open_page(console, row, NULL);
    if (row_kind(row) == KIND_EVENT && row_int(row, EVENT_TIME) < model_time_ms(row_model(row)))
        timeline_go_to(console, row_int(row, EVENT_TIME));
}

void browse_cluster(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    const struct row *cluster = model_cluster(console_model(console));

    if (console_subject(console) != cluster)
        console_open_page(console, cluster, NULL);
}

bool browse_has_node(struct console *console, int argument UNUSED)
{
    return subject_node(console_subject(console)) &&
           !(console_page(console) && console_page(console)->kernel_log);
}

void browse_kernel_log(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    console_open_page(console, subject_node(console_subject(console)), NULL);
    console_page(console)->kernel_log = true;
}

bool browse_has_ticket(struct console *console, int argument UNUSED)
{
    return ticket_subject(console_subject(console)) != NULL;
}

void browse_ticket(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    struct buf text = {0};

    ticket_write(ticket_subject(console_subject(console)), &text);
    terminal_copy(console->terminal, text.data);
    console_open_page(console, NULL, buf_take(&text));
    console_page(console)->ticket = true;
    console_notice(console, ROLE_TEXT, "Copied, if the terminal allows it. fabtop ticket prints the same");
}

bool browse_can_go_back(struct console *console, int argument UNUSED)
{
    return console_page(console) || console_table(console)->filter;
}

void browse_back(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    struct error unused;

    if (console_page(console))
        console_close_pages(console, console->trail.count - 1);
    else
        table_set_filter(console_table(console), "", &unused);
}

bool browse_has_map(struct console *console, int argument UNUSED)
{
    return view_table[console->view] == &problems_view;
}

void browse_next_heat(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    heat_map_next(&console->map, console_model(console));
}
