#include "rules/node/incidents.h"

#include "base/text.h"
#include "base/units.h"
#include "base/words.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    BURST_SECONDS = 180,
    MOST_SEEN = 4,
};

static const char *const REMEDIES[REMEDY_COUNT] = {
    [REMEDY_LOOK] = "Read the node's kernel log (L). If nothing more comes of it, mark it repaired.",
    [REMEDY_REBOOT] = "Drain the node and reboot it. If it comes back, have the part looked at.",
    [REMEDY_RESET_GPU] = "Drain the node, then reset the GPU or reboot. After a reset, mark it repaired.",
    [REMEDY_RESET_WHEN_IDLE] = "Running work may finish. Drain the node, and reset the GPU once it is idle.",
    [REMEDY_REPLACE_GPU] =
        "Drain the node and have the GPU replaced; nvidia-bug-report.sh or the kernel log is "
        "the vendor's evidence.",
    [REMEDY_SOFTWARE] =
        "Make the driver and its libraries the same version, and reboot if the driver was updated.",
    [REMEDY_RESEAT] = "Drain the node, and reseat the card, its riser and its power cables.",
    [REMEDY_CABLE] = "Reseat or swap the cable or its transceiver, then mark it repaired.",
    [REMEDY_COOLING] = "Check the fans, the airflow and the inlet temperature, then mark it repaired.",
    [REMEDY_MEMORY] =
        "Find the part in the management controller's log, since labels seldom match the board. "
        "Drain the node if errors are uncorrected or keep coming.",
    [REMEDY_DISK] =
        "Drain the node, read the drive's SMART log, and check the file system or replace the drive.",
    [REMEDY_JOB_MEMORY] =
        "Give jobs memory limits that fit the node. Check that its daemons still run, then mark "
        "it repaired.",
    [REMEDY_SERVER] = "Check the file server and the network to it.",
};

static const struct incident_rule {
    const char *name;
    evidence_gatherer *gather;
    /* Its lines of that remedy join an incident of the leader's that is at least as bad. */
    const char *leader;
    enum remedy following_remedy;
} RULES[] = {
    {"gpu-fault", gather_gpu_faults, .leader = NULL},
    {"memory-errors", gather_memory_faults, .leader = NULL},
    {"pcie", gather_pcie_faults, "gpu-fault", REMEDY_RESEAT},
    {"kernel-fault", gather_kernel_faults, "memory-errors", REMEDY_MEMORY},
    {"driver-mismatch", .gather = NULL},
};

/* Evidence with what this file adds. */
struct piece {
    struct evidence evidence;
    const char *mark;
    /* The first piece of its incident. */
    struct piece *head;
    bool follows;
};

static const char *mark_of(const struct judge *judge, const struct row *node, const struct evidence *evidence)
{
    uint64_t hash = map_hash_text(map_hash_text(row_uint(node, NODE_BOOT_ID), evidence->kind),
                                  evidence->device ? evidence->device : "");
    return judge_printf(
        judge, "%016" PRIx64,
        map_hash_number(map_hash_text(hash, row_text(node, NODE_NAME)), (uint64_t)evidence->count));
}

void evidence_add(struct vec *list, const struct judge *judge, const struct row *node,
                  struct evidence evidence)
{
    const char *mark = evidence.count ? mark_of(judge, node, &evidence) : NULL;
    if (!evidence.severity || (mark && model_find(judge->model, KIND_ACK, KEY(.text = {REPAIR_RULE, mark}))))
        return;
    struct piece *piece = mem_new(1, sizeof(*piece));
    *piece = (struct piece){evidence, .mark = mark};
    vec_push(list, piece);
}

const char *evidence_name_device(const struct judge *judge, const struct row *node, const char *address)
{
    const struct key key = {.text = {row_text(node, NODE_NAME), address}};
    const struct row *gpu = model_find(judge->model, KIND_GPU, &key);
    if (row_state(gpu, GPU_INDEX) != VALUE_UNKNOWN)
        return judge_printf(judge, "GPU %d (%s)", (int)row_int(gpu, GPU_INDEX), address);
    if (gpu)
        return judge_printf(judge, "GPU %s", address);
    row_each_child (hca, node, KIND_HCA)
        if (text_equal(row_text(hca, HCA_PCI_ADDRESS), address))
            return judge_printf(judge, "%s (%s)", row_text(hca, HCA_NAME), address);
    bool is_drive = row_int(model_find(judge->model, KIND_PCI, &key), PCI_CLASS) == PCI_IS_NVME;
    return judge_printf(judge, "%s%s", is_drive ? "NVMe drive " : "", address);
}

static const char *describe_fault(const struct judge *judge, const struct row *fault)
{
    const char *pattern = row_string(fault, FAULT_PATTERN), *device = row_text(fault, FAULT_DEVICE);
    const char *meaning = row_text(fault, FAULT_MEANING), *code = strchr(pattern, '-');
    const char *name = device ? evidence_name_device(judge, row_parent(fault), device) : NULL;
    if (!meaning)
        return judge_printf(judge, "the kernel log matches " P_NAME, pattern);
    if (text_starts_with(pattern, "sxid-"))
        return judge_printf(judge, "NVSwitch %s %s (SXid %s)", name ? name : "", meaning, code + 1);
    if (text_equal(row_text(fault, FAULT_RULE), "gpu-fault") && !text_starts_with(meaning, "a "))
        name = !name ? "a GPU" : text_starts_with(name, "GPU") ? name : judge_printf(judge, "GPU %s", name);
    else if (!name && text_starts_with(pattern, "mlx5-"))
        name = "an HCA";
    else if (text_starts_with(pattern, "edac-"))
        name = name ? judge_printf(judge, "DIMM %s", name) : "a DIMM";
    if (text_starts_with(pattern, "xid-"))
        meaning = judge_printf(judge, "%s (Xid %s)", meaning, code + 1);
    return name ? judge_printf(judge, "%s %s", name, meaning) : meaning;
}

static void add_fault(struct vec *list, const struct judge *judge, const struct row *fault)
{
    const char *pattern = row_string(fault, FAULT_PATTERN), *serial = row_text(fault, FAULT_SERIAL);
    const struct config_section *section = config_section_find(judge->config, "kernel", pattern);
    const char *next_step = section ? config_section_get(section, "next_step") : NULL;
    uint64_t count = row_uint(fault, FAULT_COUNT);
    evidence_add(
        list, judge, row_parent(fault),
        (struct evidence){
            .kind = pattern,
            .severity = (enum severity)row_int(fault, FAULT_SEVERITY),
            .message = describe_fault(judge, fault),
            .seen = judge_printf(judge, P_PRIVATE "%s%s", row_string(fault, FAULT_LINE),
                                 count > 1 ? judge_printf(judge, " (%s lines)", units_count(count).text) : "",
                                 serial ? judge_printf(judge, " (serial " P_NAME ")", serial) : ""),
            .device = row_text(fault, FAULT_DEVICE),
            .remedy = (enum remedy)(row_uint(fault, FAULT_REMEDY) % REMEDY_COUNT),
            .next_step = next_step ? judge_printf(judge, P_PRIVATE, next_step) : NULL,
            .count = row_int(fault, FAULT_MARK) + 1,
            .since_ms = row_int(fault, FAULT_FIRST_TIME),
            .logged = true,
            .uptime_seconds = row_int(fault, FAULT_UPTIME),
        });
}

bool evidence_explains_gpu(const struct judge *judge, const struct row *node, const char *address)
{
    struct vec list = {0};
    row_each_child (fault, node, KIND_FAULT)
        if (text_equal(row_text(fault, FAULT_RULE), "gpu-fault") &&
            text_equal(row_text(fault, FAULT_DEVICE), address) &&
            row_int(fault, FAULT_SEVERITY) == SEVERITY_CRITICAL)
            add_fault(&list, judge, fault);
    bool any = list.count;
    vec_free_all(&list);
    return any;
}

static void add_stall(struct vec *list, const struct judge *judge, const struct row *stall)
{
    const char *place = row_text(stall, STALL_WAITS_IN);
    bool hung = row_int(stall, STALL_HUNG);
    evidence_add(list, judge, row_parent(stall),
                 (struct evidence){
                     .kind = "stall",
                     .severity = hung && !text_equal(row_text(stall, STALL_RULE), "pcie") ? SEVERITY_CRITICAL
                                                                                          : SEVERITY_WARNING,
                     .message = judge_printf(judge, "%s %s", row_string(stall, STALL_WHAT),
                                             hung ? "hangs" : "is slow to answer"),
                     .seen = judge_printf(judge, "no answer%s%s, so those devices are not being checked",
                                          place ? " from " : "", place ? place : ""),
                     .remedy = hung ? REMEDY_REBOOT : REMEDY_LOOK,
                     .since_ms = row_int(stall, STALL_SINCE),
                 });
}

static void gather(struct vec *list, const struct judge *judge, const struct row *node,
                   const struct incident_rule *rule)
{
    row_each_child (fault, node, KIND_FAULT)
        if (text_equal(row_text(fault, FAULT_RULE), rule->name))
            add_fault(list, judge, fault);
    if (rule->gather)
        rule->gather(list, judge, node);
    row_each_child (stall, node, KIND_STALL)
        if (text_equal(row_text(stall, STALL_RULE), rule->name))
            add_stall(list, judge, stall);
}

static bool belong_together(const struct evidence *left, const struct evidence *right)
{
    if (left->device && text_equal(left->device, right->device))
        return true;
    return left->logged && right->logged &&
           llabs(left->uptime_seconds - right->uptime_seconds) <= BURST_SECONDS;
}

static void merge(const struct vec *list, struct piece *head, const struct piece *other_head)
{
    vec_each (struct piece *, piece, list)
        if (piece->head == other_head)
            piece->head = head;
}

/* What is not logged and fits nothing else is one incident, or joins a worse one if it names no device. */
static void join(const struct vec *list)
{
    struct piece *loose = NULL, *worst = NULL;
    vec_each (struct piece *, piece, list) {
        piece->head = piece;
        for (size_t i = 0; i < piece_at; i++) {
            const struct piece *earlier = list->items[i];
            if (earlier->head != piece->head && belong_together(&earlier->evidence, &piece->evidence))
                merge(list, earlier->head, piece->head);
        }
        if (piece->head == piece && !piece->evidence.logged) {
            bool explained = !piece->evidence.device && worst && worst->evidence.remedy != REMEDY_LOOK &&
                             worst->evidence.severity == SEVERITY_CRITICAL;
            piece->head = explained ? worst->head : loose ? loose->head : (loose = piece);
        }
        worst = !worst || piece->evidence.severity > worst->evidence.severity ? piece : worst;
    }
}

static bool is_led(const struct piece *piece, const struct incident_rule *rule, const struct vec *leaders)
{
    if (piece->evidence.remedy != rule->following_remedy)
        return false;
    vec_each (const struct piece *, leader, leaders)
        if (!leader->follows && leader->evidence.severity >= piece->evidence.severity &&
            belong_together(&leader->evidence, &piece->evidence))
            return true;
    return false;
}

static const struct incident_rule *find_rule(const char *name)
{
    const struct incident_rule *rule = RULES;
    while (!text_equal(rule->name, name))
        rule++;
    return rule;
}

static bool runs(const struct judge *judge, const char *rule)
{
    const struct config_section *section = config_section_find(judge->config, "rule", rule);
    return !section || (!text_equal(config_section_get(section, "enabled"), "no") &&
                        !config_section_get(section, "nodes") && !config_section_get(section, "exclude"));
}

/* Takes from the rule's evidence what another rule's incident explains, and adds what its own explain. */
static void settle_followers(struct vec *list, const struct judge *judge, const struct row *node,
                             const struct incident_rule *rule)
{
    struct vec others = {0};
    if (rule->leader && runs(judge, rule->leader))
        gather(&others, judge, node, find_rule(rule->leader));
    for (size_t i = list->count; i-- > 0;)
        if (is_led(list->items[i], rule, &others))
            free(vec_remove_at(list, i));
    vec_free_all(&others);
    for (const struct incident_rule *follower = RULES; follower < RULES + COUNT_OF(RULES); follower++) {
        if (text_equal(follower->leader, rule->name))
            gather(&others, judge, node, follower);
        vec_each (struct piece *, piece, &others) {
            piece->follows = true;
            if (is_led(piece, follower, list))
                vec_push(list, piece);
            else
                free(piece);
        }
        vec_free(&others);
    }
}

/* The first of the worst, since the rest are most often its effects. One that names a device says more. */
static bool titles_better(const struct piece *piece, const struct piece *title)
{
    const struct evidence *own = &piece->evidence, *other = &title->evidence;
    if (own->severity != other->severity)
        return own->severity > other->severity;
    if (piece->follows != title->follows || !own->device != !other->device)
        return piece->follows != title->follows ? title->follows : own->device != NULL;
    return own->logged && other->logged && own->uptime_seconds < other->uptime_seconds;
}

struct incident_summary {
    const struct piece *title;
    struct buf seen, marks, devices;
    size_t shown, other_devices;
    int64_t since_ms;
    /* Of what is as bad as the title, so that an acknowledgement does not cover a later fault. */
    uint64_t hash;
};

static void summarize_piece(struct incident_summary *summary, const struct piece *piece)
{
    const struct evidence *evidence = &piece->evidence, *title = &summary->title->evidence;
    bool new_device = evidence->device && !list_has_word(summary->devices.data, evidence->device);
    if (summary->shown++ < MOST_SEEN) {
        buf_separate(&summary->seen, "; ");
        buf_puts(&summary->seen, evidence->seen ? evidence->seen : evidence->message);
    }
    if (piece->mark) {
        buf_separate(&summary->marks, " ");
        buf_puts(&summary->marks, piece->mark);
    }
    if (new_device) {
        summary->other_devices += summary->devices.length && text_equal(evidence->kind, title->kind);
        buf_separate(&summary->devices, ",");
        buf_puts(&summary->devices, evidence->device);
    }
    if (evidence->since_ms && (!summary->since_ms || evidence->since_ms < summary->since_ms))
        summary->since_ms = evidence->since_ms;
    if (piece == summary->title || (!title->logged && evidence->severity == title->severity))
        summary->hash +=
            map_hash_text(map_hash_text(0, evidence->kind), evidence->device ? evidence->device : "");
}

static void report_incident(struct finding_kinds *kinds, const struct judge *judge, const struct row *node,
                            const struct vec *list, const struct piece *head)
{
    struct incident_summary summary = {.title = head};
    vec_each (const struct piece *, piece, list)
        if (piece->head == head && titles_better(piece, summary.title))
            summary.title = piece;
    summarize_piece(&summary, summary.title);
    for (enum severity severity = SEVERITY_CRITICAL; severity; severity--)
        vec_each (const struct piece *, piece, list)
            if (piece->head == head && piece != summary.title && piece->evidence.severity == severity)
                summarize_piece(&summary, piece);
    if (summary.shown > MOST_SEEN)
        buf_printf(&summary.seen, "; and %zu more", summary.shown - MOST_SEEN);
    const struct evidence *title = &summary.title->evidence;
    const char *name = row_text(node, NODE_NAME);
    struct finding finding = {
        .subject = judge_printf(judge, "%s/%016" PRIx64, name,
                                map_hash_number(summary.hash, row_uint(node, NODE_BOOT_ID))),
        .severity = title->severity,
        .node = name,
        .gpus =
            row_first_child(node, KIND_GPU) ? judge_printf(judge, "%s", buf_text(&summary.devices)) : NULL,
        .marks = summary.marks.length ? judge_printf(judge, "%s", summary.marks.data) : NULL,
        .message = summary.other_devices ? judge_printf(judge, "%s, and %zu more like it", title->message,
                                                        summary.other_devices)
                                         : title->message,
        .seen = judge_printf(judge, "%s", summary.seen.data),
        .next_step = title->next_step ? title->next_step : REMEDIES[title->remedy],
        .since_ms = summary.since_ms,
    };
    finding_kinds_add(kinds, judge, title->kind, &finding);
    buf_free(&summary.seen);
    buf_free(&summary.marks);
    buf_free(&summary.devices);
}

void incidents_judge(const struct judge *judge, const char *name)
{
    const struct incident_rule *rule = find_rule(name);
    struct finding_kinds kinds = {0};
    model_each (node, judge->model, KIND_NODE) {
        struct vec list = {0};
        gather(&list, judge, node, rule);
        if (list.count && !node_planned_absence(node)) {
            settle_followers(&list, judge, node, rule);
            join(&list);
            vec_each (const struct piece *, piece, &list)
                if (piece->head == piece)
                    report_incident(&kinds, judge, node, &list, piece);
        }
        vec_free_all(&list);
    }
    finding_kinds_report(&kinds, judge);
}
