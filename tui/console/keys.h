/* The one table of keys, which drives what they do, the key bar and the help. */
#pragma once

#include "console/console.h"

/* What has the keyboard. */
enum context {
    IN_TABLE = 1 << 0,
    IN_DETAIL = 1 << 1,
    IN_TEXT_PAGE = 1 << 2,
    IN_MENU = 1 << 3,
    IN_PROMPT = 1 << 4,
    IN_QUESTION = 1 << 5,
    IN_OUTCOME = 1 << 6,
    IN_PAGE = IN_DETAIL | IN_TEXT_PAGE,
    IN_ROW = IN_TABLE | IN_DETAIL,
    IN_VIEW = IN_TABLE | IN_PAGE,
    IN_DIALOG = IN_QUESTION | IN_OUTCOME,
    IN_ANY = (1 << 7) - 1,
};

struct binding {
    /* Padded with 0. */
    int keys[10];
    unsigned contexts;
    /* Gets the key that was pressed, and `argument`. */
    void (*run)(struct console *console, const struct press *press, int argument);
    int argument;
    /* Optional: whether it applies now. If not it is not shown, and does nothing unless it `explains`. */
    bool (*applies)(struct console *console, int argument);
    /* It is run all the same, to say why it does not apply. */
    bool explains;
    /* It only changes what is shown, so it may come in a burst, as typing over a slow link does. */
    bool harmless;
    /* The key and a word, for the key bar: "D Down". As the bar narrows, the highest rank goes first. */
    const char *bar;
    int rank;
    /* The heading in the help that this and the next bindings stand under. */
    const char *group;
    const char *help;
};

/* Ended by a binding with no keys. */
extern const struct binding key_table[];

enum context keys_context(const struct console *console);
bool keys_has(const struct binding *binding, int key);
bool keys_applies(struct console *console, const struct binding *binding, enum context context);
/* Takes one burst of presses. Pasted text goes into an open text field, and is otherwise refused. */
void keys_receive(struct console *console, const struct press *presses, size_t count);

/* help.c */
void keys_draw_bar(struct console *console, struct canvas *canvas, int y);
void keys_open_help(struct console *console, const struct press *press, int argument);
