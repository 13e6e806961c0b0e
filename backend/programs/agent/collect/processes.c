#include "programs/agent/collect/processes.h"

#include "base/text.h"
#include "programs/agent/collect/worker.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_GROUP,
    STAT_SESSION,
    STAT_TERMINAL,
    STAT_FOREGROUND,
    STAT_FLAGS,
    STAT_USER_TICKS = 14,
    STAT_SYSTEM_TICKS,
    STAT_CHILD_USER_TICKS,
    STAT_CHILD_SYSTEM_TICKS,
    STAT_THREADS = 20,
    STAT_START = 22,
    STAT_IGNORED_SIGNALS = 33,
};

enum {
    KERNEL_THREAD_FLAG = 0x00200000,
    COMMAND_LIMIT = 255,
    ENVIRONMENT_LIMIT = 256 << 10,
    YOUNG_SECONDS = 10,
};

void processes_free(struct processes *table)
{
    free(table->list);
    *table = (struct processes){0};
}

bool process_parse(const char *stat, struct process *process)
{
    /* The name may hold anything, brackets too. */
    const char *open = stat ? strchr(stat, '(') : NULL, *close = stat ? strrchr(stat, ')') : NULL;
    if (!open || !close || close < open || close[1] != ' ' || !close[2])
        return false;
    uint64_t fields[STAT_IGNORED_SIGNALS + 1] = {0};
    char *at = (char *)close + 3;
    size_t field = STAT_PARENT;
    for (; field < COUNT_OF(fields) && *at == ' '; field++)
        fields[field] = strtoull(at, &at, 10);
    if (field <= STAT_START)
        return false;
    snprintf(process->name, sizeof(process->name), "%.*s", (int)(close - open - 1), open + 1);
    process->state = close[2];
    process->parent = (int)fields[STAT_PARENT];
    process->group = (int)fields[STAT_GROUP];
    process->session = (int)fields[STAT_SESSION];
    process->terminal = (int)fields[STAT_TERMINAL];
    process->foreground = (int)fields[STAT_FOREGROUND];
    process->kernel = fields[STAT_FLAGS] & KERNEL_THREAD_FLAG;
    process->cpu_ticks = fields[STAT_USER_TICKS] + fields[STAT_SYSTEM_TICKS];
    process->child_ticks = fields[STAT_CHILD_USER_TICKS] + fields[STAT_CHILD_SYSTEM_TICKS];
    process->start_ticks = fields[STAT_START];
    process->ignores_hangup = fields[STAT_IGNORED_SIGNALS] >> (SIGHUP - 1) & 1;
    /* A process whose first thread has ended shows as Z while the others run. */
    process->zombie = process->state == 'Z' && fields[STAT_THREADS] <= 1;
    return true;
}

bool process_refresh(struct tree *tree, struct process *process)
{
    struct process fresh = *process;
    if (!process_parse(tree_value(tree, "proc/%d/stat", process->pid), &fresh) ||
        (process->state && fresh.start_ticks != process->start_ticks))
        return false;
    *process = fresh;
    return true;
}

bool process_is_sshd(const struct process *process)
{
    static const char *const names[] = {"sshd", "sshd-session", "hpnsshd", "hpnsshd-session", "gsisshd"};
    for (size_t i = 0; process && i < COUNT_OF(names); i++)
        if (text_equal(process->name, names[i]))
            return true;
    return false;
}

bool process_serves_logins(const struct process *process)
{
    return process_is_sshd(process) || (process && text_equal(process->name, "mosh-server"));
}

static int compare_pids(const void *left, const void *right)
{
    return ((const struct process *)left)->pid - ((const struct process *)right)->pid;
}

struct process *processes_find(const struct processes *table, int pid)
{
    struct process key = {.pid = pid};
    return table->count && pid > 0 ? bsearch(&key, table->list, table->count, sizeof(key), compare_pids)
                                   : NULL;
}

/* A reused pid has a new inode. A young sshd may be about to become a login's shell. */
static bool take_process(const struct processes *old, struct collect_context *context,
                         struct process *process)
{
    const struct process *known = processes_find(old, process->pid);
    if (known) {
        struct process kept = *known;
        bool changing = process_serves_logins(&kept) && context->now - kept.found_at < YOUNG_SECONDS;
        if ((kept.inode == process->inode && !changing) || process_refresh(&context->tree, &kept)) {
            kept.inode = process->inode;
            *process = kept;
            return true;
        }
    }
    process->found_at = context->now;
    return process_refresh(&context->tree, process);
}

bool process_is_worker(struct tree *tree, struct process *process)
{
    if (!text_starts_with(process->name, WORKER_NAME_PREFIX) || !process_refresh(tree, process) ||
        process->zombie)
        return false;
    int64_t uid = process_uid(tree, process->pid);
    return uid == 0 || uid == geteuid();
}

static void avoid_stuck_peeks(struct processes *table, struct tree *tree)
{
    for (struct process *process = table->list; process && process < table->list + table->count; process++)
        if (process->state == 'D' && text_starts_with(process->name, PEEK_NAME_PREFIX) &&
            process_is_worker(tree, process) && process->state == 'D')
            peeker_avoid(&tree->peeker, (int)leading_number(process->name + strlen(PEEK_NAME_PREFIX)));
}

void processes_discover(struct processes *table, struct collect_context *context)
{
    int fd = openat(context->tree.root_fd, "proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        if (fd >= 0)
            close(fd);
        return;
    }
    size_t count = 0, capacity = table->count + 64;
    struct process *list = mem_resize(NULL, capacity, sizeof(*list));
    bool sorted = true;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int64_t pid = leading_number(entry->d_name);
        struct process process = {.pid = (int)pid, .inode = entry->d_ino};
        if (pid <= 0 || pid >= INT32_MAX || !take_process(table, context, &process))
            continue;
        if (count == capacity)
            list = mem_resize(list, capacity *= 2, sizeof(*list));
        sorted = sorted && (!count || list[count - 1].pid < process.pid);
        list[count++] = process;
    }
    closedir(folder);
    if (!sorted)
        qsort(list, count, sizeof(*list), compare_pids);
    free(table->list);
    table->list = list;
    table->count = count;
    avoid_stuck_peeks(table, &context->tree);
}

/* A process that has used no CPU time has not changed, unless it lost its parent. Its clock is far cheaper
 * to read than its file. */
static bool has_slept(const struct processes *table, struct process *process)
{
    struct timespec used;
    clockid_t clock;
    uint64_t before = process->used_ns;

    process->used_ns =
        table->are_ours && clock_getcpuclockid(process->pid, &clock) == 0 && clock_gettime(clock, &used) == 0
            ? (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec
            : 0;

    const struct process *parent = processes_find(table, process->parent);

    return before && before == process->used_ns && process->state == 'S' && !process->terminal && parent &&
           !parent->zombie;
}

static void scan_process(const struct processes *table, struct process *process,
                         struct collect_context *context)
{
    if (process->found_at != context->now && !has_slept(table, process) &&
        !process_refresh(&context->tree, process)) {
        process->busy = process->zombie = false;
        process->waiting_since = 0;
        return;
    }
    double cpu_seconds = (double)(process->cpu_ticks - process->scanned_ticks) / TICKS_PER_SECOND;
    double elapsed = context->now - process->scanned_at;
    /* Many ranks on one CPU each get little of it, but all of them want it. */
    bool starved = process->state == 'R' && process->was_runnable && cpu_seconds > 0;
    process->busy = process->scanned_at > 0 && elapsed > 0 && (starved || cpu_seconds >= elapsed / 2);
    if (process->state != 'D' || cpu_seconds > 0 || process->waiting_since == 0)
        process->waiting_since = process->state == 'D' ? context->now : 0;
    process->was_runnable = process->state == 'R';
    process->scanned_ticks = process->cpu_ticks;
    process->scanned_at = context->now;
    if (process->zombie && process->zombie_since == 0)
        process->zombie_since = context->now;
}

bool processes_scan(struct processes *table, struct collect_context *context, size_t limit)
{
    if (!table->next_pid) {
        table->are_ours =
            !context->tree.is_copy && leading_number(tree_link_name(&context->tree, "proc/self")) == getpid();
        processes_discover(table, context);
    }
    for (size_t i = 0; i < table->count; i++) {
        struct process *process = &table->list[i];
        if (process->kernel || process->pid < table->next_pid)
            continue;
        if (limit-- == 0) {
            table->next_pid = process->pid;
            return false;
        }
        scan_process(table, process, context);
    }
    table->next_pid = 0;
    table->rounds++;
    return true;
}

const char *process_command(struct tree *tree, int pid)
{
    if (!tree_peek(tree, pid, "cmdline", COMMAND_LIMIT + 1))
        return NULL;
    char *text = tree->text.data;
    for (size_t i = 0; i < tree->text.length; i++)
        if (!text[i])
            text[i] = ' ';
    text[text_cut_length(text, COMMAND_LIMIT)] = '\0';
    text = text_trim(text);
    return *text ? text : NULL;
}

char *process_variable(struct tree *tree, int pid, const char *name)
{
    const char *all = tree_peek(tree, pid, "environ", ENVIRONMENT_LIMIT);
    size_t length = strlen(name);
    for (const char *entry = all; all && entry < all + tree->text.length; entry += strlen(entry) + 1)
        if (strncmp(entry, name, length) == 0 && entry[length] == '=')
            return mem_strdup(entry + length + 1);
    return NULL;
}

int64_t process_uid(struct tree *tree, int pid)
{
    return label_number(tree_value(tree, "proc/%d/status", pid), "Uid");
}

/* A static program cannot ask the name service, so users from LDAP stay numbers here. */
char *process_user(struct tree *tree, int pid)
{
    int64_t uid = process_uid(tree, pid);
    if (uid < 0)
        return NULL;
    char *rest = tree_read(tree, "etc/passwd");
    for (char *line; rest && (line = text_next_line(&rest));) {
        const char *name = strsep(&line, ":");
        if (strsep(&line, ":") && leading_number(line) == uid)
            return mem_strdup(name);
    }
    return mem_printf("%lld", (long long)uid);
}

char *process_wait_place(struct tree *tree, int pid)
{
    char *place = tree_value(tree, "proc/%d/wchan", pid);
    return place && *place && *place != '0' ? place : NULL;
}
