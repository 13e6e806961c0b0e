/* What RoCE ports count beside the counters of every port: the physical ones of their network interfaces, and
 * the signs of a fabric in trouble. It runs in the HCAs' worker. */
#pragma once

#include "model/counters.h"
#include "programs/agent/collect/context.h"

/* Starts as {0}. */
struct roce {
    /* From "HCA/PORT" to its struct roce_port. */
    struct map ports, gains;
    struct report report, gap_report;
};

void roce_resend(struct roce *roce);
void roce_free(struct roce *roce);
/* Reads the costly counters of an Ethernet port. */
void roce_survey(struct roce *roce, struct collect_context *context, const char *hca, int64_t number);
/* Takes the port's counters as sysfs has them, with -1 for none, and puts the interface's physical ones in
 * their place. True if it has those. */
bool roce_take_counters(struct roce *roce, struct collect_context *context, const char *hca, int64_t number,
                        int64_t values[CTR_COUNT]);
/* Ends a pass of those calls. */
void roce_report(struct roce *roce, struct collect_context *context);
