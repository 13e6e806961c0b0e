/* The one dialog, for any plan: it asks, shows progress, and then each target's outcome. */
#pragma once

#include "console/browse.h"

/* Takes the plan. */
void dialog_open(struct console *console, struct plan *plan);
/* Gives the plan up. One that is running goes on, and reports to Events. */
void dialog_release(struct console *console);
bool dialog_shows(const struct console *console);

key_handler dialog_confirm, dialog_type_count, dialog_remind, dialog_edit, dialog_cancel, dialog_close;
key_condition dialog_has_inputs, dialog_can_cancel;

/* dialog_draw.c */
void dialog_draw(struct console *console, struct canvas *canvas, struct area area);
/* "2 done, 1 failed" */
void dialog_add_tally(const struct plan *plan, struct buf *out);
