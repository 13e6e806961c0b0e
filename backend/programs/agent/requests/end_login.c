/* request name=end-login pid=N start_ticks=N input_mark=SECONDS [input_bytes=N] [working=0|1] */
#include "programs/agent/collect/login_identity.h"
#include "programs/agent/collect/logins.h"
#include "programs/agent/collect/run.h"
#include "programs/agent/requests/request.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    GRACE_SECONDS = 3,
    SUDO_TIMEOUT_SECONDS = 10,
    POLL_MS = 20,
};

struct victim {
    struct process process;
    /* Holds the process's identity between the check and the signal; -1 on a kernel before 5.3. */
    int pidfd;
};

static int open_pidfd(UNUSED int pid)
{
#ifdef SYS_pidfd_open
    return (int)syscall(SYS_pidfd_open, pid, 0);
#else
    return -1;
#endif
}

static bool send_signal(const struct victim *victim, int number)
{
#ifdef SYS_pidfd_send_signal
    if (victim->pidfd >= 0)
        return syscall(SYS_pidfd_send_signal, victim->pidfd, number, NULL, 0) == 0;
#endif
    return kill(victim->process.pid, number) == 0;
}

static bool is_alive(struct tree *tree, struct victim *victim)
{
    return process_refresh(tree, &victim->process) && !victim->process.zombie;
}

static bool signal_through_sudo(int pid, const char *option, struct error *error)
{
    char number[16];
    snprintf(number, sizeof(number), "%d", pid);
    struct run_result result;
    bool ok = run_command((const char *[]){"sudo", "-n", "kill", option, number, NULL}, NULL,
                          SUDO_TIMEOUT_SECONDS, &result, error);
    run_result_free(&result);
    return ok;
}

static bool cannot_signal(int pid, struct error *error)
{
    if (errno == EPERM)
        return error_set(error, "permission is missing to signal pid %d: log in as root, or set node_sudo",
                         pid);
    return error_set(error, "cannot signal pid %d: %s", pid, strerror(errno));
}

static bool signal_all(const struct request *request, struct tree *tree, const struct vec *victims,
                       int number, struct error *error)
{
    vec_each (struct victim *, victim, victims) {
        if (!is_alive(tree, victim) || send_signal(victim, number) || errno == ESRCH)
            continue;
        if (errno != EPERM || !request->sudo)
            return cannot_signal(victim->process.pid, error);
        if (!signal_through_sudo(victim->process.pid, number == SIGHUP ? "-HUP" : "-KILL", error) &&
            is_alive(tree, victim))
            return false;
    }
    return true;
}

static bool all_end(struct tree *tree, const struct vec *victims)
{
    double deadline = monotonic_seconds() + GRACE_SECONDS;
    vec_each (struct victim *, victim, victims) {
        while (is_alive(tree, victim)) {
            if (monotonic_seconds() > deadline)
                return false;
            poll(NULL, 0, POLL_MS);
        }
    }
    return true;
}

static void add_victim(struct vec *victims, const struct process *process)
{
    struct victim *victim = mem_new(1, sizeof(*victim));
    *victim = (struct victim){*process, open_pidfd(process->pid)};
    vec_push(victims, victim);
}

/* With a terminal, the shell and the kernel pass the hangup on. Without one nothing does, so it goes to each
 * process of the session that would take it. */
static void choose_victims(const struct processes *table, const struct process *leader, struct vec *victims)
{
    add_victim(victims, leader);
    for (size_t i = 0; !leader->terminal && i < table->count; i++) {
        const struct process *process = &table->list[i];
        if (process != leader && process->session == leader->pid && !process->ignores_hangup)
            add_victim(victims, process);
    }
}

/* A terminal's time moves in steps of 8 seconds. If the dialog opened inside one, it also gives input_bytes.
 */
static bool has_had_no_input(const struct message *arguments, struct tree *tree, const struct process *leader,
                             struct error *error)
{
    struct stat status;
    int64_t bytes = message_int(arguments, "input_bytes", -1);
    if (!login_stat_terminal(tree, leader, &status))
        return error_set(error, "its terminal cannot be read, so it was left alone");
    if (status.st_atime > message_int(arguments, "input_mark", -1))
        return error_set(error, "the user has typed since the dialog opened, so it was left alone");
    if (bytes == 0 || (bytes > 0 && bytes != login_input_bytes(tree, leader)))
        return error_set(error, "the user has typed in the last moments, so it was left alone");
    return true;
}

static bool recheck(const struct request *request, struct collect_context *context,
                    const struct processes *table, const struct process *leader, struct error *error)
{
    struct login_identity identity;
    if (leader->start_ticks != (uint64_t)message_int(request->arguments, "start_ticks", -1) ||
        !login_is_candidate(table, leader) || !login_identify(&context->tree, leader, &identity))
        return error_set(error, "pid %d is no longer that login, and was left alone", leader->pid);
    login_identity_free(&identity);
    if (!request->sudo && kill(leader->pid, 0) != 0)
        return cannot_signal(leader->pid, error);
    return !leader->terminal || has_had_no_input(request->arguments, &context->tree, leader, error);
}

static bool hang_up(struct request *request, struct tree *tree, const struct vec *victims,
                    struct error *error)
{
    if (!signal_all(request, tree, victims, SIGHUP, error))
        return false;
    if (all_end(tree, victims)) {
        buf_puts(&request->result, "ended by HUP");
        return true;
    }
    if (!signal_all(request, tree, victims, SIGKILL, error))
        return false;
    buf_puts(&request->result, "ended by KILL, after HUP did not end it");
    return all_end(tree, victims) ||
           error_set(error, "it is still there after KILL: it may be stuck in the kernel");
}

bool end_login(struct request *request, struct error *error)
{
    struct collect_context context = {0};
    struct processes table = {0};
    struct vec victims = {0};
    tree_open(&context.tree, NULL);
    processes_discover(&table, &context);
    int pid = (int)message_int(request->arguments, "pid", 0);
    const struct process *leader = processes_find(&table, pid);
    /* This takes a moment, so every other check comes after it. */
    bool started_work = leader && !message_int(request->arguments, "working", 1) &&
                        logins_is_computing(&table, &context, leader);
    leader = processes_find(&table, pid);
    bool ok = false;
    if (!leader) {
        error_set(error, "the login has already gone");
    } else if (recheck(request, &context, &table, leader, error)) {
        choose_victims(&table, leader, &victims);
        ok = started_work
                 ? error_set(error, "it is computing, which the dialog did not say, so it was left alone")
                 : hang_up(request, &context.tree, &victims, error);
    }
    vec_free_all(&victims);
    processes_free(&table);
    tree_close(&context.tree);
    return ok;
}
