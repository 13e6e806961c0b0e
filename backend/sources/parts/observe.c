/* Between the model and the memory of parts: findings go in, and the past of their parts comes out. */
#include "sources/parts/memory.h"

#include "base/text.h"
#include "model/parts.h"
#include "model/subject.h"
#include "model/subnets.h"
#include "model/update.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* A fault that is back sooner, with no reboot or repair between, had not ended. */
    RETURN_MS = 3600000,
    /* A finding outlasts its repair by the time that its rule lingers. */
    LINK_LINGER_MS = 3000,
    NODE_LINGER_MS = 8000,
    /* More faults at once have a common cause, and say nothing of their parts. */
    MOST_NEW_FAULTS = 50,
    MOST_FINDINGS_TOLD = 100,
    LATEST_SHOWN = 500,
    MOST_SHOWN = 2000,
    SHOW_EVERY_MS = 600000,
};

static const int64_t YEAR_MS = INT64_C(366) * 86400000;

static const struct row *node_of(const struct row *row)
{
    return row_kind(row) == KIND_PORT ? model_node(row_model(row), port_link_host(row)) : subject_node(row);
}

/* A link's faults are its cable's, whatever its host does. */
static uint64_t boot_of(const struct row *row)
{
    return row_kind(row) == KIND_PORT ? 0 : row_uint(node_of(row), NODE_BOOT_ID);
}

static void add_entry(struct parts_memory *memory, const struct row *row, struct part_entry entry)
{
    const char *host = row_kind(row) == KIND_PORT ? port_link_host(row) : row_text(node_of(row), NODE_NAME);

    entry.boot_id = boot_of(row);
    entry.texts[PART_LIST] = parts_of(row);
    entry.texts[PART_WHERE] = parts_where(row);
    entry.texts[PART_NODE] = (char *)(host ? host : "");
    parts_add(memory, &entry);
    memory->unsaved = true;
    free(entry.texts[PART_LIST]);
    free(entry.texts[PART_WHERE]);
}

void parts_note_repair(struct parts_memory *memory, const struct row *row, const char *user, const char *note,
                       int64_t now_ms)
{
    add_entry(memory, row,
              (struct part_entry){now_ms, .repair = true,
                                  .texts = {[PART_MESSAGE] = (char *)note, [PART_USER] = (char *)user}});
}

static bool is_new_fault(const struct part_entry *last, const struct row *row, int64_t seen_ms,
                         int64_t now_ms)
{
    if (last && last->repair)
        return now_ms > last->time_ms &&
               (seen_ms > last->time_ms ||
                now_ms - last->time_ms > (row_kind(row) == KIND_PORT ? LINK_LINGER_MS : NODE_LINGER_MS));
    return !last || (boot_of(row) && boot_of(row) != last->boot_id) ||
           (last->ended_ms && seen_ms - last->ended_ms > RETURN_MS);
}

/* A cable's serial number may be read later than its fault is seen. */
static void note_fault(struct parts_memory *memory, const struct row *finding, const struct row *row,
                       struct map *faulty)
{
    char *parts = parts_of(row), *place = mem_strndup(parts, strcspn(parts, ","));
    struct part_entry *last = parts_last_at(memory, parts);
    int64_t now_ms = model_time_ms(row_model(row)), *seen_ms = map_remove(&memory->faulty, place);

    if (!map_get(faulty, place)) {
        if (!seen_ms)
            *(seen_ms = mem_new(1, sizeof(*seen_ms))) = now_ms;
        map_put(faulty, place, seen_ms);
        if (is_new_fault(last, row, *seen_ms, now_ms)) {
            add_entry(
                memory, row,
                (struct part_entry){
                    now_ms,
                    .texts = {
                        [PART_MESSAGE] = (char *)row_string(finding, FINDING_MESSAGE), [PART_USER] = ""}});
        } else if (!last->repair && strlen(parts) > strlen(last->texts[PART_LIST]) &&
                   text_starts_with(parts, last->texts[PART_LIST]) && strlen(parts) <= PARTS_TEXT_LIMIT) {
            mem_replace(&last->texts[PART_LIST], parts);
            memory->unsaved = memory->unshown = true;
        }
    }
    free(place);
    free(parts);
}

/* Only what is being watched can be seen to be well. */
static bool is_watched(const struct model *model, const struct part_entry *entry)
{
    if (text_starts_with(entry->texts[PART_LIST], "port:"))
        return !subnet_unsurveyed(model);
    return row_is(model_node(model, entry->texts[PART_NODE]), NODE_REACH, REACH_OK);
}

static void note_endings(struct parts_memory *memory, const struct model *model)
{
    vec_each (struct part_entry *, entry, &memory->entries) {
        if (entry->repair || entry->ended_ms || !is_watched(model, entry))
            continue;

        char *place = mem_strndup(entry->texts[PART_LIST], strcspn(entry->texts[PART_LIST], ","));

        if (!map_get(&memory->faulty, place)) {
            entry->ended_ms = model_time_ms(model);
            memory->unsaved = true;
        }
        free(place);
    }
}

static bool bears_on(const struct part_entry *entry, const struct map *wanted)
{
    char *parts = mem_strdup(entry->texts[PART_LIST]), *rest = parts;
    bool found = map_get(wanted, entry->texts[PART_NODE]);

    for (const char *part; !found && (part = strsep(&rest, ","));)
        found = map_get(wanted, part);
    free(parts);
    return found;
}

static void show_entry(struct model *model, const struct part_entry *entry)
{
    struct row *row =
        update_row(model, KIND_PAST,
                   KEY(.number = {(uint64_t)entry->time_ms,
                                  map_hash_text(entry->repair, entry->texts[PART_LIST]) >> 40}));

    update_int(row, PAST_REPAIR, entry->repair);
    update_text(row, PAST_PARTS, entry->texts[PART_LIST]);
    for (unsigned i = PART_WHERE; i < PART_TEXTS; i++)
        update_text(row, PAST_WHERE + i - PART_WHERE, *entry->texts[i] ? entry->texts[i] : NULL);
}

/* Several findings at once, on a node's GPUs and bus, are one fault of the node. */
void parts_count_for_nodes(const struct parts_memory *memory, struct model *model,
                           const struct config *config)
{
    int64_t since_ms = model_time_ms(model) - (int64_t)(1000 * config->repeat_window);
    struct map last_faults = {0};

    model_each (node, model, KIND_NODE) {
        update_state(node, NODE_FAULTS, VALUE_UNKNOWN);
        update_state(node, NODE_REPAIRS, VALUE_UNKNOWN);
    }
    vec_each (struct part_entry *, entry, &memory->entries) {
        struct row *node = entry->time_ms >= since_ms ? model_node(model, entry->texts[PART_NODE]) : NULL;
        enum field count = entry->repair ? NODE_REPAIRS : NODE_FAULTS;
        const struct part_entry *last = node ? map_put(&last_faults, entry->texts[PART_NODE], entry) : NULL;

        if (node && !(last && last->repair == entry->repair && entry->time_ms - last->time_ms < RETURN_MS &&
                      (last->boot_id == entry->boot_id || !last->boot_id != !entry->boot_id)))
            update_int(node, count, row_int(node, count) + 1);
    }
    map_free(&last_faults, NULL);
}

static void show_past(struct parts_memory *memory, struct model *model, const struct map *wanted)
{
    size_t count = memory->entries.count, shown = 0;

    update_state(model_cluster(model), CLUSTER_PAST_SINCE, VALUE_UNKNOWN);
    update_mark(model, NULL, KIND_PAST);
    for (size_t back = 0; back < count && shown < MOST_SHOWN; back++) {
        const struct part_entry *entry = memory->entries.items[count - 1 - back];

        if (entry->time_ms < model_time_ms(model) - YEAR_MS)
            break;
        if (back == LATEST_SHOWN)
            update_int(model_cluster(model), CLUSTER_PAST_SINCE, entry->time_ms);
        if (back < LATEST_SHOWN || bears_on(entry, wanted)) {
            show_entry(model, entry);
            shown++;
        }
    }
    update_sweep(model, NULL, KIND_PAST);
}

static void want_parts(struct map *wanted, const struct row *row)
{
    char *parts = parts_of(row), *rest = parts;

    for (const char *part; (part = strsep(&rest, ","));)
        map_put(wanted, part, wanted);
    if (row_kind(row) == KIND_NODE)
        map_put(wanted, row_text(row, NODE_NAME), wanted);
    free(parts);
}

static void tell_findings(struct parts_memory *memory, struct model *model, const struct vec *findings)
{
    struct map wanted = {0};

    for (size_t i = 0; i < findings->count && i < MOST_FINDINGS_TOLD; i++)
        want_parts(&wanted, finding_hardware(findings->items[i]));
    model_each (node, model, KIND_NODE)
        if (row_int(node, NODE_FAULTS) > 1)
            want_parts(&wanted, node);
    show_past(memory, model, &wanted);
    for (size_t i = 0; i < findings->count && i < MOST_FINDINGS_TOLD; i++) {
        struct buf past = {0};

        parts_describe_past(finding_hardware(findings->items[i]),
                            row_int(findings->items[i], FINDING_SEVERITY) >= SEVERITY_WARNING, &past);
        update_text(findings->items[i], FINDING_PAST, past.data);
        buf_free(&past);
    }
    map_free(&wanted, NULL);
}

void parts_observe(struct parts_memory *memory, struct model *model, const struct config *config)
{
    int64_t now_ms = model_time_ms(model);
    uint64_t mark = model_count(model, KIND_NODE);
    struct vec findings = {0};
    struct map faulty = {0};
    size_t opened = 0;

    model_each (finding, model, KIND_FINDING) {
        if (!finding_hardware(finding))
            continue;
        vec_push(&findings, finding);
        mark = map_hash_number(mark, row_uint(finding, FINDING_ID) * 4 + row_uint(finding, FINDING_SEVERITY));
        opened += row_int(finding, FINDING_SEVERITY) >= SEVERITY_WARNING;
    }
    if (opened <= memory->faulty.count + MOST_NEW_FAULTS * (memory->shown_ms ? 1U : 10U)) {
        vec_each (const struct row *, finding, &findings)
            if (row_int(finding, FINDING_SEVERITY) >= SEVERITY_WARNING)
                note_fault(memory, finding, finding_hardware(finding), &faulty);
        map_free(&memory->faulty, free);
        memory->faulty = faulty;
        if (mark != memory->shown_for)
            note_endings(memory, model);
    }
    parts_settle(memory);
    if (memory->unshown || mark != memory->shown_for || llabs(now_ms - memory->shown_ms) > SHOW_EVERY_MS) {
        parts_count_for_nodes(memory, model, config);
        tell_findings(memory, model, &findings);
        memory->unshown = false;
        memory->shown_for = mark;
        memory->shown_ms = now_ms;
    }
    vec_free(&findings);
}
