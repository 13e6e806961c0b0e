/* The table of processes. Listing /proc is cheap and reading each process is not, so the two are apart, and a
 * scan goes round in slices. */
#pragma once

#include "programs/agent/collect/context.h"

enum {
    /* The unit of /proc/PID/stat, on every architecture that Linux still has. */
    TICKS_PER_SECOND = 100,
};

struct process {
    int pid, parent, group, session, terminal, foreground;
    char name[16], state;
    bool kernel, ignores_hangup, zombie;
    uint64_t start_ticks, cpu_ticks, child_ticks;

    /* The table's own notes. */
    uint64_t inode, scanned_ticks;
    /* Its CPU time just before it was last scanned, or 0. */
    uint64_t used_ns;
    /* From logind_scope_of, once it has been asked. */
    uint64_t scope;
    bool scope_known;
    double found_at, scanned_at, zombie_since;
    /* Since when every scan has found it in state D, with no new CPU time; or 0. */
    double waiting_since;
    /* It used half a CPU between the last two scans, or wanted one at both. */
    bool busy, was_runnable;
};

/* Starts as {0}. Pointers into it last until processes_discover. */
struct processes {
    /* In order of pid. */
    struct process *list;
    size_t count;
    /* Where the scan goes on; 0 between rounds. */
    int next_pid;
    unsigned rounds;
    /* The pids are of the agent's own namespace. */
    bool are_ours;
};

void processes_free(struct processes *table);
/* Reads the new processes, and drops those that have gone. */
void processes_discover(struct processes *table, struct collect_context *context);
/* Reads up to `limit` more. True when that ends a round. */
bool processes_scan(struct processes *table, struct collect_context *context, size_t limit);
struct process *processes_find(const struct processes *table, int pid);

/* Fills in what /proc/PID/stat has. */
bool process_parse(const char *stat, struct process *process);
/* False if it has gone, or its pid now belongs to another. Starts as {.pid = PID} for a first reading. */
bool process_refresh(struct tree *tree, struct process *process);
/* OpenSSH's server, or one of the builds that HPC sites run. The process may be NULL. */
bool process_is_sshd(const struct process *process);
/* That, or the server that mosh leaves behind. */
bool process_serves_logins(const struct process *process);
/* One of an agent's, this or another, that no other user can have named so. It is read again. */
bool process_is_worker(struct tree *tree, struct process *process);
/* The kernel function that it sleeps in, or NULL. It lasts until the tree's next read. */
char *process_wait_place(struct tree *tree, int pid);
/* The start of its command line, or NULL. It lasts until the tree's next read. */
const char *process_command(struct tree *tree, int pid);
/* A variable of its environment, for the caller to free, or NULL. */
char *process_variable(struct tree *tree, int pid, const char *name);
/* -1 if it is unknown. */
int64_t process_uid(struct tree *tree, int pid);
/* Its user's name, else number, for the caller to free, or NULL. */
char *process_user(struct tree *tree, int pid);
