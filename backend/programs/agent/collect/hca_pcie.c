#include "programs/agent/collect/hca_pcie.h"

#include "programs/agent/collect/pci_path.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* PCIe switches between a card and the CPU. */
    SWITCH_LIMIT = 8
};

/* Reads the end of a link at this folder, and moves on to the folder above. */
static struct pcie_link read_end(struct tree *tree, struct buf *folder)
{
    struct pcie_link end = pci_read_end(tree, folder->data);
    buf_puts(folder, "/..");
    return end;
}

static int64_t bandwidth(const struct pcie_link *link)
{
    return link->speed > 0 && link->lanes > 0 ? link->speed * link->lanes : 0;
}

static bool trained_low(const struct pcie_link *link)
{
    return link->speed < link->max_speed || link->lanes < link->max_lanes;
}

/* A link that trained low comes before one that was built so. */
static bool is_worse(const struct pcie_link *link, const struct pcie_link *other)
{
    if (!bandwidth(other) || trained_low(link) != trained_low(other))
        return !bandwidth(other) || trained_low(link);
    return bandwidth(link) < bandwidth(other);
}

/* The owner's link leads to ".../BRIDGE/DEVICE/CLASS/NAME". */
static void report_bridge(struct report *report, struct tree *tree, const char *owner, int levels_up)
{
    char path[PATH_MAX] = "", *slash = NULL;
    if (levels_up && readlinkat(tree->root_fd, owner, path, sizeof(path) - 1) > 0) {
        for (int i = 0; i < levels_up + 3 && (slash = strrchr(path, '/')); i++)
            *slash = '\0';
    }
    report_text(report, HCA_PATH_ADDRESS, slash ? slash + 1 : NULL);
}

/* Each switch adds two folders to the path: its port towards the card, and its port towards the CPU. */
static void report_bottleneck(struct report *report, struct tree *tree, const char *owner, struct buf *folder,
                              const struct pcie_link *card)
{
    struct pcie_link worst = {-1, -1, -1, -1};
    int worst_level = 0;
    for (int level = 2; level <= 2 * SWITCH_LIMIT && tree_has(tree, "%s/current_link_speed", folder->data);
         level += 2) {
        struct pcie_link lower = read_end(tree, folder), upper = read_end(tree, folder);
        struct pcie_link link = pci_join_ends(lower, upper);
        if (bandwidth(&link) && bandwidth(&link) < bandwidth(card) && is_worse(&link, &worst)) {
            worst = link;
            worst_level = level;
        }
    }
    report_bridge(report, tree, owner, worst_level);
    report_int(report, HCA_PATH_SPEED, worst.speed);
    report_int(report, HCA_PATH_WIDTH, worst.lanes);
    report_int(report, HCA_PATH_MAX_SPEED, worst.max_speed);
    report_int(report, HCA_PATH_MAX_WIDTH, worst.max_lanes);
}

void hca_pcie_report(struct report *report, struct tree *tree, const char *owner)
{
    struct buf folder = {0};
    buf_printf(&folder, "%s/device", owner);
    const char *address = tree_link_name(tree, "%s", folder.data);
    report_text(report, HCA_PCI_ADDRESS, address && strchr(address, ':') ? address : NULL);
    struct pcie_link card = read_end(tree, &folder), slot = read_end(tree, &folder);
    report_int(report, HCA_PCI_SPEED, card.speed);
    report_int(report, HCA_PCI_WIDTH, card.lanes);
    report_int(report, HCA_PCI_MAX_SPEED, card.max_speed);
    report_int(report, HCA_PCI_MAX_WIDTH, card.max_lanes);
    report_int(report, HCA_SLOT_SPEED, slot.max_speed);
    report_int(report, HCA_SLOT_WIDTH, slot.max_lanes);
    report_bottleneck(report, tree, owner, &folder, &card);
    buf_free(&folder);
}
