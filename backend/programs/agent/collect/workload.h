/* What a whole scan of the processes shows: zombies, where busy processes are bound, and the batch daemon's
 * limits. */
#pragma once

#include "programs/agent/collect/cpus.h"
#include "programs/agent/collect/processes.h"

/* Starts as {0}. */
struct workload {
    struct report zombie_report, binding_report, limit_report;
};

void workload_free(struct workload *workload);
void workload_survey(struct workload *workload, const struct processes *table, const struct cpus *cpus,
                     struct collect_context *context);
