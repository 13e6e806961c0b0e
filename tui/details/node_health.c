/* A GPU, a node's kernel log, and the parts of a node's page on its mounts, memory and bus. */
#include "details/detail.h"
#include "views/view.h"

#include "base/units.h"
#include "base/words.h"
#include "model/findings.h"

static void draw_mount_state(const struct item *item, struct buf *out)
{
    static const enum role roles[] = {ROLE_OK,       ROLE_WARNING,  ROLE_WARNING,
                                      ROLE_CRITICAL, ROLE_CRITICAL, ROLE_CRITICAL};

    if (row_int(item->row, MOUNT_AUTOMATIC) && !value_exists(item->row, MOUNT_STATE))
        styled_text(out, ROLE_DIM, "not tried");
    else
        value_add_choice(out, item->row, MOUNT_STATE, roles, COUNT_OF(roles));
}

static const struct column mount_columns[] = {
    {"path", "PATH", .field = MOUNT_PATH},
    {"type", "TYPE", .field = MOUNT_TYPE, .priority = 2},
    {"state", "STATE", .field = MOUNT_STATE, .draw = draw_mount_state},
    {"size", "SIZE", .field = MOUNT_SIZE, .priority = 3},
    {"free", "FREE", .field = MOUNT_FREE},
    {"inodes", "FREE INODES", .field = MOUNT_FREE_INODES, .priority = 4},
    {"source", "SOURCE", .field = MOUNT_SOURCE, .priority = 5},
    {0},
};

static const struct column dimm_columns[] = {
    {"name", "DIMM", .field = DIMM_NAME},
    {"uncorrected", "UNCORRECTED", .field = DIMM_UNCORRECTED},
    {"corrected", "CORRECTED", .field = DIMM_CORRECTED},
    {"recent", "IN 24 HOURS", .field = DIMM_RECENT, .priority = 2},
    {"label", "LABEL", .field = DIMM_LABEL, .optional = true},
    {0},
};

static const struct column pci_columns[] = {
    {"address", "ADDRESS", .field = PCI_ADDRESS},
    {"class", "IS", .field = PCI_CLASS},
    {"lanes", "LANES", .field = PCI_WIDTH, .optional = true},
    {"expected", "OF", .field = PCI_FULL_WIDTH, .optional = true},
    {"fatal", "FATAL", .field = PCI_FATAL, .priority = 1},
    {"nonfatal", "UNCORRECTED", .field = PCI_NONFATAL, .priority = 2},
    {"corrected", "CORRECTED/MIN", .field = PCI_CORRECTED_RATE, .priority = 3},
    {0},
};

static const struct column fault_columns[] = {
    {"level", "LEVEL", .field = FAULT_SEVERITY, .level = true},
    {"pattern", "PATTERN", .field = FAULT_PATTERN, .priority = 2},
    {"count", "LINES", .field = FAULT_COUNT, .priority = 3},
    {"last", "LAST", .field = FAULT_LAST_TIME, .priority = 4},
    {"line", "LINE", .field = FAULT_LINE},
    {0},
};

void detail_add_health(struct page *page, const struct row *node)
{
    struct vec devices = {0};

    detail_add_children(page, "Mounts", mount_columns, node, KIND_MOUNT);
    detail_add_children(page, "Memory errors", dimm_columns, node, KIND_DIMM);
    row_each_child (device, node, KIND_PCI)
        if (row_int(device, PCI_CLASS) != PCI_IS_HCA || value_exists(device, PCI_FATAL))
            vec_push(&devices, device);
    detail_add_table(page, "PCIe paths", pci_columns, &devices);
    detail_add_children(page, "Faults in the kernel log since boot", fault_columns, node, KIND_FAULT);
    detail_add_past(page, node);
}

void detail_of_gpu(struct page *page, const struct row *gpu)
{
    const struct row *node = row_parent(gpu);
    struct vec all = {0}, own = {0};
    struct buf facts = {0};

    page_heading(page, "GPU %s of %s", row_string(gpu, GPU_ADDRESS), row_string(node, NODE_NAME));
    gpus_add_meters(&page->text, gpu);
    findings_on_node(row_model(node), row_string(node, NODE_NAME), &all);
    vec_each (struct row *, finding, &all)
        if (list_has_word(row_text(finding, FINDING_GPUS), row_text(gpu, GPU_ADDRESS)))
            vec_push(&own, finding);
    vec_free(&all);
    detail_add_findings(page, &own);
    buf_puts(&page->text, "\n");
    detail_facts(&facts, gpu, "");
    page_facts(page, &facts);
    detail_add_past(page, gpu);
    detail_add_section(page, "Errors", gpu, "errors.");
    detail_add_section(page, "Links to other GPUs", gpu, "links.");
    detail_add_children(page, "GPUs of this node", gpus_view.tables[0]->columns, node, KIND_GPU);
    detail_add_jobs(page, node);
}

void detail_of_kernel_log(struct page *page, const struct row *node)
{
    const struct row *gap =
        model_find(row_model(node), KIND_UNCHECKED, KEY(.text = {row_text(node, NODE_NAME), "kernel-fault"}));
    struct vec lines = {0};

    page_heading(page, "Kernel log of %s, newest first", row_string(node, NODE_NAME));
    row_each_child (line, node, KIND_KERNEL_LINE)
        vec_push(&lines, line);
    if (gap)
        styled_printf(&page->text, ROLE_WATCH, "Not read in full: %s.\n", row_string(gap, UNCHECKED_REASON));
    else if (!lines.count)
        styled_text(&page->text, ROLE_DIM,
                    "No lines yet. A node sends them only while its page is open in a live run.\n");
    for (size_t i = lines.count; i-- > 0;) {
        const struct row *line = lines.items[i];
        enum severity severity = (enum severity)row_int(line, KERNEL_LINE_SEVERITY);

        styled_printf(&page->text, ROLE_DIM, "%-15s ",
                      value_exists(line, KERNEL_LINE_TIME)
                          ? units_local_time(row_int(line, KERNEL_LINE_TIME), "%b %e %H:%M:%S").text
                          : "?");
        buf_puts(&page->text, STYLED_HANG);
        styled_printf(&page->text, severity ? styled_severity_role(severity) : ROLE_TEXT, "%s",
                      row_string(line, KERNEL_LINE_TEXT));
        buf_puts(&page->text, "\n");
    }
    vec_free(&lines);
    detail_add_children(page, "Faults since boot", fault_columns, node, KIND_FAULT);
}
