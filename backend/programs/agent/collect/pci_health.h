/* The links and errors on the PCIe paths of GPUs, NVMe drives and HCAs. It runs in a worker. */
#pragma once

#include "programs/agent/collect/context.h"
#include "programs/agent/collect/pci_path.h"

/* Starts as {0}. */
struct pci_health {
    struct pci_bus bus;
    struct map gains;
    struct report report, gap_report;
};

void pci_health_resend(struct pci_health *health);
void pci_health_free(struct pci_health *health);
void pci_health_survey(struct pci_health *health, struct collect_context *context);
