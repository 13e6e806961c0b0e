/* Reads a canvas back. */
#pragma once

#include "term/canvas.h"

/* Appends the frame as plain lines of text. */
void canvas_add_plain(const struct canvas *canvas, struct buf *out);
