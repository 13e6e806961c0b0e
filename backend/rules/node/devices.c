/* usb-network and driver-mismatch. */
#include "rules/node/incidents.h"

static void judge_usb_network(const struct judge *judge)
{
    struct finding_groups groups = {0};
    model_each (node, judge->model, KIND_NODE) {
        const char *names = known_text(node, NODE_USB_NETWORK);
        struct finding *finding = names ? finding_groups_add(&groups, judge, node, "usb") : NULL;
        if (finding)
            *finding = (struct finding){
                .severity = SEVERITY_WATCH,
                .message =
                    judge_printf(judge, "a USB network interface (" P_NAME ") is up; MPI may pick it", names),
                .seen = judge_printf(judge, P_NAME " has an address on " P_HOST, names,
                                     row_text(node, NODE_NAME)),
                .expected = "down, or excluded from MPI",
                .next_step =
                    judge_printf(judge,
                                 "It leads only to the management controller, so jobs hang. Take it down, or "
                                 "give Open MPI btl_tcp_if_exclude and oob_tcp_if_exclude lo," P_NAME ".",
                                 names),
            };
    }
    finding_groups_report(&groups, judge);
}

const struct rule usb_network_rule = {
    .name = "usb-network",
    .help = "A USB network interface has an address, and MPI may pick it",
    .linger_seconds = NODE_LINGER_SECONDS,
    .evaluate = judge_usb_network,
};

static void report_unusable(struct finding_groups *groups, const struct judge *judge, const struct row *node,
                            const char *fault)
{
    struct finding *finding = finding_groups_add(groups, judge, node, fault);
    if (!finding)
        return;
    *finding = (struct finding){
        .severity = SEVERITY_WARNING,
        .message = fault,
        .seen = fault,
        .expected = "modules and verbs libraries that serve every HCA",
        .next_step =
            "Likely a kernel upgrade without the RDMA stack. Compare 'modinfo -n ib_core' with the HCA's "
            "driver, see dmesg and ibv_devinfo, and reinstall the stack for this kernel.",
    };
}

const char *pcie_link_label(const struct judge *judge, int64_t megatransfers, int64_t lanes)
{
    const char *speed = megatransfers ? judge_printf(judge, "%g GT/s", (double)megatransfers / 1000) : "";
    return lanes ? judge_printf(judge, "%s%sx%lld", speed, *speed ? " " : "", (long long)lanes) : speed;
}

static bool falls_short(const struct row *hca, enum field actual, enum field capability)
{
    return row_known(hca, actual) && row_int(hca, actual) < known_int(hca, capability);
}

static bool trained_low(const struct row *hca, enum field actual, enum field card, enum field slot)
{
    return falls_short(hca, actual, card) && (!row_known(hca, slot) || falls_short(hca, actual, slot));
}

static void judge_pcie(struct finding_groups *groups, const struct judge *judge, const struct row *hca)
{
    if (!falls_short(hca, HCA_PCI_SPEED, HCA_PCI_MAX_SPEED) &&
        !falls_short(hca, HCA_PCI_WIDTH, HCA_PCI_MAX_WIDTH))
        return;
    bool faulty = trained_low(hca, HCA_PCI_SPEED, HCA_PCI_MAX_SPEED, HCA_SLOT_SPEED) ||
                  trained_low(hca, HCA_PCI_WIDTH, HCA_PCI_MAX_WIDTH, HCA_SLOT_WIDTH);
    const char *seen = pcie_link_label(judge, row_int(hca, HCA_PCI_SPEED), row_int(hca, HCA_PCI_WIDTH));
    const char *expected =
        pcie_link_label(judge, row_int(hca, HCA_PCI_MAX_SPEED), row_int(hca, HCA_PCI_MAX_WIDTH));
    const char *message = judge_printf(judge, "%s's PCIe %s is %s; the card can do %s",
                                       row_text(hca, HCA_NAME), faulty ? "link" : "slot", seen, expected);
    struct finding *finding = finding_groups_add(groups, judge, row_parent(hca), message);
    if (!finding)
        return;
    *finding = (struct finding){
        .severity = faulty ? SEVERITY_WARNING : SEVERITY_WATCH,
        .message = message,
        .seen = seen,
        .expected = expected,
        .next_step = faulty
                         ? "Drain the node and reseat the card and its riser; check the slot's BIOS settings."
                         : "The slot can do no more. Move the card if the node has a better one.",
    };
}

static void judge_pcie_path(struct finding_groups *groups, const struct judge *judge, const struct row *hca)
{
    if (!row_known(hca, HCA_PATH_SPEED))
        return;
    bool faulty = falls_short(hca, HCA_PATH_SPEED, HCA_PATH_MAX_SPEED) ||
                  falls_short(hca, HCA_PATH_WIDTH, HCA_PATH_MAX_WIDTH);
    const char *seen = pcie_link_label(judge, row_int(hca, HCA_PATH_SPEED), row_int(hca, HCA_PATH_WIDTH));
    const char *card = pcie_link_label(judge, row_int(hca, HCA_PCI_SPEED), row_int(hca, HCA_PCI_WIDTH));
    const char *bridge = known_text(hca, HCA_PATH_ADDRESS);
    const char *message = judge_printf(judge, "%s's PCIe path to the CPU is %s; the card runs at %s",
                                       row_text(hca, HCA_NAME), seen, card);
    struct finding *finding =
        finding_groups_add(groups, judge, row_parent(hca),
                           judge_printf(judge, "%s %s %d", message, bridge ? bridge : "", faulty));
    if (!finding)
        return;
    *finding = (struct finding){
        .severity = faulty ? SEVERITY_WARNING : SEVERITY_WATCH,
        .message = message,
        .seen = judge_printf(judge, "%s above the PCIe switch%s%s", seen, bridge ? " at " : "",
                             bridge ? bridge : ""),
        .expected = faulty ? pcie_link_label(judge, row_int(hca, HCA_PATH_MAX_SPEED),
                                             row_int(hca, HCA_PATH_MAX_WIDTH))
                           : card,
        .next_step =
            faulty ? "Not the card: the switch's link to the CPU trained low. Drain the node, and reseat "
                     "that board and its cables; check the BIOS settings."
                   : "That link can do no more. Move the card if the node has a better slot.",
    };
}

static void judge_drivers(const struct judge *judge)
{
    struct finding_groups groups = {0};
    model_each (node, judge->model, KIND_NODE) {
        const char *fault = known_text(node, NODE_RDMA_FAULT);
        if (fault)
            report_unusable(&groups, judge, node, fault);
        row_each_child (hca, node, KIND_HCA) {
            const char *verbs = known_text(hca, HCA_VERBS_FAULT);
            if (verbs && !fault)
                report_unusable(&groups, judge, node,
                                judge_printf(judge, "%s: %s", row_text(hca, HCA_NAME), verbs));
            if (row_int(hca, HCA_VIRTUAL))
                continue;
            judge_pcie(&groups, judge, hca);
            judge_pcie_path(&groups, judge, hca);
        }
    }
    finding_groups_report(&groups, judge);
    incidents_judge(judge, "driver-mismatch");
}

const struct rule driver_mismatch_rule = {
    .name = "driver-mismatch",
    .help =
        "The kernel modules or verbs libraries cannot use an HCA, or its PCIe link is below its capability",
    .linger_seconds = NODE_LINGER_SECONDS,
    .evaluate = judge_drivers,
};
