/* What every collector works with: the node's files, the console's settings, and where lines go. */
#pragma once

#include "programs/agent/collect/report.h"
#include "programs/agent/collect/tree.h"

struct collect_settings {
    double delay_seconds, zombie_seconds, check_seconds, mount_slow_seconds, mount_hung_seconds;
    /* If not zero, a worker is called hung once this long has passed since the agent's start. */
    double patience_seconds;
    /* How many nodes are watched. */
    int64_t nodes;
    bool snapshot, cores, kernel_lines, all_counters, remote, read_only, sudo;
    /* There will be one sample, so baselines go into memos for the next run. */
    bool once;
};

/* What the agent has found out, and its workers need. */
struct node_facts {
    /* Whether NVIDIA's fabric manager runs, or -1 if processes are hidden. */
    int fabric_manager;
};

struct collect_context {
    struct tree tree;
    struct collect_settings settings;
    struct node_facts facts;
    /* The name that the console knows the node by. */
    char *node;
    /* The ports whose counters are not wanted, each as " HCA/PORT ", or NULL. */
    char *swept;
    /* Each may be NULL; `sysroot` is for the running system. */
    char *sysroot, *nvidia_smi, *mlxlink, *mount_ignore;
    /* From a key to its text: what an earlier agent left with the console in this boot. */
    struct map memos;
    /* Seconds since 1970, or -1. */
    int64_t boot_time;
    /* Of the agent's start and of this pass, from monotonic_seconds. */
    double started_at, now;
    struct buf out;
};
