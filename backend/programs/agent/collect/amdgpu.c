/* AMD's GPUs, through the amdgpu driver's files. xgmi_error is never read, since that clears it. */
#include "programs/agent/collect/gpus.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KFD_FOLDER "sys/class/kfd/kfd"

enum {
    LINK_TYPE_XGMI = 11,
    SENSOR_COUNT = 3,
    LEAST_MARGIN_CELSIUS = 5,
    /* The card's own bridge lies between it and its slot. */
    OWN_LINK_LEVELS = 2,
};

static const struct {
    enum field field;
    const char *file;
} FILES[] = {{GPU_LOAD, "gpu_busy_percent"},
             {GPU_MEMORY_USED, "mem_info_vram_used"},
             {GPU_MEMORY_TOTAL, "mem_info_vram_total"}},
  NAMES[] = {{GPU_MODEL, "product_name"},
             {GPU_SERIAL, "serial_number"},
             {GPU_UUID, "unique_id"},
             {GPU_VBIOS, "vbios_version"}};

static int64_t millions(int64_t value)
{
    return value < 0 ? -1 : (value / 500000 + 1) / 2;
}

static void read_sensors(struct gpu *gpu, struct tree *tree, const char *folder)
{
    int64_t margin = INT64_MAX, power = tree_number(tree, "%s/power1_average", folder);
    for (int sensor = 1; sensor <= SENSOR_COUNT; sensor++) {
        const char *label = tree_value(tree, "%s/temp%d_label", folder, sensor);
        enum field field = text_equal(label, "mem") ? GPU_MEMORY_CELSIUS : GPU_CELSIUS;
        int64_t celsius = tree_number(tree, "%s/temp%d_input", folder, sensor);
        int64_t limit = tree_number(tree, "%s/temp%d_crit", folder, sensor);
        if (celsius >= 0 && celsius / 1000 > gpu_int(gpu, field))
            gpu_set_int(gpu, field, celsius / 1000);
        if (celsius >= 0 && limit > 0 && (limit - celsius) / 1000 < margin)
            margin = (limit - celsius) / 1000;
    }
    gpu_set_int(gpu, GPU_MARGIN, margin == INT64_MAX ? -1 : margin > 0 ? margin : 0);
    gpu->slowdown = margin <= LEAST_MARGIN_CELSIUS ? SLOWDOWN_HEAT : SLOWDOWN_NONE;
    gpu_set_int(gpu, GPU_POWER, millions(power >= 0 ? power : tree_number(tree, "%s/power1_input", folder)));
    gpu_set_int(gpu, GPU_POWER_LIMIT, millions(tree_number(tree, "%s/power1_cap", folder)));
    gpu_set_int(gpu, GPU_MHZ, millions(tree_number(tree, "%s/freq1_input", folder)));
}

static void add_count(struct gpu *gpu, enum field field, int64_t count)
{
    if (count >= 0)
        gpu_set_int(gpu, field, count % INT32_MAX + (gpu_int(gpu, field) > 0 ? gpu_int(gpu, field) : 0));
}

/* Each of these files asks the hardware. */
static void read_errors(struct gpu *gpu, struct tree *tree)
{
    struct vec files = {0};
    tree_list(tree, &files, PCI_FOLDER "/%s/ras", gpu->address);
    gpu_set(gpu, GPU_UNCORRECTED, NULL);
    gpu_set(gpu, GPU_CORRECTED, NULL);
    vec_each (const char *, file, &files) {
        const char *text =
            strstr(file, "_err_count") ? tree_value(tree, PCI_FOLDER "/%s/ras/%s", gpu->address, file) : NULL;
        add_count(gpu, GPU_UNCORRECTED, label_number(text, "ue"));
        add_count(gpu, GPU_CORRECTED, label_number(text, "ce"));
    }
    vec_free_all(&files);
    const char *pages = tree_read(tree, PCI_FOLDER "/%s/ras/gpu_vram_bad_pages", gpu->address);
    gpu_set_int(gpu, GPU_REPAIR_PENDING, pages ? strstr(pages, ": P") != NULL : -1);
    gpu_set_int(gpu, GPU_REPAIR_FAILED, pages ? strstr(pages, ": F") != NULL : -1);
}

static void read_identity(struct gpu *gpu, struct tree *tree)
{
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        gpu_set(gpu, NAMES[i].field, tree_value(tree, PCI_FOLDER "/%s/%s", gpu->address, NAMES[i].file));
    if (!gpu_text(gpu, GPU_MODEL)) {
        const char *part = tree_value(tree, PCI_FOLDER "/%s/device", gpu->address);
        char *model = mem_printf("AMD %.6s", part ? part : "GPU");
        gpu_set(gpu, GPU_MODEL, model);
        free(model);
    }
    gpu_set(gpu, GPU_DRIVER, tree_value(tree, "sys/module/amdgpu/version"));
    char *levels = tree_value(tree, PCI_FOLDER "/%s/pp_dpm_sclk", gpu->address);
    const char *top = levels ? strrchr(levels, ':') : NULL;
    gpu_set_int(gpu, GPU_MHZ_MAX, top ? leading_number(top + 1 + strspn(top + 1, " ")) : -1);
}

static void read_processes(struct gpu *gpu, struct collect_context *context, int64_t id)
{
    struct vec pids = {0};
    int64_t count = tree_list(&context->tree, &pids, KFD_FOLDER "/proc") ? 0 : -1, most = 0, largest = 0;
    vec_each (const char *, pid, &pids) {
        int64_t bytes = tree_number(&context->tree, KFD_FOLDER "/proc/%s/vram_%lld", pid, (long long)id);
        count += bytes > 0;
        largest = bytes > most ? leading_number(pid) : largest;
        most = bytes > most ? bytes : most;
    }
    vec_free_all(&pids);
    gpu_set_int(gpu, GPU_PROCESSES, count);
    gpu_set_process(gpu, context, (int)(largest % INT32_MAX), NULL);
}

static int64_t count_xgmi_links(struct tree *tree, const char *node)
{
    struct vec links = {0};
    int64_t count = 0;
    tree_list(tree, &links, KFD_FOLDER "/topology/nodes/%s/io_links", node);
    vec_each (const char *, link, &links)
        count +=
            label_number(tree_value(tree, KFD_FOLDER "/topology/nodes/%s/io_links/%s/properties", node, link),
                         "type") == LINK_TYPE_XGMI;
    vec_free_all(&links);
    return count;
}

/* The compute driver has a node for each GPU. Of a partitioned one, only the first has its address. */
static void read_topology(struct gpus *gpus, struct collect_context *context)
{
    struct tree *tree = &context->tree;
    struct vec nodes = {0};
    tree_list(tree, &nodes, KFD_FOLDER "/topology/nodes");
    vec_each (const char *, node, &nodes) {
        const char *text = tree_value(tree, KFD_FOLDER "/topology/nodes/%s/properties", node);
        unsigned place = (uint16_t)label_number(text, "location_id");
        char address[PCI_ADDRESS_BYTES];
        snprintf(address, sizeof(address), "%04x:%02x:%02x.%u", (unsigned)label_number(text, "domain"),
                 place >> 8, place >> 3 & 0x1f, place & 7);
        vec_each (struct gpu *, gpu, &gpus->list) {
            if (gpu->vendor != GPU_BY_AMD || !text_equal(gpu->address, address))
                continue;
            if (gpus->thorough)
                gpu_set_int(gpu, GPU_LINKS, count_xgmi_links(tree, node));
            read_processes(gpu, context, tree_number(tree, KFD_FOLDER "/topology/nodes/%s/gpu_id", node));
        }
    }
    vec_free_all(&nodes);
}

static void read_gpu(struct gpu *gpu, struct tree *tree, bool thorough)
{
    struct vec sensors = {0};
    gpu_set_state(gpu, GPU_WORKS);
    /* A read would wake it. */
    if (text_equal(tree_value(tree, PCI_FOLDER "/%s/power/runtime_status", gpu->address), "suspended"))
        return;
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        gpu_set_int(gpu, FILES[i].field, tree_number(tree, PCI_FOLDER "/%s/%s", gpu->address, FILES[i].file));
    if (tree_list(tree, &sensors, PCI_FOLDER "/%s/hwmon", gpu->address) && sensors.count) {
        char *folder = mem_printf(PCI_FOLDER "/%s/hwmon/%s", gpu->address, (const char *)sensors.items[0]);
        read_sensors(gpu, tree, folder);
        free(folder);
    }
    vec_free_all(&sensors);
    gpu->slow_speed = 0;
    gpu_check_link(gpu, tree, OWN_LINK_LEVELS);
    if (thorough) {
        read_identity(gpu, tree);
        read_errors(gpu, tree);
    }
}

void amdgpu_read(struct gpus *gpus, struct collect_context *context, bool again)
{
    struct tree *tree = &context->tree;
    int64_t index = 0;
    bool any_works = false;
    vec_each (struct gpu *, gpu, &gpus->list) {
        if (gpu->vendor != GPU_BY_AMD || (gpu->listed && !again))
            continue;
        gpu_set_int(gpu, GPU_INDEX, index++);
        if (gpu->on_bus && tree_has(tree, PCI_FOLDER "/%s/mem_info_vram_total", gpu->address)) {
            read_gpu(gpu, tree, gpus->thorough && !again);
            any_works = true;
        }
        if (!gpu_text(gpu, GPU_LOAD) && gpu_is_off_the_bus(gpu, tree))
            gpu_set_state(gpu, GPU_LOST);
    }
    vec_each (struct gpu *, gpu, &gpus->list) {
        if (gpu->vendor == GPU_BY_AMD && !gpu->listed && any_works)
            gpu_set_state(gpu, GPU_UNLISTED);
        else if (gpu->vendor == GPU_BY_AMD && !gpu->listed)
            gpus->gap = "the amdgpu driver serves none of the GPUs";
    }
    if (any_works && !again)
        read_topology(gpus, context);
}
