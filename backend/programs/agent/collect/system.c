#include "programs/agent/collect/system.h"

#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define HEX2 "[0-9a-fA-F][0-9a-fA-F]"

static const char *const OWN_OPTIONS[] = {
    "BOOT_IMAGE=*",
    "BOOTIF=*",
    "initrd=*",
    "root=*",
    "resume*=*",
    "ip=*",
    "ifname=*",
    "nfsroot=*",
    "netroot=*",
    "bootdev=*",
    "netdev=*",
    "rd.lvm.*",
    "rd.luks.*",
    "rd.md.*",
    "rd.iscsi.*",
    "rd_*",
    "ostree=*",
    "*[hH]ostname=*",
    "*machine_id=*",
    "*UUID*",
    "*uuid*",
    "*serial=*",
    "ww*=*",
    "NODE=*",
    "xname=*",
    "nid=*",
    "*token=*",
    /* Addresses and UUIDs, under any name. */
    "*[0-9].[0-9]*.[0-9]*.[0-9]*",
    "*" HEX2 "[:-]" HEX2 "[:-]" HEX2 "[:-]" HEX2 "[:-]" HEX2 "[:-]" HEX2 "*",
    "*" HEX2 HEX2 "-" HEX2 HEX2 "-" HEX2 HEX2 "-" HEX2 HEX2 "*",
};

const char *system_kernel_release(struct tree *tree)
{
    char *text = tree_value(tree, "proc/sys/kernel/osrelease");
    if (text)
        return text;
    text = tree_value(tree, "proc/version");
    if (!text || !text_starts_with(text, "Linux version "))
        return NULL;
    text += strlen("Linux version ");
    text[strcspn(text, " ")] = '\0';
    return text;
}

/* As a whole word: console=ttyS0,115200n8 does not name n8. */
static bool names_node(const char *value, const char *node)
{
    size_t length = isalpha((unsigned char)*node) ? strcspn(node, ".") : 0;
    for (const char *at = value; length && at && *at; at++)
        if (!isalnum((unsigned char)*at) && strncmp(at + 1, node, length) == 0 &&
            !isalnum((unsigned char)at[1 + length]))
            return true;
    return false;
}

static bool is_own_option(const char *option, const char *node)
{
    for (size_t i = 0; i < COUNT_OF(OWN_OPTIONS); i++)
        if (fnmatch(OWN_OPTIONS[i], option, 0) == 0)
            return true;
    return names_node(strchr(option, '='), node);
}

void system_add_kernel_options(struct buf *out, char *line, const char *node)
{
    struct vec options = {0};
    for (const char *option; (option = strsep(&line, " \t\n"));)
        if (*option && !is_own_option(option, node))
            vec_push_copy(&options, option);
    vec_sort_unique(&options);
    vec_each (const char *, option, &options) {
        buf_separate(out, " ");
        buf_puts(out, option);
    }
    vec_free_all(&options);
}

static void describe_kernel_options(struct collect_context *context, struct buf *out)
{
    char *line = tree_value(&context->tree, "proc/cmdline");
    system_add_kernel_options(out, line, context->node);
    if (line && !out->length)
        buf_puts(out, "none");
}

static void describe_model(struct collect_context *context, struct buf *out)
{
    static const char *const files[] = {"sys_vendor", "product_name", "board_name"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *part = tree_value(&context->tree, "sys/class/dmi/id/%s", files[i]);
        if (part && *part && !strstr(buf_text(out), part)) {
            buf_separate(out, " ");
            buf_puts(out, part);
        }
    }
}

static void describe_os(struct collect_context *context, struct buf *out)
{
    const char *name = label_find(tree_value(&context->tree, "etc/os-release"), "PRETTY_NAME");
    if (name) {
        name += strspn(name, "\"'");
        buf_add(out, name, strcspn(name, "\"\n"));
    }
}

static void describe_turbo(struct collect_context *context, struct buf *out)
{
    int64_t off = tree_number(&context->tree, CPU_FOLDER "/intel_pstate/no_turbo");
    int64_t on = off >= 0 ? !off : tree_number(&context->tree, CPU_FOLDER "/cpufreq/boost");
    if (on >= 0)
        buf_puts(out, on ? "on" : "off");
}

static void describe_cstates(struct collect_context *context, struct buf *out)
{
    struct tree *tree = &context->tree;
    int state = 0;
    for (; tree_has(tree, CPU_FOLDER "/cpu0/cpuidle/state%d/name", state); state++) {
        if (tree_number(tree, CPU_FOLDER "/cpu0/cpuidle/state%d/disable", state) > 0)
            continue;
        const char *name = tree_value(tree, CPU_FOLDER "/cpu0/cpuidle/state%d/name", state);
        buf_separate(out, " ");
        buf_puts(out, name ? name : "?");
    }
    if (!out->length && (state || text_equal(tree_value(tree, CPU_FOLDER "/cpuidle/current_driver"), "none")))
        buf_puts(out, "none");
}

static void describe_sched_features(struct collect_context *context, struct buf *out)
{
    const char *features = tree_value(&context->tree, "sys/kernel/debug/sched/features");
    features = features ? features : tree_value(&context->tree, "sys/kernel/debug/sched_features");
    buf_puts(out, features ? features : "");
}

static void describe_selinux(struct collect_context *context, struct buf *out)
{
    int64_t enforce = tree_number(&context->tree, "sys/fs/selinux/enforce");
    if (enforce >= 0)
        buf_puts(out, enforce ? "enforcing" : "permissive");
    else if (!context->tree.is_copy && !tree_has(&context->tree, "sys/fs/selinux/enforce"))
        buf_puts(out, "disabled");
}

static bool is_usb_interface(struct tree *tree, const char *name)
{
    static const char *const drivers[] = {"cdc_ether", "rndis_host", "cdc_ncm", "cdc_eem", "cdc_subset"};
    const char *driver = tree_link_name(tree, "sys/class/net/%s/device/driver", name);
    for (size_t i = 0; i < COUNT_OF(drivers); i++)
        if (text_equal(driver, drivers[i]))
            return true;
    return false;
}

static bool kernel_has_ipv4_address(const char *name)
{
    struct ifreq request = {0};
    snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    bool found = ioctl(fd, SIOCGIFADDR, &request) == 0;
    close(fd);
    return found;
}

/* Any interface that is up gives itself a link-local IPv6 address, which MPI does not use. */
static bool has_address(struct tree *tree, const char *name)
{
    if ((!tree->is_copy && kernel_has_ipv4_address(name)) ||
        label_find(tree_read(tree, "proc/net/route"), name))
        return true;
    char *rest = tree_read(tree, "proc/net/if_inet6");
    for (const char *line; rest && (line = text_next_line(&rest));)
        if (!text_starts_with(line, "fe80") && strrchr(line, ' ') && text_equal(strrchr(line, ' ') + 1, name))
            return true;
    return false;
}

static bool is_up(struct tree *tree, const char *name)
{
    int64_t flags = tree_number(tree, "sys/class/net/%s/flags", name);
    if (flags >= 0)
        return flags & IFF_UP;
    const char *state = tree_value(tree, "sys/class/net/%s/operstate", name);
    return text_equal(state, "up") || text_equal(state, "unknown");
}

static void describe_usb_network(struct collect_context *context, struct buf *out)
{
    struct vec names = {0};
    tree_list(&context->tree, &names, "sys/class/net");
    vec_each (const char *, name, &names) {
        if (is_usb_interface(&context->tree, name) && is_up(&context->tree, name) &&
            has_address(&context->tree, name)) {
            buf_separate(out, ",");
            buf_puts(out, name);
        }
    }
    vec_free_all(&names);
}

/* Each is a file's value, or is described by a function. */
static const struct system_fact {
    enum field field;
    const char *path;
    void (*describe)(struct collect_context *context, struct buf *out);
} FACTS[] = {
    {NODE_MODEL, NULL, describe_model},
    {NODE_OS, NULL, describe_os},
    {NODE_KERNEL_OPTIONS, NULL, describe_kernel_options},
    {NODE_BIOS, "sys/class/dmi/id/bios_version", NULL},
    {NODE_TURBO, NULL, describe_turbo},
    {NODE_SMT, CPU_FOLDER "/smt/control", NULL},
    {NODE_CSTATES, NULL, describe_cstates},
    {NODE_ASPM, "sys/module/pcie_aspm/parameters/policy", NULL},
    {NODE_HUGE_PAGES, "sys/kernel/mm/transparent_hugepage/enabled", NULL},
    {NODE_NUMA_NODES, "sys/devices/system/node/online", NULL},
    {NODE_NUMA_BALANCING, "proc/sys/kernel/numa_balancing", NULL},
    {NODE_CLOCK_SOURCE, "sys/devices/system/clocksource/clocksource0/current_clocksource", NULL},
    {NODE_SCHED_FEATURES, NULL, describe_sched_features},
    {NODE_SELINUX, NULL, describe_selinux},
    {NODE_USB_NETWORK, NULL, describe_usb_network},
};

/* The kernel lists the choices, with the one in force in brackets. */
static const char *chosen(char *value)
{
    char *open = value ? strchr(value, '[') : NULL;
    if (!open)
        return value;
    open[strcspn(open, "]")] = '\0';
    return open + 1;
}

static void report_gaps(struct report *report, struct collect_context *context, const struct cpus *cpus)
{
    struct buf features = {0}, selinux = {0}, model = {0};
    describe_sched_features(context, &features);
    describe_selinux(context, &selinux);
    describe_model(context, &model);
    const char *gap = features.length ? NULL : "scheduler features are left out: they need root and debugfs";
    report_unchecked(report, "uniformity",
                     model.length || cpus->model ? gap : "its hardware cannot be identified");
    report_unchecked(report, "selinux", selinux.length ? NULL : "its mode cannot be read");
    gap = tree_has(&context->tree, "proc/net/route") ? NULL : "/proc/net/route cannot be read";
    report_unchecked(report, "usb-network",
                     tree_has(&context->tree, "sys/class/net") ? gap : "/sys/class/net cannot be read");
    buf_free(&model);
    buf_free(&features);
    buf_free(&selinux);
}

int64_t system_boot_id(struct tree *tree)
{
    const char *id = tree_value(tree, "proc/sys/kernel/random/boot_id");
    return id && *id ? (int64_t)(map_hash_text(0, id) >> 16) : -1;
}

void system_survey(struct report *report, struct collect_context *context, const struct cpus *cpus)
{
    struct buf text = {0};
    report_row(report, KIND_NODE);
    report_int(report, NODE_BOOT_ID, system_boot_id(&context->tree));
    report_text(report, NODE_CPU_MODEL, cpus->model);
    report_text(report, NODE_KERNEL, system_kernel_release(&context->tree));
    const char *microcode = tree_value(&context->tree, CPU_FOLDER "/cpu0/microcode/version");
    report_text(report, NODE_MICROCODE, microcode ? microcode : cpus->microcode);
    for (const struct system_fact *fact = FACTS; fact < FACTS + COUNT_OF(FACTS); fact++) {
        buf_truncate(&text, 0);
        if (fact->describe)
            fact->describe(context, &text);
        report_any_text(report, fact->field,
                        fact->describe ? buf_text(&text)
                                       : chosen(tree_value(&context->tree, "%s", fact->path)));
    }
    buf_free(&text);
    report_gaps(report, context, cpus);
    report_end(report, KIND_NONE, &context->out);
}
