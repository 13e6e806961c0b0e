#include "programs/agent/collect/collector.h"

#include "base/text.h"
#include "programs/agent/collect/cables.h"
#include "programs/agent/collect/checks.h"
#include "programs/agent/collect/dimms.h"
#include "programs/agent/collect/gpus.h"
#include "programs/agent/collect/hcas.h"
#include "programs/agent/collect/logins.h"
#include "programs/agent/collect/mounts.h"
#include "programs/agent/collect/pci_health.h"
#include "programs/agent/collect/run.h"
#include "programs/agent/collect/system.h"
#include "programs/agent/collect/worker.h"
#include "programs/agent/collect/workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum task_id {
    TASK_CPUS,
    TASK_POLICY,
    TASK_HCAS,
    TASK_MODULES,
    TASK_PORTS,
    TASK_ROCE,
    TASK_COUNTERS,
    TASK_SYSTEM,
    TASK_SCAN,
    TASK_TERMINALS,
    TASK_LOGINS,
    TASK_INPUT,
    TASK_DIMMS,
    TASK_MOUNTS,
    TASK_GPUS,
    TASK_PCI,
    TASK_CABLES,
    TASK_COUNT
};

/* Where a task runs: in a resident worker for its devices, or in the agent itself. */
enum task_place {
    IN_HCA_WORKER,
    IN_GPU_WORKER,
    IN_PCI_WORKER,
    IN_CABLE_WORKER,
    IN_AGENT,
};

enum {
    SCAN_SLICE = 100,
    COST_PASSES = 15,
    COST_WINDOW_SECONDS = 300,
    DEFAULT_DELAY_SECONDS = 2,
    /* However costly a task is, it is put off by no more intervals than this. */
    MOST_INTERVALS_LATE = 14,
    /* After a hang, and on a node with no GPU. */
    REST_INTERVALS = 30,
    NO_GPU_INTERVALS = 300,
};

/* The agent earns this share of a CPU, and may save up a little. While it has credit, tasks run as often as
 * they wish. Without, each waits until its last run fits its own share; those shares add up to less than
 * this. */
static const double EARNED_SHARE = 0.0008;
static const double CREDIT_LIMIT_SECONDS = 0.004;
static const double DEBT_LIMIT_SECONDS = 0.1;
/* A sample waits this long for the HCAs' counters, so that they travel with it. */
static const double HCA_WAIT_SECONDS = 0.1;

struct task_state {
    /* Zero if it is due whatever it costs. */
    double ran_at;
    double cost_seconds, period_seconds, rests_until;
    bool keeps_worker;
};

struct collector {
    struct collect_context context;
    bool started, settled;
    struct supervisor supervisor;
    struct work workers[IN_AGENT];
    struct checks checks;
    struct cpus cpus;
    struct hcas hcas;
    struct processes processes;
    struct logins logins;
    struct workload workload;
    struct kernel_log kernel_log;
    struct dimms dimms;
    struct mounts mounts;
    struct gpus gpus;
    struct pci_health pci;
    struct cables cables;
    struct report system_report, cost_report, stall_report;
    /* In a worker: it has run before; how long the task that has just run must rest. */
    bool has_worked;
    double rest_seconds;
    /* And whether it has found anything to come back to. */
    bool has_devices;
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

static void run_modules(struct collector *collector)
{
    hcas_check_modules(&collector->hcas, &collector->context);
}

static void run_roce(struct collector *collector)
{
    hcas_survey_roce(&collector->hcas, &collector->context);
}

static void run_dimms(struct collector *collector)
{
    dimms_survey(&collector->dimms, &collector->context);
}

static void run_mounts(struct collector *collector)
{
    mounts_list(&collector->mounts, &collector->supervisor);
}

static void run_gpus(struct collector *collector)
{
    struct collect_context *context = &collector->context;
    gpus_find(&collector->gpus, context);
    supervisor_flush(&collector->workers[IN_GPU_WORKER], context);
    collector->rest_seconds = gpus_read(&collector->gpus, context);
    collector->has_devices = collector->gpus.list.count;
    if (!collector->gpus.list.count && !context->nvidia_smi)
        collector->rest_seconds = NO_GPU_INTERVALS * context->settings.delay_seconds;
    else if (!collector->gpus.list.count)
        collector->rest_seconds = REST_INTERVALS * context->settings.delay_seconds;
}

static void run_pci(struct collector *collector)
{
    pci_health_survey(&collector->pci, &collector->context);
}

static void run_cables(struct collector *collector)
{
    collector->has_devices = cables_survey(&collector->cables, &collector->context);
    if (!collector->has_devices)
        collector->rest_seconds = NO_GPU_INTERVALS * collector->context.settings.delay_seconds;
}

static const struct task {
    void (*run)(struct collector *collector);
    /* How many intervals it wishes to leave between runs. */
    double intervals;
    /* Of a CPU. */
    double share;
    enum task_place place;
} TASKS[TASK_COUNT] = {
    [TASK_CPUS] = {run_cpus, 1, 0.00016, IN_AGENT},
    [TASK_POLICY] = {run_policy, 15, 0.00003, IN_AGENT},
    [TASK_HCAS] = {run_hcas, 15, 0.00003, IN_HCA_WORKER},
    [TASK_MODULES] = {run_modules, 60, 0.00001, IN_HCA_WORKER},
    [TASK_PORTS] = {run_ports, 1, 0.00003, IN_HCA_WORKER},
    [TASK_ROCE] = {run_roce, 15, 0.00004, IN_HCA_WORKER},
    [TASK_COUNTERS] = {run_counters, 1, 0.00008, IN_HCA_WORKER},
    [TASK_SYSTEM] = {run_system, 60, 0.00001, IN_AGENT},
    [TASK_SCAN] = {run_scan, 15, 0.00005, IN_AGENT},
    [TASK_TERMINALS] = {run_terminals, 1, 0.00012, IN_AGENT},
    [TASK_LOGINS] = {run_logins, 10, 0.00004, IN_AGENT},
    [TASK_INPUT] = {run_input, 1, 0.00004, IN_AGENT},
    [TASK_DIMMS] = {run_dimms, 15, 0.00001, IN_AGENT},
    [TASK_MOUNTS] = {run_mounts, 15, 0.00001, IN_AGENT},
    [TASK_GPUS] = {run_gpus, GPU_INTERVALS, 0.00008, IN_GPU_WORKER},
    [TASK_PCI] = {run_pci, 30, 0.00003, IN_PCI_WORKER},
    [TASK_CABLES] = {run_cables, 30, 0.00001, IN_CABLE_WORKER},
};

static const struct device_worker {
    const char *rule, *what;
    /* The rows that it keeps up to date. */
    enum kind kinds[3];
    double slow_seconds, hung_seconds;
} DEVICE_WORKERS[IN_AGENT] = {
    [IN_HCA_WORKER] = {"driver-mismatch", "a read of the HCAs", {KIND_HCA, KIND_ROCE}, 5, 30},
    [IN_GPU_WORKER] = {"gpu-fault", "nvidia-smi or the GPUs' driver", {KIND_GPU}, 10, 60},
    [IN_PCI_WORKER] = {"pcie", "a read of the PCIe devices", {KIND_PCI}, 10, 60},
    [IN_CABLE_WORKER] = {"cable", "mlxlink", {KIND_NONE}, 30, 120},
};

static enum task_place place_of(const struct work *work)
{
    return (enum task_place)(work - ((const struct collector *)work->holder)->workers);
}

static void forget_what_workers_sent(struct collector *collector)
{
    hcas_resend(&collector->hcas);
    gpus_resend(&collector->gpus);
    pci_health_resend(&collector->pci);
    cables_free(&collector->cables);
}

/* A new worker knows nothing, so it runs all of its tasks. */
static void work_on_devices(struct work *work, struct collect_context *context)
{
    struct collector *collector = work->holder;
    bool everything = work->resend || !collector->has_worked;
    if (work->resend)
        forget_what_workers_sent(collector);
    for (enum task_id id = 0; id < TASK_COUNT; id++) {
        if (TASKS[id].place != place_of(work) || !(everything || work->tasks >> id & 1))
            continue;
        double before = worker_cpu_seconds();
        collector->rest_seconds = 0;
        TASKS[id].run(collector);
        buf_printf(&context->out, "result task=%d cost_us=%lld rest_ms=%lld devices=%d\n", id,
                   (long long)((worker_cpu_seconds() - before) * 1e6),
                   (long long)(collector->rest_seconds * 1000), collector->has_devices);
        if (TASKS[id].intervals > 1)
            supervisor_flush(work, context);
    }
    collector->has_worked = !collector->supervisor.in_place;
}

static void take_task_result(struct work *work, const struct message *result,
                             struct collect_context *context UNUSED)
{
    struct collector *collector = work->holder;
    struct task_state *state = &collector->tasks[(uint64_t)message_int(result, "task", 0) % TASK_COUNT];
    state->cost_seconds = (double)message_int(result, "cost_us", 0) / 1e6;
    state->rests_until = state->ran_at + (double)message_int(result, "rest_ms", 0) / 1000;
    state->keeps_worker = message_int(result, "devices", 0) > 0;
}

static void report_stalls(struct collector *collector)
{
    struct report *report = &collector->stall_report;
    for (enum task_place place = 0; place < IN_AGENT; place++) {
        const struct work *work = &collector->workers[place];
        if (work->lateness == ON_TIME)
            continue;
        report_row(report, KIND_STALL);
        report_key(report, STALL_RULE, DEVICE_WORKERS[place].rule);
        report_text(report, STALL_WHAT, DEVICE_WORKERS[place].what);
        report_int(report, STALL_HUNG, work->lateness == HUNG);
        report_text(report, STALL_WAITS_IN, work->waits_in);
        report_int(report, STALL_SINCE, work->late_since);
    }
    report_end(report, KIND_STALL, &collector->context.out);
}

/* What was marked out of date has to be said again once the worker is back. */
static void note_late_devices(struct work *work, struct collect_context *context)
{
    struct collector *collector = work->holder;
    double rest_seconds = work->lateness == HUNG ? REST_INTERVALS * context->settings.delay_seconds : 0;
    for (const enum kind *kind = DEVICE_WORKERS[place_of(work)].kinds; work->lateness && *kind; kind++)
        buf_printf(&context->out, "stale type=%s\n", wire_kinds[*kind].name);
    work->resend = true;
    for (enum task_id id = 0; id < TASK_COUNT; id++)
        if (TASKS[id].place == place_of(work))
            collector->tasks[id] =
                (struct task_state){.rests_until = monotonic_seconds() + rest_seconds, .keeps_worker = true};
    report_stalls(collector);
}

struct collector *collector_new(void)
{
    static const struct work_ops ops = {work_on_devices, take_task_result, note_late_devices, true};
    struct collector *collector = mem_new(1, sizeof(*collector));
    collector->supervisor.context = &collector->context;
    for (enum task_place place = 0; place < IN_AGENT; place++) {
        const struct device_worker *worker = &DEVICE_WORKERS[place];
        collector->workers[place] = (struct work){&ops, collector, worker->rule, worker->slow_seconds,
                                                  .hung_seconds = worker->hung_seconds};
    }
    return collector;
}

void collector_work_in_place(struct collector *collector)
{
    collector->supervisor.in_place = true;
}

static void forget_what_was_sent(struct collector *collector)
{
    cpus_resend(&collector->cpus);
    kernel_log_resend(&collector->kernel_log);
    dimms_resend(&collector->dimms);
    mounts_resend(&collector->mounts);
    workload_free(&collector->workload);
    report_free(&collector->logins.report);
    report_free(&collector->system_report);
    report_free(&collector->cost_report);
    report_free(&collector->stall_report);
}

void collector_free(struct collector *collector)
{
    struct collect_context *context = &collector->context;
    if (collector->started)
        tree_close(&context->tree);
    supervisor_free(&collector->supervisor);
    forget_what_was_sent(collector);
    checks_free(&collector->checks);
    cpus_free(&collector->cpus);
    hcas_free(&collector->hcas);
    logins_free(&collector->logins);
    processes_free(&collector->processes);
    kernel_log_free(&collector->kernel_log);
    dimms_free(&collector->dimms);
    mounts_free(&collector->mounts);
    gpus_free(&collector->gpus);
    pci_health_free(&collector->pci);
    cables_free(&collector->cables);
    map_free(&context->memos, free);
    buf_free(&context->out);
    free(context->node);
    free(context->swept);
    free(context->sysroot);
    free(context->nvidia_smi);
    free(context->mlxlink);
    free(context->mount_ignore);
    free(collector);
}

/* Memos hold for one boot. */
static void check_memos(struct collect_context *context)
{
    char boot[24];
    snprintf(boot, sizeof(boot), "%lld", (long long)system_boot_id(&context->tree));
    if (!text_equal(map_get(&context->memos, PROTOCOL_BOOT_MEMO), boot))
        map_free(&context->memos, free);
    report_memo(&context->out, PROTOCOL_BOOT_MEMO, boot);
}

static void start(struct collector *collector, const struct message *settings)
{
    struct collect_context *context = &collector->context;
    const char *node = message_get(settings, "node"), *sysroot = message_get(settings, "sysroot");
    context->node = mem_strdup(node ? node : "");
    context->sysroot =
        protocol_expand_sysroot(sysroot && *sysroot ? sysroot : getenv("FABTOP_SYSROOT"), context->node);
    tree_open(&context->tree, context->sysroot);
    context->tree.peeker.hurried = true;
    context->nvidia_smi = protocol_expand_sysroot(message_get(settings, "nvidia_smi"), context->node);
    context->mlxlink = protocol_expand_sysroot(message_get(settings, "mlxlink"), context->node);
    context->mount_ignore = mem_strdup(message_get(settings, "mount_ignore"));
    context->started_at = monotonic_seconds();
    collector->started = true;
    buf_printf(&context->out, "hello version=%d agent=binary health=1 time=%lld\n", PROTOCOL_VERSION,
               (long long)time(NULL));
    check_memos(context);
}

static void take_settings(struct collector *collector, const struct message *message)
{
    double delay_seconds = message_real(message, "delay", DEFAULT_DELAY_SECONDS);
    struct collect_settings settings = {
        .delay_seconds =
            delay_seconds >= 0.01 && delay_seconds <= 1e6 ? delay_seconds : DEFAULT_DELAY_SECONDS,
        .zombie_seconds = message_real(message, "zombie_seconds", 60),
        .check_seconds = message_real(message, "check_seconds", 600),
        .mount_slow_seconds = message_real(message, "mount_slow_seconds", 5),
        .mount_hung_seconds = message_real(message, "mount_hung_seconds", 30),
        .patience_seconds = message_real(message, "patience_seconds", 0),
        .nodes = message_int(message, "nodes", 1),
        .once = message_int(message, "once", 0),
        .kernel_lines = message_int(message, "kernel_lines", 0),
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

static void tell_time(struct collect_context *context, const struct message *question)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    buf_printf(&context->out, "clock asked=%lld time=%lld ms=%ld\n",
               (long long)message_int(question, "asked", 0), (long long)now.tv_sec, now.tv_nsec / 1000000);
}

static void resend(struct collector *collector)
{
    forget_what_was_sent(collector);
    collector_refresh(collector);
    for (enum task_id id = 0; id < TASK_COUNT; id++)
        collector->tasks[id].rests_until = 0;
    collector->checks.due_at = 0;
    supervisor_resend(&collector->supervisor);
}

bool collector_obey(struct collector *collector, const struct message *message)
{
    const char *key = message_get(message, "key"), *value = message_get(message, "value");
    if (text_equal(message->type, "settings"))
        take_settings(collector, message);
    else if (text_equal(message->type, "site-check"))
        checks_add(&collector->checks, message);
    else if (text_equal(message->type, "kernel-pattern"))
        kernel_patterns_add(&collector->kernel_log.patterns, message);
    else if (text_equal(message->type, "memo") && key && value)
        free(map_put(&collector->context.memos, key, mem_strdup(value)));
    else if (text_equal(message->type, "clock") && collector->started)
        tell_time(&collector->context, message);
    else if (text_equal(message->type, "resend"))
        resend(collector);
    else
        return false;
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

bool collector_heard_all(const struct collector *collector)
{
    return supervisor_settled(&collector->supervisor) &&
           (collector->kernel_log.caught_up || !collector->kernel_log.open);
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
    /* Unless the site has named the tool, it is too costly for a health check, and would not read a sysroot.
     */
    if (id == TASK_CABLES && !collector->context.mlxlink &&
        (settings->once || collector->context.tree.is_copy))
        return false;
    if (collector->context.now < state->rests_until ||
        (TASKS[id].place != IN_AGENT && collector->workers[TASKS[id].place].busy))
        return false;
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
static void run_task(struct collector *collector, enum task_id id, double *used, unsigned *orders)
{
    struct task_state *state = &collector->tasks[id];
    double before = *used;
    if (TASKS[id].place == IN_AGENT) {
        TASKS[id].run(collector);
        *used = worker_cpu_seconds();
        state->cost_seconds = *used - before;
    } else {
        orders[TASKS[id].place] |= 1U << id;
    }
    state->period_seconds = state->ran_at > 0 ? collector->context.now - state->ran_at : 0;
    state->ran_at = collector->context.now;
}

/* All that the process and its workers have used counts, their writes too. Starting up is free. */
static void settle_accounts(struct collector *collector, double own_seconds, double elapsed)
{
    double used =
        own_seconds + collector->supervisor.cpu_seconds + collector->context.tree.peeker.cpu_seconds;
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
    report_int(report, NODE_AGENT_MEMORY, resident_bytes() + supervisor_memory_bytes(&collector->supervisor));
    report_int(report, NODE_AGENT_PERIOD, backing_off ? (int64_t)(period_seconds + 0.5) : -1);
    report_end(report, KIND_NONE, &context->out);
}

/* Only the kernel's own threads show that no container hides the node's processes. */
static int find_fabric_manager(const struct collector *collector)
{
    const struct processes *table = &collector->processes;
    bool sees_all = collector->context.tree.is_copy && table->count;
    for (const struct process *process = table->list; process && process < table->list + table->count;
         process++) {
        if (text_equal(process->name, "nv-fabricmanage") && !process->zombie)
            return true;
        sees_all |= process->kernel;
    }
    return sees_all ? false : -1;
}

static void order_workers(struct collector *collector, const unsigned *orders)
{
    if (orders[IN_GPU_WORKER])
        collector->context.facts.fabric_manager = find_fabric_manager(collector);
    for (enum task_place place = 0; place < IN_AGENT; place++) {
        if (orders[place]) {
            collector->workers[place].tasks = orders[place];
            supervisor_start(&collector->supervisor, &collector->workers[place]);
        }
    }
    if (orders[IN_HCA_WORKER])
        supervisor_await(&collector->supervisor, &collector->workers[IN_HCA_WORKER], HCA_WAIT_SECONDS);
    /* A node with no GPU, or no tool for its cables, keeps no worker for them. */
    static const enum task_id optional[] = {TASK_GPUS, TASK_CABLES};
    for (size_t i = 0; i < COUNT_OF(optional); i++) {
        struct work *work = &collector->workers[TASKS[optional[i]].place];
        if (work->pid > 0 && !work->busy && !collector->tasks[optional[i]].keeps_worker)
            supervisor_drop(&collector->supervisor, work);
    }
}

static void read_kernel_log(struct collector *collector)
{
    struct kernel_log *log = &collector->kernel_log;
    kernel_log_sample(log, &collector->context);
    /* A storm of Xids must not make a storm of nvidia-smi, so its rest holds. */
    if (log->gpu_news)
        collector->tasks[TASK_GPUS].ran_at = 0;
    log->gpu_news = false;
    mounts_try(&collector->mounts, &collector->supervisor, log);
}

void collector_sample(struct collector *collector)
{
    struct collect_context *context = &collector->context;
    double previous = context->now, used = worker_cpu_seconds();
    unsigned orders[IN_AGENT] = {0};
    context->now = monotonic_seconds();
    settle_accounts(collector, used, context->now - previous);
    if (collector->first_at == 0)
        collector->first_at = context->now;
    bool settling = !collector->settled && context->now - collector->first_at >= COLLECTOR_SETTLE_SECONDS;
    if (settling)
        collector->tasks[TASK_SCAN].ran_at = collector->tasks[TASK_LOGINS].ran_at = 0;
    for (enum task_id id = 0; id < TASK_COUNT; id++)
        if (is_due(collector, id))
            run_task(collector, id, &used, orders);
    order_workers(collector, orders);
    read_kernel_log(collector);
    checks_start_if_due(&collector->checks, &collector->supervisor);
    mounts_report(&collector->mounts, context);
    report_stalls(collector);
    collector->settled |= settling;
    if (collector->passes++ % COST_PASSES == 0 || !collector->cost_report.pass)
        report_cost(collector);
}

size_t collector_prepare_poll(const struct collector *collector, struct pollfd *entries, double *wake_at)
{
    kernel_log_prepare_poll(&collector->kernel_log, entries, wake_at);
    return 1 + supervisor_prepare_poll(&collector->supervisor, entries + 1, wake_at);
}

void collector_attend(struct collector *collector, const struct pollfd *entries, size_t count)
{
    bool was_behind = !collector->kernel_log.caught_up;
    kernel_log_attend(&collector->kernel_log, entries, &collector->context);
    if (was_behind && collector->kernel_log.caught_up)
        kernel_log_sample(&collector->kernel_log, &collector->context);
    supervisor_attend(&collector->supervisor, entries + 1, count - 1);
    mounts_report(&collector->mounts, &collector->context);
}
