/* Memory errors, from EDAC's counters and the pages that the kernel has given up. */
#pragma once

#include "programs/agent/collect/context.h"

/* Starts as {0}. */
struct dimms {
    struct report report, node_report;
    struct map gains;
};

void dimms_resend(struct dimms *dimms);
void dimms_free(struct dimms *dimms);
void dimms_survey(struct dimms *dimms, struct collect_context *context);
