/* A line of text being edited, with the usual keys of a shell. */
#pragma once

#include "term/canvas.h"
#include "term/input.h"

/* Starts as {0}. */
struct text_field {
    struct buf text;
    /* In bytes, at the start of a character. */
    size_t cursor;
};

void field_set(struct text_field *field, const char *text);
/* Returns whether the text changed. A pasted line end becomes a space. */
bool field_press(struct text_field *field, const struct press *press);
/* Scrolls sideways to keep the cursor in view. */
void field_draw(const struct text_field *field, struct canvas *canvas, int x, int y, int width);
