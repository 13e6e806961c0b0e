/* What systemd-logind does when a login ends: it may kill all that the login started, and it may remove the
 * user's shared memory. This reads its settings as it does, but cannot tell whether it has been restarted
 * since. */
#pragma once

#include "programs/agent/collect/processes.h"

/* Starts as {0}. It is read at the first question, and is good for one pass. */
struct logind {
    bool read, kills, removes_ipc;
    /* Lists of users; NULL if not set. */
    char *only_users, *excluded_users;
    /* From a uid, as text, to a list with an item for each of its IPC objects. */
    struct map owners;
    bool counted;
};

void logind_free(struct logind *logind);
/* A number for the session scope that the process is in, or 0 if it is in none. */
uint64_t logind_scope_of(struct tree *tree, struct process *process);
/* Both are for a login that is in such a scope. */
bool logind_kills(struct logind *logind, struct tree *tree, const char *user);
/* How many objects would be removed with the user's last login; -1 if none ever are. */
int64_t logind_ipc_at_stake(struct logind *logind, struct tree *tree, const char *user, int64_t uid);
