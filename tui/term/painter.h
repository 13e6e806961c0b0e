/* The thread that writes to the terminal, and the only user of curses. It holds at most one waiting frame, so
 * a slow terminal drops frames and never holds up the loop. There is one painter in a process. */
#pragma once

#include "term/canvas.h"

struct painter;

/* Writes nothing yet; fails if TERM is of no use. */
struct painter *painter_new(const struct theme *theme, bool mouse, struct error *error);
/* Call painter_leave first. A painter that is stuck in a write is left to end with the process. */
void painter_free(struct painter *painter);

/* Takes the terminal over, or takes it again and paints all of it. */
void painter_enter(struct painter *painter);
/* Gives the terminal back. Returns false, after a short wait, if it is stalled. */
bool painter_leave(struct painter *painter);
/* Takes the canvas. */
void painter_show(struct painter *painter, struct canvas *canvas);
/* Queues a control sequence. */
void painter_send(struct painter *painter, const char *sequence);
/* What undoes the painter's modes, for when it cannot do that itself. */
const char *painter_reset_sequence(const struct painter *painter);
