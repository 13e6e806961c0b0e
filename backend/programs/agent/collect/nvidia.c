/* NVIDIA's GPUs, through nvidia-smi and /proc/driver/nvidia. A static program cannot load NVML. */
#include "programs/agent/collect/gpus.h"

#include "base/text.h"
#include "programs/agent/collect/run.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DRIVER_FOLDER "proc/driver/nvidia"
#define BARE_CSV "--format=csv,noheader,nounits"

enum {
    /* The supervisor's deadline comes first. */
    TOOL_TIMEOUT_SECONDS = 3600,
    BUSY_PERCENT = 50,
    EXIT_BAD_ARGUMENT = 2,
    EXIT_NO_PERMISSION = 4,
    EXIT_OFF_THE_BUS = 15,
    REASON_HARDWARE = 0x8,
    REASON_HEAT = 0x20,
    REASON_HARDWARE_HEAT = 0x40,
    REASON_POWER_BRAKE = 0x80,
};

enum query_form {
    AS_TEXT,
    AS_NUMBER,
    AS_MEBIBYTES,
    AS_FLAG,
};

/* The first of these are read by their place, and the others go straight into a field. */
enum {
    Q_ADDRESS,
    Q_COUNT,
    Q_REASONS,
    Q_GENERATION,
    Q_MAX_GENERATION,
    Q_FABRIC_STATE,
    Q_FABRIC_STATUS,
    Q_RECOVERY,
    Q_ROW_PENDING,
    Q_PAGE_PENDING,
    Q_SINGLE_PAGES,
    Q_DOUBLE_PAGES,
};

static const struct nvidia_query {
    /* The second is an older driver's. */
    const char *names[2];
    enum field field;
    enum query_form form;
    /* A working GPU never gives an error for it. */
    bool vital;
} QUERIES[] = {
    {.names = {"pci.bus_id"}},
    {.names = {"count"}},
    {.names = {"clocks_event_reasons.active", "clocks_throttle_reasons.active"}},
    {.names = {"pcie.link.gen.current"}},
    {.names = {"pcie.link.gen.max"}},
    {.names = {"fabric.state"}},
    {.names = {"fabric.status"}},
    {.names = {"gpu_recovery_action"}},
    {.names = {"remapped_rows.pending"}},
    {.names = {"retired_pages.pending"}},
    {.names = {"retired_pages.single_bit_ecc.count"}},
    {.names = {"retired_pages.double_bit.count"}},
    {{"index"}, GPU_INDEX, .form = AS_NUMBER},
    {{"name"}, GPU_MODEL, .form = AS_TEXT},
    {{"serial"}, GPU_SERIAL, .form = AS_TEXT},
    {{"uuid"}, GPU_UUID, .form = AS_TEXT},
    {{"driver_version"}, GPU_DRIVER, .form = AS_TEXT},
    {{"vbios_version"}, GPU_VBIOS, .form = AS_TEXT},
    {{"ecc.mode.current"}, GPU_ECC_MODE, .form = AS_TEXT},
    {{"mig.mode.current"}, GPU_MIG, .form = AS_FLAG},
    {{"persistence_mode"}, GPU_PERSISTENT, .form = AS_FLAG},
    {{"utilization.gpu"}, GPU_LOAD, .form = AS_NUMBER},
    {{"memory.used"}, GPU_MEMORY_USED, .form = AS_MEBIBYTES},
    {{"memory.total"}, GPU_MEMORY_TOTAL, .form = AS_MEBIBYTES},
    {{"clocks.current.sm"}, GPU_MHZ, .form = AS_NUMBER},
    {{"clocks.max.sm"}, GPU_MHZ_MAX, .form = AS_NUMBER},
    {{"power.draw"}, GPU_POWER, AS_NUMBER, true},
    {{"enforced.power.limit"}, GPU_POWER_LIMIT, .form = AS_NUMBER},
    {{"temperature.gpu"}, GPU_CELSIUS, AS_NUMBER, true},
    {{"temperature.memory"}, GPU_MEMORY_CELSIUS, .form = AS_NUMBER},
    {{"temperature.gpu.tlimit"}, GPU_MARGIN, .form = AS_NUMBER},
    {{"ecc.errors.uncorrected.volatile.total"}, GPU_UNCORRECTED, AS_NUMBER, true},
    {{"ecc.errors.corrected.volatile.total"}, GPU_CORRECTED, .form = AS_NUMBER},
    {{"ecc.errors.uncorrected.aggregate.sram.thresholdExceeded"}, GPU_SRAM_WORN, .form = AS_FLAG},
    {{"remapped_rows.uncorrectable"}, GPU_REMAPPED, .form = AS_NUMBER},
    {{"remapped_rows.failure"}, GPU_REPAIR_FAILED, .form = AS_FLAG},
};
_Static_assert(COUNT_OF(QUERIES) <= NVIDIA_QUERY_LIMIT, "struct nvidia_tool has a place for each");

/* What the tool's answers add up to in one pass. */
struct nvidia_listing {
    bool started, cut_short, saw_loss;
    int status;
    size_t rows;
    int64_t count;
};

/* NULL if the tool has refused every spelling. */
static const char *spelling(const struct nvidia_tool *tool, size_t query)
{
    return tool->refusals[query] < 2 ? QUERIES[query].names[tool->refusals[query]] : NULL;
}

static void run_tool(struct gpus *gpus, const struct collect_context *context, const char *const *arguments,
                     struct run_result *result)
{
    const char *argv[6] = {context->nvidia_smi ? context->nvidia_smi : "nvidia-smi"};
    struct error unused;
    for (size_t i = 0; arguments[i]; i++)
        argv[i + 1] = arguments[i];
    double began = monotonic_seconds();
    run_command(argv, NULL, TOOL_TIMEOUT_SECONDS, result, &unused);
    gpus->nvidia.cpu_seconds += result->cpu_seconds;
    gpus->nvidia.wall_seconds += result->started ? monotonic_seconds() - began : 0;
    buf_puts(&result->output, "");
}

/* The last takes the rest of the line. Returns how many there are. */
static size_t split_values(char *line, char **values, size_t limit)
{
    size_t count = 0;
    for (; line && count < limit; count++)
        values[count] = text_trim(count + 1 < limit ? strsep(&line, ",") : line);
    return count;
}

static bool is_a_reading(const char *value)
{
    return value && *value && *value != '[' && !text_equal(value, "N/A");
}

static int64_t flag_of(const char *value)
{
    if (!is_a_reading(value))
        return -1;
    return text_equal(value, "Yes") || text_equal(value, "Enabled") || leading_number(value) > 0;
}

static void set_value(struct gpu *gpu, const struct nvidia_query *query, const char *value)
{
    char *end = NULL, text[32];
    double number = is_a_reading(value) ? strtod(value, &end) : 0;
    bool is_number = end && end != value && number > -1e12 && number < 1e12;
    snprintf(text, sizeof(text), "%.0f", query->form == AS_MEBIBYTES ? number * (1 << 20) : number);
    if (query->form == AS_FLAG)
        gpu_set_int(gpu, query->field, flag_of(value));
    else if (query->form != AS_TEXT)
        gpu_set(gpu, query->field,
                is_number                                                ? text
                : is_a_reading(value) || !value || !strstr(value, "N/A") ? NULL
                                                                         : "-");
    else if (is_a_reading(value))
        gpu_set(gpu, query->field, value);
}

static enum gpu_slowdown slowdown_of(const struct gpu *gpu, const char *text)
{
    uint64_t reasons = is_a_reading(text) ? strtoull(text, NULL, 16) : 0;
    int64_t mhz = gpu_int(gpu, GPU_MHZ), most = gpu_int(gpu, GPU_MHZ_MAX);
    /* A healthy GPU can show the brake without its effect, at its full clock. */
    if (!(reasons & REASON_HARDWARE) && most > 0 && mhz >= most / 10 * 9)
        return SLOWDOWN_NONE;
    if (reasons & REASON_POWER_BRAKE)
        return SLOWDOWN_POWER_BRAKE;
    if (reasons & (REASON_HARDWARE_HEAT | REASON_HARDWARE))
        return reasons & REASON_HARDWARE_HEAT ? SLOWDOWN_HARDWARE_HEAT : SLOWDOWN_HARDWARE;
    /* Cold GPUs at full speed show this reason too. */
    bool suffers = gpu_int(gpu, GPU_LOAD) >= BUSY_PERCENT && mhz > 0 && mhz < most / 10 * 7;
    return reasons & REASON_HEAT && suffers ? SLOWDOWN_HEAT : SLOWDOWN_NONE;
}

static void take_link(struct gpu *gpu, struct tree *tree, char **values)
{
    static const int64_t speeds[] = {0, 2500, 5000, 8000, 16000, 32000, 64000, 128000};
    int64_t now = leading_number(values[Q_GENERATION]), most = leading_number(values[Q_MAX_GENERATION]);
    bool low = now > 0 && now < most && most < (int64_t)COUNT_OF(speeds);
    gpu->slow_speed = low ? speeds[now] : 0;
    gpu->full_speed = low ? speeds[most] : 0;
    gpu_check_link(gpu, tree, 0);
}

static void take_health(struct gpu *gpu, char **values)
{
    int64_t row = flag_of(values[Q_ROW_PENDING]), page = flag_of(values[Q_PAGE_PENDING]);
    int64_t singles = leading_number(values[Q_SINGLE_PAGES]),
            doubles = leading_number(values[Q_DOUBLE_PAGES]);
    const char *recovery = values[Q_RECOVERY], *state = values[Q_FABRIC_STATE],
               *status = values[Q_FABRIC_STATUS];
    gpu_set_int(gpu, GPU_REPAIR_PENDING, row > page ? row : page);
    gpu_set_int(gpu, GPU_RETIRED,
                singles < 0 || doubles < 0 ? -1 : singles % INT32_MAX + doubles % INT32_MAX);
    gpu_set(gpu, GPU_RECOVERY, is_a_reading(recovery) && !text_equal(recovery, "None") ? recovery : NULL);
    gpu_set(gpu, GPU_FABRIC,
            !is_a_reading(state) || text_equal(state, "Not Supported") ? NULL
            : text_equal(state, "Completed") && is_a_reading(status) && !text_equal(status, "Success")
                ? status
                : state);
}

static void take_row(struct gpu *gpu, struct tree *tree, char **values)
{
    enum gpu_state state = GPU_WORKS;
    for (size_t i = 0; i < COUNT_OF(QUERIES); i++) {
        enum gpu_state shown = text_equal(values[i], "[GPU is lost]")          ? GPU_LOST
                               : text_equal(values[i], "[GPU requires reset]") ? GPU_NEEDS_RESET
                               : QUERIES[i].vital && text_equal(values[i], "[Unknown Error]") ? GPU_UNREADABLE
                                                                                              : GPU_WORKS;
        state = shown == GPU_LOST || !state || (shown && shown < state && state != GPU_LOST) ? shown : state;
        if (QUERIES[i].field)
            set_value(gpu, &QUERIES[i], values[i]);
    }
    gpu_set_state(gpu, state);
    gpu->slowdown = slowdown_of(gpu, values[Q_REASONS]);
    take_link(gpu, tree, values);
    take_health(gpu, values);
}

/* "Unable to determine the device handle for GPU0000:91:00.0: Unknown Error", with or without an index. */
static void take_loss(struct gpus *gpus, const char *line)
{
    char address[PCI_ADDRESS_BYTES];
    for (const char *at = line; *at; at++) {
        struct gpu *gpu = pci_read_address(at, address) ? gpus_get(gpus, address, GPU_BY_NVIDIA) : NULL;
        if (gpu) {
            gpu_set_state(gpu, GPU_LOST);
            return;
        }
    }
}

static void take_line(struct gpus *gpus, struct tree *tree, char *line, bool whole,
                      struct nvidia_listing *listing)
{
    char address[PCI_ADDRESS_BYTES], *given[COUNT_OF(QUERIES) + 1], *values[COUNT_OF(QUERIES)] = {0};
    if (strstr(line, "Unable to determine the device handle")) {
        listing->saw_loss = true;
        take_loss(gpus, line);
    }
    if (!pci_read_address(line, address))
        return;
    size_t count = split_values(line, given, COUNT_OF(given)), taken = 0;
    for (size_t i = 0; i < COUNT_OF(QUERIES); i++)
        if (spelling(&gpus->nvidia, i) && taken++ < count)
            values[i] = given[taken - 1];
    struct gpu *gpu = taken == count && whole ? gpus_get(gpus, address, GPU_BY_NVIDIA) : NULL;
    listing->cut_short |= !gpu;
    if (!gpu)
        return;
    listing->rows++;
    listing->count = leading_number(values[Q_COUNT]);
    take_row(gpu, tree, values);
}

/* Its help names every field, which spares an old driver a run for each that it lacks. */
static void ask_for_help(struct gpus *gpus, const struct collect_context *context)
{
    struct run_result help;
    gpus->nvidia.asked_for_help = true;
    run_tool(gpus, context, (const char *[]){"--help-query-gpu", NULL}, &help);
    bool whole = help.status == 0 && strstr(help.output.data, "\"pci.bus_id\"") &&
                 strstr(help.output.data, "\"clocks.max.sm\"");
    for (size_t i = 0; whole && i < COUNT_OF(QUERIES); i++) {
        for (const char *name; (name = spelling(&gpus->nvidia, i)); gpus->nvidia.refusals[i]++) {
            char quoted[80];
            snprintf(quoted, sizeof(quoted), "\"%s\"", name);
            if (strstr(help.output.data, quoted))
                break;
        }
    }
    run_result_free(&help);
}

/* One unknown field fails the whole query. True if the answer names one, which is then left out. */
static bool drop_refused_field(struct gpus *gpus, const struct collect_context *context, const char *said)
{
    for (size_t i = Q_ADDRESS + 1; i < COUNT_OF(QUERIES); i++) {
        const char *name = spelling(&gpus->nvidia, i);
        char refusal[120];
        snprintf(refusal, sizeof(refusal), "\"%s\" is not a valid field", name ? name : "");
        if (name && strstr(said, refusal)) {
            gpus->nvidia.refusals[i]++;
            if (!gpus->nvidia.asked_for_help)
                ask_for_help(gpus, context);
            return true;
        }
    }
    return false;
}

static void note_first_words(struct nvidia_tool *tool, const char *said)
{
    said += strspn(said, " \n");
    free(tool->said);
    tool->said = mem_strndup(said, strcspn(said, "\n"));
}

/* Of one GPU, or with NULL of all. */
static void query(struct gpus *gpus, struct collect_context *context, const char *address,
                  struct nvidia_listing *listing)
{
    struct run_result result = {0};
    do {
        struct buf fields = {0};
        for (size_t i = 0; i < COUNT_OF(QUERIES); i++)
            if (spelling(&gpus->nvidia, i))
                buf_printf(&fields, "%s%s", i ? "," : "--query-gpu=", spelling(&gpus->nvidia, i));
        run_result_free(&result);
        run_tool(gpus, context, (const char *[]){fields.data, BARE_CSV, address ? "-i" : NULL, address, NULL},
                 &result);
        buf_free(&fields);
        if (result.errors.length)
            buf_printf(&result.output, "\n%s\n", result.errors.data);
    } while (result.status != 0 && drop_refused_field(gpus, context, result.output.data));
    listing->started = result.started;
    listing->status = result.status;
    note_first_words(&gpus->nvidia, result.output.data);
    for (char *rest = result.output.data, *line; (line = strsep(&rest, "\n"));)
        take_line(gpus, &context->tree, line, rest != NULL, listing);
    run_result_free(&result);
}

/* -1 for none. */
static int failure_of(const struct nvidia_listing *listing, const char *said)
{
    static const int by_status[] = {[8] = 1 + FAILURE_POWER_CABLE,
                                    [9] = 1 + FAILURE_NO_DRIVER,
                                    [10] = 1 + FAILURE_INTERRUPT,
                                    [12] = 1 + FAILURE_NO_LIBRARY,
                                    [14] = 1 + FAILURE_INFOROM};
    if (strstr(said, "version mismatch"))
        return FAILURE_MISMATCH;
    if (strstr(said, "couldn't communicate with the NVIDIA driver"))
        return FAILURE_NO_DRIVER;
    if ((size_t)listing->status < COUNT_OF(by_status) && by_status[listing->status])
        return by_status[listing->status] - 1;
    bool explained =
        listing->rows || listing->saw_loss || listing->cut_short || strstr(said, "No devices were found");
    return listing->status > 0 && listing->status != EXIT_NO_PERMISSION &&
                   listing->status != EXIT_BAD_ARGUMENT && !explained
               ? FAILURE_OTHER
               : -1;
}

#define each_nvidia_gpu(gpu, gpus)              \
    vec_each (struct gpu *, gpu, &(gpus)->list) \
        if ((gpu)->vendor == GPU_BY_NVIDIA)

/* With no cached UUID each read of this file writes to the kernel log, so it is read once. */
static void read_information(struct gpu *gpu, struct tree *tree)
{
    static const struct {
        const char *label;
        enum field field;
    } lines[] = {{"Model", GPU_MODEL}, {"GPU UUID", GPU_UUID}, {"Video BIOS", GPU_VBIOS}};
    const char *text = gpu_text(gpu, GPU_MODEL)
                           ? NULL
                           : tree_value(tree, DRIVER_FOLDER "/gpus/%s/information", gpu->address);
    for (size_t i = 0; text && i < COUNT_OF(lines); i++) {
        char *value = label_copy(text, lines[i].label);
        if (value && !strchr(value, '?'))
            gpu_set(gpu, lines[i].field, value);
        free(value);
    }
}

/* A container or a job's cgroup shows the whole bus, and only some of the devices. */
static bool is_set_aside(const struct gpu *gpu, struct tree *tree)
{
    const char *text = tree_value(tree, DRIVER_FOLDER "/gpus/%s/information", gpu->address);
    const char *excluded = label_find(text, "GPU Excluded");
    char device[40];
    snprintf(device, sizeof(device), "/dev/nvidia%lld", (long long)label_number(text, "Device Minor"));
    if (excluded && text_starts_with(excluded, "Yes"))
        return true;
    if (tree->is_copy || !tree_has(tree, DRIVER_FOLDER "/version"))
        return false;
    return text ? access(device, R_OK) != 0
                : text_equal(tree_link_name(tree, PCI_FOLDER "/%s/driver", gpu->address), "nvidia");
}

/* `trusted` says that the tool has listed all that the driver offers. */
static void judge_unlisted(struct gpus *gpus, struct gpu *gpu, struct tree *tree, bool trusted)
{
    bool driver_lacks_it =
        tree_has(tree, DRIVER_FOLDER "/gpus") && !tree_has(tree, DRIVER_FOLDER "/gpus/%s", gpu->address);
    read_information(gpu, tree);
    if (gpu_is_off_the_bus(gpu, tree)) {
        gpu_set_state(gpu, GPU_LOST);
    } else if ((trusted || driver_lacks_it) && is_set_aside(gpu, tree)) {
        gpu_set_state(gpu, GPU_SET_ASIDE);
        gpus->gap = "some GPUs are excluded, or hidden from this login";
    } else if (trusted || driver_lacks_it) {
        gpu_set_state(gpu, GPU_UNLISTED);
    }
}

static struct gpu *gpu_named(struct gpus *gpus, const char *text)
{
    char address[PCI_ADDRESS_BYTES];
    if (pci_read_address(text, address))
        each_nvidia_gpu (gpu, gpus)
            if (text_equal(gpu->address, address))
                return gpu;
    return NULL;
}

static void read_remapped_rows(struct gpus *gpus, struct collect_context *context)
{
    struct run_result result;
    run_tool(gpus, context,
             (const char *[]){"--query-remapped-rows=gpu_bus_id,remapped_rows.pending,remapped_rows.failure,"
                              "remapped_rows.uncorrectable",
                              BARE_CSV, NULL},
             &result);
    for (char *rest = result.output.data, *line, *values[4]; (line = text_next_line(&rest));) {
        struct gpu *gpu = gpu_named(gpus, line);
        if (!gpu || split_values(line, values, COUNT_OF(values)) < COUNT_OF(values) || flag_of(values[1]) < 0)
            continue;
        gpu_set_int(gpu, GPU_REPAIR_PENDING, flag_of(values[1]));
        gpu_set_int(gpu, GPU_REPAIR_FAILED, flag_of(values[2]));
        gpu_set_int(gpu, GPU_REMAPPED, leading_number(values[3]));
    }
    run_result_free(&result);
}

static void read_processes(struct gpus *gpus, struct collect_context *context)
{
    struct run_result result;
    int64_t most[GPU_LIMIT];
    run_tool(
        gpus, context,
        (const char *[]){"--query-compute-apps=gpu_bus_id,pid,used_gpu_memory,process_name", BARE_CSV, NULL},
        &result);
    each_nvidia_gpu (gpu, gpus) {
        most[gpu_at] = INT64_MIN;
        gpu_set_int(gpu, GPU_PROCESSES, result.status == 0 ? 0 : -1);
        gpu_set_process(gpu, context, 0, NULL);
    }
    for (char *rest = result.output.data, *line, *values[4]; (line = text_next_line(&rest));) {
        const struct gpu *named = gpu_named(gpus, line);
        /* The server of MPS outlives its clients on purpose. */
        if (!named || split_values(line, values, COUNT_OF(values)) < COUNT_OF(values) ||
            strstr(values[3], "nvidia-cuda-mps-server"))
            continue;
        each_nvidia_gpu (gpu, gpus) {
            if (gpu != named)
                continue;
            gpu_set_int(gpu, GPU_PROCESSES,
                        gpu_int(gpu, GPU_PROCESSES) > 0 ? gpu_int(gpu, GPU_PROCESSES) + 1 : 1);
            if (leading_number(values[2]) > most[gpu_at]) {
                most[gpu_at] = leading_number(values[2]);
                gpu_set_process(gpu, context, (int)(leading_number(values[1]) % INT32_MAX),
                                strrchr(values[3], '/') ? strrchr(values[3], '/') + 1 : values[3]);
            }
        }
    }
    run_result_free(&result);
}

static void count_link(struct gpu *gpu, enum field field)
{
    if (gpu_int(gpu, GPU_LINKS) < 0) {
        gpu_set_int(gpu, GPU_LINKS, 0);
        gpu_set_int(gpu, GPU_LINKS_DOWN, 0);
    }
    if (field)
        gpu_set_int(gpu, field, gpu_int(gpu, field) + 1);
}

static void read_nvlinks(struct gpus *gpus, struct collect_context *context)
{
    struct run_result result;
    struct gpu *current = NULL;
    run_tool(gpus, context, (const char *[]){"nvlink", "-s", NULL}, &result);
    each_nvidia_gpu (gpu, gpus) {
        gpu_set(gpu, GPU_LINKS, NULL);
        gpu_set(gpu, GPU_LINKS_DOWN, NULL);
    }
    for (char *rest = result.output.data, *line; (line = text_next_line(&rest));) {
        line = text_trim(line);
        if (text_starts_with(line, "GPU ")) {
            current = NULL;
            each_nvidia_gpu (gpu, gpus)
                if (gpu_int(gpu, GPU_INDEX) == leading_number(line + strlen("GPU ")))
                    current = gpu;
        } else if (current && text_starts_with(line, "Link ")) {
            count_link(current, strstr(line, "inactive") ? GPU_LINKS_DOWN : GPU_LINKS);
        } else if (current && strstr(line, "all links are inactive")) {
            count_link(current, FIELD_NONE);
        }
    }
    run_result_free(&result);
}

/* Processes seldom change without the memory in use changing. */
static void read_details(struct gpus *gpus, struct collect_context *context)
{
    int64_t memory_sum = 0;
    each_nvidia_gpu (gpu, gpus)
        memory_sum += gpu_int(gpu, GPU_MEMORY_USED) >> 20;
    if (gpus->thorough || memory_sum != gpus->nvidia.memory_sum)
        read_processes(gpus, context);
    gpus->nvidia.memory_sum = memory_sum;
    if (gpus->thorough)
        read_nvlinks(gpus, context);
}

/* Once a GPU is lost, the tool may list none of the others. */
static void ask_for_each(struct gpus *gpus, struct collect_context *context, struct nvidia_listing *listing)
{
    each_nvidia_gpu (gpu, gpus) {
        struct nvidia_listing own = {0};
        if (!gpu->listed)
            query(gpus, context, gpu->address, &own);
        if (!gpu->listed && (own.saw_loss || own.status == EXIT_OFF_THE_BUS))
            gpu_set_state(gpu, GPU_LOST);
        listing->rows += own.rows;
    }
}

static const char *gap_of(const struct nvidia_listing *listing, const struct collect_context *context)
{
    if (!listing->started)
        return context->tree.is_copy && !context->nvidia_smi ? "nvidia-smi is not run under a sysroot"
                                                             : "nvidia-smi is not installed";
    if (listing->status == EXIT_NO_PERMISSION || listing->status == EXIT_BAD_ARGUMENT)
        return "nvidia-smi refuses the query";
    bool short_of_count = !listing->saw_loss && (int64_t)listing->rows < listing->count;
    return listing->cut_short || listing->status < 0 || short_of_count ? "nvidia-smi's answer is cut short"
                                                                       : NULL;
}

void nvidia_read(struct gpus *gpus, struct collect_context *context, bool again)
{
    struct nvidia_listing listing = {0};
    bool expected = false;
    each_nvidia_gpu (gpu, gpus)
        expected |= !text_equal(gpu_text(gpu, GPU_STATE), "set-aside");
    bool is_there = !context->tree.is_copy && (expected || tree_has(&context->tree, "dev/nvidiactl"));
    if (context->nvidia_smi || is_there)
        query(gpus, context, NULL, &listing);
    int failure = listing.started ? failure_of(&listing, gpus->nvidia.said) : -1;
    if (listing.saw_loss || listing.status == EXIT_OFF_THE_BUS)
        ask_for_each(gpus, context, &listing);
    if (listing.rows && !spelling(&gpus->nvidia, Q_ROW_PENDING))
        read_remapped_rows(gpus, context);
    if (again)
        return;
    const char *gap = gap_of(&listing, context);
    /* A cluster's one image has the tool on nodes with no GPU too. */
    gpus->nvidia.failure =
        expected || listing.rows || (failure == FAILURE_MISMATCH && gpus->gap) ? failure : -1;
    if (expected || listing.rows || listing.cut_short)
        gpus->gap = gap;
    bool answered =
        listing.rows || listing.saw_loss || (listing.started && strstr(gpus->nvidia.said, "No devices"));
    if (!gap && failure < 0 && !answered && expected)
        gpus->gap = gap = "nvidia-smi prints nothing";
    each_nvidia_gpu (gpu, gpus)
        if (!gpu->listed)
            judge_unlisted(gpus, gpu, &context->tree, !gap && answered);
    if (listing.rows)
        read_details(gpus, context);
}
