/* SSH logins and what each is doing. The agent reports times and amounts; the console draws the verdicts. */
#pragma once

#include "programs/agent/collect/processes.h"

/* Starts as {0}. */
struct logins {
    /* In order of their leaders' pids. */
    struct vec list;
    uint64_t terminals_hash;
    /* A terminal appears a moment before its shell, so a change is followed up until then. */
    double search_until;
    struct report report;
};

void logins_free(struct logins *logins);
/* Finds terminal logins that have come or gone. It costs one small folder listing when none has. */
void logins_watch_terminals(struct logins *logins, struct processes *table, struct collect_context *context);
/* Reads each terminal's times. */
void logins_read_input(struct logins *logins, struct collect_context *context);
/* Finds every login, and reads the processes of each. */
void logins_measure(struct logins *logins, struct processes *table, struct collect_context *context);
/* Whether some login's CPU use is not known yet, or it has moved on to another command. */
bool logins_unmeasured(const struct logins *logins);
/* Watches one login for half a second, in which it blocks. Pointers into the table do not last. */
bool logins_is_computing(struct processes *table, struct collect_context *context,
                         const struct process *leader);
