/* Themes: the colours and attributes of each semantic role, read from INI text. A theme is a plain value. */
#pragma once

#include "base/error.h"

enum role {
    ROLE_TEXT,
    ROLE_DIM,
    ROLE_TITLE,
    ROLE_KEY,
    ROLE_BORDER,
    ROLE_HEADING,
    ROLE_TAB,
    ROLE_SELECTED,
    ROLE_TAGGED,
    ROLE_BANNER,
    ROLE_GRAPH,
    ROLE_STALE,
    /* These four are in the order of enum severity. */
    ROLE_OK,
    ROLE_WATCH,
    ROLE_WARNING,
    ROLE_CRITICAL,
    ROLE_COUNT
};

enum style_flag {
    STYLE_BOLD = 1 << 0,
    STYLE_DIM = 1 << 1,
    STYLE_UNDERLINE = 1 << 2,
    STYLE_REVERSE = 1 << 3,
};

enum {
    COLOR_OF_TERMINAL = -1
};

struct style {
    short foreground, background;
    unsigned flags;
};

struct theme {
    /* For terminals with 8 colours, and with 256. */
    struct style basic[ROLE_COUNT], rich[ROLE_COUNT];
};

/* `name` is a path, a file in the user's themes folder, or a built-in theme. */
bool theme_load(struct theme *theme, const char *name, struct error *error);
bool theme_load_built_in(struct theme *theme, const char *name, struct error *error);
/* Changes the roles that the text sets. `name` stands for it in messages. */
bool theme_read_text(struct theme *theme, const char *name, const char *text, struct error *error);
/* The look of a role on top of another, such as a warning in the selected row. */
struct style theme_style(const struct theme *theme, int colors, enum role role, enum role under);
