/* Remembers each table's sort and chosen columns in the user's views.ini. A name that this release does not
 * know is skipped, and a file that cannot be read only costs the layout. */
#include "console/console.h"

#include "base/file.h"
#include "base/ini.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    LAYOUT_VERSION = 1,
    LAYOUT_SIZE_LIMIT = 1 << 20
};

#define LAYOUT_FILE "views.ini"

static struct table *table_by_index(const struct console *console, size_t index)
{
    return console->tables[index / VIEW_PANES][index % VIEW_PANES];
}

static void set_choices(struct table *table, const char *names, enum column_choice choice)
{
    struct vec words = {0};
    struct error unused;

    text_split_words(names, &words, &unused);
    vec_each (const char *, name, &words)
        if (table_find_column(table, name) < table->column_count)
            table->states[table_find_column(table, name)].choice = choice;
    vec_free_all(&words);
}

static void set_key(struct table *table, const char *key, const char *value)
{
    size_t column = table_find_column(table, value);

    if (!strcmp(key, "sort") && column < table->column_count && !table->spec->tree)
        table->sort = column;
    else if (!strcmp(key, "invert") && !table->spec->tree)
        table->inverted = !strcasecmp(value, "yes");
    else if (!strcmp(key, "show") || !strcmp(key, "hide"))
        set_choices(table, value, !strcmp(key, "show") ? COLUMN_ON : COLUMN_OFF);
}

static bool read_entry(void *context, const struct ini_entry *entry, struct error *error UNUSED)
{
    for (size_t i = 0; i < VIEW_COUNT * VIEW_PANES && entry->key; i++) {
        struct table *table = table_by_index(context, i);

        if (table && !strcasecmp(table->spec->name, entry->section))
            set_key(table, entry->key, entry->value);
    }
    return true;
}

void layout_load(struct console *console)
{
    char *folder = config_user_folder();
    struct buf text = {0};
    struct error error;

    if (!folder)
        return;
    char *path = mem_printf("%s/" LAYOUT_FILE, folder);
    bool good = file_read_text(path, LAYOUT_SIZE_LIMIT, &text, &error)
                    ? ini_read(path, buf_text(&text), read_entry, console, &error)
                    : errno == ENOENT || errno == ENOTDIR;
    if (!good)
        console_notice(console, ROLE_WATCH, "%s", error.text);
    buf_free(&text);
    free(path);
    free(folder);
}

static void add_choices(struct buf *out, const struct table *table, const char *key,
                        enum column_choice choice)
{
    buf_printf(out, "%s =", key);
    for (size_t i = 0; i < table->column_count; i++)
        if (table->states[i].choice == choice)
            buf_printf(out, " %s", table->columns[i].name);
    buf_puts(out, "\n");
}

static void add_layout(const struct console *console, struct buf *out)
{
    buf_printf(out, "# Written by fabtop. Delete it to get the default columns back.\nversion = %d\n",
               LAYOUT_VERSION);
    for (size_t i = 0; i < VIEW_COUNT * VIEW_PANES; i++) {
        const struct table *table = table_by_index(console, i);

        if (!table)
            continue;
        buf_printf(out, "\n[%s]\nsort = %s\ninvert = %s\n", table->spec->name,
                   table->columns[table->sort].name, table->inverted ? "yes" : "no");
        add_choices(out, table, "show", COLUMN_ON);
        add_choices(out, table, "hide", COLUMN_OFF);
    }
}

bool layout_save(const struct console *console, struct error *error)
{
    char *folder = config_user_folder();
    struct buf text = {0};

    if (!folder)
        return error_set(error, "there is no home folder");
    char *path = mem_printf("%s/" LAYOUT_FILE, folder);
    add_layout(console, &text);
    bool saved =
        file_make_folders(folder, 0700, error) && file_replace(path, text.data, text.length, 0600, error);
    buf_free(&text);
    free(path);
    free(folder);
    return saved;
}
