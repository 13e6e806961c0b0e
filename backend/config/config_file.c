/* Config files: reading them, and writing the commented example. */
#include "config/config.h"

#include "base/file.h"
#include "base/ini.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    CONFIG_FILE_LIMIT = 16 << 20
};

struct config_reader {
    struct config *config;
    const char *name;
    /* NULL among the top-level keys. */
    struct config_section *section;
};

static bool refuse_key(const char *section, const char *key, struct error *error)
{
    const struct option_spec *top_level = config_find_option(NULL, key);
    struct vec keys = {0};

    if (top_level && top_level->flag_only)
        return error_set(error, "'%s' is not a key; give --%s on the command line", key, top_level->flag);
    if (top_level)
        return error_set(error, "'%s' belongs above the first section, or under [fabtop]", key);
    for (size_t i = 0; i < option_count; i++) {
        if (text_equal(option_table[i].section, section) && !option_table[i].flag_only)
            vec_push(&keys, (void *)option_table[i].key);
    }
    error_set(error, "unknown key '%s'; the nearest is '%s'", key, text_nearest(key, &keys));
    vec_free(&keys);
    return false;
}

static char *unquote(const struct option_spec *option, const char *value)
{
    size_t length = strlen(value);
    bool quoted = length >= 2 && strchr("\"'", *value) && strchr(value + 1, *value) == value + length - 1;

    /* A quoted command is its words too, unless it is one path with spaces in it. */
    if (quoted && option->type == OPTION_WORDS && value[1] == '/')
        quoted = strstr(value, " -") != NULL;
    return quoted ? mem_strndup(value + 1, length - 2) : mem_strdup(value);
}

static bool read_pair(struct config_reader *reading, const struct ini_entry *entry, struct error *error)
{
    const char *section = reading->section ? reading->section->kind : NULL;
    char *key = mem_strdup(entry->key);

    for (char *dash = key; (dash = strchr(dash, '-'));)
        *dash = '_';
    const struct option_spec *option = config_find_option(section, key);
    bool good = option && !option->flag_only;

    if (good) {
        char *value = unquote(option, entry->value);

        good = (section ? config_section_set(reading->section, option, value, error)
                        : config_set(reading->config, option, value, error)) ||
               error_prefix(error, "%s", key);
        free(value);
    } else {
        refuse_key(section, key, error);
    }
    free(key);
    return good;
}

static bool check_section_words(const struct vec *words, struct error *error)
{
    struct vec kinds = {0};
    const char *kind = words->count ? words->items[0] : "";

    for (size_t i = 0; i < option_count; i++) {
        if (option_table[i].section)
            vec_push(&kinds, (void *)option_table[i].section);
    }
    bool known = vec_has_text(&kinds, kind);

    if (!known)
        error_set(error, "unknown section [%s]; the nearest is [%s NAME], and other keys need no section",
                  kind, text_nearest(kind, &kinds));
    vec_free(&kinds);
    if (known && (words->count != 2 || !text_is_clean(words->items[1])))
        return error_set(error, "write [%s NAME], with a name of one word", kind);
    return known;
}

static struct config_section *find_or_add_section(struct config_reader *reading, const struct vec *words,
                                                  int line)
{
    struct config_section *section =
        (struct config_section *)config_section_find(reading->config, words->items[0], words->items[1]);

    if (!section) {
        section = mem_new(1, sizeof(*section));
        section->kind = mem_strdup(words->items[0]);
        section->name = mem_strdup(words->items[1]);
        section->origin = mem_printf("%s:%d", reading->name, line);
        vec_push(&reading->config->sections, section);
    }
    return section;
}

static bool read_section(struct config_reader *reading, const struct ini_entry *entry, struct error *error)
{
    struct vec words = {0};

    reading->section = NULL;
    if (strcasecmp(entry->section, "fabtop") == 0)
        return true;
    bool good = text_split_words(entry->section, &words, error);

    for (char *at = words.count ? words.items[0] : NULL; at && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    good = good && check_section_words(&words, error);
    if (good)
        reading->section = find_or_add_section(reading, &words, entry->line);
    vec_free_all(&words);
    return good;
}

static bool read_entry(void *context, const struct ini_entry *entry, struct error *error)
{
    return (entry->key ? read_pair : read_section)(context, entry, error);
}

static bool check_required_keys(const struct config_section *section, struct error *error)
{
    for (size_t i = 0; i < option_count; i++) {
        const struct option_spec *option = &option_table[i];

        if (option->required && text_equal(option->section, section->kind) &&
            !config_section_get(section, option->key))
            return error_set(error, "%s: [%s %s] needs the key '%s'", section->origin, section->kind,
                             section->name, option->key);
    }
    return true;
}

bool config_read_text(struct config *config, const char *name, const char *text, struct error *error)
{
    if (!ini_read(name, text, read_entry, &(struct config_reader){.config = config, .name = name}, error))
        return false;
    vec_each (const struct config_section *, section, &config->sections) {
        if (!check_required_keys(section, error))
            return false;
    }
    return true;
}

static bool read_file(struct config *config, const char *path, bool optional, struct error *error)
{
    struct buf text = {0};
    bool good = file_read_text(path, CONFIG_FILE_LIMIT, &text, error)
                    ? config_read_text(config, path, buf_text(&text), error)
                    : optional && (errno == ENOENT || errno == ENOTDIR);

    buf_free(&text);
    return good;
}

/* A system file that cannot be read is an error even beside -c: it may be the one that forbids actions. */
static bool keep_system_read_only(struct config *config, struct error *error)
{
    struct config *system = config_new();
    bool good = read_file(system, CONFIG_SYSTEM_PATH, true, error);

    config->read_only = config->read_only || system->read_only;
    config_free(system);
    return good;
}

bool config_load(struct config *config, const char *path, struct error *error)
{
    if (path)
        return read_file(config, path, false, error) && keep_system_read_only(config, error);
    char *folder = config_user_folder(), *own = folder ? mem_printf("%s/fabtop.conf", folder) : NULL;
    bool good =
        read_file(config, CONFIG_SYSTEM_PATH, true, error) && (!own || read_file(config, own, true, error));

    free(own);
    free(folder);
    return good;
}

static void write_example_key(struct buf *out, const struct option_spec *option)
{
    char *help = option->choices ? mem_printf("%s: %s.", option->help, option->choices)
                                 : mem_printf("%s.", option->help);
    const char *fallback = option->fallback ? option->fallback : option->type == OPTION_FLAG ? "no" : "";

    buf_puts(out, "\n# ");
    text_add_wrapped(out, help, 96, "# ");
    buf_printf(out, "\n#%s =%s%s\n", option->key, *fallback ? " " : "", fallback);
    free(help);
}

static void write_example_keys(struct buf *out, const char *section)
{
    for (size_t i = 0; i < option_count; i++) {
        if (text_equal(option_table[i].section, section) && !option_table[i].flag_only)
            write_example_key(out, &option_table[i]);
    }
}

void config_write_example(struct buf *out)
{
    struct vec sections = {0};

    buf_puts(out,
             "# fabtop reads " CONFIG_SYSTEM_PATH ", then $XDG_CONFIG_HOME/fabtop/fabtop.conf.\n"
             "# Every key is shown with its default. Durations are seconds, or such as 15m, 1h30m or 7d.\n");
    write_example_keys(out, NULL);
    for (size_t i = 0; i < option_count; i++) {
        const char *section = option_table[i].section;

        if (!section || vec_has_text(&sections, section))
            continue;
        vec_push(&sections, (void *)section);
        buf_printf(out, "\n\n#[%s NAME]\n", section);
        write_example_keys(out, section);
    }
    vec_free(&sections);
}
