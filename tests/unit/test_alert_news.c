/* What an alert tells, sample by sample. */
#include "support/unit.h"

#include "base/buf.h"
#include "base/units.h"
#include "engine/alerts/news.h"
#include "model/update.h"

#include <stdlib.h>

static struct model *model;
static struct news news;
static int64_t now_ms;
/* Each message so far: "+where:change" for what opened and "-where" for what closed, then a semicolon. */
static struct buf told;

static int set_up(void **state UNUSED)
{
    model = model_new();
    news = (struct news){SEVERITY_WARNING, .after_ms = 30000};
    now_ms = 0;
    return 0;
}

static int tear_down(void **state UNUSED)
{
    news_free(&news);
    model_free(model);
    buf_free(&told);
    return 0;
}

static struct row *open_finding(const char *subject, const char *hosts, enum severity severity)
{
    struct row *finding =
        update_row(model, KIND_FINDING, KEY(.text = {"rule"}, .number = {map_hash_text(0, subject) >> 1}));

    update_text(finding, FINDING_SUBJECT, subject);
    update_text(finding, FINDING_NODES, hosts);
    update_text(finding, FINDING_WHERE, hosts);
    update_int(finding, FINDING_SEVERITY, severity);
    return finding;
}

/* Returns what was told meanwhile. */
static const char *pass(int seconds)
{
    buf_truncate(&told, 0);
    for (; seconds > 0; seconds -= 2) {
        now_ms += 2000;
        update_clock(model, now_ms, now_ms);
        update_commit(model);
        json_t *message = news_take(&news, model), *finding;
        size_t i;

        json_array_foreach (json_object_get(message, "opened"), i, finding)
            buf_printf(&told, "+%s:%s", json_string_value(json_object_get(finding, "where")),
                       json_string_value(json_object_get(finding, "change")));
        json_array_foreach (json_object_get(message, "closed"), i, finding)
            buf_printf(&told, "-%s", json_string_value(json_object_get(finding, "where")));
        buf_puts(&told, message ? ";" : "");
        json_decref(message);
    }
    return buf_text(&told);
}

static void a_fault_opens_gets_worse_and_closes(void **state UNUSED)
{
    struct row *finding = open_finding("a", "n1", SEVERITY_WATCH);

    assert_string_equal(pass(600), "");
    open_finding("a", "n1", SEVERITY_WARNING);
    assert_string_equal(pass(28), "");
    assert_string_equal(pass(600), "+n1:opened;");
    open_finding("a", "n1", SEVERITY_CRITICAL);
    assert_string_equal(pass(600), "+n1:worse;");
    open_finding("a", "n1", SEVERITY_WATCH);
    assert_string_equal(pass(600), "");
    update_remove(finding);
    assert_string_equal(pass(600), "-n1;");
}

static void a_blip_is_nothing_and_a_flapping_fault_is_one_alert(void **state UNUSED)
{
    struct buf all = {0};

    for (int flap = 0; flap < 50; flap++) {
        struct row *finding = open_finding("a", "n1", SEVERITY_CRITICAL);

        buf_puts(&all, pass(10));
        update_remove(finding);
        buf_puts(&all, pass(flap ? 40 : 600));
        assert_true(flap || !all.length);
    }
    assert_string_equal(all.data, "+n1:opened;");
    buf_free(&all);
}

static void a_slow_flap_is_told_twice_at_most(void **state UNUSED)
{
    struct buf all = {0};

    for (int flap = 0; flap < 20; flap++) {
        struct row *finding = open_finding("a", "n1", SEVERITY_CRITICAL);

        buf_puts(&all, pass(120));
        update_remove(finding);
        buf_puts(&all, pass(120));
    }
    assert_string_equal(all.data, "+n1:opened;-n1;+n1:opened;");
    buf_free(&all);
}

static void folding_repeats_nothing_and_hides_nothing(void **state UNUSED)
{
    struct row *first = open_finding("n1", "n1", SEVERITY_CRITICAL);

    pass(10);
    struct row *second = open_finding("n2", "n2", SEVERITY_CRITICAL);
    assert_string_equal(pass(600), "+n1:opened+n2:opened;");
    update_remove(first);
    update_remove(second);
    struct row *folded = open_finding("silent", "n[1-3]", SEVERITY_CRITICAL);
    assert_string_equal(pass(600), "+n[1-3]:spread;");
    update_remove(folded);
    open_finding("timeout", "n[1-3]", SEVERITY_CRITICAL);
    assert_string_equal(pass(600), "");
    open_finding("timeout", "n[1-2]", SEVERITY_CRITICAL);
    assert_string_equal(pass(600), "");
    open_finding("timeout", "n[1-3]", SEVERITY_CRITICAL);
    assert_string_equal(pass(600), "+n[1-3]:spread;");
}

static void another_fault_of_one_rule_and_host_is_news(void **state UNUSED)
{
    struct row *first = open_finding("a", "n1", SEVERITY_CRITICAL);

    pass(600);
    update_remove(first);
    open_finding("b", "n1", SEVERITY_CRITICAL);
    assert_contains(pass(600), "+n1:opened");
}

static void a_restart_repeats_nothing_and_a_lost_node_closes_nothing(void **state UNUSED)
{
    struct row *finding = open_finding("a", "n1", SEVERITY_CRITICAL),
               *node = update_row(model, KIND_NODE, KEY(.text = {"n1"}));

    pass(600);
    json_t *saved = news_save(&news);
    news_free(&news);
    news = (struct news){SEVERITY_WARNING, .after_ms = 30000};
    news_load(&news, saved);
    json_decref(saved);
    assert_string_equal(pass(600), "");
    update_remove(finding);
    update_int(node, NODE_REACH, REACH_SILENT);
    assert_string_equal(pass(600), "");
    update_int(node, NODE_REACH, REACH_OK);
    assert_string_equal(pass(600), "-n1;");
}

static void a_drain_quiets_unless_it_is_the_health_checks(void **state UNUSED)
{
    struct row *node = update_row(model, KIND_NODE, KEY(.text = {"n1"}));

    update_int(node, NODE_BATCH_STATE, BATCH_DRAINED);
    open_finding("a", "n1", SEVERITY_CRITICAL);
    assert_string_equal(pass(600), "");
    update_text(node, NODE_BATCH_REASON, "fabtop-check: errors (by rule)");
    assert_string_equal(pass(600), "+n1:opened;");
}

static void an_end_is_read_as_people_write_it(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"90m", "2026-12-29T13:30"},
        {"17:00", "2026-12-29T17:00"},
        {"08:15", "2026-12-30T08:15"},
        {"friday", "2027-01-01T09:00"},
        {"TUE", "2027-01-05T09:00"},
        {"Fri 17:30", "2027-01-01T17:30"},
        {"tomorrow", "2026-12-30T09:00"},
        {"2027-01-15", "2027-01-15T09:00"},
        {"2027-01-15 06:00", "2027-01-15T06:00"},
        {"2027-02-30", NULL},
        {"fridays", NULL},
        {"", NULL},
    };
    int64_t noon_ms, end_ms;
    struct error error;

    setenv("TZ", "UTC", 1);
    assert_true(units_parse_time("2026-12-29T12:00:00Z", 0, &noon_ms, &error));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(units_parse_end(cases[i][0], noon_ms, &end_ms, &error), cases[i][1] != NULL);
        if (cases[i][1])
            assert_contains(units_time(end_ms).text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_fault_opens_gets_worse_and_closes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_blip_is_nothing_and_a_flapping_fault_is_one_alert, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_slow_flap_is_told_twice_at_most, set_up, tear_down),
        cmocka_unit_test_setup_teardown(folding_repeats_nothing_and_hides_nothing, set_up, tear_down),
        cmocka_unit_test_setup_teardown(another_fault_of_one_rule_and_host_is_news, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_restart_repeats_nothing_and_a_lost_node_closes_nothing, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_drain_quiets_unless_it_is_the_health_checks, set_up, tear_down),
        cmocka_unit_test(an_end_is_read_as_people_write_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
