/* One frame as a grid of cells. The console draws a canvas, and the painter shows it. Drawing clips, and no
 * control character ever enters a cell. */
#pragma once

#include "base/buf.h"
#include "term/theme.h"

struct cell {
    /* 0 in the right half of a wide character. */
    uint32_t code;
    /* A combining character, or 0. */
    uint32_t accent;
    uint8_t role, under;
};

struct canvas {
    int width, height;
    struct cell cells[];
};

struct area {
    int x, y, width, height;
};

/* Blank. The caller frees it with free(). */
struct canvas *canvas_new(int width, int height);
/* Draws one line of styled text, ended by an ellipsis if it is wider than `width`. */
void canvas_text(struct canvas *canvas, int x, int y, int width, const char *text);
/* The same, against the right edge of that width. */
void canvas_text_right(struct canvas *canvas, int x, int y, int width, const char *text);
/* Repeats the first character of the styled text. */
void canvas_fill(struct canvas *canvas, struct area area, const char *text);
/* Puts a role under what is drawn there. */
void canvas_underlay(struct canvas *canvas, int x, int y, int width, enum role under);
/* Makes all that is drawn in the area recede, as behind a dialog. */
void canvas_fade(struct canvas *canvas, struct area area);
void canvas_rule(struct canvas *canvas, int x, int y, int width);
/* Clears the area and a margin beside it, frames it, and returns what is inside. */
struct area canvas_box(struct canvas *canvas, struct area area, const char *title);

/* Each cuts rows off the area, as many as it has at most, and returns them. */
struct area area_take_top(struct area *area, int rows);
struct area area_take_bottom(struct area *area, int rows);

static inline int int_min(int left, int right)
{
    return left < right ? left : right;
}

static inline int int_max(int left, int right)
{
    return left > right ? left : right;
}

/* `low` wins if the two cross. */
static inline int int_clamp(int value, int low, int high)
{
    return int_max(low, int_min(value, high));
}
