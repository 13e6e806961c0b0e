/* An HCA's PCIe link, and the links between it and the CPU. */
#pragma once

#include "programs/agent/collect/report.h"
#include "programs/agent/collect/tree.h"

/* Adds the "pcie." fields to the current row. `owner` is the link in /sys/class to what the device drives. */
void hca_pcie_report(struct report *report, struct tree *tree, const char *owner);
