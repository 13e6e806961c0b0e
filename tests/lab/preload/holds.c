/* Times how long fabtop's main thread stays away from epoll. Each absence of over 5 ms is added to the
 * file FABTOP_LAB_HOLDS, as its end by CLOCK_MONOTONIC, its length, and its CPU time, in seconds. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static _Thread_local FILE *log_file;

static double seconds_of(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("FABTOP_LAB_HOLDS");

    log_file = path && strcmp(program_invocation_short_name, "fabtop") == 0 ? fopen(path, "ae") : NULL;
}

int holds_pwait(int fd, struct epoll_event *events, int count, int timeout_ms,
                const sigset_t *mask) __asm__("epoll_pwait");
int holds_wait(int fd, struct epoll_event *events, int count, int timeout_ms) __asm__("epoll_wait");

int holds_pwait(int fd, struct epoll_event *events, int count, int timeout_ms, const sigset_t *mask)
{
    static double left_at, cpu_then;
    static int loop_fd = -1;

    /* The loop's comes first. A look into another is part of a hold. */
    if (log_file && loop_fd < 0)
        loop_fd = fd;
    if (!log_file || fd != loop_fd)
        return (int)syscall(SYS_epoll_pwait, fd, events, count, timeout_ms, mask, _NSIG / 8);

    double now = seconds_of(CLOCK_MONOTONIC);

    if (left_at > 0 && now - left_at > 0.005) {
        fprintf(log_file, "%f %f %f\n", now, now - left_at, seconds_of(CLOCK_THREAD_CPUTIME_ID) - cpu_then);
        fflush(log_file);
    }

    int ready = (int)syscall(SYS_epoll_pwait, fd, events, count, timeout_ms, mask, _NSIG / 8);

    left_at = seconds_of(CLOCK_MONOTONIC);
    cpu_then = seconds_of(CLOCK_THREAD_CPUTIME_ID);
    return ready;
}

int holds_wait(int fd, struct epoll_event *events, int count, int timeout_ms)
{
    return holds_pwait(fd, events, count, timeout_ms, NULL);
}
