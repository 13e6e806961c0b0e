#include "programs/agent/collect/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    /* tree.c holds no file above this. */
    HIGHEST_FD = 1023,
    /* The same on every architecture. Linux has it since 5.9. */
    CLOSE_RANGE_CALL = 436,
};

static void close_between(int first, int last)
{
    if (first <= last && syscall(CLOSE_RANGE_CALL, first, last, 0) != 0)
        while (first <= last)
            close(first++);
}

static void become_worker(pid_t parent, int own_fd, int kept_fd)
{
    int low = kept_fd < own_fd ? kept_fd : own_fd, high = kept_fd < own_fd ? own_fd : kept_fd;
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGTERM, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (setpgid(0, 0) != 0 || getppid() != parent)
        _exit(1);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fd != low && fd != high)
            dup2(nothing, fd);
    close_between(STDERR_FILENO + 1, low - 1);
    close_between((low > STDERR_FILENO ? low : STDERR_FILENO) + 1, high - 1);
    close_between(high + 1, HIGHEST_FD);
}

pid_t worker_fork(int kept_fd, int *fd)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    pid_t parent = getpid(), pid = fork();
    *fd = ends[pid == 0];
    close(ends[pid != 0]);
    if (pid == 0)
        become_worker(parent, *fd, kept_fd);
    else if (pid > 0)
        setpgid(pid, pid);
    else
        close(*fd);
    return pid;
}

void worker_reap(void)
{
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}

double worker_cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}
