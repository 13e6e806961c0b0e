/* CPUs and memory. cpu_layout.c finds which CPUs there are and how they are set; cpus.c samples them. Any
 * number here is -1 when it is unknown. */
#pragma once

#include "programs/agent/collect/context.h"

#define CPU_FOLDER "sys/devices/system/cpu"

struct cpu {
    int id;
    size_t socket;
    int64_t nominal_mhz, mhz;
    /* The pass that read `mhz`, and whether the CPU was busy then. */
    int64_t mhz_pass;
    bool mhz_while_busy;
    int load_percent;
    uint64_t busy_ticks, total_ticks;
    double ticks_at;
    /* A busy nohz_full CPU reports a fallback, not its frequency. */
    bool tickless;
    bool first_thread, has_cpufreq;
    /* It has cpuinfo_avg_freq. Elsewhere than on x86, scaling_cur_freq is only what was asked for. */
    bool measures;
    /* A running job has asked for its frequency. */
    bool set_by_job;
    char governor[16];
    struct held_file frequency;
};

struct cpu_socket {
    int64_t id, limit_mhz, bios_limit_mhz, throttles;
    /* Zero if it has not been seen to throttle. */
    double throttled_at;
    char *governors, *driver, *energy;
};

/* Starts as {0}. */
struct cpus {
    /* Online, in order of id. */
    struct cpu *list;
    size_t count;
    struct cpu_socket *sockets;
    size_t socket_count;
    /* Reading a frequency interrupts the core. */
    bool interrupts;
    bool has_cpufreq, cpuinfo_has_mhz, laid_out, is_x86, is_virtual;
    char *online, *model, *microcode, *governors, *available_governors;
    int64_t pass, memory_used;
    struct held_file online_file, load_file, memory_file;
    struct report node_report, socket_report, core_report, policy_report;
};

void cpus_free(struct cpus *cpus);
void cpus_resend(struct cpus *cpus);
/* Starts afresh if the set of online CPUs has changed. */
void cpus_lay_out(struct cpus *cpus, struct collect_context *context);
/* Governors, limits and throttle counts; the next sample reports them. */
void cpus_read_policy(struct cpus *cpus, struct collect_context *context);
/* Takes every CPU's frequency from /proc/cpuinfo. */
void cpus_read_cpuinfo(struct cpus *cpus, struct collect_context *context);
void cpus_sample(struct cpus *cpus, struct collect_context *context);
struct cpu *cpus_find(const struct cpus *cpus, int64_t id);
void cpu_set_mhz(const struct cpus *cpus, struct cpu *cpu, int64_t mhz);
