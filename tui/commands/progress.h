/* One line on a terminal's stderr that says how far a command has come. */
#pragma once

#include "engine/session.h"

void progress_show(const char *phrase);
/* That of the first target that is at work. */
void progress_show_plan(const struct plan *plan);
void progress_clear(void);
