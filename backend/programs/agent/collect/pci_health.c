#include "programs/agent/collect/pci_health.h"

#include "base/text.h"
#include "programs/agent/collect/gains.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    RATE_WINDOW_SECONDS = 300,
    MINUTE_SECONDS = 60,
};

struct aer_count {
    /* -1 if nothing on the path counts. */
    int64_t total;
    size_t level;
};

void pci_health_resend(struct pci_health *health)
{
    report_free(&health->report);
    report_free(&health->gap_report);
}

void pci_health_free(struct pci_health *health)
{
    pci_health_resend(health);
    vec_free_all(&health->bus.devices);
    map_free(&health->gains, free);
}

static bool is_below_capability(const struct pcie_link *link)
{
    return (link->lanes > 0 && link->lanes < link->max_lanes) ||
           (link->speed > 0 && link->speed < link->max_speed);
}

/* With a speed that says nothing taken as full. */
static int64_t bandwidth(const struct pcie_link *link)
{
    return link->lanes * (link->speed > 0 ? link->speed : link->max_speed);
}

/* A GPU slows its own link while it idles, and an AMD card has two links inside and out that do so. */
static struct pcie_link read_link(struct tree *tree, const struct pci_device *device,
                                  const struct pci_path *path, size_t level)
{
    struct pcie_link link = pci_read_link(tree, path, level);
    if (device->class == PCI_IS_GPU && level <= (device->vendor == PCI_VENDOR_AMD ? 2 : 0))
        link.speed = -1;
    return link;
}

static void report_link(struct report *report, struct tree *tree, const struct pci_device *device,
                        const struct pci_path *path)
{
    struct pcie_link worst = read_link(tree, device, path, 0);
    size_t worst_level = 0;
    for (size_t level = 2; level < path->depth; level += 2) {
        struct pcie_link link = read_link(tree, device, path, level);
        if (is_below_capability(&link) && bandwidth(&link) > 0 && bandwidth(&link) < bandwidth(&worst)) {
            worst = link;
            worst_level = level;
        }
    }
    char *upper = pci_folder(path, worst_level + 1);
    report_int(report, PCI_WIDTH, worst.lanes);
    report_int(report, PCI_FULL_WIDTH, worst.max_lanes);
    report_int(report, PCI_SPEED, worst.speed);
    report_int(report, PCI_FULL_SPEED, worst.max_speed);
    report_int(report, PCI_SLOT_KNOWN, tree_number(tree, "%s/max_link_width", upper) > 0);
    report_text(report, PCI_BRIDGE, worst_level ? path->addresses[worst_level] : NULL);
    free(upper);
}

/* An error is counted where it is seen, and one from a device that no longer answers only at the root port.
 */
static struct aer_count count_errors(struct tree *tree, const struct pci_path *path, const char *file,
                                     const char *label, const char *root_file)
{
    struct aer_count count = {-1, 0};
    for (size_t level = 0; level < path->depth; level++) {
        char *folder = pci_folder(path, level);
        int64_t own = label_number(tree_value(tree, "%s/%s", folder, file), label) % INT32_MAX;
        if (root_file && level + 1 == path->depth && own <= 0 && count.total <= 0) {
            int64_t below = tree_number(tree, "%s/%s", folder, root_file) % INT32_MAX;
            own = below > own ? below : own;
        }
        count.level = own > 0 && count.total <= 0 ? level : count.level;
        count.total = own < 0 ? count.total : own + (count.total > 0 ? count.total : 0);
        free(folder);
    }
    return count;
}

/* Returns whether they can be counted. */
static bool report_errors(struct pci_health *health, struct collect_context *context,
                          const struct pci_path *path)
{
    struct tree *tree = &context->tree;
    struct aer_count fatal =
        count_errors(tree, path, "aer_dev_fatal", "TOTAL_ERR_FATAL", "aer_rootport_total_err_fatal");
    struct aer_count other =
        count_errors(tree, path, "aer_dev_nonfatal", "TOTAL_ERR_NONFATAL", "aer_rootport_total_err_nonfatal");
    int64_t corrected = count_errors(tree, path, "aer_dev_correctable", "TOTAL_ERR_COR", NULL).total;
    struct recent_gain gain =
        gains_take(&health->gains, context, path->addresses[0], corrected, RATE_WINDOW_SECONDS);
    double minutes = gain.seconds > MINUTE_SECONDS ? gain.seconds / MINUTE_SECONDS : 1;
    report_int(&health->report, PCI_FATAL, fatal.total);
    report_int(&health->report, PCI_NONFATAL, other.total);
    report_text(&health->report, PCI_ERRORS_AT,
                fatal.total > 0   ? path->addresses[fatal.level]
                : other.total > 0 ? path->addresses[other.level]
                                  : NULL);
    report_int(&health->report, PCI_CORRECTED_RATE,
               gain.seconds > 0 ? (int64_t)((double)gain.amount / minutes) : -1);
    return fatal.total >= 0;
}

static void report_drive(struct report *report, struct tree *tree, const char *address)
{
    struct vec controllers = {0}, entries = {0};
    int64_t dead = -1, hot = -1;
    tree_list(tree, &controllers, PCI_FOLDER "/%s/nvme", address);
    if (controllers.count) {
        const char *name = controllers.items[0],
                   *state = tree_value(tree, PCI_FOLDER "/%s/nvme/%s/state", address, name);
        dead = state ? text_equal(state, "dead") : -1;
        if (text_equal(state, "live"))
            tree_list(tree, &entries, PCI_FOLDER "/%s/nvme/%s", address, name);
        vec_each (const char *, entry, &entries)
            if (text_starts_with(entry, "hwmon"))
                hot = tree_number(tree, PCI_FOLDER "/%s/nvme/%s/%s/temp1_alarm", address, name, entry);
    }
    report_int(report, PCI_DRIVE_DEAD, dead);
    report_int(report, PCI_DRIVE_HOT, hot);
    vec_free_all(&controllers);
    vec_free_all(&entries);
}

void pci_health_survey(struct pci_health *health, struct collect_context *context)
{
    static const char *const classes[] = {PCI_CLASS_NAMES};
    struct tree *tree = &context->tree;
    const char *gap = pci_list(&health->bus, tree) ? NULL : "/sys/bus/pci cannot be read";
    vec_each (const struct pci_device *, device, &health->bus.devices) {
        if (device->class == PCI_IS_NVSWITCH || device_at >= wire_kinds[KIND_PCI].row_limit / 2)
            continue;
        struct pci_path path = pci_path_of(tree, device->address);
        char part[40];
        snprintf(part, sizeof(part), "%04x:%04x", (uint16_t)device->vendor, (uint16_t)device->part);
        report_row(&health->report, KIND_PCI);
        report_key(&health->report, PCI_ADDRESS, device->address);
        report_text(&health->report, PCI_CLASS, classes[device->class]);
        report_text(&health->report, PCI_PART, part);
        if (!report_errors(health, context, &path) && device->class != PCI_IS_HCA)
            gap = "the kernel counts no PCIe errors here, so only links and its log are read";
        if (device->class != PCI_IS_HCA)
            report_link(&health->report, tree, device, &path);
        if (device->class == PCI_IS_NVME)
            report_drive(&health->report, tree, device->address);
    }
    report_end(&health->report, KIND_PCI, &context->out);
    report_unchecked(&health->gap_report, "pcie", gap);
    report_end(&health->gap_report, KIND_NONE, &context->out);
}
