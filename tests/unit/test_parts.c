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
    DAY_MS = 86400000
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

static bool fails_within_a_month(const json_t *trace, size_t index)
{
    const json_t *event = json_array_get(trace, index), *later;
    double day = json_number_value(json_object_get(event, "event_time"));

    while ((later = json_array_get(trace, ++index)) &&
           json_number_value(json_object_get(later, "event_time")) < day + 30)
        if (json_equal(json_object_get(later, "node_id"), json_object_get(event, "node_id")) &&
            text_equal(json_string_value(json_object_get(later, "event_type")), "fault_start"))
            return true;
    return false;
}

/* Each fault is a DIMM's uncorrected error, and each end a repair. A node is judged as it returns to service.
 */
static void those_that_it_names_fail_again_far_more_often(void **state UNUSED)
{
    char *path = mem_printf("%s/health/history/fault-trace-400-servers.json",
                            getenv("FABTOP_REAL_DATA") ? getenv("FABTOP_REAL_DATA") : "");
    json_t *trace = json_load_file(path, 0, NULL);

    free(path);
    if (!trace)
        skip();

    struct trial trial = {config_new(), model_new(), .rules = NULL};
    size_t returns[2] = {0}, failures[2] = {0};

    trial.rules = rules_new(trial.config, 0, &(struct error){0});
    for (size_t i = 0; i < json_array_size(trace); i++) {
        const json_t *event = json_array_get(trace, i);
        const char *name = json_string_value(json_object_get(event, "node_id"));
        int64_t at_ms =
            (int64_t)(json_number_value(json_object_get(event, "event_time")) * DAY_MS) + 10 * (int64_t)i;
        bool starts = text_equal(json_string_value(json_object_get(event, "event_type")), "fault_start");
        struct row *dimm = update_row(trial.model, KIND_DIMM, KEY(.text = {name, "mc0"}));

        update_int(row_parent(dimm), NODE_REACH, REACH_OK);
        update_int(dimm, DIMM_UNCORRECTED, starts);
        if (!starts)
            parts_note_repair(&trial.memory, row_parent(dimm), "ann", "", start_ms + at_ms);
        sample(&trial, at_ms);
        if (starts)
            continue;
        sample(&trial, at_ms + 1);
        returns[is_named(&trial, name)]++;
        failures[is_named(&trial, name)] += fails_within_a_month(trace, i);
    }
    print_message("failed again within 30 days: %zu of %zu named, %zu of %zu others\n", failures[1],
                  returns[1], failures[0], returns[0]);
    assert_in_range(returns[1], 30, returns[0] / 3);
    assert_true(failures[1] * returns[0] > 2 * failures[0] * returns[1]);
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
