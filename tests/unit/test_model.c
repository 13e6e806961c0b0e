#include "support/unit.h"

#include "base/text.h"
#include "export/json.h"
#include "model/phrase.h"
#include "model/trend.h"
#include "model/update.h"
#include "report.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static int set_up(void **state)
{
    *state = model_new();
    return 0;
}

static int tear_down(void **state)
{
    model_free(*state);
    return 0;
}

static void the_table_of_metrics_is_well_formed(void **state UNUSED)
{
    for (enum kind kind = KIND_NONE + 1; kind < KIND_COUNT; kind++) {
        bool in_key = true;

        assert_true(kind_table[kind].parent < kind);
        for (const enum field *field = schema_fields(kind); *field; field++) {
            const struct field_spec *spec = &field_table[*field];

            assert_true(in_key || !spec->key);
            in_key = spec->key;
            assert_int_equal(schema_find_field(kind, spec->name), *field);
            assert_int_equal(spec->type == TYPE_CHOICE, spec->choices != NULL);
        }
    }
}

static void rows_keep_natural_order_and_go_with_their_parent(void **state)
{
    struct buf order = {0};

    update_row(*state, KIND_SOCKET, KEY(.text = {"n10"}, .number = {1}));
    update_row(*state, KIND_SOCKET, KEY(.text = {"n10"}, .number = {0}));
    update_row(*state, KIND_HCA_PORT, KEY(.text = {"n2", "mlx5_0"}, .number = {1}));
    model_each (node, *state, KIND_NODE) {
        buf_printf(&order, "%s:", row_text(node, NODE_NAME));
        row_each_child (socket, node, KIND_SOCKET)
            buf_printf(&order, "%d,", (int)row_int(socket, SOCKET_ID));
        update_remove(node);
    }
    assert_string_equal(order.data, "n2:n10:0,1,");
    assert_int_equal(model_count(*state, KIND_SOCKET) + model_count(*state, KIND_HCA_PORT), 0);
    buf_free(&order);
}

static void text_from_the_cluster_is_cleaned_and_cannot_forge_a_mark(void **state)
{
    struct row *job = update_row(*state, KIND_JOB, KEY(.text = {"7\033"}));
    struct row *event = update_event(*state, EVENT_STATE, SEVERITY_OK, NULL, P_HOST " said \033[2J", "n1");

    assert_ptr_equal(update_row(*state, KIND_JOB, KEY(.text = {"7\033"})), job);
    update_printf(job, JOB_NAME, P_USER, "root");
    assert_string_equal(row_text(job, JOB_ID), "7?");
    assert_string_equal(row_phrase(job, JOB_NAME), "?root?");
    assert_string_equal(row_text(event, EVENT_MESSAGE), "n1 said ?[2J");
    assert_string_equal(row_phrase(event, EVENT_MESSAGE), "\020n1\030 said ?[2J");
}

static void read_errors(struct row *port, uint64_t second, uint64_t value)
{
    update_counter(port, PORT_ERROR_CLOCK, second * 1000000, UINT64_MAX);
    update_counter(port, PORT_SYMBOL_ERRORS, value, 65535);
}

/* A rate below zero stands for none. */
static void commit_expecting(struct model *model, struct row *port, enum counter_state state, double rate)
{
    double seen = -1;

    update_commit(model);
    row_rate(port, PORT_SYMBOL_ERRORS, &seen);
    assert_int_equal(row_counter_state(port, PORT_SYMBOL_ERRORS), state);
    assert_true(seen == rate);
}

static void a_counter_tells_old_new_reset_and_saturated_apart(void **state)
{
    struct row *port = update_row(*state, KIND_PORT, KEY(.number = {1, 1}));

    commit_expecting(*state, port, COUNTER_UNKNOWN, -1);
    read_errors(port, 0, 5000);
    commit_expecting(*state, port, COUNTER_BASELINE, -1);
    read_errors(port, 2, 5620);
    commit_expecting(*state, port, COUNTER_COUNTING, 310);
    read_errors(port, 3, 5620);
    read_errors(port, 6, 5660);
    commit_expecting(*state, port, COUNTER_COUNTING, 10);
    update_stale(port);
    commit_expecting(*state, port, COUNTER_UNANSWERED, -1);
    read_errors(port, 16, 5670);
    commit_expecting(*state, port, COUNTER_COUNTING, 1);
    read_errors(port, 17, 3);
    read_errors(port, 18, 9);
    commit_expecting(*state, port, COUNTER_RESET, -1);
    read_errors(port, 19, 65535);
    commit_expecting(*state, port, COUNTER_SATURATED, 65526);
    read_errors(port, 20, 65535);
    commit_expecting(*state, port, COUNTER_SATURATED, -1);
}

static void json_gives_null_for_what_is_unknown_or_out_of_date(void **state)
{
    struct row *socket = update_row(*state, KIND_SOCKET, KEY(.text = {"n1"}, .number = {0}));
    struct buf text = {0};
    int cpus = 0;

    update_int(socket, SOCKET_MHZ_MEAN, 2501);
    update_stale(row_parent(socket));
    update_int(socket, SOCKET_CPUS, 6);
    json_write_model(*state, &text);
    json_t *root = json_loads(text.data, JSON_REJECT_DUPLICATES, NULL);

    assert_int_equal(json_unpack(root, "{s:n s:[{s:n s:[{s:i s:n s:n}]}] s:[!]}", "sweep", "nodes",
                                 "scheduler", "sockets", "cpus", &cpus, "mhz_mean", "mhz_max", "ports"),
                     0);
    assert_int_equal(cpus, 6);
    assert_int_equal(row_int(socket, SOCKET_MHZ_MEAN), 2501);
    json_decref(root);
    buf_free(&text);
}

static void a_trend_keeps_the_peak_of_each_bucket(void **state)
{
    struct row *cluster = model_cluster(*state);

    trend_add(cluster, CLUSTER_ERROR_TREND, 9);
    trend_add(cluster, CLUSTER_ERROR_TREND, 3);
    update_clock(*state, 0, 2 * TREND_BUCKET_SECONDS * 1000);
    trend_add(cluster, CLUSTER_ERROR_TREND, trend_level_of_rate(0));
    assert_int_equal(row_uint(cluster, CLUSTER_ERROR_TREND), 0x901);
    assert_int_equal(trend_level(0x901, TREND_BUCKETS - 3), 9);
}

static void a_burst_of_events_lasts_for_its_sample(void **state)
{
    for (int i = 0; i < UPDATE_EVENT_LIMIT + 5; i++)
        update_event(*state, EVENT_STATE, SEVERITY_OK, NULL, "%d", i);
    update_commit(*state);
    assert_int_equal(model_count(*state, KIND_EVENT), UPDATE_EVENT_LIMIT + 5);
    update_commit(*state);
    assert_string_equal(row_text(model_first(*state, KIND_EVENT), EVENT_MESSAGE), "5");
}

static void a_sample_with_no_new_reading_gains_nothing_and_keeps_the_rate(void **state UNUSED)
{
    struct model *model = model_new();
    struct row *port = update_row(model, KIND_PORT, KEY(.number = {1, 1}));
    uint64_t delta, sum = 0;
    double rate;

    for (uint64_t sample = 0; sample <= 9; sample++) {
        if (sample % 3 == 0) {
            update_counter(port, PORT_ERROR_CLOCK, sample * 1000000, UINT64_MAX);
            update_counter(port, PORT_SYMBOL_ERRORS, 500 + 10 * sample, 65535);
        }
        update_commit(model);
        assert_int_equal(row_delta(port, PORT_SYMBOL_ERRORS, &delta), sample >= 3);
        if (sample < 3)
            continue;
        sum += delta;
        assert_int_equal(500 + sum, row_uint(port, PORT_SYMBOL_ERRORS));
        assert_true(row_rate(port, PORT_SYMBOL_ERRORS, &rate));
        assert_int_equal((int)rate, 10);
    }
    model_free(model);
}

static void wild_times_can_be_subtracted(void **state UNUSED)
{
    struct model *model = model_new();
    struct row *event = update_event(model, EVENT_STATE, SEVERITY_OK, NULL, "wild");

    update_int(model_cluster(model), CLUSTER_TIME, INT64_MAX);
    update_int(event, EVENT_TIME, INT64_MIN);
    assert_int_equal(model_time_ms(model) - row_int(event, EVENT_TIME), INT64_C(1) << 49);
    model_free(model);
}

static void the_report_says_why_a_critical_finding_comes_last(void **state UNUSED)
{
    struct model *model = model_new();
    struct row *finding = update_row(model, KIND_FINDING, KEY(.text = {"link-down"}, .number = {1}));
    struct buf text = {0};

    update_text(finding, FINDING_MESSAGE, "it is down");
    update_int(finding, FINDING_ACKED_UNTIL, 1000);
    report_write(model, &text);
    assert_contains(text.data, "it is down (acknowledged)");
    buf_free(&text);
    model_free(model);
}

enum {
    TRACKED_PORTS = 300
};

/* What a port should hold, kept the plain way. */
struct expected_port {
    struct row *row;
    uint64_t lid, errors;
};

static void change_port(struct model *model, struct expected_port *port, uint64_t guid, uint64_t *seed)
{
    if (port->row && unit_random(seed) % 3 == 0) {
        update_remove(port->row);
        assert_int_equal(row_uint(port->row, PORT_LID), port->lid);
        *port = (struct expected_port){0};
        return;
    }
    port->row = update_row(model, KIND_PORT, KEY(.number = {guid, 1}));
    assert_int_equal(row_known(port->row, PORT_LID), port->lid != 0);
    assert_int_equal(row_uint(port->row, PORT_RCV_ERRORS), port->errors);
    port->lid = 1 + unit_random(seed) % 1000;
    port->errors += unit_random(seed) % 10;
    update_uint(port->row, PORT_LID, port->lid);
    update_counter(port->row, PORT_RCV_ERRORS, port->errors, UINT64_MAX);
    update_printf(row_parent(port->row), DEVICE_NAME, "device%u", (unsigned)guid);
}

static void values_stay_with_their_rows_as_others_come_and_go(void **state)
{
    struct model *model = *state;
    struct expected_port ports[TRACKED_PORTS] = {0};
    uint64_t seed = 9;

    for (int round = 0; round < 200; round++) {
        for (uint64_t left = unit_random(&seed) % 20; left; left--) {
            uint64_t guid = unit_random(&seed) % TRACKED_PORTS;

            change_port(model, &ports[guid], guid, &seed);
        }
        if (round % 3)
            update_commit(model);
        struct row *next = model_first(model, KIND_PORT);

        for (uint64_t guid = 0; guid < TRACKED_PORTS; guid++) {
            if (!ports[guid].row)
                continue;
            assert_ptr_equal(next, ports[guid].row);
            assert_int_equal(row_uint(next, PORT_GUID), guid);
            assert_int_equal(row_uint(next, PORT_LID), ports[guid].lid);
            assert_int_equal(row_uint(next, PORT_RCV_ERRORS), ports[guid].errors);
            assert_int_equal(strtoul(row_text(next, PORT_NAME) + strlen("device"), NULL, 10), guid);
            uint64_t far = (guid + (uint64_t)round / 50) % TRACKED_PORTS;

            assert_ptr_equal(row_follow(next, KIND_PORT, KEY(.number = {far, 1})), ports[far].row);
            next = row_next(next);
        }
        assert_null(next);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_table_of_metrics_is_well_formed),
        cmocka_unit_test_setup_teardown(rows_keep_natural_order_and_go_with_their_parent, set_up, tear_down),
        cmocka_unit_test_setup_teardown(text_from_the_cluster_is_cleaned_and_cannot_forge_a_mark, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_counter_tells_old_new_reset_and_saturated_apart, set_up, tear_down),
        cmocka_unit_test_setup_teardown(json_gives_null_for_what_is_unknown_or_out_of_date, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_trend_keeps_the_peak_of_each_bucket, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_burst_of_events_lasts_for_its_sample, set_up, tear_down),
        cmocka_unit_test(a_sample_with_no_new_reading_gains_nothing_and_keeps_the_rate),
        cmocka_unit_test_setup_teardown(values_stay_with_their_rows_as_others_come_and_go, set_up, tear_down),
        cmocka_unit_test(wild_times_can_be_subtracted),
        cmocka_unit_test(the_report_says_why_a_critical_finding_comes_last),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
