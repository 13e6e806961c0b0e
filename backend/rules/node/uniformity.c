/* uniformity and selinux: the minority against the majority. */
#include "rules/node/node.h"

#include "base/text.h"
#include "base/units.h"
#include "base/words.h"

#include <stdlib.h>

enum {
    VALUES_SHOWN = 4,
    /* Firmware and crash kernels reserve slightly different amounts. One DIMM of 48 is 21. */
    MEMORY_TOLERANCE_PERMILLE = 15,
};

struct aspect {
    enum field field;
    const char *label;
    /* A list, of which only the differences are shown. */
    bool words;
    /* Lost hardware, which is a warning. */
    bool hardware;
};

static const struct aspect ASPECTS[] = {
    {NODE_KERNEL, "kernel", false, false},
    {NODE_KERNEL_OPTIONS, "kernel command line", true, false},
    {NODE_OS, "OS", false, false},
    {NODE_BIOS, "BIOS", false, false},
    {NODE_MICROCODE, "microcode", false, false},
    {NODE_RDMA_STACK, "RDMA stack", false, false},
    {NODE_CPUS, "CPU count", false, true},
    {NODE_MEMORY_TOTAL, "memory", false, true},
    {NODE_GOVERNOR, "governor", false, false},
    {NODE_TURBO, "turbo", false, false},
    {NODE_SMT, "SMT", false, false},
    {NODE_CSTATES, "C-state list", true, false},
    {NODE_ASPM, "ASPM policy", false, false},
    {NODE_HUGE_PAGES, "transparent huge page policy", false, false},
    {NODE_NUMA_NODES, "NUMA node list", false, false},
    {NODE_NUMA_BALANCING, "NUMA balancing", false, false},
    {NODE_CLOCK_SOURCE, "clock source", false, false},
    {NODE_SCHED_FEATURES, "scheduler feature list", true, false},
};
static const struct aspect FIRMWARE = {HCA_FIRMWARE, "HCA firmware", false, false};
static const struct aspect GPU_ASPECTS[] = {
    {GPU_DRIVER, "GPU driver", false, false},
    {GPU_VBIOS, "GPU VBIOS", false, false},
    {GPU_ECC_MODE, "GPU ECC mode", false, false},
    {GPU_POWER_LIMIT, "GPU power limit in watts", false, false},
};
static const struct aspect SELINUX = {NODE_SELINUX, "SELinux", false, false};

/* Nodes are grouped in maps of lists, which do not own their items. */
static void group_add(struct map *groups, const char *key, const void *item)
{
    struct vec *group = map_list(groups, key);
    /* A host's HCAs come one after another, and count as one host. */
    if (!group->count || group->items[group->count - 1] != item)
        vec_push(group, (void *)item);
}

static size_t group_size(const struct map_entry *entry)
{
    return ((const struct vec *)entry->value)->count;
}

static void add_words_not_in(struct buf *out, const char *verb, const char *words, const char *others)
{
    char *copy = mem_strdup(words), *rest = copy, *padded = mem_printf(" %s ", others);
    for (const char *word; (word = strsep(&rest, " "));) {
        char *needle = mem_printf(" %s ", word);
        if (!strstr(padded, needle) && strcmp(word, "none") != 0) {
            buf_separate(out, *verb ? ", " : " ");
            buf_printf(out, "%s%s", verb, word);
            verb = "";
        }
        free(needle);
    }
    free(padded);
    free(copy);
}

static const char *marked(const struct judge *judge, const struct aspect *aspect, const char *text)
{
    return judge_printf(judge, field_table[aspect->field].type == TYPE_PRIVATE ? P_PRIVATE : "%s", text);
}

/* "is 2.1.0", or "has nosmt, lacks quiet". */
static const char *describe(const struct judge *judge, const struct aspect *aspect, const char *value,
                            const char *usual)
{
    struct buf text = {0};
    if (aspect->words) {
        add_words_not_in(&text, "has ", value, usual);
        add_words_not_in(&text, "lacks ", usual, value);
    }
    if (!text.length)
        buf_printf(&text, "is %s", value);
    const char *phrase = marked(judge, aspect, text.data);
    buf_free(&text);
    return phrase;
}

/* `values` maps each value to its hosts' names. */
static const struct map_entry *most_common(const struct map *values, bool *tied)
{
    const struct map_entry *most = values->first;
    *tied = false;
    for (const struct map_entry *entry = most->next; entry; entry = entry->next) {
        if (group_size(entry) >= group_size(most))
            *tied = group_size(entry) == group_size(most);
        if (group_size(entry) > group_size(most))
            most = entry;
    }
    return most;
}

static const char *describe_minority(const struct judge *judge, const struct aspect *aspect,
                                     const struct map *values, const struct map_entry *usual,
                                     struct vec *hosts)
{
    const char *seen = "";
    int shown = 0;
    map_each (entry, values) {
        if (entry == usual)
            continue;
        vec_each (const char *, host, (struct vec *)entry->value)
            vec_push_copy(hosts, host);
        if (shown++ < VALUES_SHOWN)
            seen = judge_printf(judge, "%s%s%s on " P_HOSTS, seen, *seen ? "; " : "",
                                describe(judge, aspect, entry->key, usual->key),
                                judge_fold(judge, entry->value));
    }
    return judge_printf(judge, "%s %s%s", aspect->label, seen, shown > VALUES_SHOWN ? "; and more" : "");
}

static const char *summarize(const struct judge *judge, const struct aspect *aspect, const struct map *values,
                             const struct map_entry *usual)
{
    const struct map_entry *odd = values->first == usual ? values->last : values->first;
    size_t count = group_size(usual);
    const char *others = judge_printf(judge, count == 1 ? "%zu other node" : "%zu other nodes", count);
    const char *what = values->count > 2 ? "varies" : describe(judge, aspect, odd->key, usual->key);
    if (aspect->words)
        return judge_printf(judge, "%s %s, unlike %s", aspect->label, what, others);
    return judge_printf(judge, "%s %s; %s on %s", aspect->label, what, marked(judge, aspect, usual->key),
                        others);
}

/* With no majority nobody can say which side is wrong, so the finding is about both. */
static void report_minority(const struct judge *judge, const struct aspect *aspect, const char *group,
                            const struct map *values)
{
    bool tied;
    const struct map_entry *usual = most_common(values, &tied);
    struct vec hosts = {0};
    struct finding finding = {
        .subject = judge_printf(judge, "%s/%s", field_table[aspect->field].name, group),
        .severity = aspect->hardware && !tied ? SEVERITY_WARNING : SEVERITY_WATCH,
        .message = summarize(judge, aspect, values, usual),
        .seen = describe_minority(judge, aspect, values, usual, &hosts),
        .expected =
            judge_printf(judge, "%s, as on " P_HOSTS "%s", marked(judge, aspect, usual->key),
                         judge_fold(judge, usual->value), tied ? ", though neither is the majority" : ""),
        .next_step = aspect->hardware
                         ? "Check the BIOS settings, and the management controller's log for a failed part."
                         : "Bring these nodes into line with the rest, unless the difference is meant.",
    };
    if (tied) {
        finding.message = judge_printf(judge, "%s differs, with no majority", aspect->label);
        vec_each (const char *, host, (struct vec *)usual->value)
            vec_push_copy(&hosts, host);
    }
    vec_sort_unique(&hosts);
    finding.node = hosts.count == 1 ? hosts.items[0] : NULL;
    finding.nodes = hosts.count == 1 ? NULL : &hosts;
    judge_report(judge, &finding);
    vec_free_all(&hosts);
}

static int compare_numbers(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

struct amount {
    int64_t bytes;
    const char *host;
};

/* A run of sorted amounts ends at a gap wider than the tolerance. */
static size_t run_end(const struct amount *amounts, size_t start, size_t count)
{
    size_t end = start + 1;
    while (end < count && amounts[end].bytes - amounts[end - 1].bytes <=
                              amounts[end].bytes / 1000 * MEMORY_TOLERANCE_PERMILLE)
        end++;
    return end;
}

/* Several nodes with a third more than most were bought so, and are a class of their own. */
static void compare_memory(const struct judge *judge, const struct aspect *aspect, const char *group,
                           const struct amount *amounts, size_t count)
{
    size_t usual = 0, usual_size = 0, start = 0;
    for (size_t at = 0, end; at < count; at = end) {
        end = run_end(amounts, at, count);
        if (end - at >= usual_size) {
            usual = at;
            usual_size = end - at;
        }
    }
    struct map values = {0};
    while (start < count && (start + 1 == count || amounts[start].bytes / 13 * 10 <= amounts[usual].bytes)) {
        struct label label = units_bytes((double)amounts[start].bytes);
        for (size_t end = run_end(amounts, start, count); start < end; start++)
            group_add(&values, label.text, amounts[start].host);
    }
    struct aspect weighed = *aspect;
    weighed.hardware = usual > 0;
    if (values.count > 1)
        report_minority(judge, &weighed, group, &values);
    map_free_lists(&values);
    if (start < count)
        compare_memory(judge, aspect, judge_printf(judge, "%s+", group), amounts + start, count - start);
}

/* Memory is hardly ever equal to the byte, and this spares the usual case a sort. */
static bool memory_is_alike(const struct vec *nodes)
{
    int64_t least = INT64_MAX, most = 0;
    vec_each (const struct row *, node, nodes) {
        int64_t bytes = known_int(node, NODE_MEMORY_TOTAL);
        least = bytes > 0 && bytes < least ? bytes : least;
        most = bytes > most ? bytes : most;
    }
    return most - least <= least / 1000 * MEMORY_TOLERANCE_PERMILLE;
}

static void judge_memory(const struct judge *judge, const struct aspect *aspect, const char *group,
                         const struct vec *nodes)
{
    if (memory_is_alike(nodes))
        return;
    struct amount *amounts = mem_new(nodes->count, sizeof(*amounts));
    size_t count = 0;
    vec_each (const struct row *, node, nodes)
        if (known_int(node, NODE_MEMORY_TOTAL) > 0)
            amounts[count++] = (struct amount){row_int(node, NODE_MEMORY_TOTAL), row_text(node, NODE_NAME)};
    qsort(amounts, count, sizeof(*amounts), compare_numbers);
    compare_memory(judge, aspect, group, amounts, count);
    free(amounts);
}

/* The usual case, which must be cheap at every sample. */
static bool all_alike(const struct vec *rows, enum field field)
{
    bool is_text = schema_is_text(field), found = false;
    const char *text = NULL;
    int64_t number = 0;
    vec_each (const struct row *, row, rows) {
        if (!row_known(row, field))
            continue;
        if (!found) {
            text = is_text ? row_text(row, field) : NULL;
            number = is_text ? 0 : row_int(row, field);
            found = true;
        } else if (is_text ? !text_equal(row_text(row, field), text) : row_int(row, field) != number) {
            return false;
        }
    }
    return true;
}

/* A node with mixed governors has a finding of its own. */
static void group_values(const struct vec *rows, enum field field, struct map *values)
{
    vec_each (const struct row *, row, rows) {
        if (!row_known(row, field) || (field == NODE_GOVERNOR && strchr(row_text(row, field), ',')))
            continue;
        const char *host = row_text(row_kind(row) == KIND_NODE ? row : row_parent(row), NODE_NAME);
        if (schema_is_text(field))
            group_add(values, row_text(row, field), host);
        else
            group_add(values, units_count(row_uint(row, field)).text, host);
    }
}

/* "bios" for "system.bios". Either may stand in uniformity_ignore. */
static const char *short_name(enum field field)
{
    const char *name = field_table[field].name, *dot = strchr(name, '.');
    return dot ? dot + 1 : name;
}

static bool is_named(const char *list, enum field field)
{
    return list_has_word(list, field_table[field].name) || list_has_word(list, short_name(field));
}

static bool check_ignored_word(const char *word, struct error *error)
{
    struct vec names = {0};
    bool known = is_named(word, FIRMWARE.field) || is_named(word, SELINUX.field);
    vec_push(&names, (void *)short_name(FIRMWARE.field));
    for (size_t i = 0; i < COUNT_OF(ASPECTS); i++) {
        known |= is_named(word, ASPECTS[i].field);
        vec_push(&names, (void *)short_name(ASPECTS[i].field));
    }
    for (size_t i = 0; i < COUNT_OF(GPU_ASPECTS); i++) {
        known |= is_named(word, GPU_ASPECTS[i].field);
        vec_push(&names, (void *)short_name(GPU_ASPECTS[i].field));
    }
    if (!known)
        error_set(error, "uniformity_ignore: unknown name '%s'; the nearest is '%s'", word,
                  text_nearest(word, &names));
    vec_free(&names);
    return known;
}

static bool check_ignored(const struct config *config, struct error *error)
{
    char *copy = mem_strdup(config->uniformity_ignore), *rest = copy;
    bool good = true;
    for (const char *word; good && (word = strsep(&rest, WORD_SEPARATORS));)
        good = !*word || check_ignored_word(word, error);
    free(copy);
    return good;
}

static void compare(const struct judge *judge, const struct aspect *aspect, const char *group,
                    const struct vec *rows)
{
    if (is_named(judge->config->uniformity_ignore, aspect->field) || all_alike(rows, aspect->field))
        return;
    if (aspect->field == NODE_MEMORY_TOTAL) {
        judge_memory(judge, aspect, group, rows);
        return;
    }
    struct map values = {0};
    group_values(rows, aspect->field, &values);
    if (values.count > 1)
        report_minority(judge, aspect, group, &values);
    map_free_lists(&values);
}

static void compare_firmware(const struct judge *judge, const char *group, const struct vec *nodes)
{
    struct map boards = {0};
    vec_each (const struct row *, node, nodes)
        row_each_child (hca, node, KIND_HCA)
            group_add(&boards, row_text(hca, HCA_BOARD) ? row_text(hca, HCA_BOARD) : row_text(hca, HCA_NAME),
                      hca);
    map_each (entry, &boards)
        compare(judge, &FIRMWARE, judge_printf(judge, "%s/%s", group, entry->key), entry->value);
    map_free_lists(&boards);
}

static void compare_gpus(const struct judge *judge, const char *group, const struct vec *nodes)
{
    struct map models = {0};
    vec_each (const struct row *, node, nodes)
        row_each_child (gpu, node, KIND_GPU)
            if (row_text(gpu, GPU_MODEL))
                group_add(&models, row_text(gpu, GPU_MODEL), gpu);
    map_each (entry, &models)
        for (size_t i = 0; i < COUNT_OF(GPU_ASPECTS); i++)
            compare(judge, &GPU_ASPECTS[i], judge_printf(judge, "%s/%s", group, entry->key), entry->value);
    map_free_lists(&models);
}

/* Virtual machines of one name come in many sizes, and lose no parts. */
static bool is_size(const struct aspect *aspect)
{
    return aspect->hardware || aspect->field == NODE_NUMA_NODES;
}

static void judge_uniformity(const struct judge *judge)
{
    struct map groups = {0};
    nodes_group_alike(judge, true, &groups);
    map_each (entry, &groups) {
        const struct row *first = ((const struct vec *)entry->value)->items[0];
        bool identified = row_text(first, NODE_MODEL) || row_text(first, NODE_CPU_MODEL);
        for (size_t i = 0; identified && i < COUNT_OF(ASPECTS); i++)
            if (!is_size(&ASPECTS[i]) || !row_is(first, NODE_VIRTUAL, true))
                compare(judge, &ASPECTS[i], entry->key, entry->value);
        compare_firmware(judge, entry->key, entry->value);
        compare_gpus(judge, entry->key, entry->value);
    }
    map_free_lists(&groups);
}

const struct rule uniformity_rule = {
    .name = "uniformity",
    .help = "Nodes of the same hardware differ in their software, firmware or settings",
    .needs = NEEDS_PEERS,
    .linger_seconds = NODE_LINGER_SECONDS,
    .check_config = check_ignored,
    .evaluate = judge_uniformity,
};

static void judge_selinux(const struct judge *judge)
{
    struct map groups = {0};
    nodes_group_alike(judge, false, &groups);
    map_each (entry, &groups)
        compare(judge, &SELINUX, entry->key, entry->value);
    map_free_lists(&groups);
}

const struct rule selinux_rule = {
    .name = "selinux",
    .help = "The SELinux mode differs between nodes",
    .needs = NEEDS_PEERS,
    .linger_seconds = NODE_LINGER_SECONDS,
    .evaluate = judge_selinux,
};
