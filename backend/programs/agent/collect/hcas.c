#include "programs/agent/collect/hcas.h"

#include "base/text.h"
#include "model/counters.h"
#include "programs/agent/collect/hca_pcie.h"
#include "programs/agent/collect/run.h"
#include "programs/agent/protocol.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct hca_port {
    char *hca, *folder;
    int64_t number, state;
    bool infiniband, ethernet, is_virtual;
    struct held_file state_file, counter_files[CTR_COUNT];
};

enum {
    STATE_DOWN = 1,
    GID_GUID_OFFSET = 20,
};

static void forget_ports(struct hcas *hcas)
{
    vec_each (struct hca_port *, port, &hcas->ports) {
        held_file_close(&port->state_file);
        for (size_t i = 0; i < CTR_COUNT; i++)
            held_file_close(&port->counter_files[i]);
        free(port->hca);
        free(port->folder);
    }
    vec_free_all(&hcas->ports);
}

void hcas_resend(struct hcas *hcas)
{
    report_free(&hcas->hca_report);
    report_free(&hcas->port_report);
    report_free(&hcas->fault_report);
    roce_resend(&hcas->roce);
}

void hcas_free(struct hcas *hcas)
{
    forget_ports(hcas);
    hcas_resend(hcas);
    roce_free(&hcas->roce);
}

static bool is_virtual_function(struct tree *tree, const char *hca)
{
    return tree_link_name(tree, HCA_FOLDER "/%s/device/physfn", hca) != NULL;
}

static void report_bus(struct report *report, struct tree *tree, const char *hca)
{
    char *folder = mem_printf(HCA_FOLDER "/%s", hca);
    report_text(report, HCA_DRIVER, tree_link_name(tree, "%s/device/driver", folder));
    report_int(report, HCA_NUMA_NODE, tree_number(tree, "%s/device/numa_node", folder));
    report_int(report, HCA_VIRTUAL, is_virtual_function(tree, hca));
    hca_pcie_report(report, tree, folder);
    free(folder);
}

static void report_hca(struct report *report, struct tree *tree, const char *hca)
{
    static const struct {
        enum field field;
        const char *name;
    } files[] = {
        {HCA_GUID, "node_guid"},        {HCA_SYSTEM_GUID, "sys_image_guid"},
        {HCA_FIRMWARE, "fw_ver"},       {HCA_BOARD, "board_id"},
        {HCA_TYPE, "hca_type"},         {HCA_REVISION, "hw_rev"},
        {HCA_DESCRIPTION, "node_desc"}, {HCA_VENDOR_ID, "device/vendor"},
        {HCA_PART_ID, "device/device"},
    };
    report_row(report, KIND_HCA);
    report_key(report, HCA_NAME, hca);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        report_any_text(report, files[i].field, tree_value(tree, HCA_FOLDER "/%s/%s", hca, files[i].name));
    report_bus(report, tree, hca);
}

/* From "200 Gb/sec (4X HDR)". The kernel names no speed for SDR. */
static void report_rate(struct report *report, char *rate)
{
    char *width = rate ? strchr(rate, '(') : NULL;
    const char *speed = NULL;
    if (width) {
        width++;
        width[strcspn(width, ")")] = '\0';
        char *space = strchr(width, ' ');
        speed = space ? space + 1 : "SDR";
        width[strcspn(width, " ")] = '\0';
        for (char *letter = width; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        rate[strcspn(rate, " ")] = '\0';
    }
    report_text(report, HCA_PORT_RATE, width ? rate : NULL);
    report_text(report, HCA_PORT_WIDTH, width);
    report_text(report, HCA_PORT_SPEED, speed);
}

static int64_t read_state(struct tree *tree, struct hca_port *port)
{
    return leading_number(tree_held_value(tree, &port->state_file, "%s/state", port->folder));
}

static void report_port(struct report *report, struct tree *tree, struct hca_port *port)
{
    static const char *const states[] = {NULL, "down", "init", "armed", "active", "active"};
    report_row(report, KIND_HCA_PORT);
    report_key(report, HCA_PORT_HCA, port->hca);
    report_key_int(report, HCA_PORT_NUMBER, port->number);
    port->state = read_state(tree, port);
    report_text(report, HCA_PORT_STATE,
                (uint64_t)port->state < COUNT_OF(states) ? states[port->state] : NULL);
    const char *text = tree_value(tree, "%s/phys_state", port->folder);
    report_text(report, HCA_PORT_PHYSICAL, text && strchr(text, ' ') ? strchr(text, ' ') + 1 : text);
    text = tree_value(tree, "%s/link_layer", port->folder);
    port->infiniband = !text || text_equal(text, "InfiniBand");
    port->ethernet = text_equal(text, "Ethernet");
    report_text(report, HCA_PORT_LINK_LAYER, text);
    /* A port that is down still shows some rate. */
    report_rate(report, port->state == STATE_DOWN ? NULL : tree_value(tree, "%s/rate", port->folder));
    report_int(report, HCA_PORT_LID, tree_number(tree, "%s/lid", port->folder));
    report_int(report, HCA_PORT_SM_LID, tree_number(tree, "%s/sm_lid", port->folder));
    report_int(report, HCA_PORT_LMC, tree_number(tree, "%s/lid_mask_count", port->folder));
    report_text(report, HCA_PORT_CAPABILITIES, tree_value(tree, "%s/cap_mask", port->folder));
    text = tree_value(tree, "%s/gids/0", port->folder);
    report_text(report, HCA_PORT_GUID,
                text && strlen(text) > GID_GUID_OFFSET ? text + GID_GUID_OFFSET : NULL);
}

static void survey_ports(struct hcas *hcas, struct tree *tree, const char *hca)
{
    struct vec numbers = {0};
    tree_list(tree, &numbers, HCA_FOLDER "/%s/ports", hca);
    vec_each (const char *, number, &numbers) {
        if (leading_number(number) < 0 || leading_number(number) > INT32_MAX)
            continue;
        struct hca_port *port = mem_new(1, sizeof(*port));
        port->hca = mem_strdup(hca);
        port->folder = mem_printf(HCA_FOLDER "/%s/ports/%s", hca, number);
        port->number = leading_number(number);
        port->is_virtual = is_virtual_function(tree, hca);
        vec_push(&hcas->ports, port);
        report_port(&hcas->port_report, tree, port);
    }
    vec_free_all(&numbers);
}

void hcas_survey(struct hcas *hcas, struct collect_context *context)
{
    struct vec names = {0};
    forget_ports(hcas);
    tree_list(&context->tree, &names, HCA_FOLDER);
    vec_each (const char *, name, &names) {
        if (!tree_has(&context->tree, HCA_FOLDER "/%s/.", name))
            continue;
        report_hca(&hcas->hca_report, &context->tree, name);
        survey_ports(hcas, &context->tree, name);
    }
    vec_free_all(&names);
    report_end(&hcas->hca_report, KIND_HCA, &context->out);
    report_end(&hcas->port_report, KIND_HCA_PORT, &context->out);
}

void hcas_watch(struct hcas *hcas, struct collect_context *context)
{
    bool changed = false;
    vec_each (struct hca_port *, port, &hcas->ports)
        changed = changed || read_state(&context->tree, port) != port->state;
    if (changed) {
        hcas_survey(hcas, context);
        hcas_survey_roce(hcas, context);
    }
}

static bool counters_wanted(const struct hca_port *port, const struct collect_context *context)
{
    if (port->is_virtual || !port->infiniband)
        return !port->is_virtual;
    if (!context->settings.all_counters || !context->swept)
        return context->settings.all_counters;
    char *name = mem_printf(" %s/%lld ", port->hca, (long long)port->number);
    bool swept = strstr(context->swept, name);
    free(name);
    return !swept;
}

/* A spare port is left alone. One that has gone down keeps its place, for the count of its downs. */
static bool is_roce(const struct hcas *hcas, const struct hca_port *port)
{
    char *key = mem_printf("%s/%lld", port->hca, (long long)port->number);
    bool in_use = port->state != STATE_DOWN || map_get(&hcas->roce.ports, key);
    free(key);
    return port->ethernet && !port->is_virtual && in_use;
}

void hcas_survey_roce(struct hcas *hcas, struct collect_context *context)
{
    vec_each (const struct hca_port *, port, &hcas->ports)
        if (is_roce(hcas, port))
            roce_survey(&hcas->roce, context, port->hca, port->number);
}

static void report_counters(struct hcas *hcas, struct collect_context *context, struct hca_port *port)
{
    int64_t values[CTR_COUNT];
    for (unsigned counter = 0; counter < CTR_COUNT; counter++) {
        const char *path = counter_sysfs_path(counter);
        /* Few drivers have every counter. The next survey looks for the missing ones again. */
        const char *text =
            path && !port->counter_files[counter].missing
                ? tree_held_value(&context->tree, &port->counter_files[counter], "%s/%s", port->folder, path)
                : NULL;
        uint64_t value;
        values[counter] =
            text && text_to_uint(text, 10, &value) && !counter_underflowed(value) ? (int64_t)value : -1;
    }
    bool of_interface = port->ethernet && is_roce(hcas, port) &&
                        roce_take_counters(&hcas->roce, context, port->hca, port->number, values);
    buf_puts(&context->out, "counters");
    message_add(&context->out, "hca", port->hca);
    message_add_int(&context->out, "port", port->number);
    for (unsigned counter = 0; counter < CTR_COUNT; counter++)
        if (values[counter] >= 0)
            message_add_int(&context->out, strchr(counter_sysfs_path(counter), '/') + 1, values[counter]);
    if (of_interface)
        message_add_int(&context->out, "ethtool", 1);
    message_add_int(&context->out, "clock", (int64_t)(monotonic_seconds() * 1e6));
    buf_puts(&context->out, "\n");
}

void hcas_read_counters(struct hcas *hcas, struct collect_context *context)
{
    vec_each (struct hca_port *, port, &hcas->ports)
        if (counters_wanted(port, context))
            report_counters(hcas, context, port);
    roce_report(&hcas->roce, context);
}

/* InfiniBand controllers that have no RDMA device. One that is passed to a guest needs none. */
static void find_unserved_cards(struct tree *tree, struct buf *fault)
{
    struct vec addresses = {0};
    tree_list(tree, &addresses, "sys/bus/pci/devices");
    vec_each (const char *, address, &addresses) {
        int64_t class = tree_number(tree, "sys/bus/pci/devices/%s/class", address) >> 8;
        if ((class != 0x0207 && class != 0x0c06) ||
            tree_has(tree, "sys/bus/pci/devices/%s/infiniband", address) ||
            tree_has(tree, "sys/bus/pci/devices/%s/physfn", address))
            continue;
        const char *driver = tree_link_name(tree, "sys/bus/pci/devices/%s/driver", address);
        if (driver && (strstr(driver, "vfio") || strstr(driver, "stub") || strstr(driver, "pciback")))
            continue;
        buf_separate(fault, "; ");
        buf_printf(fault, "the HCA at %s has %s", address, driver ? "no RDMA device" : "no driver");
    }
    vec_free_all(&addresses);
}

static void find_missing_verbs(const struct hcas *hcas, struct tree *tree, struct buf *fault)
{
    struct vec entries = {0}, served = {0};
    bool listed = tree_list(tree, &entries, "sys/class/infiniband_verbs");
    vec_each (const char *, entry, &entries) {
        const char *device = tree_value(tree, "sys/class/infiniband_verbs/%s/ibdev", entry);
        if (device)
            vec_push_copy(&served, device);
    }
    /* A container may be shown the devices and nothing else. */
    bool provable = served.count || (!tree->is_copy && tree_has(tree, "sys/module/ib_core"));
    vec_each (const struct hca_port *, port, &hcas->ports) {
        if (!provable || !port->infiniband || port->is_virtual || vec_has_text(&served, port->hca))
            continue;
        vec_push_copy(&served, port->hca);
        buf_separate(fault, "; ");
        buf_printf(fault, "%s has no verbs device%s", port->hca, listed ? "" : ": ib_uverbs is not loaded");
    }
    vec_free_all(&entries);
    vec_free_all(&served);
}

/* 1 for a module from outside the kernel's own tree, 0 for one from inside, -1 if it is not loaded. */
static int module_is_foreign(struct tree *tree, const char *module)
{
    const char *taint = tree_value(tree, "sys/module/%s/taint", module);
    return taint ? strchr(taint, 'O') != NULL : -1;
}

/* These drivers come in one package with ib_core, whether the kernel's or a vendor's. */
static void find_mixed_modules(struct tree *tree, struct buf *fault)
{
    static const char *const modules[] = {"mlx5_ib", "mlx5_core", "mlx4_ib", "ib_uverbs"};
    int core = module_is_foreign(tree, "ib_core");
    for (size_t i = 0; core >= 0 && i < COUNT_OF(modules); i++) {
        if (module_is_foreign(tree, modules[i]) == !core) {
            buf_separate(fault, "; ");
            buf_printf(fault, "%s is the kernel's own but %s is not", core ? modules[i] : "ib_core",
                       core ? "ib_core" : modules[i]);
            return;
        }
    }
}

static char *describe_stack(struct tree *tree)
{
    int foreign = module_is_foreign(tree, "ib_core");
    if (foreign <= 0)
        return mem_strdup(foreign ? NULL : "the kernel's own");
    const char *version = tree_value(tree, "sys/module/mlx5_core/version");
    return mem_printf("a vendor's%s%s", version ? ", " : "", version ? version : "");
}

/* The console keeps counters only for port numbers that fit InfiniBand's one byte. */
static const char *numbering_gap(const struct hcas *hcas)
{
    vec_each (const struct hca_port *, port, &hcas->ports)
        if (port->number > UINT8_MAX)
            return "ports numbered past the limit of 255 are left out";
    return NULL;
}

void hcas_check_modules(struct hcas *hcas, struct collect_context *context)
{
    struct buf fault = {0};
    /* A copy often lacks the links that tie a card to its device. */
    if (!context->tree.is_copy || tree_has(&context->tree, "sys/bus/pci/drivers"))
        find_unserved_cards(&context->tree, &fault);
    find_missing_verbs(hcas, &context->tree, &fault);
    find_mixed_modules(&context->tree, &fault);
    char *stack = describe_stack(&context->tree);
    report_row(&hcas->fault_report, KIND_NODE);
    report_int(&hcas->fault_report, NODE_RDMA_LOADED, tree_has(&context->tree, HCA_FOLDER));
    report_text(&hcas->fault_report, NODE_RDMA_FAULT, buf_text(&fault));
    report_text(&hcas->fault_report, NODE_RDMA_STACK, stack);
    report_unchecked(&hcas->fault_report, "link-errors", numbering_gap(hcas));
    report_end(&hcas->fault_report, KIND_NONE, &context->out);
    free(stack);
    buf_free(&fault);
}
