/* A list in a box, to choose one entry from. */
#pragma once

#include "base/vec.h"
#include "term/canvas.h"

struct menu_entry {
    char *text;
    const void *value;
};

/* Starts as {0}, which is closed. It owns its title and entries. */
struct menu {
    char *title;
    struct vec entries;
    int cursor, top;
    /* Where the entries were last drawn. */
    struct area area;
};

/* Copies the styled text. */
void menu_add(struct menu *menu, const void *value, const char *text);
void menu_close(struct menu *menu);
void menu_move(struct menu *menu, int64_t rows);
const void *menu_value(const struct menu *menu);
void menu_draw(struct menu *menu, struct canvas *canvas, struct area area);
/* Selects the entry at that cell, if there is one. */
bool menu_click(struct menu *menu, int x, int y);
