/* Opening, closing, limiting and acknowledging findings, seen through the stale-session rule. */
#include "support/unit.h"

#include "model/update.h"
#include "rules/rules.h"

struct bench {
    struct config *config;
    struct rules *rules;
    struct model *model;
    int64_t elapsed_ms;
};

static void set_activity(struct bench *bench, const char *node, enum activity activity)
{
    struct row *session = update_row(bench->model, KIND_SESSION, KEY(.text = {node}, .number = {100}));

    update_int(row_parent(session), NODE_REACH, REACH_OK);
    update_text(session, SESSION_USER, "carol");
    update_text(session, SESSION_TTY, "pts/1");
    update_int(session, SESSION_INPUT_TIME,
               activity == ACTIVITY_STALE ? 1797000000000 : 1798000000000 + bench->elapsed_ms);
    update_int(session, SESSION_WORK_TIME, 1797000000000);
    update_real(session, SESSION_CPU, 0);
}

static struct row *judge_after(struct bench *bench, int64_t seconds)
{
    bench->elapsed_ms += 1000 * seconds;
    update_clock(bench->model, 1798000000000 + bench->elapsed_ms, bench->elapsed_ms);
    rules_run(bench->rules, bench->model, NULL);
    update_commit(bench->model);
    return model_first(bench->model, KIND_FINDING);
}

static struct bench bench_new(const char *config_text)
{
    struct bench bench = {.config = config_new(), .model = model_new()};
    struct error error;

    assert_true(config_read_text(bench.config, "test", config_text, &error));
    bench.rules = rules_new(bench.config, 0, &error);
    assert_non_null(bench.rules);
    set_activity(&bench, "login1", ACTIVITY_STALE);
    return bench;
}

static void bench_free(struct bench *bench)
{
    rules_free(bench->rules);
    model_free(bench->model);
    config_free(bench->config);
}

static void a_finding_opens_once_and_leaves_two_events(void **state UNUSED)
{
    struct bench bench = bench_new("");
    const struct row *finding = judge_after(&bench, 2), *node = model_node(bench.model, "login1");

    assert_string_equal(row_text(finding, FINDING_RULE), "stale-session");
    assert_ptr_equal(judge_after(&bench, 2), finding);
    assert_true(row_is(node, NODE_SEVERITY, SEVERITY_WATCH));
    set_activity(&bench, "login1", ACTIVITY_ACTIVE);
    assert_null(judge_after(&bench, 600));
    assert_true(row_is(node, NODE_SEVERITY, SEVERITY_OK));
    const struct row *opened = model_first(bench.model, KIND_EVENT);

    assert_int_equal(model_count(bench.model, KIND_EVENT), 2);
    assert_true(row_is(opened, EVENT_TYPE, EVENT_OPENED) &&
                row_is(row_next(opened), EVENT_TYPE, EVENT_CLOSED));
    bench_free(&bench);
}

static void a_rule_can_be_turned_off_limited_or_given_a_severity(void **state UNUSED)
{
    static const struct {
        const char *config;
        enum severity severity;
    } cases[] = {
        {"[rule stale-session]\nenabled = no", SEVERITY_OK},
        {"[rule stale-session]\nnodes = node[1-9]", SEVERITY_OK},
        {"[rule stale-session]\nexclude = login1.site", SEVERITY_OK},
        {"[rule stale-session]\nnodes = login[1-2]\nseverity = Critical", SEVERITY_CRITICAL},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bench bench = bench_new(cases[i].config);

        assert_int_equal(row_int(judge_after(&bench, 2), FINDING_SEVERITY), cases[i].severity);
        bench_free(&bench);
    }
}

static void an_acknowledgement_holds_until_it_ends_and_not_for_a_worse_finding(void **state UNUSED)
{
    struct bench bench = bench_new("[rule stale-session]\nseverity = warning");
    const struct row *finding = judge_after(&bench, 2);
    struct row *ack =
        update_row(bench.model, KIND_ACK, KEY(.text = {"stale-session", row_text(finding, FINDING_SUBJECT)}));

    update_int(ack, ACK_UNTIL, model_time_ms(bench.model) + 60000);
    update_int(ack, ACK_SEVERITY, SEVERITY_WATCH);
    assert_false(row_known(judge_after(&bench, 2), FINDING_ACKED_UNTIL));
    update_int(ack, ACK_SEVERITY, SEVERITY_WARNING);
    assert_true(row_known(judge_after(&bench, 2), FINDING_ACKED_UNTIL));
    assert_true(row_is(model_node(bench.model, "login1"), NODE_SEVERITY, LEVEL_ACKNOWLEDGED));
    assert_false(row_known(judge_after(&bench, 60), FINDING_ACKED_UNTIL));
    bench_free(&bench);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_finding_opens_once_and_leaves_two_events),
        cmocka_unit_test(a_rule_can_be_turned_off_limited_or_given_a_severity),
        cmocka_unit_test(an_acknowledgement_holds_until_it_ends_and_not_for_a_worse_finding),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
