#include "programs/agent/collect/collector.h"

#include "base/text.h"
#include "programs/agent/collect/checks.h"
#include "programs/agent/collect/hcas.h"
#include "programs/agent/collect/logins.h"
#include "programs/agent/collect/run.h"
#include "programs/agent/collect/system.h"
#include "programs/agent/collect/workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum task_id {
    TASK_CPUS,
    TASK_POLICY,
    TASK_HCAS,
    TASK_PORTS,
    TASK_COUNTERS,
    TASK_SYSTEM,
    TASK_SCAN,
    TASK_TERMINALS,
    TASK_LOGINS,
    TASK_INPUT,
    TASK_COUNT
};

enum {
    SCAN_SLICE = 100,
    COST_PASSES = 15,
    COST_WINDOW_SECONDS = 300,
    DEFAULT_DELAY_SECONDS = 2,
    /* However costly a task is, it is put off by no more intervals than this. */
    MOST_INTERVALS_LATE = 14,
};

/* The agent earns this share of a CPU, and may save up a little. While it has credit, tasks run as often as
 * they wish. Without, each waits until its last run fits its own share; those shares add up to less than
 * this. */
static const double EARNED_SHARE = 0.0008;
static const double CREDIT_LIMIT_SECONDS = 0.004;
static const double DEBT_LIMIT_SECONDS = 0.1;

struct task_state {
    /* Zero if it is due whatever it costs. */
    double ran_at;
    double cost_seconds, period_seconds;
};

struct collector {
    struct collect_context context;
    bool started, settled;
    struct vec site_checks;
    struct cpus cpus;
    struct hcas hcas;
    struct processes processes;
    struct logins logins;
    struct workload workload;
    struct report system_report, cost_report;
    struct task_state tasks[TASK_COUNT];
    double first_at, credit_seconds, cpu_seconds;
    /* The cost that is shown covers the time since these. */
    double window_at, window_cpu_seconds;
    int64_t passes;
};

static void run_cpus(struct collector *collector)
{
    cpus_sample(&collector->cpus, &collector->context);
}

static void run_policy(struct collector *collector)
{
    cpus_read_policy(&collector->cpus, &collector->context);
}

static void run_hcas(struct collector *collector)
{
    hcas_survey(&collector->hcas, &collector->context);
}

static void run_ports(struct collector *collector)
{
    hcas_watch(&collector->hcas, &collector->context);
}

static void run_counters(struct collector *collector)
{
    hcas_read_counters(&collector->hcas, &collector->context);
}

static void run_system(struct collector *collector)
{
    system_survey(&collector->system_report, &collector->context, &collector->cpus);
    hcas_check_modules(&collector->hcas, &collector->context);
}

static void run_scan(struct collector *collector)
{
    bool whole = collector->tasks[TASK_SCAN].ran_at == 0 || collector->context.settings.snapshot;
    if (processes_scan(&collector->processes, &collector->context, whole ? SIZE_MAX : SCAN_SLICE))
        workload_survey(&collector->workload, &collector->processes, &collector->cpus, &collector->context);
}

static void run_terminals(struct collector *collector)
{
    logins_watch_terminals(&collector->logins, &collector->processes, &collector->context);
}

static void run_logins(struct collector *collector)
{
    logins_measure(&collector->logins, &collector->processes, &collector->context);
}

static void run_input(struct collector *collector)
{
    logins_read_input(&collector->logins, &collector->context);
}

static const struct task {
    void (*run)(struct collector *collector);
    /* How many intervals it wishes to leave between runs. */
    double intervals;
    /* Of a CPU. */
    double share;
} TASKS[TASK_COUNT] = {
    [TASK_CPUS] = {run_cpus, 1, 0.0002},          [TASK_POLICY] = {run_policy, 15, 0.00004},
    [TASK_HCAS] = {run_hcas, 15, 0.00003},        [TASK_PORTS] = {run_ports, 1, 0.00003},
    [TASK_COUNTERS] = {run_counters, 1, 0.00008}, [TASK_SYSTEM] = {run_system, 60, 0.00002},
    [TASK_SCAN] = {run_scan, 15, 0.00005},        [TASK_TERMINALS] = {run_terminals, 1, 0.00015},
    [TASK_LOGINS] = {run_logins, 10, 0.00005},    [TASK_INPUT] = {run_input, 1, 0.00005},
};

struct collector *collector_new(void)
{
    return mem_new(1, sizeof(struct collector));
}

static void forget_what_was_sent(struct collector *collector)
{
    cpus_resend(&collector->cpus);
    hcas_resend(&collector->hcas);
    workload_free(&collector->workload);
    report_free(&collector->logins.report);
    report_free(&collector->system_report);
    report_free(&collector->cost_report);
}

void collector_free(struct collector *collector)
{
    forget_what_was_sent(collector);
    vec_each (struct site_check *, check, &collector->site_checks)
        site_check_free(check);
    vec_free(&collector->site_checks);
    cpus_free(&collector->cpus);
    hcas_free(&collector->hcas);
    logins_free(&collector->logins);
    processes_free(&collector->processes);
    if (collector->started)
        tree_close(&collector->context.tree);
    buf_free(&collector->context.out);
    free(collector->context.node);
    free(collector->context.swept);
    free(collector->context.sysroot);
    free(collector);
}

static void start(struct collector *collector, const struct message *settings)
{
    struct collect_context *context = &collector->context;
    const char *node = message_get(settings, "node"), *sysroot = message_get(settings, "sysroot");
    context->node = mem_strdup(node ? node : "");
    context->sysroot =
        protocol_expand_sysroot(sysroot && *sysroot ? sysroot : getenv("FABTOP_SYSROOT"), context->node);
    tree_open(&context->tree, context->sysroot);
    collector->started = true;
    buf_printf(&context->out, "hello version=%d agent=binary time=%lld\n", PROTOCOL_VERSION,
               (long long)time(NULL));
}

static void take_settings(struct collector *collector, const struct message *message)
{
    double delay_seconds = message_real(message, "delay", DEFAULT_DELAY_SECONDS);
    struct collect_settings settings = {
        .delay_seconds =
            delay_seconds >= 0.01 && delay_seconds <= 1e6 ? delay_seconds : DEFAULT_DELAY_SECONDS,
        .zombie_seconds = message_real(message, "zombie_seconds", 60),
        .check_seconds = message_real(message, "check_seconds", 600),
        .snapshot = message_int(message, "snapshot", 0),
        .cores = message_int(message, "cores", 0),
        .all_counters = message_int(message, "all_counters", 0),
        .remote = message_int(message, "remote", 0),
        .read_only = message_int(message, "read_only", 0) || collector->context.settings.read_only,
        .sudo = message_int(message, "sudo", 0),
    };
    if (!collector->started)
        start(collector, message);
    mem_replace(&collector->context.swept, message_get(message, "swept"));
    bool refocused = settings.cores != collector->context.settings.cores;
    collector->context.settings = settings;
    if (refocused && collector->settled) {
        collector->tasks[TASK_CPUS].ran_at = collector->tasks[TASK_POLICY].ran_at = 0;
        workload_survey(&collector->workload, &collector->processes, &collector->cpus, &collector->context);
    }
}

void collector_refresh(struct collector *collector)
{
    for (size_t i = 0; i < TASK_COUNT; i++)
        collector->tasks[i].ran_at = 0;
}

bool collector_obey(struct collector *collector, const struct message *message)
{
    if (text_equal(message->type, "settings")) {
        take_settings(collector, message);
    } else if (text_equal(message->type, "site-check")) {
        vec_push(&collector->site_checks, site_check_new(message));
    } else if (text_equal(message->type, "resend")) {
        forget_what_was_sent(collector);
        collector_refresh(collector);
    } else {
        return false;
    }
    return true;
}

struct collect_context *collector_context(struct collector *collector)
{
    return collector->started ? &collector->context : NULL;
}

bool collector_settled(const struct collector *collector)
{
    return collector->settled;
}

static double cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

/* Whoever asks for samples faster than the default gets the default's budget for each of them. */
static double haste(const struct collector *collector)
{
    double delay_seconds = collector->context.settings.delay_seconds;
    return delay_seconds < DEFAULT_DELAY_SECONDS ? DEFAULT_DELAY_SECONDS / delay_seconds : 1;
}

static bool is_due(const struct collector *collector, enum task_id id)
{
    const struct collect_settings *settings = &collector->context.settings;
    const struct task_state *state = &collector->tasks[id];
    bool unfinished = (id == TASK_SCAN && collector->processes.next_pid) ||
                      (id == TASK_LOGINS && collector->settled && logins_unmeasured(&collector->logins));
    double waited = collector->context.now - state->ran_at;
    double intervals = (unfinished ? 1 : TASKS[id].intervals) - 0.9;
    if (state->ran_at == 0 || waited >= (intervals + MOST_INTERVALS_LATE) * settings->delay_seconds)
        return true;
    if (collector->settled && waited < intervals * settings->delay_seconds)
        return false;
    if (!collector->settled)
        return TASKS[id].intervals == 1;
    /* Admins wait for a new login to show, so only terminals that keep coming and going are put off. */
    double overdraft_seconds = id == TASK_TERMINALS ? DEBT_LIMIT_SECONDS / 4 : 0;
    return settings->snapshot || collector->credit_seconds + overdraft_seconds > 0 ||
           waited * TASKS[id].share * haste(collector) >= state->cost_seconds;
}

/* Reading the CPU clock is a system call, so one task's end, in *used, is the next one's start. */
static void run_task(struct collector *collector, enum task_id id, double *used)
{
    struct task_state *state = &collector->tasks[id];
    double before = *used;
    TASKS[id].run(collector);
    *used = cpu_seconds();
    state->cost_seconds = *used - before;
    state->period_seconds = state->ran_at > 0 ? collector->context.now - state->ran_at : 0;
    state->ran_at = collector->context.now;
}

/* All that the process has used counts, its writes too. Starting up is free. */
static void settle_accounts(struct collector *collector, double elapsed)
{
    double used = cpu_seconds();
    double credit = collector->credit_seconds + elapsed * EARNED_SHARE * haste(collector) -
                    (used - collector->cpu_seconds);
    if (collector->window_at == 0 || credit > CREDIT_LIMIT_SECONDS)
        credit = CREDIT_LIMIT_SECONDS;
    collector->credit_seconds = credit < -DEBT_LIMIT_SECONDS ? -DEBT_LIMIT_SECONDS : credit;
    collector->cpu_seconds = used;
    if (collector->settled && collector->window_at == 0) {
        collector->window_at = collector->context.now;
        collector->window_cpu_seconds = used;
        collector->passes = COST_PASSES - 2;
    }
}

static int64_t resident_bytes(void)
{
    struct tree own;
    tree_open(&own, NULL);
    int64_t kilobytes = label_number(tree_value(&own, "proc/self/status"), "VmRSS");
    tree_close(&own);
    return kilobytes * 1024;
}

static void report_cost(struct collector *collector)
{
    struct collect_context *context = &collector->context;
    char percent[32] = "";
    if (collector->window_at > 0 && context->now > collector->window_at) {
        snprintf(percent, sizeof(percent), "%.3f",
                 100 * (collector->cpu_seconds - collector->window_cpu_seconds) /
                     (context->now - collector->window_at));
    }
    /* Halving the window lets the past fade, and keeps the rare tasks in the figure. */
    if (collector->window_at > 0 && context->now - collector->window_at > COST_WINDOW_SECONDS) {
        collector->window_at = (collector->window_at + context->now) / 2;
        collector->window_cpu_seconds = (collector->window_cpu_seconds + collector->cpu_seconds) / 2;
    }
    double period_seconds = collector->tasks[TASK_CPUS].period_seconds;
    bool backing_off = period_seconds > 1.5 * context->settings.delay_seconds && period_seconds >= 1;
    struct report *report = &collector->cost_report;
    report_row(report, KIND_NODE);
    report_text(report, NODE_AGENT_LACKS,
                context->tree.root_fd < 0 ? "everything: its sysroot cannot be read" : NULL);
    report_int(report, NODE_AGENT_ROOT, geteuid() == 0);
    report_int(report, NODE_AGENT_SYSROOT, context->tree.is_copy);
    report_text(report, NODE_AGENT_CPU, percent);
    report_int(report, NODE_AGENT_MEMORY, resident_bytes());
    report_int(report, NODE_AGENT_PERIOD, backing_off ? (int64_t)(period_seconds + 0.5) : -1);
    report_end(report, KIND_NONE, &context->out);
}

void collector_sample(struct collector *collector)
{
    struct collect_context *context = &collector->context;
    double previous = context->now;
    context->now = monotonic_seconds();
    settle_accounts(collector, context->now - previous);
    if (collector->first_at == 0)
        collector->first_at = context->now;
    bool settling = !collector->settled && context->now - collector->first_at >= COLLECTOR_SETTLE_SECONDS;
    if (settling)
        collector->tasks[TASK_SCAN].ran_at = collector->tasks[TASK_LOGINS].ran_at = 0;
    double used = collector->cpu_seconds;
    for (enum task_id id = 0; id < TASK_COUNT; id++)
        if (is_due(collector, id))
            run_task(collector, id, &used);
    collector->settled |= settling;
    if (collector->passes++ % COST_PASSES == 0 || !collector->cost_report.pass)
        report_cost(collector);
}

bool collector_has_checks(struct collector *collector)
{
    return collector->site_checks.count || collector->hcas.hca_report.rows.count;
}

void collector_run_checks(struct collector *collector, void (*flush)(struct buf *out, void *context),
                          void *context)
{
    verbs_check_run(&collector->context);
    vec_each (const struct site_check *, check, &collector->site_checks) {
        if (flush)
            flush(&collector->context.out, context);
        site_check_run(check, &collector->context);
    }
    if (flush)
        flush(&collector->context.out, context);
}
