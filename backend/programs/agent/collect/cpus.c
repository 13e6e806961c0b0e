#include "programs/agent/collect/cpus.h"

#include "base/text.h"
#include "programs/agent/collect/run.h"

#include <stdlib.h>
#include <string.h>

enum {
    BUSY_PERCENT = 90,
    /* Fewer ticks than this give too coarse a load. */
    MIN_LOAD_TICKS = 10,
    LOAD_LIFE_SECONDS = 10,
    /* When cores are read in turn, a reading counts for this many passes. */
    MHZ_LIFE_PASSES = 8,
    /* /proc/cpuinfo interrupts every core at once, so where that matters it is read this rarely. */
    CPUINFO_PASSES = 30,
    /* But no verdict may rest on one reading, so a busy CPU that looks slow is read again this soon. */
    CPUINFO_DOUBT_PASSES = 5,
    THROTTLING_SECONDS = 120,
    /* Used memory is reported again when it has moved by this part of the total. */
    MEMORY_STEPS = 500,
};

/* An old kernel may sleep 10 ms for each core; /proc/cpuinfo sleeps once for all. */
static const double SLOW_READS_SECONDS = 0.1;

struct mean {
    int64_t count, sum, min, max;
};

static void mean_add(struct mean *mean, int64_t value)
{
    if (value < 0)
        return;
    mean->min = !mean->count || value < mean->min ? value : mean->min;
    mean->max = value > mean->max ? value : mean->max;
    mean->sum += value % INT32_MAX;
    mean->count++;
}

static int64_t mean_value(const struct mean *mean)
{
    return mean->count ? (mean->sum + mean->count / 2) / mean->count : -1;
}

static bool is_busy(const struct cpu *cpu)
{
    return cpu->load_percent >= BUSY_PERCENT && !cpu->tickless;
}

void cpu_set_mhz(const struct cpus *cpus, struct cpu *cpu, int64_t mhz)
{
    cpu->mhz = mhz;
    cpu->mhz_pass = cpus->pass;
    cpu->mhz_while_busy = is_busy(cpu);
}

/* user nice system idle iowait irq softirq steal; guest time is already part of user. */
static void take_ticks(struct cpu *cpu, char *numbers, double now)
{
    uint64_t total = 0, busy = 0;
    for (int i = 0; i < 8 && *numbers == ' '; i++) {
        uint64_t ticks = strtoull(numbers, &numbers, 10);
        total += ticks;
        busy += i == 3 || i == 4 ? 0 : ticks;
    }
    uint64_t elapsed = total - cpu->total_ticks, worked = busy - cpu->busy_ticks;
    if (cpu->total_ticks && total >= cpu->total_ticks && busy >= cpu->busy_ticks) {
        if (elapsed < MIN_LOAD_TICKS) {
            if (now - cpu->ticks_at > LOAD_LIFE_SECONDS)
                cpu->load_percent = -1;
            return;
        }
        cpu->load_percent = worked >= elapsed ? 100 : (int)(100 * (double)worked / (double)elapsed + 0.5);
    }
    cpu->total_ticks = total;
    cpu->busy_ticks = busy;
    cpu->ticks_at = now;
}

static void read_load(struct cpus *cpus, struct collect_context *context)
{
    char *line = tree_held_read(&context->tree, &cpus->load_file, "proc/stat");
    for (size_t i = 0; !line && i < cpus->count; i++)
        cpus->list[i].load_percent = -1;
    while (line && text_starts_with(line, "cpu")) {
        struct cpu *cpu = cpus_find(cpus, leading_number(line + 3));
        if (cpu)
            take_ticks(cpu, line + strcspn(line, " "), context->now);
        line = strchr(line, '\n');
        line = line ? line + 1 : NULL;
    }
    context->boot_time = label_number(line, "btime");
}

static void read_frequency(struct cpus *cpus, struct collect_context *context, struct cpu *cpu)
{
    int64_t khz = -1;
    /* An idle CPU has no measurement, and refuses the read. */
    if (cpu->measures)
        khz = tree_number(&context->tree, CPU_FOLDER "/cpu%d/cpufreq/cpuinfo_avg_freq", cpu->id);
    if (cpu->has_cpufreq && khz <= 0)
        khz = leading_number(tree_held_value(&context->tree, &cpu->frequency,
                                             CPU_FOLDER "/cpu%d/cpufreq/scaling_cur_freq", cpu->id));
    cpu_set_mhz(cpus, cpu, khz > 0 ? (khz / 500 + 1) / 2 : -1);
}

static void read_every_frequency(struct cpus *cpus, struct collect_context *context)
{
    double started = monotonic_seconds();
    for (size_t i = 0; i < cpus->count; i++) {
        read_frequency(cpus, context, &cpus->list[i]);
        if (cpus->interrupts && cpus->cpuinfo_has_mhz && monotonic_seconds() - started > SLOW_READS_SECONDS) {
            cpus_read_cpuinfo(cpus, context);
            return;
        }
    }
}

/* The core that was read longest ago. Every other pass prefers a busy one, since verdicts rest on those. */
static void read_next_frequency(struct cpus *cpus, struct collect_context *context, size_t socket)
{
    struct cpu *oldest = NULL, *oldest_busy = NULL;
    for (struct cpu *cpu = cpus->list; cpu && cpu < cpus->list + cpus->count; cpu++) {
        if (cpu->socket != socket)
            continue;
        if (!oldest || cpu->mhz_pass < oldest->mhz_pass)
            oldest = cpu;
        if (is_busy(cpu) && (!oldest_busy || cpu->mhz_pass < oldest_busy->mhz_pass))
            oldest_busy = cpu;
        if (cpus->pass - cpu->mhz_pass >= MHZ_LIFE_PASSES)
            cpu->mhz = -1;
    }
    if (oldest)
        read_frequency(cpus, context, oldest_busy && cpus->pass % 2 ? oldest_busy : oldest);
}

/* Below three quarters of its base frequency, or with none known, of the fastest CPU. */
static bool a_busy_cpu_looks_slow(const struct cpus *cpus)
{
    struct mean mhz = {0};
    for (size_t i = 0; i < cpus->count; i++)
        mean_add(&mhz, cpus->list[i].mhz);
    for (const struct cpu *cpu = cpus->list; cpu && cpu < cpus->list + cpus->count; cpu++) {
        int64_t expected = cpu->nominal_mhz > 0 ? cpu->nominal_mhz : mhz.max;
        if (is_busy(cpu) && cpu->mhz > 0 && cpu->mhz < expected / 4 * 3)
            return true;
    }
    return false;
}

static bool cpuinfo_is_due(const struct cpus *cpus)
{
    return cpus->pass % CPUINFO_PASSES == 1 ||
           (cpus->pass % CPUINFO_DOUBT_PASSES == 1 && a_busy_cpu_looks_slow(cpus));
}

static void read_frequencies(struct cpus *cpus, struct collect_context *context, bool sparing)
{
    if (!cpus->has_cpufreq) {
        if (cpus->cpuinfo_has_mhz && (!sparing || cpuinfo_is_due(cpus)))
            cpus_read_cpuinfo(cpus, context);
    } else if (sparing) {
        for (size_t socket = 0; socket < cpus->socket_count; socket++)
            read_next_frequency(cpus, context, socket);
    } else {
        read_every_frequency(cpus, context);
    }
}

static void report_frequencies(struct report *report, const struct cpus *cpus, size_t socket)
{
    struct mean mhz = {0}, nominal = {0}, load = {0}, busy_mhz = {0}, busy_nominal = {0};
    int64_t count = 0, busy = 0;
    for (const struct cpu *cpu = cpus->list; cpu && cpu < cpus->list + cpus->count; cpu++) {
        if (cpu->socket != socket)
            continue;
        count++;
        busy += is_busy(cpu);
        mean_add(&mhz, cpu->mhz);
        mean_add(&nominal, cpu->nominal_mhz);
        mean_add(&load, cpu->load_percent);
        if (is_busy(cpu) && cpu->mhz_while_busy && cpu->mhz > 0) {
            mean_add(&busy_mhz, cpu->mhz);
            mean_add(&busy_nominal, cpu->nominal_mhz);
        }
    }
    report_int(report, SOCKET_CPUS, count);
    report_int(report, SOCKET_MHZ_MIN, mhz.count ? mhz.min : -1);
    report_int(report, SOCKET_MHZ_MEAN, mean_value(&mhz));
    report_int(report, SOCKET_MHZ_MAX, mhz.count ? mhz.max : -1);
    report_int(report, SOCKET_MHZ_NOMINAL, nominal.count ? nominal.max : -1);
    report_int(report, SOCKET_LOAD, mean_value(&load));
    report_int(report, SOCKET_BUSY_CPUS, load.count ? busy : -1);
    report_int(report, SOCKET_BUSY_MHZ, mean_value(&busy_mhz));
    report_int(report, SOCKET_BUSY_NOMINAL, mean_value(&busy_nominal));
}

static void report_sockets(struct cpus *cpus, struct collect_context *context)
{
    struct report *report = &cpus->socket_report;
    for (size_t i = 0; i < cpus->socket_count; i++) {
        const struct cpu_socket *socket = &cpus->sockets[i];
        bool throttling =
            socket->throttled_at > 0 && context->now - socket->throttled_at < THROTTLING_SECONDS;
        report_row(report, KIND_SOCKET);
        report_key_int(report, SOCKET_ID, socket->id);
        report_frequencies(report, cpus, i);
        report_text(report, SOCKET_GOVERNOR, socket->governors);
        report_text(report, SOCKET_DRIVER, socket->driver);
        report_text(report, SOCKET_ENERGY, socket->energy);
        report_int(report, SOCKET_MHZ_LIMIT, socket->limit_mhz);
        report_int(report, SOCKET_MHZ_BIOS_LIMIT, socket->bios_limit_mhz);
        report_int(report, SOCKET_THROTTLES, socket->throttles);
        report_int(report, SOCKET_THROTTLING, socket->throttles < 0 ? -1 : throttling);
    }
    report_end(report, KIND_SOCKET, &context->out);
}

static void report_cores(struct cpus *cpus, struct collect_context *context)
{
    struct report *report = &cpus->core_report;
    for (size_t i = 0; context->settings.cores && i < cpus->count; i++) {
        const struct cpu *cpu = &cpus->list[i];
        report_row(report, KIND_CORE);
        report_key_int(report, CORE_ID, cpu->id);
        report_int(report, CORE_SOCKET, cpus->sockets[cpu->socket].id);
        report_int(report, CORE_MHZ, cpu->mhz);
        report_int(report, CORE_MHZ_NOMINAL, cpu->nominal_mhz);
        report_int(report, CORE_LOAD, cpu->load_percent);
        report_text(report, CORE_GOVERNOR, cpu->governor);
    }
    report_end(report, KIND_CORE, &context->out);
}

static int64_t meminfo_bytes(const char *meminfo, const char *label)
{
    int64_t kilobytes = label_number(meminfo, label);
    return kilobytes >= 0 && kilobytes < INT64_C(1) << 48 ? kilobytes * 1024 : -1;
}

static void report_memory(struct report *report, struct cpus *cpus, struct collect_context *context)
{
    const char *meminfo = tree_held_value(&context->tree, &cpus->memory_file, "proc/meminfo");
    int64_t total = meminfo_bytes(meminfo, "MemTotal"), available = meminfo_bytes(meminfo, "MemAvailable");
    if (available < 0)
        available = meminfo_bytes(meminfo, "MemFree") + meminfo_bytes(meminfo, "Buffers") +
                    meminfo_bytes(meminfo, "Cached");
    int64_t used = total < 0 || available < 0 ? -1 : total - available;
    if (used < 0 || cpus->memory_used <= 0 || llabs(used - cpus->memory_used) > total / MEMORY_STEPS)
        cpus->memory_used = used;
    report_int(report, NODE_MEMORY_TOTAL, total);
    report_int(report, NODE_MEMORY_USED, cpus->memory_used);
}

static const char *verdict_gap(const struct cpus *cpus, bool has_mhz, bool has_load)
{
    if (!has_mhz)
        return "the kernel shows no CPU frequency";
    if (!has_load && cpus->pass > 1)
        return "the CPUs' load is unknown";
    for (const struct cpu *cpu = cpus->list; cpu && cpu < cpus->list + cpus->count; cpu++)
        if (cpu->tickless && cpu->load_percent >= BUSY_PERCENT)
            return "busy nohz_full CPUs show no true frequency, and are left out";
    if (!cpus->is_x86 && cpus->has_cpufreq && !cpus->list[0].measures)
        return "the kernel shows the frequency that was asked for, not the one reached";
    if (cpus->list[0].nominal_mhz <= 0)
        return "the base frequency is unknown, so sockets are only compared with each other";
    return NULL;
}

static void report_node(struct cpus *cpus, struct collect_context *context, bool sparing)
{
    struct mean mhz = {0}, load = {0};
    for (size_t i = 0; i < cpus->count; i++) {
        mean_add(&mhz, cpus->list[i].mhz);
        mean_add(&load, cpus->list[i].load_percent);
    }
    struct report *report = &cpus->node_report;
    report_row(report, KIND_NODE);
    report_int(report, NODE_CPUS, cpus->count ? (int64_t)cpus->count : -1);
    report_int(report, NODE_MHZ, mean_value(&mhz));
    report_int(report, NODE_LOAD, mean_value(&load));
    report_int(report, NODE_VIRTUAL, cpus->is_virtual);
    report_int(report, NODE_BOOT_TIME, context->boot_time);
    report_int(report, NODE_AGENT_ROTATES, sparing && cpus->has_cpufreq);
    report_memory(report, cpus, context);
    report_unchecked(report, "socket-slow", verdict_gap(cpus, mhz.count, load.count));
    report_end(report, KIND_NONE, &context->out);
}

void cpus_sample(struct cpus *cpus, struct collect_context *context)
{
    cpus_lay_out(cpus, context);
    bool sparing = cpus->interrupts && !context->settings.cores;
    cpus->pass++;
    read_load(cpus, context);
    read_frequencies(cpus, context, sparing);
    report_node(cpus, context, sparing);
    report_sockets(cpus, context);
    report_cores(cpus, context);
}
