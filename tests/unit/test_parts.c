/* The memory of parts: two runs that share it, and the rule repeat-offender on a real cluster's year of
 * faults. */
#include "support/unit.h"

#include "base/text.h"
#include "base/units.h"
#include "model/findings.h"
#include "model/update.h"
#include "rules/rules.h"
#include "sources/parts/memory.h"

#include <jansson.h>
#include <stdlib.h>

enum {
    DAY_MS = 86400000,
    SERVERS = 400,
};

static const int64_t start_ms = 1800000000000;

static void add(struct parts_memory *memory, int64_t day, bool repair)
{
    parts_add(memory, &(struct part_entry){start_ms + day * DAY_MS, .repair = repair,
                                           .texts = {"node:n1", "n1", "", "", "n1"}});
    parts_settle(memory);
}

static void what_two_runs_have_seen_counts_once(void **state UNUSED)
{
    struct parts_memory one = {0}, other = {0};
    struct error error;

    add(&one, 1, false);
    add(&other, 2, false);
    add(&other, 3, true);
    add(&other, 4, false);
    for (int pass = 0; pass < 2; pass++)
        assert_true(parts_sync(&one, unit_path("parts"), true, &error) &&
                    parts_sync(&other, unit_path("parts"), true, &error));
    assert_int_equal(one.entries.count, 3);
    assert_int_equal(other.entries.count, 3);
    assert_int_equal(((struct part_entry *)other.entries.items[0])->time_ms, start_ms + DAY_MS);
    parts_free(&one);
    parts_free(&other);
}

static void the_oldest_make_room(void **state UNUSED)
{
    struct parts_memory memory = {0};

    for (int64_t i = 0; i < PARTS_ENTRY_LIMIT + 2; i++)
        parts_add(&memory, &(struct part_entry){start_ms + i,
                                                .texts = {units_guid((uint64_t)i).text, "", "", "", ""}});
    parts_settle(&memory);
    assert_int_equal(memory.entries.count, PARTS_ENTRY_LIMIT);
    assert_null(parts_last_at(&memory, units_guid(1).text));
    assert_non_null(parts_last_at(&memory, units_guid(2).text));
    parts_free(&memory);
}

struct trial {
    struct config *config;
    struct model *model;
    struct rules *rules;
    struct parts_memory memory;
};

static void sample(struct trial *trial, int64_t elapsed_ms)
{
    update_clock(trial->model, start_ms + elapsed_ms, elapsed_ms);
    rules_run(trial->rules, trial->model, NULL);
    parts_observe(&trial->memory, trial->model, trial->config);
    update_commit(trial->model);
}

static bool is_named(const struct trial *trial, const char *name)
{
    struct vec findings = {0};
    bool named = false;

    findings_on_node(trial->model, name, &findings);
    vec_each (const struct row *, finding, &findings)
        named |= text_equal(row_text(finding, FINDING_RULE), "repeat-offender");
    vec_free(&findings);
    return named;
}

static double day_of(const json_t *event)
{
    return json_number_value(json_object_get(event, "event_time"));
}

static bool is_fault(const json_t *event)
{
    return text_equal(json_string_value(json_object_get(event, "event_type")), "fault_start");
}

static bool fails_within_a_week(const json_t *trace, size_t next, const char *name, double day)
{
    for (const json_t *later; (later = json_array_get(trace, next)) && day_of(later) < day + 7; next++)
        if (is_fault(later) && text_equal(json_string_value(json_object_get(later, "node_id")), name))
            return true;
    return false;
}

/* Each fault is a DIMM's uncorrected error, and each end a repair. */
static void play(struct trial *trial, const json_t *event, size_t index)
{
    int64_t at_ms = (int64_t)(day_of(event) * DAY_MS) + 10 * (int64_t)index;
    struct row *dimm = update_row(trial->model, KIND_DIMM,
                                  KEY(.text = {json_string_value(json_object_get(event, "node_id")), "mc0"}));

    update_int(row_parent(dimm), NODE_REACH, REACH_OK);
    update_int(dimm, DIMM_UNCORRECTED, is_fault(event));
    if (!is_fault(event))
        parts_note_repair(&trial->memory, row_parent(dimm), "ann", "", start_ms + at_ms);
    sample(trial, at_ms);
}

/* Every midnight, each server in service is judged. The trace leaves out those that never failed. */
static void those_that_it_names_fail_again_far_more_often(void **state UNUSED)
{
    char *path = mem_printf("%s/health/history/fault-trace-400-servers.json",
                            getenv("FABTOP_REAL_DATA") ? getenv("FABTOP_REAL_DATA") : "");
    json_t *trace = json_load_file(path, 0, NULL);

    free(path);
    if (!trace)
        skip();

    struct trial trial = {config_new(), model_new(), .rules = NULL};
    size_t days[2] = {0}, failures[2] = {0}, next = 0;

    trial.rules = rules_new(trial.config, 0, &(struct error){0});
    for (size_t i = 0; i < json_array_size(trace); i++)
        update_row(
            trial.model, KIND_DIMM,
            KEY(.text = {json_string_value(json_object_get(json_array_get(trace, i), "node_id")), "mc0"}));
    for (int day = 1; next < json_array_size(trace); day++) {
        for (; next < json_array_size(trace) && day_of(json_array_get(trace, next)) < day; next++)
            play(&trial, json_array_get(trace, next), next);
        sample(&trial, (int64_t)day * DAY_MS + 10 * (int64_t)next - 1);
        days[0] += SERVERS - model_count(trial.model, KIND_DIMM);
        model_each (dimm, trial.model, KIND_DIMM) {
            const char *name = row_text(row_parent(dimm), NODE_NAME);

            if (row_int(dimm, DIMM_UNCORRECTED))
                continue;
            days[is_named(&trial, name)]++;
            failures[is_named(&trial, name)] += fails_within_a_week(trace, next, name, day);
        }
    }
    print_message("failed within a week: %zu of %zu named, %zu of %zu others\n", failures[1], days[1],
                  failures[0], days[0]);
    assert_in_range(days[1], 100, days[0] / 20);
    assert_true(failures[1] * days[0] > 2 * failures[0] * days[1]);
    json_decref(trace);
    parts_free(&trial.memory);
    rules_free(trial.rules);
    model_free(trial.model);
    config_free(trial.config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_two_runs_have_seen_counts_once),
        cmocka_unit_test(the_oldest_make_room),
        cmocka_unit_test(those_that_it_names_fail_again_far_more_often),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
