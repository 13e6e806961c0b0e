/* pcie: the links and errors between the CPU and GPUs, NVMe drives and HCAs. */
#include "rules/node/incidents.h"

#include "base/text.h"
#include "base/units.h"

/* A bit error rate of 1e-12, as errors a minute for each MT/s and lane. */
static const double TOLERATED_ERRORS = 0.06e-3;

enum {
    /* For a link whose own figures are unknown: generation 5, x16. */
    USUAL_CAPACITY = 32000 * 16,
    /* A few errors in one reading are no rate. */
    FEWEST_ERRORS = 10,
};

static bool is_low(const struct row *device)
{
    int64_t lanes = row_int(device, PCI_WIDTH), speed = row_int(device, PCI_SPEED);
    return (lanes && lanes < row_int(device, PCI_FULL_WIDTH)) ||
           (speed && speed < row_int(device, PCI_FULL_SPEED));
}

/* Slots can be wired narrower than their ports say, but then they are for all twins. A virtual machine makes
 * its ports up, and a GPU may narrow its link while it idles. */
static enum severity weigh_link(const struct judge *judge, const struct row *device)
{
    const struct row *node = row_parent(device);
    bool has_twin = false;
    row_each_child (twin, node, KIND_PCI) {
        if (twin == device || !text_equal(row_text(twin, PCI_PART), row_text(device, PCI_PART)))
            continue;
        if (row_int(twin, PCI_WIDTH) > row_int(device, PCI_WIDTH) ||
            row_int(twin, PCI_SPEED) > row_int(device, PCI_SPEED))
            return SEVERITY_WARNING;
        has_twin = true;
    }
    if (row_int(node, NODE_VIRTUAL))
        return SEVERITY_OK;
    const struct row *gpu = model_find(judge->model, KIND_GPU, row_key(device));
    double load;
    bool idles = row_int(device, PCI_CLASS) == PCI_IS_GPU && !(row_real(gpu, GPU_LOAD, &load) && load >= 50);
    if (row_text(device, PCI_BRIDGE))
        return SEVERITY_WARNING;
    return has_twin || idles || !row_int(device, PCI_SLOT_KNOWN) ? SEVERITY_WATCH : SEVERITY_WARNING;
}

static void add_link(struct vec *list, const struct judge *judge, const struct row *device)
{
    const char *address = row_text(device, PCI_ADDRESS), *bridge = row_text(device, PCI_BRIDGE);
    int64_t speed = row_int(device, PCI_SPEED);
    const char *seen = pcie_link_label(judge, speed, row_int(device, PCI_WIDTH));
    const char *full =
        pcie_link_label(judge, speed ? row_int(device, PCI_FULL_SPEED) : 0, row_int(device, PCI_FULL_WIDTH));
    const char *name = evidence_name_device(judge, row_parent(device), address);
    evidence_add(list, judge, row_parent(device),
                 (struct evidence){"link", weigh_link(judge, device),
                                   judge_printf(judge, "%s has a PCIe %s of %s, not %s", name,
                                                bridge ? "path" : "link", seen, full),
                                   judge_printf(judge, "%s at %s", seen, bridge ? bridge : address), address,
                                   .remedy = REMEDY_RESEAT,
                                   .next_step = bridge ? "Not the device: the link above its PCIe switch "
                                                         "trained low. Drain the node, and reseat "
                                                         "that board and its cables."
                                                       : NULL});
}

static void add_errors(struct vec *list, const struct judge *judge, const struct row *device)
{
    const struct row *node = row_parent(device);
    const char *address = row_text(device, PCI_ADDRESS);
    int64_t fatal = row_int(device, PCI_FATAL), nonfatal = row_int(device, PCI_NONFATAL);
    int64_t rate = row_int(device, PCI_CORRECTED_RATE);
    double capacity = (double)row_int(device, PCI_FULL_SPEED) * (double)row_int(device, PCI_FULL_WIDTH);
    if (fatal || nonfatal) {
        const char *place = row_text(device, PCI_ERRORS_AT) ? row_text(device, PCI_ERRORS_AT) : address;
        /* The log names the device where a root port has only counted. */
        bool logged = false;
        row_each_child (fault, node, KIND_FAULT)
            logged |=
                text_starts_with(row_string(fault, FAULT_PATTERN), fatal ? "aer-fatal" : "aer-nonfatal") &&
                text_equal(row_text(fault, FAULT_DEVICE), place);
        evidence_add(
            list, judge, node,
            (struct evidence){
                fatal ? "fatal-count" : "nonfatal-count", fatal ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                judge_printf(judge, "%s has had %s PCIe errors on its path",
                             evidence_name_device(judge, node, address), fatal ? "fatal" : "uncorrected"),
                judge_printf(judge, "%lld fatal and %lld other uncorrected errors since boot, at %s",
                             (long long)fatal, (long long)nonfatal, place),
                logged ? place : address, REMEDY_RESEAT, .count = fatal + nonfatal});
    }
    if (rate >= FEWEST_ERRORS && (double)rate > TOLERATED_ERRORS * (capacity > 0 ? capacity : USUAL_CAPACITY))
        evidence_add(list, judge, node,
                     (struct evidence){"corrected-rate", SEVERITY_WARNING,
                                       judge_printf(judge, "%s has %s corrected PCIe errors a minute",
                                                    evidence_name_device(judge, node, address),
                                                    units_count((uint64_t)rate).text),
                                       "more than a bit error rate of 1e-12 gives", address,
                                       .remedy = REMEDY_RESEAT});
}

void gather_pcie_faults(struct vec *list, const struct judge *judge, const struct row *node)
{
    row_each_child (device, node, KIND_PCI) {
        add_errors(list, judge, device);
        if (is_low(device))
            add_link(list, judge, device);
    }
    row_each_child (gpu, node, KIND_GPU) {
        const char *address = row_text(gpu, GPU_ADDRESS);
        if (row_int(gpu, GPU_BUSY_SPEED))
            evidence_add(
                list, judge, node,
                (struct evidence){"speed", SEVERITY_WARNING,
                                  judge_printf(judge, "%s is busy with a PCIe link of %s, not %s",
                                               evidence_name_device(judge, node, address),
                                               pcie_link_label(judge, row_int(gpu, GPU_BUSY_SPEED), 0),
                                               pcie_link_label(judge, row_int(gpu, GPU_FULL_SPEED), 0)),
                                  "in two readings running, under load", address, .remedy = REMEDY_RESEAT});
    }
}

static void judge_pcie(const struct judge *judge)
{
    incidents_judge(judge, "pcie");
}

const struct rule pcie_rule = {
    .name = "pcie",
    .help = "A GPU's or an NVMe drive's PCIe path is narrow or slow, or a path has errors",
    .evaluate = judge_pcie,
};
