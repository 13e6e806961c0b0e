/* What happens only on a large cluster: floods of errors are folded, and samples are packed on a thread. */
#include "support/generated.h"
#include "support/unit.h"

#include "model/findings.h"
#include "model/update.h"
#include "record/player.h"
#include "record/recorder.h"
#include "rules/rules.h"
#include "sources/history/history.h"

#include <stdlib.h>

static const int64_t start_ms = 1800000000000;

struct run {
    struct config *config;
    struct model *model;
    struct rules *rules;
    struct history *history;
    int64_t samples;
};

/* Only the last port has errors at first, and then all have. */
static void judge(struct run *run, uint64_t errors, bool everywhere)
{
    int64_t elapsed_ms = ++run->samples * GENERATED_DELAY_MS;

    update_clock(run->model, start_ms + elapsed_ms, elapsed_ms);
    model_each (port, run->model, KIND_PORT) {
        update_counter(port, PORT_ERROR_CLOCK, (uint64_t)elapsed_ms * 1000, UINT64_MAX);
        update_counter(port, PORT_SYMBOL_ERRORS, everywhere || !row_next(port) ? errors : 0, UINT16_MAX);
    }
    history_observe(run->history, run->model);
    rules_run(run->rules, run->model, run->history);
    update_commit(run->model);
}

static void a_flood_of_errors_is_folded_and_no_port_is_called_well(void **state UNUSED)
{
    struct run run = {config_new(), .model = generated_cluster(360)};
    struct error error;
    size_t ports = model_count(run.model, KIND_PORT), own = 0;
    uint64_t errors = 0, known_id = 0;

    run.rules = rules_new(run.config, 0, &error);
    run.history = history_new(run.config);
    judge(&run, 0, false);
    judge(&run, 500, false);
    assert_int_equal(model_count(run.model, KIND_FINDING), 1);
    known_id = row_uint(model_first(run.model, KIND_FINDING), FINDING_ID);
    judge(&run, 1000, true);
    judge(&run, 1000, true);

    assert_int_equal(model_count(run.model, KIND_FINDING), 201);
    assert_int_equal(row_uint(model_first(run.model, KIND_FINDING), FINDING_ID), known_id);
    model_each (finding, run.model, KIND_FINDING) {
        own += row_known(finding, FINDING_GUID);
        errors += row_uint(finding, FINDING_ERRORS);
        if (!row_known(finding, FINDING_GUID))
            assert_string_equal(row_text(finding, FINDING_MESSAGE), "symbol errors on 1,960 more ports");
    }
    assert_int_equal(own, 200);
    assert_int_equal(errors, 1000 * ports);
    model_each (port, run.model, KIND_PORT) {
        struct vec findings = {0};

        findings_on_link(port, &findings);
        assert_true(findings.count > 0 && row_is(port, PORT_SEVERITY, SEVERITY_CRITICAL));
        vec_free(&findings);
    }
    model_each (node, run.model, KIND_NODE)
        assert_int_equal(row_int(node, NODE_SEVERITY), SEVERITY_CRITICAL);

    run.samples += 8 * 86400000 / GENERATED_DELAY_MS;
    judge(&run, 1000, true);
    assert_int_equal(model_count(run.model, KIND_FINDING), 0);
    model_each (port, run.model, KIND_PORT)
        assert_int_equal(row_int(port, PORT_SEVERITY), SEVERITY_OK);
    history_free(run.history);
    rules_free(run.rules);
    model_free(run.model);
    config_free(run.config);
}

static void count_frame(void *count)
{
    ++*(int *)count;
}

/* The model changes while each is packed, and the loop turns only after the last. */
static void samples_that_a_thread_packs_are_as_they_were_committed(void **state UNUSED)
{
    enum {
        SAMPLES = 3
    };
    struct config *config = config_new();
    struct model *model = generated_cluster(3000);
    struct error error;
    struct recorder *recorder = recorder_new(model, config, NULL, true, &error);
    uint64_t totals[SAMPLES] = {0};
    int late = 0;
    uv_loop_t loop;

    uv_loop_init(&loop);
    recorder_use_thread(recorder, &loop, count_frame, &late);
    for (unsigned i = 0; i < SAMPLES; i++) {
        generated_sample(model, i + 1);
        update_remove(model_first(model, KIND_DEVICE));
        model_each (node, model, KIND_NODE)
            update_printf(node, NODE_KERNEL, "%u", i);
        update_clock(model, start_ms + i, i + 1);
        update_commit(model);
        model_each (port, model, KIND_PORT)
            totals[i] += row_uint(port, PORT_XMIT_DATA) * row_uint(port, PORT_GUID);
        recorder_take(recorder);
    }
    generated_sample(model, SAMPLES + 1);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(late, 1);

    struct player *player = player_of_ring(recorder_ring(recorder), &error);

    for (unsigned i = SAMPLES; i-- > 0; player_step(player, -1)) {
        model_each (port, player_model(player), KIND_PORT)
            totals[i] -= row_uint(port, PORT_XMIT_DATA) * row_uint(port, PORT_GUID);
        assert_int_equal(totals[i], 0);
        model_each (node, player_model(player), KIND_NODE)
            assert_int_equal(strtoul(row_text(node, NODE_KERNEL), NULL, 10), i);
    }
    player_free(player);
    assert_true(recorder_free(recorder, &error));
    assert_int_equal(uv_loop_close(&loop), 0);
    model_free(model);
    config_free(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_flood_of_errors_is_folded_and_no_port_is_called_well),
        cmocka_unit_test(samples_that_a_thread_packs_are_as_they_were_committed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
