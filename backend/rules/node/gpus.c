/* gpu-missing, gpu-slow and gpu-leftover. */
#include "rules/node/incidents.h"

#include "base/text.h"
#include "base/units.h"

enum {
    MOST_GPUS = 64,
    CRITICAL_MINUTES = 6,
    /* Drivers keep some hundreds of MiB for themselves. */
    LEFTOVER_BYTES = 1 << 30,
};

/* Some of a node's GPUs. Starts as {0}. */
struct gpu_set {
    const struct row *first;
    const char *addresses;
    int64_t count;
};

static void gpu_set_add(struct gpu_set *set, const struct judge *judge, const struct row *gpu)
{
    const char *address = row_text(gpu, GPU_ADDRESS);
    set->addresses = set->count++ ? judge_printf(judge, "%s,%s", set->addresses, address) : address;
    set->first = set->first ? set->first : gpu;
}

static const char *gpu_set_name(const struct gpu_set *set, const struct judge *judge)
{
    const struct row *node = row_parent(set->first);
    if (set->count == 1)
        return evidence_name_device(judge, node, row_text(set->first, GPU_ADDRESS));
    return judge_printf(judge, set->count == row_int(node, NODE_GPU_COUNT) ? "all %lld GPUs" : "%lld GPUs",
                        (long long)set->count);
}

static const char missing_advice[] =
    "Drain the node and power it off and on. If the GPU stays away, reseat it or have it replaced.";

/* One that the log has spoken of is part of that finding. */
static bool report_lost(struct finding_kinds *kinds, const struct judge *judge, const struct row *node)
{
    struct gpu_set lost = {0};
    bool any = false;
    row_each_child (gpu, node, KIND_GPU) {
        if (row_int(gpu, GPU_STATE) != GPU_LOST && row_int(gpu, GPU_STATE) != GPU_UNLISTED)
            continue;
        any = true;
        if (!evidence_explains_gpu(judge, node, row_text(gpu, GPU_ADDRESS)))
            gpu_set_add(&lost, judge, gpu);
    }
    if (!lost.count)
        return any;
    const char *serial = row_text(lost.first, GPU_SERIAL), *name = row_text(node, NODE_NAME);
    finding_kinds_add(
        kinds, judge, "lost",
        &(struct finding){
            .subject = judge_printf(judge, "%s/%s", name, lost.addresses),
            .severity = SEVERITY_CRITICAL,
            .node = name,
            .gpus = lost.addresses,
            .message = judge_printf(
                judge, "%s %s %s", gpu_set_name(&lost, judge), lost.count == 1 ? "is" : "are",
                row_int(lost.first, GPU_STATE) == GPU_LOST ? "lost"
                                                           : "on the bus, but not offered by the driver"),
            .seen = judge_printf(judge, "%s%s", lost.addresses,
                                 serial ? judge_printf(judge, " (serial " P_NAME ")", serial) : ""),
            .expected = judge_printf(judge, "all %lld working", (long long)row_int(node, NODE_GPU_COUNT)),
            .next_step = missing_advice});
    return true;
}

static bool log_tells_of_absent_gpu(const struct judge *judge, const struct row *node)
{
    row_each_child (fault, node, KIND_FAULT) {
        const char *address = row_text(fault, FAULT_DEVICE);
        if (address && !text_starts_with(row_string(fault, FAULT_PATTERN), "sxid") &&
            !model_find(judge->model, KIND_GPU, KEY(.text = {row_text(node, NODE_NAME), address})) &&
            evidence_explains_gpu(judge, node, address))
            return true;
    }
    return false;
}

static void report_short(struct finding_kinds *kinds, const struct judge *judge, const struct row *node,
                         enum severity severity, int64_t expected, const char *whose)
{
    int64_t own = row_int(node, NODE_GPU_COUNT);
    const char *name = row_text(node, NODE_NAME);
    if (!log_tells_of_absent_gpu(judge, node))
        finding_kinds_add(
            kinds, judge, judge_printf(judge, "%lld/%lld", (long long)own, (long long)expected),
            &(struct finding){.subject = judge_printf(judge, "%s/%lld", name, (long long)own),
                              .severity = severity,
                              .node = name,
                              .message = judge_printf(judge, "it has %lld of %lld GPUs", (long long)own,
                                                      (long long)expected),
                              .seen = judge_printf(judge, "%lld on the bus", (long long)own),
                              .expected = judge_printf(judge, "%lld, as %s", (long long)expected, whose),
                              .next_step = missing_advice});
}

/* The scheduler may count the parts of a split GPU. */
static bool is_split(const struct row *node, int64_t expected)
{
    int64_t own = row_int(node, NODE_GPU_COUNT);
    row_each_child (gpu, node, KIND_GPU)
        if (row_int(gpu, GPU_MIG) ||
            (row_int(gpu, GPU_VENDOR) == GPU_BY_AMD && expected > 8 && own && expected % own == 0))
            return true;
    return false;
}

/* One chassis is sold with none, half or all of its GPUs, and several nodes do not lose the same share by
 * chance.
 */
static void judge_like_nodes(struct finding_kinds *kinds, const struct judge *judge, const struct vec *nodes)
{
    size_t having[MOST_GPUS + 1] = {0}, counted = 0;
    int64_t usual = 0;
    vec_each (const struct row *, node, nodes) {
        if (row_known(node, NODE_GPU_COUNT) && row_int(node, NODE_GPU_COUNT) <= MOST_GPUS) {
            having[row_int(node, NODE_GPU_COUNT)]++;
            counted++;
        }
    }
    for (int64_t count = 1; count <= MOST_GPUS; count++)
        usual = having[count] && having[count] >= having[usual] ? count : usual;
    vec_each (const struct row *, node, nodes) {
        int64_t own = row_int(node, NODE_GPU_COUNT), expected = known_int(node, NODE_BATCH_GPUS);
        if (report_lost(kinds, judge, node) || !row_known(node, NODE_GPU_COUNT))
            continue;
        if (own < expected && !is_split(node, expected)) {
            report_short(kinds, judge, node, SEVERITY_CRITICAL, expected, "the scheduler has it");
        } else if (own < usual && !expected && !row_int(node, NODE_VIRTUAL) && 2 * having[usual] >= counted) {
            bool could_be_bought_so = own == 0 || usual % own == 0;
            if (!could_be_bought_so || (having[own] == 1 && having[usual] > 1))
                report_short(kinds, judge, node, own ? SEVERITY_CRITICAL : SEVERITY_WARNING, usual,
                             judge_printf(judge, "on %zu like %s", having[usual],
                                          having[usual] == 1 ? "node" : "nodes"));
        }
    }
}

static void judge_missing(const struct judge *judge)
{
    struct finding_kinds kinds = {0};
    struct map groups = {0};
    nodes_group_alike(judge, true, &groups);
    map_each (entry, &groups)
        judge_like_nodes(&kinds, judge, entry->value);
    map_free_lists(&groups);
    finding_kinds_report(&kinds, judge);
}

const struct rule gpu_missing_rule = {
    .name = "gpu-missing",
    .help = "A GPU is lost, or the node has fewer than its bus, the scheduler or like nodes have",
    .linger_seconds = NODE_LINGER_SECONDS,
    .evaluate = judge_missing,
};

static void judge_slowdown(struct finding_kinds *kinds, const struct judge *judge, const struct row *node)
{
    static const char *const causes[][2] = {
        [SLOWDOWN_HEAT] = {"held back by heat", "Check the fans or the coolant, and the inlet temperature."},
        [SLOWDOWN_HARDWARE] = {"slowed by hardware", "Check the power supplies and the cooling."},
        [SLOWDOWN_HARDWARE_HEAT] = {"slowed for overheating",
                                    "Drain the node, and check the fans or the coolant."},
        [SLOWDOWN_POWER_BRAKE] = {"slowed by the power brake",
                                  "Drain the node, and check its power supplies and feeds."},
    };
    struct gpu_set slow = {0};
    int64_t cause = 0, minutes = 0;
    row_each_child (gpu, node, KIND_GPU) {
        if (!known_int(gpu, GPU_SLOWDOWN))
            continue;
        gpu_set_add(&slow, judge, gpu);
        cause = row_int(gpu, GPU_SLOWDOWN) > cause ? row_int(gpu, GPU_SLOWDOWN) : cause;
        minutes = row_int(gpu, GPU_SLOW_MINUTES) > minutes ? row_int(gpu, GPU_SLOW_MINUTES) : minutes;
    }
    if (!slow.count || cause >= (int64_t)COUNT_OF(causes))
        return;
    /* The brake is pulled by a power supply, and a tenth of the clock is no passing dip. */
    bool crawls =
        row_int(slow.first, GPU_MHZ) && row_int(slow.first, GPU_MHZ) < row_int(slow.first, GPU_MHZ_MAX) / 10;
    bool grave = cause > SLOWDOWN_HEAT &&
                 (minutes >= CRITICAL_MINUTES || crawls || (cause == SLOWDOWN_POWER_BRAKE && slow.count > 1));
    const char *name = row_text(node, NODE_NAME);
    finding_kinds_add(
        kinds, judge, causes[cause][0],
        &(struct finding){
            .subject = name,
            .severity = grave ? SEVERITY_CRITICAL : SEVERITY_WARNING,
            .node = name,
            .gpus = slow.addresses,
            .message = judge_printf(judge, "%s %s %s", gpu_set_name(&slow, judge),
                                    slow.count == 1 ? "is" : "are", causes[cause][0]),
            .seen = judge_printf(judge, "%lld of %lld MHz at %lld C, in %lld of the last 10 minutes",
                                 (long long)row_int(slow.first, GPU_MHZ),
                                 (long long)row_int(slow.first, GPU_MHZ_MAX),
                                 (long long)row_int(slow.first, GPU_CELSIUS), (long long)minutes),
            .expected = "no slowdown but the power cap's",
            .next_step = causes[cause][1]});
}

static void judge_slow(const struct judge *judge)
{
    struct finding_kinds kinds = {0};
    model_each (node, judge->model, KIND_NODE)
        judge_slowdown(&kinds, judge, node);
    finding_kinds_report(&kinds, judge);
}

const struct rule gpu_slow_rule = {
    .name = "gpu-slow",
    .help = "Heat or the power brake holds a GPU's clock down",
    .linger_seconds = NODE_LINGER_SECONDS,
    .evaluate = judge_slow,
};

static bool is_idle(const struct row *node)
{
    return (row_is(node, NODE_BATCH_STATE, BATCH_IDLE) || row_is(node, NODE_BATCH_STATE, BATCH_DRAINED)) &&
           !*row_string(node, NODE_JOBS);
}

/* Both sides may be out of date: a job may have ended since the GPUs were read, or begun since it was listed.
 */
static void judge_leftovers(struct finding_kinds *kinds, const struct judge *judge, const struct row *node)
{
    int64_t listed_ms = row_int(model_cluster(judge->model), CLUSTER_JOBS_TIME);
    struct gpu_set used = {0}, filled = {0};
    row_each_child (gpu, node, KIND_GPU) {
        if (known_int(gpu, GPU_PROCESSES) && row_int(gpu, GPU_STARTED) < listed_ms)
            gpu_set_add(&used, judge, gpu);
        else if (row_is(gpu, GPU_PROCESSES, 0) && known_int(gpu, GPU_MEMORY_USED) > LEFTOVER_BYTES)
            gpu_set_add(&filled, judge, gpu);
    }
    const struct gpu_set *set = used.count ? &used : &filled;
    if (!set->count)
        return;
    const char *name = row_text(node, NODE_NAME), *user = row_text(set->first, GPU_USER);
    const char *memory =
        judge_printf(judge, "%s", units_bytes((double)row_int(set->first, GPU_MEMORY_USED)).text);
    finding_kinds_add(
        kinds, judge, "leftover",
        &(struct finding){
            .subject = name,
            .node = name,
            .gpus = set->addresses,
            /* An admin may well be testing a drained node. */
            .severity =
                used.count && row_is(node, NODE_BATCH_STATE, BATCH_IDLE) ? SEVERITY_WARNING : SEVERITY_WATCH,
            .message =
                judge_printf(judge, "%s %s %s, and the node has no job", gpu_set_name(set, judge),
                             set->count == 1 ? "has" : "have", used.count ? "processes" : "memory in use"),
            .seen = !used.count ? judge_printf(judge, "%s, and no process", memory)
                                : judge_printf(judge, P_PRIVATE " (pid %lld%s), with %s in use",
                                               row_string(set->first, GPU_COMMAND),
                                               (long long)row_int(set->first, GPU_PID),
                                               user ? judge_printf(judge, " of " P_USER, user) : "", memory),
            .expected = "free GPUs for the next job",
            .next_step = used.count ? "It outlived its job, or was started outside the scheduler. End it, "
                                      "and check the epilog."
                                    : "Reset the GPU, or find what holds it with fuser /dev/nvidia*.",
            .after_seconds = (double)row_int(node, NODE_GPU_PERIOD) + 2 * judge->config->delay});
}

static void judge_leftover(const struct judge *judge)
{
    struct finding_kinds kinds = {0};
    model_each (node, judge->model, KIND_NODE)
        if (is_idle(node))
            judge_leftovers(&kinds, judge, node);
    finding_kinds_report(&kinds, judge);
}

const struct rule gpu_leftover_rule = {
    .name = "gpu-leftover",
    .help = "A node with no job has processes or memory in use on a GPU",
    .needs = NEEDS_SCHEDULER | NEEDS_DURATION,
    .evaluate = judge_leftover,
};
