/* The file systems that jobs depend on. Listing them touches no server; each is tried by a worker of its own.
 */
#pragma once

#include "programs/agent/collect/kernel_log.h"
#include "programs/agent/collect/supervisor.h"

/* Starts as {0}. */
struct mounts {
    /* From a path to its struct mounted. */
    struct map list;
    bool listed, changed;
    struct report report, node_report;
};

void mounts_resend(struct mounts *mounts);
/* After the supervisor. */
void mounts_free(struct mounts *mounts);
void mounts_list(struct mounts *mounts, struct supervisor *supervisor);
/* Starts the tries that are due, and at once those of a server that the kernel has just spoken of. */
void mounts_try(struct mounts *mounts, struct supervisor *supervisor, struct kernel_log *log);
void mounts_report(struct mounts *mounts, struct collect_context *context);
