/* What the actions that change only fabtop's own history share. */
#pragma once

#include "actions/action.h"

/* Saves the history, and then ends each target that is pending, with the action's `data` as its result. */
void quiet_save(struct plan *plan);
/* The optional input "note". */
void quiet_add_note(struct plan *plan);
bool quiet_check_note(const struct plan *plan, struct error *error);
/* The inputs "until" and "note". */
void quiet_add_inputs(struct plan *plan, const char *until);
bool quiet_read_end(const struct plan *plan, int64_t *until_ms, struct error *error);
/* "for 8 hours, until Fri 2027-01-01 09:00", for the caller to free. */
char *quiet_describe_end(int64_t until_ms);
