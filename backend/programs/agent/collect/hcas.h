/* RDMA devices, from /sys/class/infiniband: what ibstat shows, their PCIe links and their counters. A read
 * may wait for the firmware, so it runs in a worker. */
#pragma once

#include "programs/agent/collect/context.h"
#include "programs/agent/collect/roce.h"

#define HCA_FOLDER "sys/class/infiniband"

/* Starts as {0}. */
struct hcas {
    /* Of the ports that the last survey found. */
    struct vec ports;
    struct report hca_report, port_report, fault_report;
    struct roce roce;
};

void hcas_free(struct hcas *hcas);
void hcas_resend(struct hcas *hcas);
/* Reads everything but the counters. */
void hcas_survey(struct hcas *hcas, struct collect_context *context);
/* Reads only the state of each port, which is cheap, and surveys if one has changed. */
void hcas_watch(struct hcas *hcas, struct collect_context *context);
/* The costly counters of RoCE ports, which hcas_read_counters then reports. */
void hcas_survey_roce(struct hcas *hcas, struct collect_context *context);
/* Of the ports that no sweep covers. */
void hcas_read_counters(struct hcas *hcas, struct collect_context *context);
/* Looks for HCAs that the kernel modules do not serve. */
void hcas_check_modules(struct hcas *hcas, struct collect_context *context);
