#include "programs/agent/collect/logins.h"

#include "base/text.h"
#include "programs/agent/collect/login_identity.h"
#include "programs/agent/collect/logind.h"
#include "programs/agent/collect/panes.h"
#include "programs/agent/collect/run.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    /* The kernel moves a terminal's times only when they enter another such step. */
    TIME_STEP_SECONDS = 8,
    RECENT_SECONDS = 2 * TIME_STEP_SECONDS,
    ANCESTRY_LIMIT = 64,
    NAMES_LIMIT = 200,
    /* One tick may be an accident of rounding. */
    MIN_WORK_TICKS = 2,
    COMPUTING_PERCENT = 5,
    /* A keep-alive writes a byte now and then, and each program that it starts reads some kilobytes to load.
     */
    MIN_WORK_WRITTEN = 64,
    MIN_WORK_READ = 64 << 10,
    IDLE_READ_A_SECOND = 8 << 10,
    MIN_WORK_READ_CALLS = 32,
    IDLE_READ_CALLS_A_SECOND = 8,
};

static const double MIN_WINDOW_SECONDS = 0.45;
static const double SEARCH_SECONDS = 1.5;

/* What a login's processes add up to. */
struct usage {
    uint64_t ticks, read_bytes, written_bytes, read_calls;
    /* It is attached to tmux or screen. */
    bool running, holds_job, own, attached;
    struct buf ending, surviving, killed_by_logind;
};

struct login {
    struct process leader;
    struct login_identity identity;
    char *command;
    /* Seconds since 1970, or -1. */
    int64_t input_time, output_time, work_time, watched_since;
    int64_t cpu_percent;
    /* From login_input_bytes while more input might not move input_time, else -1. */
    int64_t input_bytes;
    struct usage usage;
    /* Its numbers at the last judgement. */
    struct usage baseline;
    /* From panes_survey, or 0. It then stands in for output_time. */
    int64_t pane_output_time;
    int64_t uid, ipc_objects;
    /* Its session scope, if logind will kill what is in that; else 0. */
    uint64_t doomed_scope;
    /* Zero with no baseline. */
    double baseline_at;
    /* The foreground group when its processes were last listed. */
    int measured_foreground;
    bool present;
};

static void usage_clear(struct usage *usage)
{
    buf_free(&usage->ending);
    buf_free(&usage->surviving);
    buf_free(&usage->killed_by_logind);
    *usage = (struct usage){0};
}

static void login_free(struct login *login)
{
    login_identity_free(&login->identity);
    usage_clear(&login->usage);
    free(login->command);
    free(login);
}

void logins_free(struct logins *logins)
{
    vec_each (struct login *, login, &logins->list)
        login_free(login);
    vec_free(&logins->list);
    report_free(&logins->report);
}

static int compare_leader(const void *pid, const void *login)
{
    int left = *(const int *)pid, right = (*(struct login *const *)login)->leader.pid;
    return (left > right) - (left < right);
}

static struct login *find_login(const struct logins *logins, int pid)
{
    const struct vec *list = &logins->list;
    void **found =
        list->count ? bsearch(&pid, list->items, list->count, sizeof(void *), compare_leader) : NULL;
    return found ? *found : NULL;
}

static void insert_login(struct vec *list, struct login *login)
{
    size_t at = list->count;
    vec_push(list, login);
    for (; at > 0 && compare_leader(&login->leader.pid, &list->items[at - 1]) < 0; at--)
        list->items[at] = list->items[at - 1];
    list->items[at] = login;
}

static void read_command(struct login *login, struct tree *tree)
{
    process_refresh(tree, &login->leader);
    const char *command =
        login->leader.foreground > 0 ? process_command(tree, login->leader.foreground) : NULL;
    command = command ? command : process_command(tree, login->leader.pid);
    mem_replace(&login->command, command ? command : login->leader.name);
}

static void read_terminal(struct login *login, struct tree *tree)
{
    struct stat status;
    bool known = login_stat_terminal(tree, &login->leader, &status);
    /* Times that go back were set by hand, or the clock stepped: what was noted before no longer fits them.
     */
    if (known && status.st_atime < login->input_time) {
        login->work_time = login->cpu_percent = -1;
        login->baseline_at = 0;
    }
    login->input_time = known ? status.st_atime : -1;
    login->output_time = known ? status.st_mtime : -1;
    int64_t latest = login->input_time > login->output_time ? login->input_time : login->output_time;
    if (!login->command || time(NULL) - latest < RECENT_SECONDS)
        read_command(login, tree);
    bool same_step = known && (time(NULL) - 1) / TIME_STEP_SECONDS <= login->input_time / TIME_STEP_SECONDS;
    login->input_bytes = same_step ? login_input_bytes(tree, &login->leader) : -1;
}

static void add_login(struct logins *logins, struct tree *tree, const struct process *leader)
{
    struct login_identity identity;
    if (!login_identify(tree, leader, &identity))
        return;
    struct login *login = mem_new(1, sizeof(*login));
    *login = (struct login){.leader = *leader,
                            .identity = identity,
                            .input_time = -1,
                            .work_time = -1,
                            .watched_since = time(NULL),
                            .cpu_percent = -1,
                            .uid = process_uid(tree, leader->pid),
                            .ipc_objects = -1,
                            .present = true};
    read_terminal(login, tree);
    insert_login(&logins->list, login);
}

/* Every connection is a candidate with no terminal, and ruling each out takes a read. True if a login has
 * come or gone. */
static bool find_logins(struct logins *logins, struct processes *table, struct collect_context *context,
                        bool only_terminals)
{
    size_t before = logins->list.count;
    processes_discover(table, context);
    vec_each (struct login *, login, &logins->list)
        login->present = false;
    for (size_t i = 0; i < table->count; i++) {
        const struct process *process = &table->list[i];
        if (!login_is_candidate(table, process))
            continue;
        struct login *login = find_login(logins, process->pid);
        if (login)
            login->present = login->leader.start_ticks == process->start_ticks;
        else if (process->terminal || !only_terminals)
            add_login(logins, &context->tree, process);
    }
    size_t most = logins->list.count;
    for (size_t i = most; i-- > 0;)
        if (!((struct login *)logins->list.items[i])->present)
            login_free(vec_remove_at(&logins->list, i));
    return most != before || most != logins->list.count;
}

static void report_times(struct report *report, const struct login *login,
                         const struct collect_context *context)
{
    int64_t started = (int64_t)(login->leader.start_ticks / TICKS_PER_SECOND);
    report_int(report, SESSION_LOGIN_TIME, context->boot_time < 0 ? -1 : context->boot_time + started);
    if (login->identity.tty) {
        report_int(report, SESSION_INPUT_TIME, login->input_time);
        int64_t output_time = login->pane_output_time ? login->pane_output_time : login->output_time;
        report_int(report, SESSION_WORK_TIME,
                   login->work_time > output_time ? login->work_time : output_time);
    } else {
        report_unsupported(report, SESSION_INPUT_TIME);
        report_int(report, SESSION_WORK_TIME, login->work_time < 0 ? login->watched_since : login->work_time);
    }
    report_int(report, SESSION_WORKED, login->work_time >= 0);
    report_int(report, SESSION_INPUT_MARK, login->input_time);
    report_int(report, SESSION_INPUT_BYTES, login->input_bytes);
}

static void report_logins(struct logins *logins, struct collect_context *context)
{
    struct report *report = &logins->report;
    vec_each (const struct login *, login, &logins->list) {
        report_row(report, KIND_SESSION);
        report_key_int(report, SESSION_PID, login->leader.pid);
        report_int(report, SESSION_START_TICKS, (int64_t)login->leader.start_ticks);
        report_text(report, SESSION_USER, login->identity.user);
        report_text(report, SESSION_TTY, login->identity.tty);
        report_text(report, SESSION_ORIGIN, login->identity.origin);
        report_text(report, SESSION_JOB, login->identity.job);
        report_text(report, SESSION_COMMAND, login->command);
        report_times(report, login, context);
        report_int(report, SESSION_CPU, login->cpu_percent);
        report_int(report, SESSION_HOLDS_JOB, login->usage.holds_job);
        report_int(report, SESSION_OWN, login->usage.own);
        report_text(report, SESSION_PROCESSES, buf_text(&login->usage.ending));
        report_text(report, SESSION_SURVIVORS, buf_text(&login->usage.surviving));
        report_text(report, SESSION_LOGIND_KILLS, buf_text(&login->usage.killed_by_logind));
        report_int(report, SESSION_IPC_OBJECTS, login->ipc_objects);
    }
    report_end(report, KIND_SESSION, &context->out);
}

/* A number that is used again has a new ctime. */
static uint64_t hash_terminals(struct tree *tree)
{
    struct vec names = {0};
    struct stat status;
    uint64_t hash = 0;
    tree_list(tree, &names, "dev/pts");
    vec_each (const char *, name, &names) {
        hash = map_hash_text(hash, name);
        if (leading_number(name) >= 0 && tree_stat(tree, &status, "dev/pts/%s", name))
            hash = map_hash_number(hash,
                                   (uint64_t)status.st_ctim.tv_sec << 30 ^ (uint64_t)status.st_ctim.tv_nsec);
    }
    vec_free_all(&names);
    return hash;
}

void logins_watch_terminals(struct logins *logins, struct processes *table, struct collect_context *context)
{
    uint64_t hash = hash_terminals(&context->tree);
    if (hash != logins->terminals_hash && logins->report.pass)
        logins->search_until = context->now + SEARCH_SECONDS;
    logins->terminals_hash = hash;
    if (logins->search_until > 0) {
        if (context->now >= logins->search_until)
            logins->search_until = 0;
        if (find_logins(logins, table, context, true))
            report_logins(logins, context);
    }
}

void logins_read_input(struct logins *logins, struct collect_context *context)
{
    vec_each (struct login *, login, &logins->list)
        if (login->identity.tty)
            read_terminal(login, &context->tree);
    report_logins(logins, context);
}

/* Its nearest ancestor that is in a login's session. Orphans keep their session, and sudo's children do not.
 */
static struct login *owner_of(const struct logins *logins, const struct processes *table,
                              const struct process *process)
{
    for (int depth = 0; process && !process->kernel && depth < ANCESTRY_LIMIT; depth++) {
        struct login *login = find_login(logins, process->session);
        if (login)
            return login;
        process = processes_find(table, process->parent);
    }
    return NULL;
}

static void add_name(struct buf *names, const char *name, const char *remark)
{
    if (names->length < NAMES_LIMIT) {
        buf_separate(names, ", ");
        buf_printf(names, "%s%s", name, remark);
    } else if (names->data[names->length - 1] != '.') {
        buf_puts(names, ", ...");
    }
}

static bool holds_job(const char *name)
{
    static const char *const launchers[] = {"salloc", "srun", "qsub", "mpirun", "mpiexec", "mpiexec.hydra"};
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (text_equal(name, launchers[i]))
            return true;
    return false;
}

/* It is, or descends from, a daemon that the login started, such as screen's server. */
static bool is_detached(const struct processes *table, const struct process *process, int session)
{
    for (int depth = 0; process && process->session != session && depth < ANCESTRY_LIMIT; depth++) {
        if (!process->terminal)
            return true;
        process = processes_find(table, process->parent);
    }
    return false;
}

/* Only the shell knows which of its background jobs it would pass the hangup to. */
static void add_fate(struct login *login, const struct processes *table, struct tree *tree,
                     struct process *process)
{
    struct usage *usage = &login->usage;
    const struct process *leader = &login->leader;
    bool background = process->session == leader->pid && leader->terminal &&
                      process->group != leader->group && process->group != process->foreground &&
                      process->state != 'T';
    bool doomed = login->doomed_scope && logind_scope_of(tree, process) == login->doomed_scope;
    if (process->pid != leader->pid && (process->ignores_hangup || is_detached(table, process, leader->pid)))
        add_name(doomed ? &usage->killed_by_logind : &usage->surviving, process->name, "");
    else
        add_name(&usage->ending, process->name, background && !doomed ? " (unless disowned)" : "");
}

static void add_usage(struct login *login, struct tree *tree, const struct process *process)
{
    struct usage *usage = &login->usage;
    usage->ticks += process->cpu_ticks + process->child_ticks;
    if (process->zombie)
        return;
    usage->running |= process->state == 'R' && process->pid != getpid();
    usage->attached |= process->session == login->leader.pid && panes_is_client(process);
    usage->holds_job |= holds_job(process->name);
    usage->own |= !tree->is_copy && process->pid == getpid();
    if (!login->identity.tty) {
        const char *io = tree_peek(tree, process->pid, "io", 1024);
        usage->read_bytes += io ? (uint64_t)label_number(io, "rchar") : 0;
        usage->read_calls += io ? (uint64_t)label_number(io, "syscr") : 0;
        usage->written_bytes += io ? (uint64_t)label_number(io, "wchar") : 0;
    }
}

static uint64_t gain(uint64_t now, uint64_t before)
{
    return now > before ? now - before : 0;
}

static void judge_work(struct login *login, double now)
{
    const struct usage *usage = &login->usage, *before = &login->baseline;
    double elapsed = now - login->baseline_at;
    if (login->baseline_at > 0) {
        if (elapsed < MIN_WINDOW_SECONDS)
            return;
        uint64_t ticks = gain(usage->ticks, before->ticks);
        double percent = 100 * (double)(ticks % INT32_MAX) / TICKS_PER_SECOND / elapsed;
        login->cpu_percent = ticks < MIN_WORK_TICKS ? 0 : (int64_t)(percent + 0.5);
        if (login->cpu_percent > 0 || (usage->running && before->running) ||
            gain(usage->written_bytes, before->written_bytes) >= MIN_WORK_WRITTEN ||
            (double)gain(usage->read_bytes, before->read_bytes) >=
                MIN_WORK_READ + IDLE_READ_A_SECOND * elapsed ||
            (double)gain(usage->read_calls, before->read_calls) >=
                MIN_WORK_READ_CALLS + IDLE_READ_CALLS_A_SECOND * elapsed)
            login->work_time = time(NULL);
    }
    login->baseline = (struct usage){usage->ticks, usage->read_bytes, usage->written_bytes, usage->read_calls,
                                     .running = usage->running};
    login->baseline_at = now;
}

/* Maps each scope that logind will empty to its login. */
static void ask_logind(struct logins *logins, struct tree *tree, struct map *doomed)
{
    struct logind logind = {0};
    vec_each (struct login *, login, &logins->list) {
        uint64_t scope = logind_scope_of(tree, &login->leader);
        const char *user = login->identity.user ? login->identity.user : "";
        char key[24];
        login->doomed_scope = scope && logind_kills(&logind, tree, user) ? scope : 0;
        login->ipc_objects = scope ? logind_ipc_at_stake(&logind, tree, user, login->uid) : -1;
        snprintf(key, sizeof(key), "%llx", (unsigned long long)scope);
        if (login->doomed_scope)
            vec_push(map_list(doomed, key), login);
    }
    logind_free(&logind);
}

/* A daemon such as tmux's server has left the login's processes, but not its scope. */
static void add_stray(const struct map *doomed, struct tree *tree, struct process *process)
{
    char key[24];
    if (!doomed->count || process->kernel || process->zombie || process_is_sshd(process))
        return;
    snprintf(key, sizeof(key), "%llx", (unsigned long long)logind_scope_of(tree, process));
    const struct vec *logins = map_get(doomed, key);
    for (size_t i = 0; logins && i < logins->count; i++)
        add_name(&((struct login *)logins->items[i])->usage.killed_by_logind, process->name, "");
}

static void add_panes(struct logins *logins, struct processes *table, struct tree *tree)
{
    struct map by_uid = {0};
    bool surveyed = false;
    vec_each (struct login *, login, &logins->list) {
        char uid[24];
        if (login->usage.attached && !surveyed)
            panes_survey(&by_uid, table, tree);
        surveyed |= login->usage.attached;
        snprintf(uid, sizeof(uid), "%lld", (long long)login->uid);
        const struct panes *panes = login->usage.attached ? map_get(&by_uid, uid) : NULL;
        login->usage.ticks += panes ? panes->ticks : 0;
        login->pane_output_time = panes ? panes->output_time : 0;
    }
    map_free(&by_uid, free);
}

static void measure(struct logins *logins, struct processes *table, struct collect_context *context)
{
    struct map doomed = {0};
    vec_each (struct login *, login, &logins->list)
        usage_clear(&login->usage);
    ask_logind(logins, &context->tree, &doomed);
    for (size_t i = 0; logins->list.count && i < table->count; i++) {
        struct process *process = &table->list[i];
        struct login *login = owner_of(logins, table, process);
        if (!login)
            add_stray(&doomed, &context->tree, process);
        if (!login || !process_refresh(&context->tree, process))
            continue;
        add_usage(login, &context->tree, process);
        if (!process->zombie)
            add_fate(login, table, &context->tree, process);
    }
    map_free_lists(&doomed);
    add_panes(logins, table, &context->tree);
    vec_each (struct login *, login, &logins->list) {
        read_terminal(login, &context->tree);
        read_command(login, &context->tree);
        judge_work(login, context->now);
        login->measured_foreground = login->leader.foreground;
    }
}

void logins_measure(struct logins *logins, struct processes *table, struct collect_context *context)
{
    find_logins(logins, table, context, false);
    measure(logins, table, context);
    report_logins(logins, context);
}

bool logins_is_computing(struct processes *table, struct collect_context *context,
                         const struct process *leader)
{
    struct logins one = {0};
    add_login(&one, &context->tree, leader);
    for (int pass = 0; pass < 2; pass++) {
        if (pass) {
            poll(NULL, 0, (int)(1000 * MIN_WINDOW_SECONDS) + 10);
            processes_discover(table, context);
        }
        context->now = monotonic_seconds();
        measure(&one, table, context);
    }
    const struct login *login = one.list.count ? one.list.items[0] : NULL;
    bool computing = login && login->cpu_percent >= COMPUTING_PERCENT;
    logins_free(&one);
    return computing;
}

bool logins_unmeasured(const struct logins *logins)
{
    vec_each (const struct login *, login, &logins->list)
        if (login->cpu_percent < 0 || login->measured_foreground != login->leader.foreground)
            return true;
    return false;
}
