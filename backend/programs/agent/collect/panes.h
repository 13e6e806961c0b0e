/* What goes on inside tmux and screen. A login that is attached to one has its terminal redrawn by the status
 * line's clock, so its work is that of the panes. Which server it is attached to cannot be seen, so all of
 * its user's count. */
#pragma once

#include "programs/agent/collect/processes.h"

struct panes {
    uint64_t ticks;
    /* Seconds since 1970. */
    int64_t output_time;
};

/* Whether it shows a tmux or screen on its terminal. */
bool panes_is_client(const struct process *process);
/* Maps each uid that has panes, as text, to a struct panes that the map owns. */
void panes_survey(struct map *by_uid, struct processes *table, struct tree *tree);
