/* The PCI bus: which GPUs, drives and HCAs are on it, and the links between one of them and the CPU. A read
 * of a link may stall on a sick device. */
#pragma once

#include "model/schema.h"
#include "programs/agent/collect/tree.h"

#define PCI_FOLDER "sys/bus/pci/devices"

enum {
    PCI_ADDRESS_BYTES = 24,
    /* A device, and two ports for each PCIe switch above it, up to the root port. */
    PCI_DEPTH_LIMIT = 18,
    PCI_VENDOR_NVIDIA = 0x10de,
    PCI_VENDOR_AMD = 0x1002,
};

/* Each is -1 if it is unknown. Speeds are in MT/s. */
struct pcie_link {
    int64_t speed, lanes, max_speed, max_lanes;
};

struct pci_device {
    char address[PCI_ADDRESS_BYTES];
    enum pci_class class;
    int64_t vendor, part;
    /* A GPU of the kind that drives a screen. */
    bool is_display;
};

/* Starts as {0}. */
struct pci_bus {
    /* Of struct pci_device, without virtual functions and PCI_IS_OTHER. */
    struct vec devices;
    uint64_t names_hash;
};

struct pci_path {
    /* The device comes first, and the root port last. */
    char addresses[PCI_DEPTH_LIMIT][PCI_ADDRESS_BYTES];
    size_t depth;
};

/* Reads an address in any tool's spelling, and writes it as sysfs does. Returns its length in the text, or 0.
 */
size_t pci_read_address(const char *text, char address[PCI_ADDRESS_BYTES]);
/* It reads the devices only if their names have changed. False if the bus cannot be listed. */
bool pci_list(struct pci_bus *bus, struct tree *tree);
struct pci_path pci_path_of(struct tree *tree, const char *address);
/* The folder of what lies so many steps above the device, for the caller to free. */
char *pci_folder(const struct pci_path *path, size_t level);

/* One end of a link. */
struct pcie_link pci_read_end(struct tree *tree, const char *folder);
/* What two ends have in common. */
struct pcie_link pci_join_ends(struct pcie_link lower, struct pcie_link upper);
/* The link whose lower end is at that level, which is even. */
struct pcie_link pci_read_link(struct tree *tree, const struct pci_path *path, size_t level);
