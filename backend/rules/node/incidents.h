/* One fault shows in many places: a burst of kernel lines on several devices, counters, and a tool's flags.
 * This joins such evidence into one finding for each incident, titled by the worst.
 *
 * Evidence counts while its node is silent too, since only a reboot or a repair ends it. */
#pragma once

#include "rules/node/node.h"

/* Its text must last until the rule returns. Only the first three are required. */
struct evidence {
    /* What sort of thing it is, on any node and device. */
    const char *kind;
    enum severity severity;
    /* Phrases. */
    const char *message, *seen;
    const char *device;
    enum remedy remedy;
    /* In place of the remedy's own words. */
    const char *next_step;
    /* For what lasts until a reboot: a number that moves when it happens again. Otherwise 0. */
    int64_t count;
    int64_t since_ms;
    /* It is from the log, first at this time by the log's own clock. */
    bool logged;
    int64_t uptime_seconds;
};

/* Copies it, unless a repair has ended it. */
void evidence_add(struct vec *list, const struct judge *judge, const struct row *node,
                  struct evidence evidence);
/* "GPU 3 (0000:91:00.0)", or whatever else the device is known as. */
const char *evidence_name_device(const struct judge *judge, const struct row *node, const char *address);
/* Whether the log has a critical line about that GPU, which no repair has ended. */
bool evidence_explains_gpu(const struct judge *judge, const struct row *node, const char *address);

/* Reports the rule's incidents on every node. */
void incidents_judge(const struct judge *judge, const char *name);

/* Each appends what its rule finds outside the log. */
typedef void evidence_gatherer(struct vec *list, const struct judge *judge, const struct row *node);
evidence_gatherer gather_gpu_faults, gather_pcie_faults, gather_memory_faults, gather_kernel_faults;
