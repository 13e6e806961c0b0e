#include "term/theme.h"

#include "base/file.h"
#include "base/ini.h"
#include "base/text.h"
#include "config/config.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    THEME_SIZE_LIMIT = 1 << 20,
    BASIC_COLORS = 8,
    RICH_COLORS = 256
};

/* Compiled in from themes/. */
extern const unsigned char theme_default[], theme_light[], theme_monochrome[], theme_colorblind[];

static const struct {
    const char *name;
    const unsigned char *text;
} built_in[] = {
    {"default", theme_default},
    {"light", theme_light},
    {"monochrome", theme_monochrome},
    {"colorblind", theme_colorblind},
};

static const char *const role_names[ROLE_COUNT + 1] = {
    "text",   "dim",    "title", "key",   "border", "heading", "tab",     "selected",
    "tagged", "banner", "graph", "stale", "ok",     "watch",   "warning", "critical",
};
static const char *const flag_names[] = {"bold", "dim", "underline", "reverse", NULL};
/* From COLOR_OF_TERMINAL up. */
static const char *const color_names[] = {"default", "black",   "red",  "green", "yellow",
                                          "blue",    "magenta", "cyan", "white", NULL};

struct theme_reader {
    struct theme *theme;
    /* [256] wins over [colors], whichever comes first. */
    bool set_for_256[ROLE_COUNT];
};

static int find_name(const char *const *names, const char *name)
{
    for (int i = 0; names[i]; i++)
        if (strcasecmp(names[i], name) == 0)
            return i;
    return -1;
}

static bool parse_color(const char *word, short *color)
{
    int index = find_name(color_names, word);
    int64_t number = index + COLOR_OF_TERMINAL;

    if (index < 0 && !(text_to_int(word, &number) && number >= 0 && number < RICH_COLORS))
        return false;
    *color = (short)number;
    return true;
}

/* "bold white on 52" */
static bool parse_style(const char *text, struct style *style, struct error *error)
{
    static const char separators[] = " \t,\"'";
    char *copy = mem_strdup(text), *rest;
    bool parsed = true, colored = false;

    *style = (struct style){COLOR_OF_TERMINAL, COLOR_OF_TERMINAL, 0};
    for (char *word = strtok_r(copy, separators, &rest); parsed && word;
         word = strtok_r(NULL, separators, &rest)) {
        int flag = find_name(flag_names, word);

        if (flag >= 0) {
            style->flags |= 1U << flag;
        } else if (strcasecmp(word, "on") == 0) {
            word = strtok_r(NULL, separators, &rest);
            parsed = (word && parse_color(word, &style->background)) ||
                     error_set(error, "'on' needs a colour after it");
        } else if (!parse_color(word, &style->foreground)) {
            parsed = error_set(
                error, "'%s' is not bold, dim, underline, reverse, a colour's name or 0 to 255", word);
        } else {
            parsed = !colored || error_set(error, "two colours: write 'on' before the background");
            colored = true;
        }
    }
    free(copy);
    return parsed;
}

/* The nearest of eight, in xterm's palette: 16 colours, a cube of six levels, and a ramp of greys. */
static short basic_color(short color)
{
    enum {
        CUBE = 16,
        GREYS = 232,
        BLACK = 0,
        WHITE = 7
    };

    if (color < CUBE)
        return (short)(color < 0 ? color : color % BASIC_COLORS);
    if (color >= GREYS)
        return color < GREYS + 8 ? BLACK : WHITE;
    int red = (color - CUBE) / 36, green = (color - CUBE) / 6 % 6, blue = (color - CUBE) % 6;
    int middle = (red + green + blue + 2) / 3;
    return (short)(middle ? (red >= middle) | (green >= middle) << 1 | (blue >= middle) << 2 : BLACK);
}

static bool refuse_role(const char *key, struct error *error)
{
    struct vec names = {0};

    for (size_t i = 0; i < ROLE_COUNT; i++)
        vec_push(&names, (void *)role_names[i]);
    error_set(error, "no role '%s'; the nearest is '%s'", key, text_nearest(key, &names));
    vec_free(&names);
    return false;
}

static bool read_entry(void *context, const struct ini_entry *entry, struct error *error)
{
    static const char *const general_sections[] = {"", "colors", "colours", NULL};
    struct theme_reader *reader = context;
    bool for_256 = strcmp(entry->section, "256") == 0;
    struct style style;

    if (!for_256 && find_name(general_sections, entry->section) < 0)
        return error_set(error, "no section [%s] in a theme: use [colors] or [256]", entry->section);
    if (!entry->key)
        return true;
    int role = find_name(role_names, entry->key);
    if (role < 0)
        return refuse_role(entry->key, error);
    /* A colour written as #rrggbb reads as a comment. */
    if (!*entry->value || *entry->value == '#')
        return error_set(error, "%s: give a style, such as 'default' or 'bold 203'; #rrggbb is not supported",
                         entry->key);
    if (!parse_style(entry->value, &style, error))
        return error_prefix(error, "%s", entry->key);
    if (for_256 || !reader->set_for_256[role])
        reader->theme->rich[role] = style;
    if (for_256)
        reader->set_for_256[role] = true;
    else
        reader->theme->basic[role] =
            (struct style){basic_color(style.foreground), basic_color(style.background), style.flags};
    return true;
}

bool theme_read_text(struct theme *theme, const char *name, const char *text, struct error *error)
{
    return ini_read(name, text, read_entry, &(struct theme_reader){.theme = theme}, error);
}

bool theme_load_built_in(struct theme *theme, const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        if (strcasecmp(built_in[i].name, name) == 0)
            return theme_read_text(theme, name, (const char *)built_in[i].text, error);
    return error_set(error,
                     "no theme '%s': give default, light, monochrome, colorblind, the path of a file, or the "
                     "name of one in ~/.config/fabtop/themes",
                     name);
}

/* NULL if the name is not that of a file. */
static char *find_theme_file(const char *name)
{
    const char *dot = strrchr(name, '.');

    if (strchr(name, '/') || (dot && strcasecmp(dot, ".ini") == 0))
        return mem_strdup(name);

    char *folder = config_user_folder(), *path = folder ? mem_printf("%s/themes/%s.ini", folder, name) : NULL;
    free(folder);
    if (path && access(path, F_OK) == 0)
        return path;
    free(path);
    return NULL;
}

bool theme_load(struct theme *theme, const char *name, struct error *error)
{
    if (!theme_load_built_in(theme, "default", error))
        return false;

    char *path = find_theme_file(name);
    if (!path)
        return theme_load_built_in(theme, name, error);
    struct buf text = {0};
    bool loaded = file_read_text(path, THEME_SIZE_LIMIT, &text, error) &&
                  theme_read_text(theme, path, buf_text(&text), error);
    buf_free(&text);
    free(path);
    return loaded;
}

struct style theme_style(const struct theme *theme, int colors, enum role role, enum role under)
{
    const struct style *styles = colors >= RICH_COLORS ? theme->rich : theme->basic;
    struct style style = styles[role], base = styles[under];

    /* A bar with colours of its own would clash with the role's. */
    bool is_bar = base.flags & STYLE_REVERSE ||
                  (base.foreground != COLOR_OF_TERMINAL && base.background != COLOR_OF_TERMINAL);
    if (under != ROLE_TEXT && (role == ROLE_TEXT || is_bar))
        return (struct style){base.foreground, base.background, base.flags | (style.flags & STYLE_BOLD)};
    if (style.background == COLOR_OF_TERMINAL)
        style.background = base.background;
    if (style.foreground == COLOR_OF_TERMINAL)
        style.foreground = base.foreground;
    return style;
}
