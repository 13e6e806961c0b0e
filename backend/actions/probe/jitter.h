/* The verdict on the jitter probe's figures. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Times for one unit of work, in nanoseconds. */
struct jitter {
    /* Zero if the node gave no figures. */
    int64_t cpus;
    int64_t p50, p90, p97, p99, max;
    /* The CPU whose times spread most. */
    int64_t cpu, cpu_p50, cpu_p99;
    /* The CPU that lost the largest share of its time, beyond the median for each unit. */
    int64_t losing_cpu, lost_percent;
    /* Only nodes with the same processor are compared. */
    uint64_t processor;
    /* How many times longer its median is than that of nodes like it, if that stands out; otherwise zero. */
    double slowness;
};

bool jitter_is_noisy(const struct jitter *node);
/* Sets each node's `slowness`. */
void jitter_judge_slowness(struct jitter *all, size_t count);
