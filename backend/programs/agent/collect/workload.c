#include "programs/agent/collect/workload.h"

#include "base/text.h"
#include "programs/agent/collect/cpuset.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    ZOMBIE_PARENT_LIMIT = 16,
    BINDING_LIMIT = 1024,
    PIDS_SHOWN = 4,
    IDLE_PERCENT = 25,
    STUCK_SECONDS = 300,
    /* Registering much memory for RDMA locks it for some seconds. */
    LOCKED_SECONDS = 25,
};

/* Processes that share a parent, or a set of CPUs. */
struct process_group {
    const struct process *first;
    int64_t count;
    struct buf pids;
};

void workload_free(struct workload *workload)
{
    report_free(&workload->zombie_report);
    report_free(&workload->binding_report);
    report_free(&workload->limit_report);
}

static void group_free(void *value)
{
    struct process_group *group = value;
    buf_free(&group->pids);
    free(group);
}

static void group_add(struct map *groups, size_t limit, const char *key, const struct process *process)
{
    struct process_group *group = map_get(groups, key);
    if (!group) {
        if (groups->count == limit)
            return;
        group = mem_new(1, sizeof(*group));
        group->first = process;
        map_put(groups, key, group);
    }
    if (group->count++ < PIDS_SHOWN) {
        buf_separate(&group->pids, ",");
        buf_printf(&group->pids, "%d", process->pid);
    }
}

static void report_user(struct report *report, enum field field, struct tree *tree, int pid)
{
    char *user = process_user(tree, pid);
    report_any_text(report, field, user);
    free(user);
}

static void report_zombies(struct report *report, const struct processes *table,
                           struct collect_context *context)
{
    struct map parents = {0};
    for (size_t i = 0; i < table->count; i++) {
        const struct process *process = &table->list[i];
        double lasted = process->scanned_at - process->zombie_since;
        if (!process->zombie || process->zombie_since == 0 || lasted <= 0 ||
            lasted < context->settings.zombie_seconds)
            continue;
        char key[16];
        snprintf(key, sizeof(key), "%d", process->parent);
        group_add(&parents, ZOMBIE_PARENT_LIMIT, key, process);
    }
    map_each (entry, &parents) {
        const struct process_group *group = entry->value;
        const struct process *parent = processes_find(table, group->first->parent);
        report_row(report, KIND_ZOMBIE);
        report_key(report, ZOMBIE_PARENT_PID, entry->key);
        report_text(report, ZOMBIE_PARENT, parent ? parent->name : NULL);
        report_user(report, ZOMBIE_USER, &context->tree, group->first->parent);
        report_int(report, ZOMBIE_COUNT, group->count);
        report_text(report, ZOMBIE_COMMAND, group->first->name);
    }
    report_end(report, KIND_ZOMBIE, &context->out);
    map_free(&parents, group_free);
}

static void report_binding(struct report *report, const char *list, const struct process_group *group,
                           const struct cpus *cpus, struct collect_context *context)
{
    struct cpuset allowed;
    int64_t inside = 0, idle_outside = 0;
    cpuset_parse(&allowed, list);
    for (size_t i = 0; i < cpus->count; i++) {
        const struct cpu *cpu = &cpus->list[i];
        if (cpuset_has(&allowed, cpu->id))
            inside++;
        else if (cpu->load_percent >= 0 && cpu->load_percent < IDLE_PERCENT)
            idle_outside++;
    }
    /* A launcher, or a GPU's feeder, beside a full set of ranks is no fault. */
    bool crowded = inside > 0 && 4 * group->count > 5 * inside && idle_outside > 0;
    if (!crowded && !context->settings.cores)
        return;
    report_row(report, KIND_BINDING);
    report_key(report, BINDING_CPU_LIST, list);
    report_int(report, BINDING_CPUS, inside);
    report_int(report, BINDING_PROCESSES, group->count);
    report_text(report, BINDING_PIDS, buf_text(&group->pids));
    report_text(report, BINDING_COMMAND, group->first->name);
    report_user(report, BINDING_USER, &context->tree, group->first->pid);
    report_int(report, BINDING_IDLE_CPUS, crowded ? idle_outside : -1);
}

static void report_bindings(struct report *report, const struct processes *table, const struct cpus *cpus,
                            struct collect_context *context)
{
    struct map sets = {0};
    for (size_t i = 0; i < table->count; i++) {
        const struct process *process = &table->list[i];
        if (!process->busy || (process->pid == getpid() && !context->tree.is_copy))
            continue;
        char *list =
            label_copy(tree_read(&context->tree, "proc/%d/status", process->pid), "Cpus_allowed_list");
        if (list && *list)
            group_add(&sets, BINDING_LIMIT, list, process);
        free(list);
    }
    map_each (entry, &sets)
        report_binding(report, entry->key, entry->value, cpus, context);
    report_end(report, KIND_BINDING, &context->out);
    map_free(&sets, group_free);
}

static void report_limit(struct report *report, enum field field, const char *limits, const char *label)
{
    const char *soft = label_find(limits, label);
    if (soft && text_starts_with(soft, "unlimited"))
        report_unsupported(report, field);
    else
        report_any_int(report, field, leading_number(soft));
}

/* The oldest, since a daemon forks copies of itself and anyone can give a process its name. */
static const struct process *find_daemon(const struct processes *table)
{
    const struct process *oldest = NULL;
    for (size_t i = 0; i < table->count; i++) {
        const struct process *process = &table->list[i];
        bool named = text_equal(process->name, "slurmd") || text_equal(process->name, "slurmd-wlm") ||
                     text_equal(process->name, "pbs_mom");
        if (named && !process->zombie && (!oldest || process->start_ticks < oldest->start_ticks))
            oldest = process;
    }
    return oldest;
}

/* The kernel logs only its first ten hung tasks, and none that waits for NFS. */
static void report_stuck(struct report *report, const struct processes *table, struct tree *tree)
{
    const struct process *first = NULL;
    int64_t count = 0;
    for (const struct process *process = table->list; process && process < table->list + table->count;
         process++) {
        bool waits =
            process->waiting_since > 0 && process->scanned_at - process->waiting_since >= STUCK_SECONDS;
        if ((waits || peeker_stuck_seconds(&tree->peeker, process->pid) >= LOCKED_SECONDS) && !count++)
            first = process;
    }
    report_int(report, NODE_STUCK_COUNT, table->count ? count : -1);
    report_text(report, NODE_STUCK_COMMAND, first ? first->name : NULL);
    report_int(report, NODE_STUCK_PID, first ? first->pid : -1);
    report_text(report, NODE_STUCK_IN, first ? process_wait_place(tree, first->pid) : NULL);
}

static const char *scan_gap(const struct processes *table, const struct collect_context *context)
{
    if (!table->count)
        return "no processes can be read";
    if (!context->tree.is_copy && !processes_find(table, 1))
        return "/proc hides other users' processes";
    return NULL;
}

static bool sets_memlock_for_all(char *config)
{
    for (const char *line; config && (line = text_next_line(&config));)
        if (line[strspn(line, " \t")] == '*' && strstr(line, "memlock"))
            return true;
    return false;
}

/* Debian's PAM leaves root out of a limit that is set for "*", so root's own then says nothing of users'. */
static bool root_has_own_memlock(struct tree *tree)
{
    struct rlimit own;
    if (tree->is_copy || geteuid() != 0 || getrlimit(RLIMIT_MEMLOCK, &own) != 0 ||
        own.rlim_cur == RLIM_INFINITY || !tree_has(tree, "etc/debian_version"))
        return false;
    struct vec names = {0};
    bool found = sets_memlock_for_all(tree_read(tree, "etc/security/limits.conf"));
    tree_list(tree, &names, "etc/security/limits.d");
    vec_each (const char *, name, &names)
        found = found || sets_memlock_for_all(tree_read(tree, "etc/security/limits.d/%s", name));
    vec_free_all(&names);
    return found;
}

static void report_limits(struct report *report, const struct processes *table,
                          struct collect_context *context)
{
    struct tree *tree = &context->tree;
    bool atypical = context->settings.remote && root_has_own_memlock(tree);
    const char *limits =
        context->settings.remote || tree->is_copy ? tree_value(tree, "proc/self/limits") : NULL;
    report_row(report, KIND_NODE);
    report_limit(report, NODE_LOGIN_MEMLOCK, atypical ? NULL : limits, "Max locked memory");
    report_limit(report, NODE_LOGIN_STACK, limits, "Max stack size");
    report_limit(report, NODE_LOGIN_FILES, limits, "Max open files");
    const struct process *daemon = find_daemon(table);
    limits = daemon ? tree_value(tree, "proc/%d/limits", daemon->pid) : NULL;
    report_text(report, NODE_DAEMON, daemon ? daemon->name : NULL);
    report_limit(report, NODE_DAEMON_MEMLOCK, limits, "Max locked memory");
    report_limit(report, NODE_DAEMON_STACK, limits, "Max stack size");
    report_limit(report, NODE_DAEMON_FILES, limits, "Max open files");

    report_stuck(report, table, tree);
    const char *gap = scan_gap(table, context);
    const char *no_limits = daemon ? "the daemon's limits cannot be read" : "no slurmd or pbs_mom is running";
    report_unchecked(report, "limits", limits ? NULL : gap ? gap : no_limits);
    if (!gap && table->rounds < 2)
        gap = "it takes two scans of the processes";
    report_unchecked(report, "zombies", gap);
    report_unchecked(report, "binding", gap);
    report_unchecked(report, "stale-session", gap);
    report_end(report, KIND_NONE, &context->out);
}

void workload_survey(struct workload *workload, const struct processes *table, const struct cpus *cpus,
                     struct collect_context *context)
{
    report_zombies(&workload->zombie_report, table, context);
    report_bindings(&workload->binding_report, table, cpus, context);
    report_limits(&workload->limit_report, table, context);
}
