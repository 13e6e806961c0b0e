/* A line of text being edited, with the usual keys of a shell. */
#pragma once

#include "term/canvas.h"
#include "term/input.h"

enum {
    FIELD_LIMIT = 8192
};

/* Starts as {0}. */
struct text_field {
    struct buf text;
    /* In bytes, at the start of a character. */
    size_t cursor;
    /* Text past FIELD_LIMIT bytes was dropped, and nothing has been deleted since. */
    bool overflowed;
};

void field_set(struct text_field *field, const char *text);
/* Returns whether the text changed or overflowed. A pasted line end becomes a space. */
bool field_press(struct text_field *field, const struct press *press);
/* Scrolls sideways to keep the cursor in view. */
void field_draw(const struct text_field *field, struct canvas *canvas, int x, int y, int width);
