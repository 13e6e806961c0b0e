#include "programs/agent/collect/run.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    OUTPUT_LIMIT = 65536,
    /* stdin, stdout, stderr, and one that carries errno if exec fails. */
    PIPE_COUNT = 4,
    EXEC_PIPE = 3,
    EXIT_POLL_MS = 50,
};

static bool outlives_commands;
static volatile sig_atomic_t running_pid;

void run_outlive_commands(void)
{
    outlives_commands = true;
}

static _Noreturn void end_with_command(UNUSED int signal_number)
{
    kill(-running_pid, SIGKILL);
    waitpid(running_pid, NULL, 0);
    _exit(1);
}

double monotonic_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int milliseconds_until(double monotonic_time)
{
    double seconds = monotonic_time - monotonic_seconds();
    return seconds <= 0 ? 0 : seconds > 3600 ? 3600000 : (int)(seconds * 1000) + 1;
}

void run_result_free(struct run_result *result)
{
    buf_free(&result->output);
    buf_free(&result->errors);
}

/* A scheduler's health check gets no PATH, and an SSH command one without sbin. */
static _Noreturn void become(const char *const *argv, int pipes[PIPE_COUNT][2])
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGPIPE, SIG_DFL);
    if (outlives_commands)
        setpgid(0, 0);
    dup2(pipes[0][0], STDIN_FILENO);
    dup2(pipes[1][1], STDOUT_FILENO);
    dup2(pipes[2][1], STDERR_FILENO);
    const char *path = getenv("PATH");
    bool has_path = path && *path;
    setenv("PATH",
           mem_printf("%s%s/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", has_path ? path : "",
                      has_path ? ":" : ""),
           1);
    execvp(argv[0], (char *const *)argv);
    int cause = errno;
    file_write_all(pipes[EXEC_PIPE][1], &cause, sizeof(cause));
    _exit(127);
}

static void drain(struct pollfd *stream, struct buf *into)
{
    char bytes[4096];
    ssize_t got = stream->revents ? read(stream->fd, bytes, sizeof(bytes)) : -1;
    if (got == 0)
        stream->fd = -1;
    else if (got > 0 && into->length < OUTPUT_LIMIT)
        buf_add(into, bytes, (size_t)got);
}

/* False at the deadline. Something that the command left running may hold its pipes open, so the command's
 * exit is what counts. */
static bool await(pid_t pid, int output_fd, int errors_fd, double deadline, struct run_result *result)
{
    struct pollfd streams[] = {{.fd = output_fd, .events = POLLIN}, {.fd = errors_fd, .events = POLLIN}};
    bool exited = false;
    int status = 0;
    struct rusage used = {0};
    while (monotonic_seconds() < deadline) {
        bool closed = streams[0].fd < 0 && streams[1].fd < 0;
        exited = exited || wait4(pid, &status, WNOHANG, &used) == pid;
        if (poll(streams, 2, exited ? 0 : closed ? 1 : EXIT_POLL_MS) <= 0 && exited)
            break;
        drain(&streams[0], &result->output);
        drain(&streams[1], &result->errors);
    }
    result->cpu_seconds = (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
                          (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
    if (exited && WIFEXITED(status))
        result->status = WEXITSTATUS(status);
    return exited;
}

/* Unless commands are outlived, one that is stuck in the kernel is left behind. */
static void kill_and_collect(pid_t pid)
{
    kill(outlives_commands ? -pid : pid, SIGKILL);
    for (int tries = 0; tries < 100 && waitpid(pid, NULL, outlives_commands ? 0 : WNOHANG) == 0; tries++)
        poll(NULL, 0, 1);
}

/* What the command has started goes with it. */
static void guard_command(pid_t pid)
{
    if (!outlives_commands)
        return;
    if (pid > 0)
        setpgid(pid, pid);
    else if (running_pid > 0)
        kill(-running_pid, SIGKILL);
    running_pid = pid;
    signal(SIGTERM, pid > 0 ? end_with_command : SIG_DFL);
}

static bool supervise(const char *name, pid_t pid, int pipes[PIPE_COUNT][2], double timeout_seconds,
                      struct run_result *result, struct error *error)
{
    if (!await(pid, pipes[1][0], pipes[2][0], monotonic_seconds() + timeout_seconds, result)) {
        kill_and_collect(pid);
        result->started = result->timed_out = true;
        return error_set(error, "%s: no answer in %g seconds", name, timeout_seconds);
    }
    int cause;
    if (read(pipes[EXEC_PIPE][0], &cause, sizeof(cause)) == sizeof(cause)) {
        result->status = -1;
        return error_set(error, "%s: %s", name, strerror(cause));
    }
    result->started = true;
    if (result->status < 0)
        return error_set(error, "%s was killed", name);
    const char *said = buf_text(result->errors.length ? &result->errors : &result->output);
    return result->status == 0 || error_set(error, "%s exited with %d%s%.*s", name, result->status,
                                            *said ? ": " : "", (int)strcspn(said, "\n"), said);
}

bool run_command(const char *const *argv, const char *input, double timeout_seconds,
                 struct run_result *result, struct error *error)
{
    *result = (struct run_result){.status = -1};
    int pipes[PIPE_COUNT][2];
    int made = 0;
    while (made < PIPE_COUNT && pipe2(pipes[made], O_CLOEXEC) == 0)
        made++;
    pid_t pid = -1;
    if (made == PIPE_COUNT && file_write_all(pipes[0][1], input ? input : "", input ? strlen(input) : 0))
        pid = fork();
    if (pid == 0)
        become(argv, pipes);
    bool ok = pid > 0 || error_set(error, "%s: %s", argv[0], strerror(errno));
    for (int i = 0; i < made; i++)
        close(pipes[i][1]);
    guard_command(pid);
    ok = ok && supervise(argv[0], pid, pipes, timeout_seconds, result, error);
    guard_command(0);
    for (int i = 0; i < made; i++)
        close(pipes[i][0]);
    return ok;
}
