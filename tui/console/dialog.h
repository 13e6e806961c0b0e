/* The one dialog, for any plan: it asks, shows progress, and then each target's outcome. */
#pragma once

#include "console/browse.h"

/* Takes the plan. */
void dialog_open(struct console *console, const struct plan *plan);
/* Gives up the dialog's plan and those that were put away. Any that runs goes on. */
void dialog_release_all(struct console *console);
/* True too if the plan asks for none. */
bool dialog_count_is_typed(const struct dialog *dialog);
bool dialog_shows(const struct console *console);

key_handler dialog_confirm, dialog_type_count, dialog_remind, dialog_edit, dialog_edit_optional,
    dialog_cancel, dialog_close, dialog_reopen;
key_condition dialog_has_inputs, dialog_has_optional_inputs, dialog_can_cancel, dialog_can_reopen;

/* dialog_draw.c */
void dialog_draw(struct console *console, struct canvas *canvas, struct area area);
/* "2 done, 1 failed" */
void dialog_add_tally(const struct plan *plan, struct buf *out);
