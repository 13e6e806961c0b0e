/* Turns frames into the bytes that show them: the only user of curses. Curses would wait for a slow terminal,
 * so it never sees the real one, and each call appends its output to a buffer. There is one painter in a
 * process. */
#pragma once

#include "term/canvas.h"

struct painter;

/* Fails if TERM is of no use. */
struct painter *painter_new(const struct theme *theme, bool mouse, struct error *error);
void painter_free(struct painter *painter);

/* Takes the frame, and paints what differs from the last. The first takes the screen over. */
void painter_paint(struct painter *painter, struct canvas *frame, struct buf *out);
/* The next frame is painted whole, with the modes set again. */
void painter_forget(struct painter *painter);
/* Gives the screen back, if it has it. */
void painter_leave(struct painter *painter, struct buf *out);
/* What undoes the painter's modes, for when it cannot do that itself. */
const char *painter_reset_sequence(const struct painter *painter);
