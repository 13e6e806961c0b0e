#include "programs/agent/collect/peek.h"

#include "base/file.h"
#include "programs/agent/collect/processes.h"
#include "programs/agent/collect/run.h"
#include "programs/agent/collect/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 150,
    /* A worker that only lacks a CPU gets this many times as long. */
    STARVED_ROUNDS = 6,
    RETRY_SECONDS = 30,
    WINDOW_SECONDS = 2,
};

static const double MOST_WAIT_IN_WINDOW = 0.5;

struct peek_question {
    int pid;
    size_t limit;
    char file[48];
};

struct peek_answer {
    ssize_t length;
    double cpu_seconds;
};

struct stuck_peek {
    /* The worker that was left behind, or 0. */
    pid_t worker;
    double first_at, tried_at;
};

struct pid_key {
    char text[16];
};

static struct pid_key key_of(int pid)
{
    struct pid_key key;
    snprintf(key.text, sizeof(key.text), "%d", pid);
    return key;
}

static bool receive(int fd, void *bytes, size_t length)
{
    return !length || recv(fd, bytes, length, MSG_WAITALL) == (ssize_t)length;
}

static ssize_t read_file(int root_fd, const struct peek_question *question, struct buf *text)
{
    char path[80];
    snprintf(path, sizeof(path), "proc/%d/%s", question->pid, question->file);
    int fd = openat(root_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    ssize_t got = fd < 0 ? -1 : 1;
    buf_truncate(text, 0);
    while (got > 0 && text->length < question->limit) {
        got = read(fd, buf_reserve(text, 4096), 4096);
        buf_extend(text, got > 0 ? (size_t)got : 0);
    }
    if (fd >= 0)
        close(fd);
    return got < 0 ? -1 : (ssize_t)text->length;
}

static _Noreturn void serve(int root_fd, int fd)
{
    struct buf text = {0};
    for (struct peek_question question; receive(fd, &question, sizeof(question));) {
        char name[32];
        snprintf(name, sizeof(name), PEEK_NAME_PREFIX "%d", question.pid);
        prctl(PR_SET_NAME, name);
        struct peek_answer answer = {read_file(root_fd, &question, &text), worker_cpu_seconds()};
        prctl(PR_SET_NAME, WORKER_IDLE_NAME);
        file_write_all(fd, &answer, sizeof(answer));
        file_write_all(fd, text.data, answer.length > 0 ? text.length : 0);
    }
    _exit(0);
}

static void dismiss(struct peeker *peeker)
{
    if (peeker->pid > 0) {
        kill(peeker->pid, SIGKILL);
        close(peeker->fd);
    }
    peeker->pid = 0;
    peeker->worker_seconds = 0;
}

void peeker_free(struct peeker *peeker)
{
    dismiss(peeker);
    map_free(&peeker->stuck, free);
}

static char state_of(int pid)
{
    struct tree running;
    struct process process = {.pid = pid};
    tree_open(&running, NULL);
    process_refresh(&running, &process);
    tree_close(&running);
    return process.state;
}

static bool answers(const struct peeker *peeker)
{
    struct pollfd entry = {.fd = peeker->fd, .events = POLLIN};
    for (int round = 0; round < STARVED_ROUNDS; round++) {
        if (poll(&entry, 1, PATIENCE_MS) > 0)
            return true;
        if (state_of(peeker->pid) != 'R')
            break;
    }
    return poll(&entry, 1, 0) > 0;
}

static struct stuck_peek *note_stuck(struct peeker *peeker, int pid)
{
    double now = monotonic_seconds();
    map_each (entry, &peeker->stuck)
        if (now - ((struct stuck_peek *)entry->value)->tried_at > 10 * RETRY_SECONDS)
            free(map_remove(&peeker->stuck, entry->key));
    struct stuck_peek *stuck = map_get(&peeker->stuck, key_of(pid).text);
    if (!stuck) {
        map_put(&peeker->stuck, key_of(pid).text, stuck = mem_new(1, sizeof(*stuck)));
        stuck->first_at = now;
    }
    stuck->tried_at = now;
    return stuck;
}

void peeker_avoid(struct peeker *peeker, int pid)
{
    note_stuck(peeker, pid);
}

double peeker_stuck_seconds(const struct peeker *peeker, int pid)
{
    const struct stuck_peek *stuck = peeker->stuck.count ? map_get(&peeker->stuck, key_of(pid).text) : NULL;
    return stuck ? stuck->tried_at - stuck->first_at : 0;
}

/* Before Linux 5.3 no signal ends such a read, so no other is tried while the last one lives. */
static bool may_try(struct peeker *peeker, int pid, double now)
{
    struct stuck_peek *stuck = peeker->stuck.count ? map_get(&peeker->stuck, key_of(pid).text) : NULL;
    if (stuck && now - stuck->tried_at >= RETRY_SECONDS && stuck->worker && state_of(stuck->worker) == 'D')
        stuck->tried_at = now;
    if (stuck && now - stuck->tried_at < RETRY_SECONDS)
        return false;
    if (now - peeker->window_at > WINDOW_SECONDS) {
        peeker->window_at = now;
        peeker->waited_seconds = 0;
    }
    bool spent = peeker->hurried && peeker->waited_seconds >= MOST_WAIT_IN_WINDOW;
    peeker->postponed |= spent;
    return !spent;
}

static bool take_answer(struct peeker *peeker, struct buf *text)
{
    struct peek_answer answer;
    bool received = receive(peeker->fd, &answer, sizeof(answer));
    size_t length = received && answer.length > 0 ? (size_t)answer.length : 0;
    buf_truncate(text, 0);
    if (!received || !receive(peeker->fd, buf_reserve(text, length), length)) {
        dismiss(peeker);
        return false;
    }
    buf_extend(text, length);
    peeker->cpu_seconds += answer.cpu_seconds - peeker->worker_seconds;
    peeker->worker_seconds = answer.cpu_seconds;
    return answer.length >= 0;
}

bool peeker_read(struct peeker *peeker, int root_fd, int pid, const char *file, size_t limit,
                 struct buf *text)
{
    struct peek_question question = {.pid = pid, .limit = limit};
    double now = monotonic_seconds();
    if (!may_try(peeker, pid, now))
        return false;
    if (peeker->pid <= 0 && (peeker->pid = worker_fork(root_fd, &peeker->fd)) == 0)
        serve(root_fd, peeker->fd);
    snprintf(question.file, sizeof(question.file), "%s", file);
    if (peeker->pid < 0 || send(peeker->fd, &question, sizeof(question), MSG_NOSIGNAL) < 0) {
        dismiss(peeker);
        peeker->postponed = true;
        return false;
    }
    if (answers(peeker)) {
        if (peeker->stuck.count)
            free(map_remove(&peeker->stuck, key_of(pid).text));
        return take_answer(peeker, text);
    }
    note_stuck(peeker, pid)->worker = peeker->pid;
    peeker->waited_seconds += monotonic_seconds() - now;
    dismiss(peeker);
    return false;
}
