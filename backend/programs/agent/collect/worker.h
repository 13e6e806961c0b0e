/* The child processes that do whatever may block. One that is stuck holds nothing of the agent's: not the SSH
 * channel, and no other worker's socket. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define WORKER_NAME_PREFIX "fabtop-"
#define WORKER_IDLE_NAME "fabtop-agent"

/* As fork. Each side gets its end of a socket in *fd. The worker leads a process group, keeps `kept_fd`, and
 * gets SIGTERM when its parent ends. That signal is left fatal, since only such a signal ends a wait for NFS.
 */
pid_t worker_fork(int kept_fd, int *fd);
/* Collects those that have ended, and never waits. */
void worker_reap(void);
/* Of this process. */
double worker_cpu_seconds(void);
