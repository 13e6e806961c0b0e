/* The key bar and the help page, both from the key table. */
#include "console/keys.h"

#include <string.h>

/* Not if an earlier binding takes its first key. */
static bool in_effect(struct console *console, const struct binding *binding, enum context context)
{
    for (const struct binding *earlier = key_table; earlier < binding; earlier++)
        if (keys_has(earlier, binding->keys[0]) && keys_applies(console, earlier, context))
            return false;
    return keys_applies(console, binding, context);
}

static void add_bar(const struct vec *bindings, struct buf *out)
{
    buf_truncate(out, 0);
    vec_each (const struct binding *, binding, bindings) {
        int key_length = (int)strcspn(binding->bar, " ");

        buf_separate(out, "  ");
        styled_printf(out, ROLE_KEY, "%.*s", key_length, binding->bar);
        buf_puts(out, binding->bar + key_length);
    }
}

static void drop_least_needed(struct vec *bindings)
{
    size_t least = 0;
    int rank = -1;

    vec_each (const struct binding *, binding, bindings) {
        if (binding->rank >= rank) {
            rank = binding->rank;
            least = binding_at;
        }
    }
    vec_remove_at(bindings, least);
}

void keys_draw_bar(struct console *console, struct canvas *canvas, int y)
{
    enum context context = keys_context(console);
    struct vec bindings = {0};
    struct buf bar = {0};

    for (const struct binding *binding = key_table; binding->keys[0]; binding++)
        if (binding->bar && in_effect(console, binding, context))
            vec_push(&bindings, (void *)binding);
    for (add_bar(&bindings, &bar); bindings.count > 1 && styled_width(bar.data) >= canvas->width;) {
        drop_least_needed(&bindings);
        add_bar(&bindings, &bar);
    }
    canvas_text(canvas, 1, y, canvas->width - 1, buf_text(&bar));
    buf_free(&bar);
    vec_free(&bindings);
}

static void add_key_name(struct buf *out, int key)
{
    static const struct {
        int key;
        const char *name;
    } names[] = {
        {' ', "Space"},          {PRESS_TAB, "Tab"},        {PRESS_BACK_TAB, "Shift-Tab"},
        {PRESS_ENTER, "Enter"},  {PRESS_ESCAPE, "Esc"},     {PRESS_UP, "Up"},
        {PRESS_DOWN, "Down"},    {PRESS_LEFT, "Left"},      {PRESS_RIGHT, "Right"},
        {PRESS_PAGE_UP, "PgUp"}, {PRESS_PAGE_DOWN, "PgDn"}, {PRESS_HOME, "Home"},
        {PRESS_END, "End"},
    };

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i].key == key) {
            buf_puts(out, names[i].name);
            return;
        }
    }
    if (key > PRESS_F0)
        buf_printf(out, "F%d", key - PRESS_F0);
    else if (key < ' ')
        buf_printf(out, "Ctrl-%c", key + '@');
    else
        buf_printf(out, "%c", key);
}

/* A long run of keys is written as its ends. */
static void add_key_names(struct buf *out, const struct binding *binding)
{
    size_t count = 0;

    while (count < COUNT_OF(binding->keys) && binding->keys[count])
        count++;
    styled_role(out, ROLE_KEY);
    add_key_name(out, binding->keys[0]);
    if (count > 1) {
        buf_puts(out, count > 2 ? "-" : " ");
        add_key_name(out, binding->keys[count - 1]);
    }
    styled_role(out, ROLE_TEXT);
}

static void add_keys(struct console *console, struct page *page)
{
    enum context context = keys_context(console);
    const char *group = NULL;

    for (const struct binding *binding = key_table; binding->keys[0]; binding++) {
        struct buf names = {0};

        group = binding->group ? binding->group : group;
        if (!binding->help || !in_effect(console, binding, context))
            continue;
        if (group)
            page_heading(page, "%s", group);
        group = NULL;
        add_key_names(&names, binding);
        styled_repeat(&names, " ", 11 - styled_width(names.data));
        buf_printf(&page->text, "  %s " STYLED_HANG "%s\n", names.data, binding->help);
        buf_free(&names);
    }
}

static void add_columns(const struct table *table, struct page *page)
{
    struct buf rows = {0};

    page_heading(page, "Filters");
    buf_puts(&rows, "  leaf02\tAny text in the row; * and ? match a whole cell\n"
                    "  node[01-16]\tA hostlist\n"
                    "  mhz<2000\tA column against a value: < <= = != >= >, or ~ for contains\n"
                    "  !drained\tThe opposite. A row must meet all the terms\n");
    page_grid(page, &rows, "");
    page_heading(page, "Columns of this view");
    for (size_t i = 0; i < table->own_count; i++)
        buf_printf(&rows, "  %s\t%s\n", table->columns[i].name, column_help(&table->columns[i]));
    page_grid(page, &rows, "");
}

void keys_open_help(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    struct page page = {0};

    page_heading(&page, "Help for fabtop " FABTOP_VERSION);
    buf_puts(&page.text, "  ? is unknown, - is not supported, and a value after ~ is out of date.\n");
    add_keys(console, &page);
    if (!console_page(console))
        add_columns(console_table(console), &page);
    console_open_page(console, NULL, buf_take(&page.text));
}
