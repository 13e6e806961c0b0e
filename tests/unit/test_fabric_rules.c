#include "support/unit.h"

#include "base/file.h"
#include "base/text.h"
#include "model/sysfs_ports.h"
#include "model/update.h"
#include "rules/rules.h"
#include "sources/fabric/hosts.h"
#include "sources/history/history.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HOSTS = 6,
    SWITCH = 0x100,
    HCA = 0x200,
    MINUTE = 60,
    HOUR = 3600,
    DAY = 86400,
};

/* One switch, with host N on port N. The counters and the clock are shared by every run on it. */
static struct reading at_switch[HOSTS + 1], at_host[HOSTS + 1];
static int64_t now_ms;
static struct config *config;

struct run {
    struct model *model;
    struct history *history;
    struct rules *rules;
};

static const char *host_name(unsigned host)
{
    static const char *const names[] = {"", "n1", "n2", "n3", "n4", "n5", "n6"};

    return names[host];
}

static void add_end(struct model *model, uint64_t guid, unsigned number, uint64_t peer_guid,
                    unsigned peer_number)
{
    struct row *port = update_row(model, KIND_PORT, KEY(.number = {guid, number})),
               *device = row_parent(port);

    update_text(device, DEVICE_NAME, guid == SWITCH ? "leaf" : "MT4129 ConnectX7 Mellanox Technologies");
    update_text(device, DEVICE_DESCRIPTION, row_text(device, DEVICE_NAME));
    update_int(device, DEVICE_TYPE, guid == SWITCH ? DEVICE_IS_SWITCH : DEVICE_IS_HCA);
    update_int(device, DEVICE_LEVEL, guid == SWITCH);
    counters_set_origin(port, ORIGIN_SWEEP, false);
    update_uint(port, PORT_PEER_GUID, peer_guid);
    update_uint(port, PORT_PEER_PORT, peer_number);
    update_int(port, PORT_STATE, LINK_ACTIVE);
    update_int(port, PORT_WIDTH, WIDTH_4X);
    update_int(port, PORT_SPEED, SPEED_HDR);
}

static struct row *hca_port(const struct run *run, unsigned host, unsigned card)
{
    static const char *const cards[] = {"mlx5_0", "mlx5_1", "mlx5_2"};

    return update_row(run->model, KIND_HCA_PORT, KEY(.text = {host_name(host), cards[card]}, .number = {1}));
}

/* Each host has a card on the switch, one on a rail that is not swept, and one that is not cabled. */
static struct run run_start(void)
{
    struct error error;
    struct run run = {model_new(), history_new(config), rules_new(config, 0, &error)};

    history_load(run.history, &error);
    for (unsigned host = 1; host <= HOSTS; host++) {
        add_end(run.model, SWITCH, host, HCA + host, 1);
        add_end(run.model, HCA + host, 1, SWITCH, host);
        for (unsigned card = 0; card < 3; card++) {
            struct row *port = hca_port(&run, host, card);

            update_uint(row_parent(port), HCA_GUID, HCA * (card + 1) + host);
            update_int(port, HCA_PORT_STATE, card < 2 ? LINK_ACTIVE : LINK_DOWN);
            update_int(port, HCA_PORT_WIDTH, WIDTH_4X);
            update_int(port, HCA_PORT_SPEED, SPEED_HDR);
        }
    }
    hosts_join(run.model);
    update_int(model_cluster(run.model), CLUSTER_SURVEYED, true);
    update_int(model_cluster(run.model), CLUSTER_SM_MASTERS, 1);
    return run;
}

static void save(const struct run *run)
{
    struct error error;

    assert_true(history_save(run->history, &error));
}

static void run_end(struct run *run)
{
    save(run);
    rules_free(run->rules);
    history_free(run->history);
    model_free(run->model);
}

static void sample(const struct run *run, int64_t seconds_later)
{
    now_ms += 1000 * seconds_later;
    for (unsigned host = 1; host <= HOSTS; host++) {
        struct row *ends[] = {model_port(run->model, SWITCH, host), model_port(run->model, HCA + host, 1)};
        const struct reading *readings[] = {&at_switch[host], &at_host[host]};

        for (size_t i = 0; i < 2; i++) {
            counters_update(ends[i], PORT_ERROR_CLOCK, (uint64_t)now_ms * 1000,
                            CTRS_ERRORS | CTR_BIT(CTR_XMIT_WAIT), readings[i]);
            counters_update(ends[i], PORT_DATA_CLOCK, (uint64_t)now_ms * 1000, CTRS_DATA, readings[i]);
        }
    }
    update_clock(run->model, now_ms, now_ms);
    history_observe(run->history, run->model);
    rules_run(run->rules, run->model, run->history);
    update_commit(run->model);
}

static const struct row *finding(const struct run *run, const char *rule, unsigned host)
{
    model_each (row, run->model, KIND_FINDING) {
        if (text_equal(row_text(row, FINDING_RULE), rule) &&
            text_equal(row_string(row, FINDING_NODE), host_name(host)))
            return row;
    }
    return NULL;
}

#define assert_verdict(run, rule, host, severity) \
    assert_int_equal(row_int(finding(run, rule, host), FINDING_SEVERITY), severity)

static uint64_t week_count(const struct run *run, unsigned host)
{
    return row_uint(model_port(run->model, SWITCH, host), PORT_SYMBOLS_WEEK);
}

static int set_up(void **state UNUSED)
{
    static unsigned number;
    char name[32];

    snprintf(name, sizeof name, "state%u", number++);
    config = config_new();
    mem_replace(&config->state_dir, unit_path(name));
    now_ms = INT64_C(1800000000000);
    for (unsigned host = 1; host <= HOSTS; host++) {
        at_switch[host] = (struct reading){.present = CTR_RANGE(0, CTR_RCV_PACKETS), .wide = CTRS_DATA};
        at_switch[host].values[CTR_XMIT_DATA] = 1000000;
        at_host[host] = at_switch[host];
    }
    return 0;
}

static int tear_down(void **state UNUSED)
{
    config_free(config);
    return 0;
}

static void test_a_week_of_symbol_errors(void **state UNUSED)
{
    static const uint64_t weekly[] = {0, 0, 2, 40, 450, 30000};
    struct run run = run_start();
    const uint64_t steps = 7 * DAY / (2 * MINUTE);

    for (uint64_t step = 0; step <= steps; step++) {
        for (unsigned host = 1; host < COUNT_OF(weekly); host++)
            at_switch[host].values[CTR_SYMBOL_ERRORS] = weekly[host] * step / steps;
        sample(&run, 2 * MINUTE);
        if (step % (steps / 7) == 100) {
            run_end(&run);
            run = run_start();
        }
    }
    assert_verdict(&run, "symbol-errors", 2, SEVERITY_OK);
    assert_verdict(&run, "symbol-errors", 3, SEVERITY_WATCH);
    assert_verdict(&run, "symbol-errors", 4, SEVERITY_WARNING);
    assert_verdict(&run, "symbol-errors", 5, SEVERITY_CRITICAL);
    assert_int_equal(week_count(&run, 5), 30000);
    assert_true(history_port(run.history, model_port(run.model, SWITCH, 5))->gains[CTR_SYMBOL_ERRORS].count <
                500);
    assert_string_equal(row_text(finding(&run, "symbol-errors", 5), FINDING_WHERE),
                        "n5 mlx5_0 \u2194 leaf/5");

    at_host[6].values[CTR_SYMBOL_ERRORS] += 620;
    sample(&run, 2);
    assert_verdict(&run, "symbol-errors", 6, SEVERITY_CRITICAL);
    assert_contains(row_text(finding(&run, "symbol-errors", 6), FINDING_MESSAGE), "310/s");
    sample(&run, 2 * HOUR);
    assert_verdict(&run, "symbol-errors", 6, SEVERITY_WARNING);
    sample(&run, 7 * DAY);
    assert_verdict(&run, "symbol-errors", 6, SEVERITY_OK);
    run_end(&run);
}

static void test_a_count_at_the_limit_does_not_flicker(void **state UNUSED)
{
    struct run run = run_start();
    uint64_t seed = 1;
    bool critical = false;

    for (int minute = 0; minute < 600; minute++) {
        at_switch[2].values[CTR_SYMBOL_ERRORS] += 1 + unit_random(&seed) % 3;
        sample(&run, MINUTE);
        if (critical)
            assert_verdict(&run, "symbol-errors", 2, SEVERITY_CRITICAL);
        critical = row_is(finding(&run, "symbol-errors", 2), FINDING_SEVERITY, SEVERITY_CRITICAL);
    }
    assert_true(critical);
    run_end(&run);
}

static void test_old_full_and_reset_counters(void **state UNUSED)
{
    struct run run = run_start();

    at_switch[1].values[CTR_SYMBOL_ERRORS] = at_switch[4].values[CTR_SYMBOL_ERRORS] = 60000;
    at_switch[2].values[CTR_SYMBOL_ERRORS] = 65535;
    sample(&run, 2);
    at_switch[3].values[CTR_SYMBOL_ERRORS] = 65535;
    at_switch[4].values[CTR_SYMBOL_ERRORS] = 5;
    sample(&run, 2);
    assert_verdict(&run, "symbol-errors", 1, SEVERITY_WATCH);
    assert_verdict(&run, "symbol-errors", 2, SEVERITY_OK);
    assert_verdict(&run, "counter-saturated", 2, SEVERITY_WARNING);
    assert_verdict(&run, "symbol-errors", 4, SEVERITY_OK);
    run_end(&run);

    /* A gain over three days counts whole in the week, and with its share in the hour. */
    at_switch[5].values[CTR_SYMBOL_ERRORS] = 5000;
    run = run_start();
    sample(&run, 3 * DAY);
    assert_verdict(&run, "symbol-errors", 5, SEVERITY_WARNING);
    sample(&run, 10 * DAY);
    save(&run);
    sample(&run, 2);
    assert_verdict(&run, "symbol-errors", 3, SEVERITY_CRITICAL);
    assert_verdict(&run, "symbol-errors", 1, SEVERITY_OK);
    run_end(&run);
}

static void test_kinds_of_error_are_told_apart(void **state UNUSED)
{
    struct run run = run_start();

    sample(&run, 2);
    at_switch[1].values[CTR_REMOTE_ERRORS] = at_switch[1].values[CTR_RELAY_ERRORS] =
        at_switch[1].values[CTR_VL15_DROPPED] = 9000;
    at_switch[2].values[CTR_INTEGRITY_ERRORS] = 1;
    at_switch[3].values[CTR_RCV_CONSTRAINT] = 200;
    at_switch[4].values[CTR_XMIT_DISCARDS] = 9000;
    at_switch[5].values[CTR_RECOVERIES] = 3;
    for (int i = 0; i < 7; i++) {
        at_switch[6].values[CTR_XMIT_WAIT] += 100000000;
        sample(&run, 2);
    }
    assert_int_equal(row_int(model_port(run.model, SWITCH, 1), PORT_SEVERITY), SEVERITY_OK);
    assert_verdict(&run, "link-errors", 2, SEVERITY_WARNING);
    assert_contains(row_text(finding(&run, "link-errors", 3), FINDING_NEXT_STEP), "Not the cable");
    assert_verdict(&run, "congestion", 4, SEVERITY_WARNING);
    assert_verdict(&run, "link-flapping", 5, SEVERITY_CRITICAL);
    assert_verdict(&run, "congestion", 6, SEVERITY_WATCH);
    run_end(&run);
}

static void test_a_reboot_is_not_the_links_fault(void **state UNUSED)
{
    struct run run = run_start();

    update_int(model_node(run.model, "n2"), NODE_BOOT_TIME, 1000);
    sample(&run, 2);
    at_switch[2].values[CTR_RCV_ERRORS] = 500;
    sample(&run, 2);
    for (unsigned host = 1; host <= 4; host++) {
        at_switch[host].values[CTR_LINK_DOWNS] = 3;
        at_switch[host].values[CTR_SYMBOL_ERRORS] = 4000;
    }
    at_host[1].values[CTR_XMIT_DATA] = 10;
    update_int(model_node(run.model, "n2"), NODE_BOOT_TIME, now_ms + 100000);
    update_int(model_node(run.model, "n3"), NODE_BATCH_STATE, BATCH_BOOTING);
    sample(&run, 5 * MINUTE);
    update_int(model_node(run.model, "n3"), NODE_BATCH_STATE, BATCH_IDLE);
    sample(&run, 2);
    for (unsigned host = 1; host <= 4; host++) {
        assert_verdict(&run, "symbol-errors", host, host < 4 ? SEVERITY_OK : SEVERITY_CRITICAL);
        assert_verdict(&run, "link-flapping", host, host < 4 ? SEVERITY_OK : SEVERITY_CRITICAL);
    }
    assert_verdict(&run, "link-errors", 2, SEVERITY_CRITICAL);
    run_end(&run);
}

static void test_hosts_are_compared_with_their_like(void **state UNUSED)
{
    struct run run = run_start();

    update_int(hca_port(&run, 1, 1), HCA_PORT_STATE, LINK_DOWN);
    update_int(hca_port(&run, 2, 1), HCA_PORT_SPEED, SPEED_EDR);
    update_int(model_port(run.model, HCA + 3, 1), PORT_WIDTH, WIDTH_2X);
    update_int(model_port(run.model, HCA + 4, 1), PORT_WIDTH, WIDTH_1X);
    update_int(model_port(run.model, HCA + 4, 1), PORT_WIDTH_MASK, 1 << WIDTH_1X | 1 << WIDTH_4X);
    update_int(model_port(run.model, SWITCH, 4), PORT_WIDTH_MASK,
               1 << WIDTH_1X | 1 << WIDTH_4X | 1 << WIDTH_12X);
    update_int(hca_port(&run, 5, 1), HCA_PORT_STATE, LINK_DOWN);
    update_int(model_port(run.model, HCA + 5, 1), PORT_STATE, LINK_DOWN);
    update_int(model_node(run.model, "n5"), NODE_BATCH_STATE, BATCH_OFF);
    update_int(model_cluster(run.model), CLUSTER_SM_MASTERS, 2);
    update_int(model_port(run.model, HCA + 6, 1), PORT_STATE, LINK_INIT);
    sample(&run, 2);
    assert_verdict(&run, "link-down", 1, SEVERITY_CRITICAL);
    assert_string_equal(row_text(finding(&run, "link-down", 1), FINDING_SEEN), "mlx5_1/1 is down");
    assert_contains(row_text(finding(&run, "link-degraded", 2), FINDING_MESSAGE),
                    "identical hosts have 4x HDR");
    assert_verdict(&run, "link-degraded", 3, SEVERITY_WARNING);
    assert_string_equal(row_text(finding(&run, "link-degraded", 4), FINDING_MESSAGE),
                        "link is 1x HDR; both ends allow 4x HDR");
    assert_verdict(&run, "link-down", 5, SEVERITY_OK);
    assert_verdict(&run, "link-down", 6, SEVERITY_OK);
    assert_contains(row_text(finding(&run, "subnet-manager", 6), FINDING_MESSAGE), "stuck in Init");
    assert_contains(row_text(finding(&run, "subnet-manager", 0), FINDING_MESSAGE), "2 subnet managers");
    run_end(&run);
}

static void test_runs_that_overlap_count_each_error_once(void **state UNUSED)
{
    struct run runs[] = {run_start(), run_start(), run_start()};
    uint64_t seed = 7;

    for (size_t i = 0; i < COUNT_OF(runs); i++)
        sample(&runs[i], 1);
    for (int step = 0; step < 400; step++) {
        struct run *run = &runs[unit_random(&seed) % COUNT_OF(runs)];
        uint64_t choice = unit_random(&seed) % 12;

        at_switch[2].values[CTR_SYMBOL_ERRORS] += unit_random(&seed) % 5;
        if (choice == 0) {
            run_end(run);
            *run = run_start();
        } else if (choice < 3) {
            save(run);
        }
        sample(run, 1 + (int64_t)(unit_random(&seed) % 20));
        assert_int_equal(week_count(run, 2), at_switch[2].values[CTR_SYMBOL_ERRORS]);
    }
    for (size_t i = 0; i < COUNT_OF(runs); i++)
        run_end(&runs[i]);
}

static void test_repairs_and_acknowledgements_reach_other_runs(void **state UNUSED)
{
    struct run one = run_start(), other = run_start();

    sample(&other, 1);
    sample(&one, 1);
    at_switch[2].values[CTR_SYMBOL_ERRORS] = at_switch[3].values[CTR_SYMBOL_ERRORS] = 60;
    sample(&other, 1);
    sample(&one, 1);
    history_repair(one.history, model_port(one.model, HCA + 2, 1), now_ms + 1);
    history_acknowledge(one.history, &(struct acknowledgement){
                                         "symbol-errors",
                                         (char *)row_text(finding(&one, "symbol-errors", 3), FINDING_SUBJECT),
                                         "ann", "", SEVERITY_WARNING, now_ms + 100000, now_ms, NULL});
    run_end(&one);
    save(&other);
    at_switch[2].values[CTR_SYMBOL_ERRORS] += 3;
    at_host[2].values[CTR_XMIT_DATA] += 250;
    sample(&other, 1);
    assert_verdict(&other, "symbol-errors", 2, SEVERITY_OK);
    assert_int_equal(row_int(model_port(other.model, SWITCH, 2), PORT_REPAIRED_ERRORS), 3);
    assert_int_equal(row_int(model_port(other.model, SWITCH, 2), PORT_REPAIRED_BYTES), 1000);
    assert_true(row_known(finding(&other, "symbol-errors", 3), FINDING_ACKED_UNTIL));
    sample(&other, 200);
    assert_false(row_known(finding(&other, "symbol-errors", 3), FINDING_ACKED_UNTIL));
    run_end(&other);
}

static void test_damaged_later_and_shared_files(void **state UNUSED)
{
    struct run run = run_start();
    struct buf bytes = {0};
    struct error error;
    struct stat status;
    char *path = run.history->path, *aside = mem_printf("%s.damaged", path);

    sample(&run, 1);
    save(&run);
    assert_true(file_read(path, 1 << 20, &bytes, &error));
    bytes.data[8] = HISTORY_VERSION + 1;
    assert_true(file_replace(path, bytes.data, bytes.length, 0600, &error));
    assert_false(history_save(run.history, &error));
    assert_contains(error.text, "later release");

    assert_true(file_replace(path, bytes.data, bytes.length / 2, 0600, &error));
    assert_false(history_load(run.history, &error));
    assert_contains(error.text, "damaged");
    assert_int_equal(chmod(config->state_dir, 0770), 0);
    save(&run);
    assert_true(history_load(run.history, &error));
    assert_int_equal(access(aside, F_OK), 0);
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0660);
    free(aside);
    buf_free(&bytes);
    run_end(&run);
}

/* A RoCE card with virtual functions can have hundreds of ports. */
static void test_a_port_number_past_one_byte_leaves_the_history_whole(void **state UNUSED)
{
    struct run run = run_start();
    struct error error;

    for (int samples = 0; samples < 3; samples++) {
        for (uint64_t number = 1; number <= 257; number += 256) {
            struct row *port =
                update_row(run.model, KIND_HCA_PORT, KEY(.text = {"n1", "mlx5_2"}, .number = {number}));

            update_text(port, HCA_PORT_LINK_LAYER, "Ethernet");
            update_int(port, HCA_PORT_STATE, LINK_ACTIVE);
            sysfs_update_port(run.model, port, (uint64_t)now_ms * 1000,
                              &(struct reading){.present = CTRS_ERRORS});
        }
        sample(&run, 2);
    }
    assert_int_equal(run.history->ports.count, 2 * HOSTS + 1);
    run_end(&run);

    struct history *history = history_new(config);

    assert_true(history_load(history, &error));
    history_free(history);
}

static void test_a_long_interval_still_proves_a_rate(void **state UNUSED)
{
    struct run run = run_start();

    sample(&run, 2);
    at_host[1].values[CTR_SYMBOL_ERRORS] = 15000;
    at_host[2].values[CTR_SYMBOL_ERRORS] = 100;
    sample(&run, HOUR + 1);
    assert_verdict(&run, "symbol-errors", 1, SEVERITY_CRITICAL);
    assert_verdict(&run, "symbol-errors", 2, SEVERITY_WARNING);
    run_end(&run);

    run = run_start();
    at_host[3].values[CTR_SYMBOL_ERRORS] = 60000;
    at_host[4].values[CTR_SYMBOL_ERRORS] = 9;
    at_host[5].values[CTR_RCV_ERRORS] = 400;
    sample(&run, 8 * DAY);
    assert_verdict(&run, "symbol-errors", 3, SEVERITY_CRITICAL);
    assert_string_equal(row_text(finding(&run, "symbol-errors", 3), FINDING_MESSAGE),
                        "60,000 symbol errors in the last 8d, so about 312 in the last hour");
    assert_verdict(&run, "symbol-errors", 4, SEVERITY_OK);
    assert_verdict(&run, "link-errors", 5, SEVERITY_WARNING);
    run_end(&run);
}

static void test_what_is_found_after_a_clear_was_gained(void **state UNUSED)
{
    static const uint64_t values[] = {5200, 5100, 5150, 7};
    static const uint64_t totals[] = {0, 5100, 5150, 5157};

    for (size_t i = 0; i < COUNT_OF(values); i++) {
        struct run run = run_start();

        at_switch[2].values[CTR_SYMBOL_ERRORS] = values[i];
        sample(&run, 1);
        assert_int_equal(week_count(&run, 2), totals[i]);
        run_end(&run);
    }
}

static void test_a_reading_that_another_run_overtook_is_no_clear(void **state UNUSED)
{
    struct run slow = run_start(), quick = run_start();

    at_switch[2].values[CTR_SYMBOL_ERRORS] = 60000;
    sample(&slow, 1);
    save(&slow);
    sample(&quick, 1);
    at_switch[2].values[CTR_SYMBOL_ERRORS] = 60001;
    sample(&quick, 1);
    run_end(&quick);
    save(&slow);
    at_switch[2].values[CTR_SYMBOL_ERRORS] = 60000;
    sample(&slow, 1);
    at_switch[2].values[CTR_SYMBOL_ERRORS] = 60001;
    sample(&slow, 1);
    assert_int_equal(week_count(&slow, 2), 1);
    run_end(&slow);
}

static void test_a_clear_of_one_form_does_not_count_the_other_again(void **state UNUSED)
{
    struct run run = run_start();
    struct row *port = model_port(run.model, SWITCH, 2);

    counters_set_origin(port, ORIGIN_SWEEP, true);
    at_switch[2].values[CTR_SYMBOL_ERRORS] = 9000;
    sample(&run, 2);
    at_switch[2].values[CTR_SYMBOL_ERRORS] = 4000;
    update_uint(port, PORT_NARROW_MASK, CTR_BIT(CTR_SYMBOL_ERRORS));
    sample(&run, 2);
    assert_int_equal(week_count(&run, 2), 0);
    at_switch[2].values[CTR_SYMBOL_ERRORS] = 65535;
    sample(&run, 2);
    assert_int_equal(week_count(&run, 2), 61535);
    assert_verdict(&run, "counter-saturated", 2, SEVERITY_WARNING);
    run_end(&run);
}

static void test_a_full_counter_matters_as_much_as_its_rule(void **state UNUSED)
{
    struct run run = run_start();

    at_switch[1].values[CTR_RELAY_ERRORS] = at_switch[1].values[CTR_VL15_DROPPED] =
        at_switch[1].values[CTR_REMOTE_ERRORS] = at_switch[3].values[CTR_RCV_ERRORS] = 65535;
    at_switch[2].values[CTR_RCV_CONSTRAINT] = 255;
    at_switch[4].values[CTR_XMIT_WAIT] = UINT32_MAX;
    sample(&run, 2);
    for (unsigned host = 1; host <= 4; host++)
        assert_verdict(&run, "counter-saturated", host,
                       host == 1   ? SEVERITY_OK
                       : host == 3 ? SEVERITY_WARNING
                                   : SEVERITY_WATCH);
    assert_verdict(&run, "congestion", 4, SEVERITY_OK);
    run_end(&run);
}

static void test_a_congested_port_stays_so_when_its_counter_fills(void **state UNUSED)
{
    static const uint64_t waits[] = {0, UINT32_MAX / 2, UINT32_MAX - 1, UINT32_MAX, UINT32_MAX};
    struct run run = run_start();

    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        at_switch[2].values[CTR_XMIT_WAIT] = waits[i];
        at_switch[3].values[CTR_XMIT_WAIT] = i < 3 ? UINT32_MAX - 9 + i : UINT32_MAX;
        sample(&run, 2);
    }
    run_end(&run);
    run = run_start();
    sample(&run, HOUR);
    assert_verdict(&run, "congestion", 2, SEVERITY_WATCH);
    assert_verdict(&run, "congestion", 3, SEVERITY_OK);
    at_switch[2].values[CTR_XMIT_WAIT] = 0;
    sample(&run, 2);
    sample(&run, MINUTE);
    assert_verdict(&run, "congestion", 2, SEVERITY_OK);
    run_end(&run);
}

static void test_two_downs_in_a_day_and_fec_blocks(void **state UNUSED)
{
    struct run run = run_start();
    struct reading fec = {.present = CTRS_FEC};

    for (uint64_t step = 0; step < 3; step++) {
        at_switch[2].values[CTR_LINK_DOWNS] = step;
        at_switch[3].values[CTR_LINK_DOWNS] = step > 0;
        fec.values[CTR_FEC_UNCORRECTED] = 900000 * step;
        counters_update(model_port(run.model, SWITCH, 4), PORT_FEC_CLOCK, (step + 1) * 1000000, CTRS_FEC,
                        &fec);
        sample(&run, MINUTE);
        assert_verdict(&run, "link-errors", 4, step ? SEVERITY_WATCH : SEVERITY_OK);
        sample(&run, 5 * HOUR);
    }
    assert_string_equal(row_text(finding(&run, "link-flapping", 2), FINDING_MESSAGE),
                        "the link went down 2 times in the last 24 hours");
    assert_verdict(&run, "link-flapping", 2, SEVERITY_WARNING);
    assert_verdict(&run, "link-flapping", 3, SEVERITY_OK);
    sample(&run, 15 * HOUR);
    assert_verdict(&run, "link-flapping", 2, SEVERITY_OK);
    run_end(&run);
}

static void test_a_series_from_a_later_release_is_passed_over(void **state UNUSED)
{
    struct run run = run_start();
    struct history *history = history_new(config);
    struct buf bytes = {0};

    sample(&run, 2);
    at_switch[2].values[CTR_SYMBOL_ERRORS] = at_switch[2].values[CTR_RCV_ERRORS] = 77;
    sample(&run, 2);
    history_encode(run.history, &bytes);
    *(char *)memmem(bytes.data, bytes.length, "PortRcvErrors", strlen("PortRcvErrors")) = 'X';

    struct cursor in = cursor_over(bytes.data, bytes.length);

    assert_true(history_decode(history, &in, HISTORY_VERSION));

    const struct port_history *past = history_port(history, model_port(run.model, SWITCH, 2));

    assert_int_equal(port_history_count(past, CTR_SYMBOL_ERRORS, now_ms, HOUR, NULL), 77);
    assert_int_equal(port_history_count(past, CTR_RCV_ERRORS, now_ms, HOUR, NULL), 0);
    history_free(history);
    buf_free(&bytes);
    run_end(&run);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_week_of_symbol_errors),
        TEST(test_a_count_at_the_limit_does_not_flicker),
        TEST(test_old_full_and_reset_counters),
        TEST(test_kinds_of_error_are_told_apart),
        TEST(test_a_reboot_is_not_the_links_fault),
        TEST(test_hosts_are_compared_with_their_like),
        TEST(test_runs_that_overlap_count_each_error_once),
        TEST(test_repairs_and_acknowledgements_reach_other_runs),
        TEST(test_a_port_number_past_one_byte_leaves_the_history_whole),
        TEST(test_damaged_later_and_shared_files),
        TEST(test_a_long_interval_still_proves_a_rate),
        TEST(test_what_is_found_after_a_clear_was_gained),
        TEST(test_a_reading_that_another_run_overtook_is_no_clear),
        TEST(test_a_clear_of_one_form_does_not_count_the_other_again),
        TEST(test_a_full_counter_matters_as_much_as_its_rule),
        TEST(test_a_congested_port_stays_so_when_its_counter_fills),
        TEST(test_two_downs_in_a_day_and_fec_blocks),
        TEST(test_a_series_from_a_later_release_is_passed_over),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
