/* kernel-fault and memory-errors. */
#include "rules/node/incidents.h"

#include "base/units.h"

#include <string.h>

static bool has_dead_mount(const struct row *node)
{
    row_each_child (mount, node, KIND_MOUNT)
        if (row_int(mount, MOUNT_STATE) != MOUNT_ANSWERS)
            return true;
    return false;
}

static void add_drive(struct vec *list, const struct judge *judge, const struct row *drive)
{
    const char *address = row_text(drive, PCI_ADDRESS);
    bool dead = row_int(drive, PCI_DRIVE_DEAD);
    evidence_add(list, judge, row_parent(drive),
                 (struct evidence){
                     dead ? "drive-dead" : "drive-hot", dead ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                     judge_printf(judge, "NVMe drive %s %s", address, dead ? "was given up" : "is too hot"),
                     .seen = dead ? "its state is dead" : "its temperature alarm is on", .device = address,
                     .remedy = dead ? REMEDY_DISK : REMEDY_COOLING});
}

void gather_kernel_faults(struct vec *list, const struct judge *judge, const struct row *node)
{
    int64_t stuck = known_int(node, NODE_STUCK_COUNT);
    const char *place = row_text(node, NODE_STUCK_IN);
    row_each_child (device, node, KIND_PCI)
        if (row_int(device, PCI_DRIVE_DEAD) || row_int(device, PCI_DRIVE_HOT))
            add_drive(list, judge, device);
    /* Processes that wait for a mount or a driver are its effect, and that has a finding. */
    if (stuck && !has_dead_mount(node) && !row_first_child(node, KIND_STALL))
        evidence_add(list, judge, node,
                     (struct evidence){"stuck", SEVERITY_WARNING,
                                       stuck == 1
                                           ? "a process is stuck in the kernel"
                                           : judge_printf(judge, "%s processes are stuck in the kernel",
                                                          units_count((uint64_t)stuck).text),
                                       .seen = judge_printf(judge, P_PRIVATE " (pid %lld) waits%s%s",
                                                            row_string(node, NODE_STUCK_COMMAND),
                                                            (long long)row_int(node, NODE_STUCK_PID),
                                                            place ? " in " : "", place ? place : ""),
                                       .next_step = "See /proc/PID/stack for the mount or device that it "
                                                    "waits for. If that cannot be brought "
                                                    "back, drain the node and reboot it."});
}

static void judge_kernel(const struct judge *judge)
{
    incidents_judge(judge, "kernel-fault");
}

const struct rule kernel_fault_rule = {
    .name = "kernel-fault",
    .help = "The kernel has logged a fault of an HCA, a disk, a CPU or its own, or processes are stuck in it",
    .evaluate = judge_kernel,
};

static void add_dimm(struct vec *list, const struct judge *judge, const struct row *dimm)
{
    const struct config *config = judge->config;
    const char *label = row_text(dimm, DIMM_LABEL), *name = row_text(dimm, DIMM_NAME);
    const char *what =
        judge_printf(judge, strchr(name, '/') ? "DIMM %s" : "memory controller %s", label ? label : name);
    int64_t uncorrected = row_int(dimm, DIMM_UNCORRECTED), recent = row_int(dimm, DIMM_RECENT);
    const char *totals = judge_printf(
        judge, "%s has counted %s uncorrected and %s corrected errors since boot", name,
        units_count((uint64_t)uncorrected).text, units_count(row_uint(dimm, DIMM_CORRECTED)).text);
    if (uncorrected)
        evidence_add(list, judge, row_parent(dimm),
                     (struct evidence){"dimm-uncorrected", SEVERITY_CRITICAL,
                                       judge_printf(judge, "%s has uncorrected errors", what), totals,
                                       label ? label : name, REMEDY_MEMORY, .count = uncorrected});
    if (recent >= config->memory_watch_count || recent >= config->memory_warning_count)
        evidence_add(
            list, judge, row_parent(dimm),
            (struct evidence){"dimm-corrected",
                              recent >= config->memory_warning_count ? SEVERITY_WARNING : SEVERITY_WATCH,
                              judge_printf(judge, "%s had %s corrected errors in the last 24 hours", what,
                                           units_count((uint64_t)recent).text),
                              uncorrected ? NULL : totals, label ? label : name, REMEDY_MEMORY,
                              .count = row_int(dimm, DIMM_CORRECTED)});
}

void gather_memory_faults(struct vec *list, const struct judge *judge, const struct row *node)
{
    int64_t poisoned = row_int(node, NODE_MEMORY_POISONED);
    row_each_child (dimm, node, KIND_DIMM)
        add_dimm(list, judge, dimm);
    if (poisoned)
        evidence_add(list, judge, node,
                     (struct evidence){
                         "bad-pages", SEVERITY_WARNING, "the kernel has taken bad memory out of use",
                         judge_printf(judge, "HardwareCorrupted is %s", units_bytes((double)poisoned).text),
                         .remedy = REMEDY_MEMORY, .count = poisoned});
}

static void judge_memory(const struct judge *judge)
{
    incidents_judge(judge, "memory-errors");
}

const struct rule memory_errors_rule = {
    .name = "memory-errors",
    .help = "Memory has had an uncorrected error since boot, or many corrected ones in a day",
    .evaluate = judge_memory,
};
