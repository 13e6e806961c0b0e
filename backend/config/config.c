/* The table of options, and the checking and storing of one value. */
#include "config/config.h"

#include "base/file.h"
#include "base/home.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"

#include <assert.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const struct option_spec option_table[] = {
#define OPTION(key_, type_, ...) \
    {.key = #key_, .type = OPTION_##type_, .offset = offsetof(struct config, key_), __VA_ARGS__},
#define SECTION_KEY(section_, key_, type_, ...) \
    {.section = #section_, .key = #key_, .type = OPTION_##type_, __VA_ARGS__},
#include "config/options/all.def"
#undef OPTION
#undef SECTION_KEY
};

const size_t option_count = COUNT_OF(option_table);

union value {
    bool flag;
    int64_t count;
    double real;
    char *text;
};

static bool is_text(const struct option_spec *option)
{
    return option->type >= OPTION_TEXT;
}

/* The word of "a|b|c" that the text is, in any letter case, for the caller to free; or NULL. */
static char *match_choice(const char *choices, const char *text)
{
    for (const char *at = choices; *at; at += *at == '|') {
        size_t length = strcspn(at, "|");

        if (strlen(text) == length && strncasecmp(at, text, length) == 0)
            return mem_strndup(at, length);
        at += length;
    }
    return NULL;
}

static bool parse_flag(const char *text, bool *flag, struct error *error)
{
    char *yes = match_choice("yes|true|on|1", text), *no = match_choice("no|false|off|0", text);
    bool known = yes || no;

    *flag = yes != NULL;
    free(yes);
    free(no);
    return known || error_set(error, "'%s' is neither yes nor no", text);
}

static bool check_range(const struct option_spec *option, double number, struct error *error)
{
    if (option->max <= 0 || (number >= option->min && number <= option->max))
        return true;
    return error_set(error, "%.15g is outside %.15g to %.15g%s", number, option->min, option->max,
                     option->type == OPTION_SECONDS ? " seconds" : "");
}

static bool check_list(const struct option_spec *option, const char *text, struct error *error)
{
    struct vec items = {0};
    bool good = true;

    if (option->type == OPTION_WORDS)
        good = text_split_words(text, &items, error);
    /* A file is read where the list is used, and only once: it may be a pipe. */
    else if (option->type == OPTION_HOSTS && !strchr(text, '^'))
        good = hostlist_expand(text + (*text == '+'), &items, error);
    vec_free_all(&items);
    return good;
}

static bool parse_text(const struct option_spec *option, const char *text, char **value, struct error *error)
{
    if (option->choices) {
        *value = match_choice(option->choices, text);
        return *value || error_set(error, "'%s' is not one of %s", text, option->choices);
    }
    if (!check_list(option, text, error))
        return false;
    *value = !*text ? NULL : option->path ? home_expand(text) : mem_strdup(text);
    if (!option->path || !*value || **value != '~')
        return true;
    mem_replace(value, NULL);
    return error_set(error, "'%s' names the home of no known user", text);
}

static bool parse(const struct option_spec *option, const char *text, union value *value, struct error *error)
{
    switch (option->type) {
    case OPTION_FLAG:
        return parse_flag(text, &value->flag, error);
    case OPTION_COUNT:
        if (!text_to_int(text, &value->count))
            return error_set(error, "'%s' is not a whole number", text);
        return check_range(option, (double)value->count, error);
    case OPTION_SIZE:
        return units_parse_size(text, &value->count, error) &&
               check_range(option, (double)value->count, error);
    case OPTION_REAL:
        if (!text_to_real(text, &value->real))
            return error_set(error, "'%s' is not a number", text);
        return check_range(option, value->real, error);
    case OPTION_SECONDS:
        return units_parse_duration(text, &value->real, error) && check_range(option, value->real, error);
    default:
        return parse_text(option, text, &value->text, error);
    }
}

bool config_set(struct config *config, const struct option_spec *option, const char *text,
                struct error *error)
{
    void *member = (char *)config + option->offset;
    union value value = {0};

    if (!parse(option, text, &value, error))
        return false;
    if (option->chooses_source)
        config->source_choice = option;
    if (is_text(option)) {
        free(*(char **)member);
        *(char **)member = value.text;
    } else if (option->type == OPTION_FLAG) {
        *(bool *)member = value.flag || (option->sticky && *(bool *)member);
    } else if (option->type == OPTION_COUNT || option->type == OPTION_SIZE) {
        *(int64_t *)member = value.count;
    } else {
        *(double *)member = value.real;
    }
    return true;
}

bool config_section_set(struct config_section *section, const struct option_spec *option, const char *text,
                        struct error *error)
{
    union value value = {0};

    if (!parse(option, text, &value, error))
        return false;
    vec_push_copy(&section->keys, option->key);
    if (is_text(option))
        vec_push(&section->values, value.text ? value.text : mem_strdup(""));
    else
        vec_push_copy(&section->values, option->type != OPTION_FLAG ? text : value.flag ? "yes" : "no");
    return true;
}

const struct option_spec *config_find_option(const char *section, const char *key)
{
    for (size_t i = 0; i < option_count; i++) {
        if (text_equal(option_table[i].section, section) && strcmp(option_table[i].key, key) == 0)
            return &option_table[i];
    }
    return NULL;
}

struct config *config_new(void)
{
    struct config *config = mem_new(1, sizeof(*config));
    struct error error;

    for (size_t i = 0; i < option_count; i++) {
        const struct option_spec *option = &option_table[i];
        bool good =
            option->section || !option->fallback || config_set(config, option, option->fallback, &error);

        assert(good);
    }
    config->source_choice = NULL;
    return config;
}

void config_free(struct config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < option_count; i++) {
        if (!option_table[i].section && is_text(&option_table[i]))
            free(*(char **)((char *)config + option_table[i].offset));
    }
    vec_each (struct config_section *, section, &config->sections) {
        free(section->kind);
        free(section->name);
        free(section->origin);
        vec_free_all(&section->keys);
        vec_free_all(&section->values);
    }
    vec_free_all(&config->sections);
    free(config->usual_nodes);
    free(config);
}

const struct config_section *config_section_find(const struct config *config, const char *kind,
                                                 const char *name)
{
    vec_each (const struct config_section *, section, &config->sections) {
        if (strcmp(section->kind, kind) == 0 && strcasecmp(section->name, name) == 0)
            return section;
    }
    return NULL;
}

const char *config_section_get(const struct config_section *section, const char *key)
{
    /* The last one wins, so that the user's file overrides the system's. */
    for (size_t i = section->keys.count; i-- > 0;) {
        const char *value = section->values.items[i];

        if (strcmp(section->keys.items[i], key) == 0)
            return *value ? value : NULL;
    }
    const struct option_spec *option = config_find_option(section->kind, key);

    return option ? option->fallback : NULL;
}

/* $VARIABLE/fabtop, or else the same under the home folder. */
static char *user_folder(const char *variable, const char *under_home)
{
    const char *base = getenv(variable), *home = getenv("HOME");

    if (base && *base)
        return mem_printf("%s/fabtop", base);
    if (!home || !*home) {
        const struct passwd *user = getpwuid(geteuid());

        home = user ? user->pw_dir : NULL;
    }
    return home ? mem_printf("%s/%s/fabtop", home, under_home) : NULL;
}

char *config_user_folder(void)
{
    return user_folder("XDG_CONFIG_HOME", ".config");
}

char *config_state_path(const struct config *config, const char *name)
{
    const char *base = getenv("XDG_STATE_HOME");
    char *folder = mem_strdup(config->state_dir);

    if (!folder && ((base && *base) || geteuid() != 0))
        folder = user_folder("XDG_STATE_HOME", ".local/state");
    char *path = mem_printf("%s/%s", folder ? folder : "/var/lib/fabtop", name);

    free(folder);
    return path;
}
