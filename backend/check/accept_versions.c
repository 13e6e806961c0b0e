/* A candidate's versions and parts against the config, or else against what most of the other nodes have. The
 * candidates have no vote, so that a rack which is wrong throughout fails. */
#include "check/accept.h"

#include "base/text.h"
#include "base/words.h"

#include <stdlib.h>
#include <string.h>

static const struct held_version {
    enum field field;
    /* In accept_expect and uniformity_ignore. */
    const char *name;
    /* It is compared only between rows that agree in this; FIELD_NONE for software, which goes with any. */
    enum field kind;
} versions[] = {
    {NODE_KERNEL, "kernel", FIELD_NONE},
    {NODE_OS, "os", FIELD_NONE},
    {NODE_RDMA_STACK, "rdma_stack", FIELD_NONE},
    {NODE_SELINUX, "selinux", FIELD_NONE},
    {NODE_KERNEL_OPTIONS, "kernel_options", NODE_MODEL},
    {NODE_BIOS, "bios", NODE_MODEL},
    {NODE_MICROCODE, "microcode", NODE_CPU_MODEL},
    {NODE_CPUS, "cpus", NODE_MODEL},
    {NODE_MEMORY_TOTAL, "memory_total_bytes", NODE_MODEL},
    {NODE_GOVERNOR, "governor", NODE_MODEL},
    {NODE_TURBO, "turbo", NODE_MODEL},
    {NODE_SMT, "smt", NODE_MODEL},
    {NODE_CSTATES, "cstates", NODE_MODEL},
    {NODE_ASPM, "aspm", NODE_MODEL},
    {NODE_HUGE_PAGES, "transparent_hugepages", NODE_MODEL},
    {NODE_NUMA_NODES, "numa_nodes", NODE_MODEL},
    {NODE_NUMA_BALANCING, "numa_balancing", NODE_MODEL},
    {NODE_CLOCK_SOURCE, "clock_source", NODE_MODEL},
    {NODE_GPU_COUNT, "gpus", NODE_MODEL},
    {HCA_PORT_RATE, "link_gbps", NODE_MODEL},
    {HCA_FIRMWARE, "firmware", HCA_BOARD},
    {GPU_DRIVER, "driver_version", GPU_VENDOR},
    {GPU_VBIOS, "vbios", GPU_MODEL},
    {GPU_ECC_MODE, "ecc_mode", GPU_MODEL},
    {GPU_POWER_LIMIT, "power_limit_watts", GPU_MODEL},
};

/* Of the active InfiniBand ports together. */
static double total_gbps(const struct row *node)
{
    double total = 0, gbps;

    row_each_child (hca, node, KIND_HCA)
        row_each_child (port, row_int(hca, HCA_VIRTUAL) ? NULL : hca, KIND_HCA_PORT)
            if (row_is(port, HCA_PORT_STATE, LINK_ACTIVE) && hca_port_layer(port) == LAYER_INFINIBAND &&
                row_real(port, HCA_PORT_RATE, &gbps))
                total += gbps;
    return total;
}

/* NULL if it is not known. For the caller to free. */
static char *value_of(const struct row *row, enum field field)
{
    if (field == HCA_PORT_RATE)
        return row_is(row, NODE_REACH, REACH_OK) ? mem_printf("%.0f", total_gbps(row)) : NULL;
    if (!row_known(row, field))
        return NULL;
    return schema_is_text(field) ? mem_strdup(row_text(row, field))
                                 : mem_printf("%lld", (long long)row_int(row, field));
}

/* Appends the node, or its cards or GPUs. */
static void list_rows(const struct row *node, const struct held_version *version, struct vec *rows)
{
    enum kind kind = field_table[version->field].kind;

    if (kind == KIND_HCA || kind == KIND_GPU)
        row_each_child (row, node, kind)
            vec_push(rows, row);
    else if (node)
        vec_push(rows, (void *)node);
}

/* Software goes by the machine's model where that has other nodes, and `any` asks for the others. */
static char *group_of(const struct row *row, const struct held_version *version, bool any)
{
    enum field kind = version->kind ? version->kind : any ? FIELD_NONE : NODE_MODEL;

    return mem_printf("%s\t%s", kind ? row_string(row, kind) : "any",
                      kind == NODE_MODEL ? row_string(row, NODE_CPU_MODEL) : "");
}

/* From a group to a map from each value to the list of its rows. Hosts outside the scheduler have no vote
 * where it has any nodes. */
static void count_votes(const struct acceptance *acceptance, const struct model *model,
                        const struct held_version *version, struct map *groups)
{
    struct vec rows = {0};

    model_each (node, model, KIND_NODE)
        if (!map_get(&acceptance->candidates, row_text(node, NODE_NAME)) && !row_int(node, NODE_LOCAL) &&
            row_state(node, NODE_BATCH_STATE) != VALUE_UNSUPPORTED)
            list_rows(node, version, &rows);
    vec_each (struct row *, row, &rows) {
        char *value = value_of(row, version->field);

        for (int any = 0; value && any <= !version->kind; any++) {
            char *group = group_of(row, version, any);

            if (!map_get(groups, group))
                map_put(groups, group, mem_new(1, sizeof(struct map)));
            vec_push(map_list(map_get(groups, group), value), row);
            free(group);
        }
        free(value);
    }
    vec_free(&rows);
}

static const char *usual_value(const struct map *groups, const struct row *row,
                               const struct held_version *version)
{
    const char *usual = NULL;
    size_t most = 0;

    for (int any = 0; !usual && any <= 1; any++) {
        char *group = group_of(row, version, any);
        const struct map *values = map_get(groups, group);

        free(group);
        for (const struct map_entry *entry = values ? values->first : NULL; entry; entry = entry->next) {
            if (((const struct vec *)entry->value)->count > most) {
                most = ((const struct vec *)entry->value)->count;
                usual = entry->key;
            }
        }
    }
    return usual;
}

/* The words are NAME=VALUE, and a name may come several times to allow each. Returns the first value, or
 * `value` if that is allowed. */
static const char *expected_value(const struct vec *words, const char *name, const char *value)
{
    const char *first = NULL;

    vec_each (const char *, word, words) {
        if (!text_starts_with(word, name) || word[strlen(name)] != '=')
            continue;
        if (text_equal(word + strlen(name) + 1, value))
            return value;
        first = first ? first : word + strlen(name) + 1;
    }
    return first;
}

/* Firmware and crash kernels reserve slightly different amounts of memory. */
static bool agrees(const struct held_version *version, const char *value, const char *wanted)
{
    if (version->field == NODE_MEMORY_TOTAL && value)
        return strtod(value, NULL) >= 0.985 * strtod(wanted, NULL);
    return text_equal(value, wanted);
}

/* Returns whether there was a value to compare with. */
static bool compare_node(struct candidate *candidate, const struct row *node,
                         const struct held_version *version, const struct map *groups,
                         const struct vec *expected)
{
    struct vec rows = {0};
    bool compared = false, differs = false;

    list_rows(row_is(node, NODE_REACH, REACH_OK) ? node : NULL, version, &rows);
    vec_each (const struct row *, row, &rows) {
        char *value = value_of(row, version->field);
        const char *configured = expected_value(expected, version->name, value);
        const char *wanted = configured ? configured : value ? usual_value(groups, row, version) : NULL;

        compared |= wanted != NULL;
        if (wanted && !differs && (differs = !agrees(version, value, wanted)))
            vec_push(&candidate->reasons,
                     mem_printf("%s is %s; %s %s", version->name, value ? value : "unknown",
                                configured ? "the config expects" : "the rest of the cluster has", wanted));
        free(value);
    }
    vec_free(&rows);
    return compared;
}

bool accept_compare_versions(const struct acceptance *acceptance, const struct config *config,
                             const struct model *model)
{
    struct vec expected = {0};
    bool any = false, voted = false;

    text_split_words(config->accept_expect ? config->accept_expect : "", &expected, &(struct error){0});
    for (const struct held_version *version = versions; version < versions + COUNT_OF(versions); version++) {
        struct map groups = {0};

        if (!list_has_word(config->uniformity_ignore, version->name) &&
            !list_has_word(config->uniformity_ignore, field_table[version->field].name))
            count_votes(acceptance, model, version, &groups);
        map_each (entry, &acceptance->candidates) {
            bool compared =
                compare_node(entry->value, model_node(model, entry->key), version, &groups, &expected);

            any |= compared;
            voted |= compared && groups.count && version->kind == NODE_MODEL;
        }
        map_each (entry, &groups)
            map_free_lists(entry->value);
        map_free(&groups, free);
    }
    map_each (entry, &acceptance->candidates)
        if (!voted)
            vec_push_copy(
                &((struct candidate *)entry->value)->remarks,
                any ? "not checked: its hardware against the cluster, since no other node is of its model"
                    : "not checked: its versions, since there is no other node and no accept_expect");
    vec_free_all(&expected);
    return voted;
}

bool accept_check_config(const struct config *config, struct error *error)
{
    struct vec words = {0}, names = {0};
    bool good = text_split_words(config->accept_expect ? config->accept_expect : "", &words, error);

    for (size_t i = 0; i < COUNT_OF(versions); i++)
        vec_push(&names, (void *)versions[i].name);
    vec_each (char *, word, &words) {
        const char *name = strsep(&word, "=");

        if (good && (!word || !vec_has_text(&names, name)))
            good = error_set(error,
                             "accept_expect: '%s' is not NAME=VALUE with a known name; the nearest is '%s'",
                             name, text_nearest(name, &names));
    }
    vec_free_all(&words);
    vec_free(&names);
    return good;
}
