#include "programs/agent/collect/gpus.h"

#include "base/text.h"
#include "programs/agent/collect/login_identity.h"
#include "programs/agent/collect/processes.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    THOROUGH_INTERVALS = 30,
    SECOND_READING_MS = 1000,
    BUSY_PERCENT = 50,
    SLOW_MINUTES = 10,
    TOOL_SHARE = 100,
};

static const char *const VENDORS[] = {GPU_VENDOR_NAMES};

void gpu_set(struct gpu *gpu, enum field field, const char *value)
{
    mem_replace(&gpu->values[field - GPU_INDEX], value && *value ? value : NULL);
}

void gpu_set_int(struct gpu *gpu, enum field field, int64_t value)
{
    char text[24];
    snprintf(text, sizeof(text), "%lld", (long long)value);
    gpu_set(gpu, field, value < 0 ? NULL : text);
}

void gpu_set_state(struct gpu *gpu, enum gpu_state state)
{
    static const char *const names[] = {GPU_STATE_NAMES};
    gpu_set(gpu, GPU_STATE, names[state]);
    gpu->listed = true;
}

const char *gpu_text(const struct gpu *gpu, enum field field)
{
    return gpu->values[field - GPU_INDEX];
}

int64_t gpu_int(const struct gpu *gpu, enum field field)
{
    return leading_number(gpu_text(gpu, field));
}

struct gpu *gpus_get(struct gpus *gpus, const char *address, enum gpu_vendor vendor)
{
    vec_each (struct gpu *, gpu, &gpus->list)
        if (text_equal(gpu->address, address))
            return gpu;
    if (gpus->list.count == GPU_LIMIT)
        return NULL;
    struct gpu *gpu = mem_new(1, sizeof(*gpu));
    snprintf(gpu->address, sizeof(gpu->address), "%s", address);
    gpu->vendor = vendor;
    gpu_set(gpu, GPU_VENDOR, VENDORS[vendor]);
    vec_push(&gpus->list, gpu);
    return gpu;
}

static void gpu_free(struct gpu *gpu)
{
    for (size_t i = 0; i < GPU_FIELD_COUNT; i++)
        free(gpu->values[i]);
    free(gpu);
}

void gpus_resend(struct gpus *gpus)
{
    report_free(&gpus->report);
    report_free(&gpus->node_report);
}

void gpus_free(struct gpus *gpus)
{
    vec_each (struct gpu *, gpu, &gpus->list)
        gpu_free(gpu);
    vec_free(&gpus->list);
    vec_free_all(&gpus->bus.devices);
    free(gpus->nvidia.said);
    gpus_resend(gpus);
}

void gpu_set_process(struct gpu *gpu, struct collect_context *context, int pid, const char *name)
{
    struct process process = {.pid = pid};
    bool lives = pid > 0 && process_refresh(&context->tree, &process);
    char *user = pid > 0 ? process_user(&context->tree, pid) : NULL;
    char *job = pid > 0 ? login_job_in_cgroup(tree_value(&context->tree, "proc/%d/cgroup", pid)) : NULL;
    gpu_set_int(gpu, GPU_PID, pid > 0 ? pid : -1);
    gpu_set(gpu, GPU_COMMAND, lives ? process.name : name);
    gpu_set(gpu, GPU_USER, user);
    gpu_set(gpu, GPU_JOB, job);
    gpu_set_int(gpu, GPU_STARTED,
                lives && context->boot_time > 0
                    ? context->boot_time % INT32_MAX + (int64_t)(process.start_ticks / TICKS_PER_SECOND)
                    : -1);
    free(user);
    free(job);
}

bool gpu_is_off_the_bus(const struct gpu *gpu, struct tree *tree)
{
    char path[sizeof(PCI_FOLDER) + PCI_ADDRESS_BYTES + sizeof("/config")];
    uint16_t vendor = 0;
    snprintf(path, sizeof(path), PCI_FOLDER "/%s/config", gpu->address);
    int fd = openat(tree->root_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool answered = fd >= 0 && read(fd, &vendor, sizeof(vendor)) == sizeof(vendor);
    if (fd >= 0)
        close(fd);
    return (answered && vendor == UINT16_MAX) || (gpu->was_on_bus && !gpu->on_bus);
}

void gpu_check_link(struct gpu *gpu, struct tree *tree, size_t levels)
{
    if (gpu_int(gpu, GPU_LOAD) < BUSY_PERCENT) {
        gpu->slow_speed = 0;
        return;
    }
    struct pci_path path = pci_path_of(tree, gpu->address);
    /* Without the slot, nothing says that a card is not merely newer than its host. */
    for (size_t level = 0; level <= levels && level + 1 < path.depth; level += 2) {
        struct pcie_link link = pci_read_link(tree, &path, level);
        if (link.speed > 0 && link.speed < link.max_speed) {
            gpu->slow_speed = link.speed;
            gpu->full_speed = link.max_speed;
        }
    }
}

static const char *driver_of(struct tree *tree, const char *address)
{
    const char *driver = tree_link_name(tree, PCI_FOLDER "/%s/driver", address);
    char *named =
        driver ? NULL : (char *)label_find(tree_value(tree, PCI_FOLDER "/%s/uevent", address), "DRIVER");
    if (named)
        named[strcspn(named, "\n")] = '\0';
    return driver ? driver : named;
}

/* A card that only shows a console, under another driver or none, is no GPU here. */
static void take_device(struct gpus *gpus, struct tree *tree, const struct pci_device *device,
                        bool has_nvidia)
{
    const char *driver = driver_of(tree, device->address);
    bool by_amd = device->vendor == PCI_VENDOR_AMD, own = text_equal(driver, by_amd ? "amdgpu" : "nvidia");
    bool passed_on =
        driver && (strstr(driver, "vfio") || strstr(driver, "stub") || strstr(driver, "pciback"));
    if (device->is_display && !own && !passed_on && (driver || by_amd || !has_nvidia))
        return;
    struct gpu *gpu = gpus_get(gpus, device->address, by_amd ? GPU_BY_AMD : GPU_BY_NVIDIA);
    if (!gpu)
        return;
    gpu->on_bus = gpu->was_on_bus = true;
    if (passed_on)
        gpu_set_state(gpu, GPU_SET_ASIDE);
}

/* What only a thorough pass reads stays. */
static void forget_readings(struct gpu *gpu)
{
    for (enum field field = GPU_LOAD; field <= GPU_SLOW_MINUTES; field++)
        if (field != GPU_MHZ_MAX)
            gpu_set(gpu, field, NULL);
    gpu_set(gpu, GPU_STATE, NULL);
    gpu->on_bus = gpu->listed = false;
    gpu->slowdown = SLOWDOWN_NONE;
    gpu->slow_speed = 0;
}

static void report_gpus(struct gpus *gpus, struct collect_context *context)
{
    vec_each (const struct gpu *, gpu, &gpus->list) {
        report_row(&gpus->report, KIND_GPU);
        report_key(&gpus->report, GPU_ADDRESS, gpu->address);
        for (enum field field = GPU_INDEX; field <= GPU_STARTED; field++)
            if (field != GPU_SEVERITY && field != GPU_LOAD_TREND && field != GPU_MEMORY_TREND &&
                field != GPU_POWER_TREND)
                report_any_text(&gpus->report, field, gpu_text(gpu, field));
    }
    report_end(&gpus->report, KIND_GPU, &context->out);
}

void gpus_find(struct gpus *gpus, struct collect_context *context)
{
    struct tree *tree = &context->tree;
    bool has_nvidia = context->nvidia_smi || tree_has(tree, "proc/driver/nvidia");
    gpus->gap = pci_list(&gpus->bus, tree) ? NULL : "/sys/bus/pci cannot be read";
    vec_each (struct gpu *, gpu, &gpus->list)
        forget_readings(gpu);
    vec_each (const struct pci_device *, device, &gpus->bus.devices)
        if (device->class == PCI_IS_GPU)
            take_device(gpus, tree, device, has_nvidia);
    if (!gpus->report.pass && gpus->list.count)
        report_gpus(gpus, context);
}

/* The load is a mean over the last moment, and clocks dip for a moment in health. */
static void confirm_suspicions(struct gpus *gpus, struct collect_context *context)
{
    bool slowed[GPU_LIMIT], narrowed[GPU_LIMIT], any[2] = {false, false};
    vec_each (const struct gpu *, gpu, &gpus->list) {
        slowed[gpu_at] = gpu->slowdown;
        narrowed[gpu_at] = gpu->slow_speed;
        any[gpu->vendor] |= gpu->slowdown || gpu->slow_speed;
    }
    size_t count = gpus->list.count;
    if (any[GPU_BY_NVIDIA] || any[GPU_BY_AMD])
        poll(NULL, 0,
             context->settings.delay_seconds < 2 ? (int)(context->settings.delay_seconds * 500)
                                                 : SECOND_READING_MS);
    if (any[GPU_BY_NVIDIA])
        nvidia_read(gpus, context, true);
    if (any[GPU_BY_AMD])
        amdgpu_read(gpus, context, true);
    vec_each (struct gpu *, gpu, &gpus->list) {
        gpu->slowdown = gpu_at < count && slowed[gpu_at] ? gpu->slowdown : SLOWDOWN_NONE;
        gpu->slow_speed = gpu_at < count && narrowed[gpu_at] ? gpu->slow_speed : 0;
    }
}

static void conclude(struct gpu *gpu, struct collect_context *context)
{
    static const char *const names[] = {GPU_SLOWDOWN_NAMES};
    int64_t minute = (int64_t)(context->now / 60), passed = minute - gpu->slow_minute;
    gpu->slow_minutes =
        (passed < SLOW_MINUTES ? gpu->slow_minutes << passed : 0) | (gpu->slowdown != SLOWDOWN_NONE);
    gpu->slow_minute = minute;
    if (gpu_text(gpu, GPU_MHZ) || gpu->slowdown) {
        gpu_set(gpu, GPU_SLOWDOWN, names[gpu->slowdown]);
        gpu_set_int(gpu, GPU_SLOW_MINUTES, __builtin_popcount(gpu->slow_minutes % (1U << SLOW_MINUTES)));
    }
    gpu_set_int(gpu, GPU_BUSY_SPEED, gpu->slow_speed ? gpu->slow_speed : -1);
    gpu_set_int(gpu, GPU_FULL_SPEED, gpu->slow_speed ? gpu->full_speed : -1);
}

static void report_node(struct gpus *gpus, struct collect_context *context, double period_seconds)
{
    static const char *const failures[] = {GPU_FAILURE_NAMES};
    struct report *report = &gpus->node_report;
    int64_t switches = 0;
    char percent[32] = "";
    vec_each (const struct pci_device *, device, &gpus->bus.devices)
        switches += device->class == PCI_IS_NVSWITCH;
    if (switches && !gpus->gap && context->facts.fabric_manager < 0 && gpus->list.count &&
        !gpu_text(gpus->list.items[0], GPU_FABRIC))
        gpus->gap = "processes are hidden, so the fabric manager cannot be seen";
    if (gpus->nvidia.wall_seconds > 0)
        snprintf(percent, sizeof(percent), "%.1f", 100 * gpus->nvidia.cpu_seconds / period_seconds);
    report_row(report, KIND_NODE);
    report_int(report, NODE_GPU_COUNT, gpus->list.count || !gpus->gap ? (int64_t)gpus->list.count : -1);
    report_int(report, NODE_GPU_SWITCHES, switches ? switches : -1);
    report_int(report, NODE_GPU_MANAGER, switches ? context->facts.fabric_manager : -1);
    report_text(report, NODE_GPU_FAILURE, gpus->nvidia.failure < 0 ? NULL : failures[gpus->nvidia.failure]);
    report_text(report, NODE_GPU_SAID, gpus->nvidia.failure < 0 ? NULL : gpus->nvidia.said);
    report_int(report, NODE_GPU_PERIOD, gpus->list.count ? (int64_t)(period_seconds + 0.5) : -1);
    report_text(report, NODE_AGENT_TOOL_CPU, percent);
    report_unchecked(report, "gpu-fault", gpus->gap);
    report_end(report, KIND_NONE, &context->out);
}

/* Without persistence each run starts every idle GPU, which costs far more than its CPU time shows. */
static double least_period(const struct gpus *gpus, const struct collect_context *context)
{
    double cost = gpus->nvidia.cpu_seconds, haste = context->settings.delay_seconds / 2;
    vec_each (const struct gpu *, gpu, &gpus->list)
        if (gpu_int(gpu, GPU_PERSISTENT) == 0 && gpu_int(gpu, GPU_PROCESSES) <= 0)
            cost = gpus->nvidia.wall_seconds;
    double seconds = TOOL_SHARE * cost * (haste < 1 ? haste : 1);
    return seconds < 600 ? seconds : 600;
}

double gpus_read(struct gpus *gpus, struct collect_context *context)
{
    double delay = context->settings.delay_seconds;
    gpus->thorough = gpus->thorough_at == 0 || context->now - gpus->thorough_at >= THOROUGH_INTERVALS * delay;
    gpus->thorough_at = gpus->thorough ? context->now : gpus->thorough_at;
    gpus->nvidia.cpu_seconds = gpus->nvidia.wall_seconds = 0;
    nvidia_read(gpus, context, false);
    amdgpu_read(gpus, context, false);
    confirm_suspicions(gpus, context);
    vec_each (struct gpu *, gpu, &gpus->list)
        conclude(gpu, context);
    double least = least_period(gpus, context), usual = GPU_INTERVALS * delay;
    report_gpus(gpus, context);
    report_node(gpus, context, least > usual ? least : usual);
    return least;
}
