/* gpu-fault: what the log, the driver and nvidia-smi say against a GPU. */
#include "rules/node/incidents.h"

#include "base/text.h"
#include "base/units.h"

#include <string.h>

enum {
    MOST_REMAPPED_ROWS = 512,
    MOST_RETIRED_PAGES = 63,
    MANY_RETIRED_PAGES = 15,
    MANY_CORRECTED = 20000000,
    /* The fabric manager takes a while after a boot. */
    START_UP_MS = 300000,
};

/* A field that speaks against the GPU once it has reached a number. */
static const struct gpu_limit {
    enum field field;
    int64_t least;
    enum severity severity;
    enum remedy remedy;
    const char *meaning;
    /* It stays up after the trouble is over, so a repair can end it. */
    bool counts;
} LIMITS[] = {
    {GPU_REPAIR_FAILED, 1, SEVERITY_CRITICAL, REMEDY_REPLACE_GPU, "could not take bad memory out of use",
     false},
    {GPU_SRAM_WORN, 1, SEVERITY_CRITICAL, REMEDY_REPLACE_GPU, "has had too many SRAM errors", false},
    {GPU_REMAPPED, MOST_REMAPPED_ROWS, SEVERITY_CRITICAL, REMEDY_REPLACE_GPU, "has too many remapped rows",
     false},
    {GPU_RETIRED, MOST_RETIRED_PAGES, SEVERITY_CRITICAL, REMEDY_REPLACE_GPU, "has too many retired pages",
     false},
    {GPU_UNCORRECTED, 1, SEVERITY_CRITICAL, REMEDY_RESET_GPU, "has had uncorrected ECC errors", true},
    {GPU_REPAIR_PENDING, 1, SEVERITY_WARNING, REMEDY_RESET_WHEN_IDLE,
     "needs a reset to take bad memory out of use", false},
    {GPU_CORRECTED, MANY_CORRECTED, SEVERITY_WARNING, REMEDY_RESET_WHEN_IDLE,
     "has had very many corrected errors", true},
    {GPU_RETIRED, MANY_RETIRED_PAGES, SEVERITY_WATCH, REMEDY_LOOK, "has many retired pages", true},
};

static const struct {
    enum severity severity;
    enum remedy remedy;
    const char *message;
} FAILURES[FAILURE_COUNT] = {
    [FAILURE_MISMATCH] = {SEVERITY_CRITICAL, REMEDY_SOFTWARE,
                          "the NVIDIA driver and its library differ in version"},
    [FAILURE_NO_DRIVER] = {SEVERITY_CRITICAL, REMEDY_SOFTWARE, "the NVIDIA driver is not loaded"},
    [FAILURE_NO_LIBRARY] = {SEVERITY_CRITICAL, REMEDY_SOFTWARE, "NVIDIA's management library is missing"},
    [FAILURE_POWER_CABLE] = {SEVERITY_CRITICAL, REMEDY_RESEAT, "a GPU's power cable is not connected"},
    [FAILURE_INTERRUPT] = {SEVERITY_CRITICAL, REMEDY_REBOOT, "a GPU's interrupts do not arrive"},
    [FAILURE_INFOROM] = {SEVERITY_WARNING, REMEDY_REPLACE_GPU, "a GPU's infoROM is corrupt"},
    [FAILURE_OTHER] = {SEVERITY_WARNING, REMEDY_LOOK, "nvidia-smi fails"},
};

/* The message and `seen` are about the GPU, and get its name. */
static void add(struct vec *list, const struct judge *judge, const struct row *gpu, struct evidence evidence)
{
    const char *serial = row_text(gpu, GPU_SERIAL);
    evidence.device = row_text(gpu, GPU_ADDRESS);
    const char *name = evidence_name_device(judge, row_parent(gpu), evidence.device);
    evidence.message = judge_printf(judge, "%s %s", name, evidence.message);
    evidence.seen =
        judge_printf(judge, "%s%s: %s", name, serial ? judge_printf(judge, ", serial " P_NAME, serial) : "",
                     evidence.seen);
    evidence_add(list, judge, row_parent(gpu), evidence);
}

static void add_limits(struct vec *list, const struct judge *judge, const struct row *gpu)
{
    for (const struct gpu_limit *limit = LIMITS; limit < LIMITS + COUNT_OF(LIMITS); limit++) {
        int64_t value = row_int(gpu, limit->field);
        if (value < limit->least)
            continue;
        const char *name = strchr(field_table[limit->field].name, '.') + 1;
        bool is_flag = field_table[limit->field].type == TYPE_FLAG;
        add(list, judge, gpu,
            (struct evidence){limit->meaning, limit->severity, limit->meaning,
                              is_flag ? name
                                      : judge_printf(judge, "%s %s", units_count((uint64_t)value).text, name),
                              .remedy = limit->remedy, .count = limit->counts ? value : 0});
    }
}

static void add_state(struct vec *list, const struct judge *judge, const struct row *gpu)
{
    const char *action = row_text(gpu, GPU_RECOVERY);
    int64_t state = row_int(gpu, GPU_STATE);
    if (action) {
        bool reboots = strstr(action, "Reboot"),
             at_once = reboots || (strstr(action, "Reset") && !strstr(action, "Drain"));
        add(list, judge, gpu,
            (struct evidence){"recovery", at_once ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                              reboots   ? "asks for a reboot"
                              : at_once ? "asks for a reset"
                                        : "asks to be drained and recovered",
                              judge_printf(judge, "its recovery action is %s", action),
                              .remedy = reboots   ? REMEDY_REBOOT
                                        : at_once ? REMEDY_RESET_GPU
                                                  : REMEDY_RESET_WHEN_IDLE});
    }
    if (state == GPU_NEEDS_RESET || state == GPU_UNREADABLE)
        add(list, judge, gpu,
            (struct evidence){"state", SEVERITY_CRITICAL,
                              state == GPU_NEEDS_RESET ? "needs a reset"
                                                       : "gives errors for its temperature, power or ECC",
                              "nvidia-smi says so", .remedy = REMEDY_RESET_GPU});
    if ((state == GPU_LOST || state == GPU_UNLISTED) &&
        evidence_explains_gpu(judge, row_parent(gpu), row_text(gpu, GPU_ADDRESS)))
        add(list, judge, gpu,
            (struct evidence){"lost", SEVERITY_CRITICAL, "is lost", "the driver no longer offers it",
                              .remedy = REMEDY_REBOOT});
}

static bool has_link_count(const struct row *gpu)
{
    return row_state(gpu, GPU_LINKS) != VALUE_UNKNOWN && !row_int(gpu, GPU_MIG) &&
           row_int(gpu, GPU_STATE) == GPU_WORKS;
}

/* PCIe cards have no links unless they are bridged, and a board may leave the same few unused on each GPU. */
static void add_links(struct vec *list, const struct judge *judge, const struct row *gpu)
{
    const struct row *node = row_parent(gpu);
    int64_t own = row_int(gpu, GPU_LINKS), most = 0;
    bool switched = row_int(node, NODE_GPU_SWITCHES), by_nvidia = row_int(gpu, GPU_VENDOR) == GPU_BY_NVIDIA;
    if (!has_link_count(gpu) || (by_nvidia && own && !row_int(gpu, GPU_LINKS_DOWN)) || (!own && !switched))
        return;
    row_each_child (twin, node, KIND_GPU)
        if (has_link_count(twin) && row_int(twin, GPU_LINKS) > most &&
            text_equal(row_text(twin, GPU_MODEL), row_text(gpu, GPU_MODEL)))
            most = row_int(twin, GPU_LINKS);
    if (own < most || !own)
        add(list, judge, gpu,
            (struct evidence){"links", own ? SEVERITY_WARNING : SEVERITY_CRITICAL,
                              own ? judge_printf(judge, "has %lld of its %lld %s links up", (long long)own,
                                                 (long long)most, by_nvidia ? "NVLink" : "XGMI")
                                  : "has no NVLink link up",
                              most ? judge_printf(judge, "its twins have %lld", (long long)most)
                                   : "the node has NVSwitches",
                              .remedy = REMEDY_RESET_GPU});
}

/* Where the GPUs say how their joining went, the manager may well run elsewhere. */
static void add_fabric(struct vec *list, const struct judge *judge, const struct row *node)
{
    static const char advice[] =
        "CUDA fails with error 802 without it. Start nvidia-fabricmanager, whose version "
        "must be the driver's, and read /var/log/fabricmanager.log.";
    const char *failed = NULL;
    bool says = false, works = false;
    row_each_child (gpu, node, KIND_GPU) {
        const char *state = row_text(gpu, GPU_FABRIC);
        says |= state != NULL;
        works |= row_is(gpu, GPU_STATE, GPU_WORKS);
        failed = state && !text_equal(state, "Completed") ? state : failed;
    }
    if (failed)
        evidence_add(
            list, judge, node,
            (struct evidence){"fabric", SEVERITY_CRITICAL, "the GPUs have not joined the NVSwitch fabric",
                              judge_printf(judge, "their fabric state is %s", failed), .next_step = advice});
    else if (!says && works && row_is(node, NODE_GPU_MANAGER, false))
        evidence_add(list, judge, node,
                     (struct evidence){"fabric", SEVERITY_CRITICAL, "the NVSwitches have no fabric manager",
                                       "nv-fabricmanager does not run", .next_step = advice});
}

void gather_gpu_faults(struct vec *list, const struct judge *judge, const struct row *node)
{
    if (row_text(node, NODE_GPU_FAILURE)) {
        size_t failure = row_uint(node, NODE_GPU_FAILURE) % FAILURE_COUNT;
        evidence_add(list, judge, node,
                     (struct evidence){
                         FAILURES[failure].message, FAILURES[failure].severity, FAILURES[failure].message,
                         judge_printf(judge, "nvidia-smi: " P_PRIVATE, row_string(node, NODE_GPU_SAID)),
                         .remedy = FAILURES[failure].remedy});
    }
    if (!row_first_child(node, KIND_GPU))
        return;
    bool starts =
        judge->now_ms - row_int(node, NODE_BOOT_TIME) < START_UP_MS && !row_int(node, NODE_AGENT_SYSROOT);
    row_each_child (gpu, node, KIND_GPU) {
        add_limits(list, judge, gpu);
        add_state(list, judge, gpu);
        if (!starts)
            add_links(list, judge, gpu);
    }
    if (!starts)
        add_fabric(list, judge, node);
}

static void judge_gpu_faults(const struct judge *judge)
{
    incidents_judge(judge, "gpu-fault");
}

const struct rule gpu_fault_rule = {
    .name = "gpu-fault",
    .help = "A GPU has had a hardware error or asks for a reset, or its driver, links or fabric manager fail",
    .evaluate = judge_gpu_faults,
};
