#include "console/console.h"

#include "choice.h"
#include "command.h"
#include "console/dialog.h"
#include "console/job_page.h"
#include "console/keys.h"
#include "model/findings.h"
#include "model/focus.h"

#include <assert.h>
#include <stdlib.h>

/* While the first samples fill the screen, the first row stays selected. */
enum {
    SETTLING_SAMPLES = 2
};

const struct model *console_model(const struct console *console)
{
    assert(console->timeline.player || console->session);
    return console->timeline.player ? player_model(console->timeline.player)
                                    : session_model(console->session);
}

void console_redraw(struct console *console)
{
    if (console->terminal)
        terminal_redraw(console->terminal);
}

void console_model_changed(struct console *console)
{
    for (size_t view = 0; view < VIEW_COUNT; view++)
        for (size_t pane = 0; pane < VIEW_PANES && console->tables[view][pane]; pane++)
            table_invalidate(console->tables[view][pane]);
    console->summary.ready = console->map.ready = false;
    console_redraw(console);
}

static void on_sample(void *context)
{
    struct console *console = context;

    if (console->config->samples && session_full_samples(console->session) >= console->config->samples) {
        console_end(console);
        return;
    }
    if (console->timeline.player) {
        /* The paused sample is the same; only its age and the timeline move. */
        player_refresh(console->timeline.player);
        console_redraw(console);
    } else {
        console_model_changed(console);
    }
}

static void on_news(void *context)
{
    console_redraw(context);
}

static void open_chosen_view(struct console *console)
{
    for (size_t view = 0; view < VIEW_COUNT; view++) {
        for (size_t pane = 0; pane < VIEW_PANES && console->tables[view][pane]; pane++) {
            if (console->tables[view][pane]->spec != choice_table(console->config, NULL))
                continue;
            console->view = view;
            console->panes[view] = pane;
            if (console->config->filter)
                table_set_filter(console_pane(console, pane), console->config->filter, &(struct error){0});
        }
    }
}

struct console *console_new(uv_loop_t *loop, const struct config *config, struct session *session,
                            struct player *player)
{
    struct console *console = mem_new(1, sizeof(*console));

    console->config = config;
    console->session = session;
    console->timeline.player = player;
    uv_timer_init(loop, &console->timeline.timer);
    console->timeline.timer.data = console;
    for (size_t view = 0; view < VIEW_COUNT; view++)
        for (size_t pane = 0; pane < VIEW_PANES && view_table[view]->tables[pane]; pane++)
            console->tables[view][pane] = table_new(view_table[view]->tables[pane]);
    if (session) {
        session_on_sample(session, on_sample, console);
        session_on_news(session, on_news, console);
    }
    open_chosen_view(console);
    return console;
}

void console_end(struct console *console)
{
    if (console->ended)
        return;
    console->ended = true;
    dialog_release_all(console);
    console_close_pages(console, 0);
    uv_close((uv_handle_t *)&console->timeline.timer, NULL);
    /* The history is saved first: a stalled terminal may take a moment to give up on. */
    size_t running = console->session ? session_stop(console->session) : 0;
    if (console->terminal && terminal_stop(console->terminal) && running)
        command_fail(EXIT_DONE,
                     "waiting for the running actions to end; their outcome goes to the audit log");
}

void console_free(struct console *console)
{
    for (size_t view = 0; view < VIEW_COUNT; view++)
        for (size_t pane = 0; pane < VIEW_PANES; pane++)
            table_free(console->tables[view][pane]);
    if (console->timeline.player)
        player_free(console->timeline.player);
    heat_map_free(&console->map);
    menu_close(&console->menu);
    vec_free(&console->trail);
    buf_free(&console->prompt.field.text);
    free(console->prompt.label);
    free(console->prompt.original);
    buf_free(&console->notice);
    free(console);
}

struct terminal *console_find_terminal(const struct config *config, int *status)
{
    struct theme theme;
    struct error error;

    if (!theme_load(&theme, config->theme ? config->theme : "default", &error)) {
        *status = command_fail(EXIT_USAGE, "%s", error.text);
        return NULL;
    }
    struct terminal *terminal = terminal_new(&theme, config->mouse, &error);
    if (!terminal)
        *status = command_fail(EXIT_FAILED, "%s. For text or JSON, use 'fabtop snapshot'", error.text);
    return terminal;
}

static void on_presses(void *context, const struct press *presses, size_t count)
{
    keys_receive(context, presses, count);
}

static void on_draw(void *context, struct canvas *canvas)
{
    console_draw(context, canvas);
}

static void on_end(void *context)
{
    console_end(context);
}

static void on_return(void *context, const char *failure)
{
    if (failure)
        console_notice(context, ROLE_WARNING, "ssh ended: %s. What it printed is under this screen (Ctrl-Z)",
                       failure);
}

void console_run(struct console *console, struct terminal *terminal)
{
    const struct terminal_client client = {on_presses, on_draw, on_end, on_return, console};
    uv_loop_t *loop = console->timeline.timer.loop;
    struct error error;

    console->terminal = terminal;
    layout_load(console);
    terminal_start(terminal, loop, &client);
    uv_run(loop, UV_RUN_DEFAULT);
    if (console->layout_changed && !layout_save(console, &error))
        command_fail(EXIT_DONE, "the columns and sort were not saved: %s", error.text);
}

struct table *console_pane(struct console *console, size_t pane)
{
    struct table *table = console->tables[console->view][pane];
    /* No key can act in a replay, so there the selection may pass to another row. */
    bool replaying = !console->session;
    bool follow_top = replaying || session_full_samples(console->session) <= SETTLING_SAMPLES;

    if (!table)
        return NULL;
    table_update(table, console_model(console), follow_top && !table->filter);
    if (replaying && table->lost && table_count(table))
        table_select_nearest(table);
    return table;
}

struct table *console_table(struct console *console)
{
    size_t *pane = &console->panes[console->view];
    struct table *table = console_pane(console, *pane), *other = console_pane(console, 1 - *pane);
    /* A filter, a prompt and a menu of columns each belong to one table. */
    bool in_use = table->filter || console->prompt.ops || console->menu.title;

    /* A pane that never had a selection gives way to one with rows, and so do silences that have all ended.
     */
    if (other && table->spec->kind == KIND_SILENCE && !table->item_count && !in_use) {
        *pane = 0;
        return other;
    }
    if (other && other->spec->kind != KIND_SILENCE && !table->selected.kind && table_count(other) &&
        !in_use) {
        *pane = 1 - *pane;
        return other;
    }
    return table;
}

struct open_page *console_page(const struct console *console)
{
    return console->trail.count ? console->trail.items[console->trail.count - 1] : NULL;
}

const struct row *console_subject(struct console *console)
{
    const struct open_page *page = console_page(console);

    if (page)
        return page->row.kind ? row_ref_find(&page->row, console_model(console)) : NULL;
    const struct item *item = table_selected(console_table(console));
    return item ? item->row : NULL;
}

/* Cores, kernel lines and routes are read only while someone looks. */
static void update_focus(struct console *console)
{
    const struct open_page *page = console_page(console);
    enum kind kind = page ? page->row.kind : KIND_NONE;
    char *focus = NULL;

    if (kind == KIND_NODE || kind == KIND_SOCKET || kind == KIND_JOB)
        focus = mem_printf("%s%s", kind == KIND_JOB ? FOCUS_JOB : "", page->row.key.text[0]);
    else if (kind == KIND_PORT)
        focus =
            mem_printf(FOCUS_LINK "%s", link_place(page->row.key.number[0], page->row.key.number[1]).text);
    if (console->session)
        session_focus(console->session, focus);
    free(focus);
}

void console_open_page(struct console *console, const struct row *row, char *text)
{
    struct open_page *page = mem_new(1, sizeof(*page));

    row_ref_set(&page->row, row);
    page->text = text;
    vec_push(&console->trail, page);
    job_page_open(console, page);
    update_focus(console);
}

void console_close_pages(struct console *console, size_t keep)
{
    if (console->trail.count <= keep)
        return;
    while (console->trail.count > keep) {
        struct open_page *page = vec_remove_at(&console->trail, console->trail.count - 1);

        job_page_close(page);
        row_ref_set(&page->row, NULL);
        free(page->text);
        free(page);
    }
    update_focus(console);
}

void console_notice(struct console *console, enum role role, const char *format, ...)
{
    char *text = mem_format_arguments(format);
    buf_truncate(&console->notice, 0);
    styled_role(&console->notice, role);
    phrase_add_clean(&console->notice, text);
    free(text);
    console_redraw(console);
}

void console_open_prompt(struct console *console, const struct prompt_ops *ops, const char *label,
                         const char *text)
{
    console->prompt.ops = ops;
    mem_replace(&console->prompt.label, label);
    mem_replace(&console->prompt.original, text);
    field_set(&console->prompt.field, text);
}

void console_open_menu(struct console *console, const char *title,
                       void (*on_choice)(struct console *console, const void *value))
{
    menu_close(&console->menu);
    console->menu.title = mem_strdup(title);
    console->on_menu_choice = on_choice;
}
