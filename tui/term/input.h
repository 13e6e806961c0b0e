/* Turns the bytes that a terminal sends into key presses. It knows the sequences of xterm, rxvt, the Linux
 * console and their heirs, and drops any other sequence whole. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PRESS_CONTROL(letter) ((letter)&0x1f)

/* Any other key is its Unicode code point. */
enum {
    PRESS_TAB = '\t',
    PRESS_ENTER = '\r',
    PRESS_ESCAPE = 0x1b,
    PRESS_BACKSPACE = 0x7f,
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_RIGHT,
    PRESS_LEFT,
    PRESS_HOME,
    PRESS_END,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_DELETE,
    PRESS_BACK_TAB,
    PRESS_CLICK,
    PRESS_WHEEL_UP,
    PRESS_WHEEL_DOWN,
    PRESS_F0,
};
#define PRESS_F(number) (PRESS_F0 + (number))

struct press {
    int key;
    /* The terminal said so, with bracketed paste. */
    bool pasted;
    /* Of a click, from 0. */
    int x, y;
};

/* Starts as {0}. */
struct input {
    bool pasting;
};

/* Decodes into `presses`, which has room for one a byte, and returns how many bytes it used. It leaves an
 * unfinished sequence for later unless `final` is set. */
size_t input_decode(struct input *input, const char *bytes, size_t length, bool final, struct press *presses,
                    size_t *count);
/* Whether copied text could hold this key. */
bool press_is_text(const struct press *press);
bool press_is_printable(const struct press *press);
