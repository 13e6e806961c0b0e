/* What every collector works with: the node's files, the console's settings, and where lines go. */
#pragma once

#include "programs/agent/collect/report.h"
#include "programs/agent/collect/tree.h"

struct collect_settings {
    double delay_seconds, zombie_seconds, check_seconds;
    bool snapshot, cores, all_counters, remote, read_only, sudo;
};

struct collect_context {
    struct tree tree;
    struct collect_settings settings;
    /* The name that the console knows the node by. */
    char *node;
    /* The ports whose counters are not wanted, each as " HCA/PORT ", or NULL. */
    char *swept;
    /* NULL for the running system. */
    char *sysroot;
    /* Seconds since 1970, or -1. */
    int64_t boot_time;
    /* Of this pass, from monotonic_seconds. */
    double now;
    struct buf out;
};
