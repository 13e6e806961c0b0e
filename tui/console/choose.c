#include "console/browse.h"

#include "base/units.h"

#include <stdlib.h>
#include <string.h>

void browse_prompt_edit(struct console *console, const struct press *press)
{
    console->prompt.edited |= field_press(&console->prompt.field, press);
}

/* A hostlist that is cut short names other hosts. */
static bool is_whole(const struct text_field *field, struct error *error)
{
    return !field->overflowed ||
           error_set(error, "the text is cut short: it has more than %s bytes. Ctrl-U clears it",
                     units_count(FIELD_LIMIT).text);
}

void browse_prompt_settle(struct console *console)
{
    struct prompt *prompt = &console->prompt;
    struct error error;

    if (prompt->ops && prompt->edited && prompt->ops->change &&
        !(is_whole(&prompt->field, &error) &&
          prompt->ops->change(console, buf_text(&prompt->field.text), &error)))
        console_notice(console, ROLE_WATCH, "%s", error.text);
    prompt->edited = false;
}

void browse_prompt_accept(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    struct prompt *prompt = &console->prompt;
    const struct prompt_ops *ops = prompt->ops;
    char *text = mem_strdup(buf_text(&prompt->field.text));
    struct error error;

    prompt->edited = false;
    prompt->ops = NULL;
    if (!is_whole(&prompt->field, &error) || !ops->accept(console, text, &error)) {
        prompt->ops = ops;
        console_notice(console, ROLE_WARNING, "%s: %s", prompt->label, error.text);
    }
    free(text);
}

void browse_prompt_cancel(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    if (console->prompt.ops->cancel)
        console->prompt.ops->cancel(console, console->prompt.original);
    console->prompt.ops = NULL;
}

void browse_menu_choose(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    const void *value = menu_value(&console->menu);

    menu_close(&console->menu);
    console->on_menu_choice(console, value);
}

void browse_menu_close(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    menu_close(&console->menu);
}

/* The table that the prompt or menu was opened on. console_table might pass to the other pane, whose columns
 * differ. */
static struct table *table_in_use(struct console *console)
{
    return console_pane(console, console->panes[console->view]);
}

static bool apply_filter(struct console *console, const char *text, struct error *error)
{
    struct table *table = table_in_use(console);

    return (table->filter_text && strcmp(text, table->filter_text) == 0) ||
           table_set_filter(table, text, error);
}

static void clear_filter(struct console *console, const char *original UNUSED)
{
    struct error unused;

    apply_filter(console, "", &unused);
}

void browse_filter(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    static const struct prompt_ops ops = {
        apply_filter, apply_filter, clear_filter,
        "Text, a hostlist, or terms like mhz<2000 idle>2d user=carol !drained"};
    const char *text = console_table(console)->filter_text;

    console_open_prompt(console, &ops, "Filter", text ? text : "");
}

bool browse_can_sort(struct console *console, int argument)
{
    return !browse_is_tree(console, argument);
}

static void set_sort(struct console *console, size_t column, bool inverted)
{
    table_set_sort(table_in_use(console), column, inverted);
    console->layout_changed = true;
}

void browse_sort_beside(struct console *console, const struct press *press UNUSED, int direction)
{
    const struct table *table = console_table(console);
    size_t column = table->sort, step = direction > 0 ? 1 : table->column_count - 1;
    bool drawn = table->area.height > 0;

    do
        column = (column + step) % table->column_count;
    while (column != table->sort &&
           !(drawn ? table->states[column].width : table_column_wanted(table, column)));
    set_sort(console, column, false);
}

void browse_invert(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    const struct table *table = console_table(console);

    set_sort(console, table->sort, !table->inverted);
}

static void add_column_entry(struct menu *menu, const struct column *column, const char *mark, bool selected)
{
    struct buf text = {0};

    if (column->alias)
        return;
    if (selected)
        menu->cursor = (int)menu->entries.count;

    buf_printf(&text, "%s%-18s ", mark, column->name);
    styled_text(&text, ROLE_DIM, column_help(column));
    menu_add(menu, column, text.data);
    buf_free(&text);
}

static void on_sort_chosen(struct console *console, const void *column)
{
    set_sort(console, (size_t)((const struct column *)column - table_in_use(console)->columns), false);
}

void browse_sort_menu(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    const struct table *table = console_table(console);

    console_open_menu(console, "Sort by", on_sort_chosen);
    for (size_t i = 0; i < table->column_count; i++)
        add_column_entry(&console->menu, &table->columns[i], "", i == table->sort);
}

/* A column that is wanted but has no room is marked with a dot; choosing it makes room. */
static const char *column_mark(const struct table *table, size_t column)
{
    if (!table_column_wanted(table, column))
        return "[ ] ";
    return table->states[column].width || table->states[column].choice == COLUMN_ON ? "[x] " : "[·] ";
}

static void on_column_chosen(struct console *console, const void *column)
{
    struct table *table = table_in_use(console);
    size_t index = (size_t)((const struct column *)column - table->columns);

    table->states[index].choice = column_mark(table, index)[1] == 'x' ? COLUMN_OFF : COLUMN_ON;
    console->layout_changed = true;
    browse_column_menu(console, NULL, (int)index);
}

void browse_column_menu(struct console *console, const struct press *press UNUSED, int cursor)
{
    const struct table *table = table_in_use(console);

    console_open_menu(console, "Columns (· has no room)", on_column_chosen);
    for (size_t i = 0; i < table->column_count; i++)
        add_column_entry(&console->menu, &table->columns[i], column_mark(table, i), i == (size_t)cursor);
}

bool browse_has_selection(struct console *console, int argument UNUSED)
{
    return table_selected(console_table(console)) != NULL;
}

void browse_tag(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    struct table *table = console_table(console);
    const struct row *row = table_selected(table)->row;

    table_set_tag(table, row, !table_is_tagged(table, row));
    table_move(table, 1);
}

void browse_tag_all(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    struct table *table = console_table(console);

    for (size_t position = 0; position < table_count(table); position++)
        table_set_tag(table, table_at(table, position)->row, true);
}

bool browse_has_logins(struct console *console, int argument UNUSED)
{
    return view_table[console->view] == &sessions_view;
}

/* Earlier tags go, so that the next K cannot take a live login along. */
void browse_tag_stale(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    struct table *table = console_table(console);
    size_t spared = 0;

    table_clear_tags(table);
    for (size_t position = 0; position < table_count(table); position++) {
        const struct row *row = table_at(table, position)->row;

        if (row_is(row, SESSION_TAGGABLE, 1))
            table_set_tag(table, row, true);
        else
            spared += row_is(row, SESSION_ACTIVITY, ACTIVITY_STALE);
    }
    console_notice(console, ROLE_TEXT, "Stale logins: %zu tagged", table->tags.count);
    if (spared)
        buf_printf(&console->notice, ", %zu left out (root's, exempt, in a job or with no tty)", spared);
}

bool browse_has_tags(struct console *console, int argument UNUSED)
{
    return console_table(console)->tags.count > 0;
}

void browse_untag(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    table_clear_tags(console_table(console));
}
