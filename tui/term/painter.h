/* Turns frames into the bytes that show them: the only user of curses. Curses would wait for a slow terminal,
 * so it never sees the real one, and each call appends its output to a buffer. There is one painter in a
 * process. */
#pragma once

#include "term/canvas.h"

struct painter;

/* Fails if TERM is of no use. */
struct painter *painter_new(const struct theme *theme, bool mouse, struct error *error);
void painter_free(struct painter *painter);

/* Takes the screen over, or takes it again; the next frame is painted whole. */
void painter_enter(struct painter *painter, struct buf *out);
/* Gives the screen back, if it has it. */
void painter_leave(struct painter *painter, struct buf *out);
/* Takes the frame, and paints what differs from the last. Only after painter_enter. */
void painter_paint(struct painter *painter, struct canvas *frame, struct buf *out);
/* What undoes the painter's modes, for when it cannot do that itself. */
const char *painter_reset_sequence(const struct painter *painter);
