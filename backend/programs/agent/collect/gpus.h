/* A node's GPUs: those on the bus, joined with what each vendor's reader says of them. It runs in a worker.
 */
#pragma once

#include "programs/agent/collect/context.h"
#include "programs/agent/collect/pci_path.h"

enum {
    GPU_LIMIT = 64,
    /* The usual time between readings. */
    GPU_INTERVALS = 5,
    GPU_FIELD_COUNT = GPU_STARTED - GPU_INDEX + 1,
    NVIDIA_QUERY_LIMIT = 48,
};

struct gpu {
    char address[PCI_ADDRESS_BYTES];
    enum gpu_vendor vendor;
    bool on_bus, was_on_bus;
    /* The vendor's reader has spoken of it in this pass. */
    bool listed;
    /* As the protocol has them, from GPU_INDEX on; NULL is unknown. */
    char *values[GPU_FIELD_COUNT];
    /* Of this reading: what looks wrong, and counts only if the next reading agrees. */
    enum gpu_slowdown slowdown;
    int64_t slow_speed, full_speed;
    /* A bit for each of the last minutes in which it was slowed, and the minute of the lowest. */
    unsigned slow_minutes;
    int64_t slow_minute;
};

/* What nvidia.c keeps from pass to pass. */
struct nvidia_tool {
    /* How many spellings of each field the tool has refused. */
    unsigned char refusals[NVIDIA_QUERY_LIMIT];
    bool asked_for_help;
    int64_t memory_sum;
    /* Of this pass. */
    int failure;
    char *said;
    double cpu_seconds, wall_seconds;
};

/* Starts as {0}. */
struct gpus {
    struct pci_bus bus;
    /* Of struct gpu. */
    struct vec list;
    struct nvidia_tool nvidia;
    /* Why they cannot be judged in full, or NULL. */
    const char *gap;
    /* Whether this pass also reads what is costly and seldom changes. */
    bool thorough;
    double thorough_at;
    struct report report, node_report;
};

void gpus_resend(struct gpus *gpus);
void gpus_free(struct gpus *gpus);
/* Lists the bus. Before the first reading that is reported too, in case the reading hangs. */
void gpus_find(struct gpus *gpus, struct collect_context *context);
/* Returns the least time until the next reading, which keeps the vendor's tool to a hundredth of a CPU. */
double gpus_read(struct gpus *gpus, struct collect_context *context);

/* For the vendors' readers. */

/* Adds it if it is new. NULL past the limit. */
struct gpu *gpus_get(struct gpus *gpus, const char *address, enum gpu_vendor vendor);
void gpu_set(struct gpu *gpu, enum field field, const char *value);
/* A negative number is unknown. */
void gpu_set_int(struct gpu *gpu, enum field field, int64_t value);
void gpu_set_state(struct gpu *gpu, enum gpu_state state);
const char *gpu_text(const struct gpu *gpu, enum field field);
/* -1 if it is unknown. */
int64_t gpu_int(const struct gpu *gpu, enum field field);
/* A pid of 0 is none. The name may be NULL. */
void gpu_set_process(struct gpu *gpu, struct collect_context *context, int pid, const char *name);
/* It is in sysfs, and no longer answers on the bus. */
bool gpu_is_off_the_bus(const struct gpu *gpu, struct tree *tree);
/* Notes a link that is slow although the GPU is busy. `levels` is how far up the GPU's own links reach. */
void gpu_check_link(struct gpu *gpu, struct tree *tree, size_t levels);

/* nvidia.c and amdgpu.c. `again` is a second reading, for what looked wrong in the first. */
void nvidia_read(struct gpus *gpus, struct collect_context *context, bool again);
void amdgpu_read(struct gpus *gpus, struct collect_context *context, bool again);
