/* Reads the files of another process that need its locks, such as cmdline. A process that waits for a dead
 * mount may hold those for ever, so a worker reads, and is left behind if it does not answer in a moment. */
#pragma once

#include "base/buf.h"
#include "base/map.h"

#include <sys/types.h>

/* While it reads, the worker has this name and then the pid, so that a later agent knows what to leave alone.
 */
#define PEEK_NAME_PREFIX "fabtop-p"

/* Starts as {0}. */
struct peeker {
    pid_t pid;
    int fd;
    /* From a pid to its struct stuck_peek. */
    struct map stuck;
    /* An agent that must keep its beat waits only so long in all. */
    bool hurried;
    double waited_seconds, window_at;
    /* A read was not tried for that reason. The caller clears this. */
    bool postponed;
    /* What its workers have used, and what the present one had at its last answer. */
    double cpu_seconds, worker_seconds;
};

void peeker_free(struct peeker *peeker);
/* Puts at most `limit` bytes of proc/PID/FILE into `text`. */
bool peeker_read(struct peeker *peeker, int root_fd, int pid, const char *file, size_t limit,
                 struct buf *text);
/* Another agent's worker is stuck on the process. */
void peeker_avoid(struct peeker *peeker, int pid);
/* For how long its files have not answered, or 0. */
double peeker_stuck_seconds(const struct peeker *peeker, int pid);
