#include "support/unit.h"

#include "base/file.h"
#include "base/frame.h"
#include "model/update.h"
#include "programs/fabric/helper/local.h"
#include "sources/fabric/hosts.h"
#include "sources/fabric/short_names.h"
#include "support/scripted_fabric.h"

#include <infiniband/mad.h>
#include <stdlib.h>

static int set_up(void **state)
{
    *state = script_new();
    script_system_read_only = false;
    return 0;
}

static int tear_down(void **state)
{
    script_free(*state);
    return 0;
}

static uint64_t gain(const struct row *port, enum field counter)
{
    uint64_t delta = 0;

    assert_true(row_delta(port, counter, &delta));
    return delta;
}

static void test_wide_counters_and_fec(void **state)
{
    struct script *script = *state;

    for (unsigned i = 0; i <= SCRIPT_PORTS; i++)
        script->agents[i].wide_errors = true;
    script->agents[3].fec = true;
    script->agents[3].ports[1] =
        (struct script_port){.symbols = 1ULL << 40, .narrow_symbols = 65535, .uncorrectable = 5};
    script_sweep(script);
    script->agents[3].ports[1].symbols += 70000;
    script->agents[3].ports[1].uncorrectable += 2;
    script_sweep(script);
    assert_int_equal(row_counter_state(script_hca_row(script, 3), PORT_SYMBOL_ERRORS), COUNTER_COUNTING);
    assert_int_equal(gain(script_hca_row(script, 3), PORT_SYMBOL_ERRORS), 70000);
    assert_int_equal(gain(script_hca_row(script, 3), PORT_FEC_UNCORRECTED), 2);
    assert_false(row_known(script_hca_row(script, 4), PORT_FEC_UNCORRECTED));
    /* One attribute for each switch port and two for each card, the FEC counters, and the check of whose
     * errors they were. */
    assert_int_equal(row_int(model_cluster(script->model), CLUSTER_SWEEP_MADS), 3 * SCRIPT_PORTS + 2);
}

static void test_counter_states(void **state)
{
    static const struct {
        uint16_t value;
        enum counter_state state;
    } steps[] = {
        {900, COUNTER_BASELINE}, {901, COUNTER_COUNTING}, {65535, COUNTER_SATURATED}, {3, COUNTER_RESET}};
    struct script *script = *state;

    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        script->agents[0].ports[5].narrow_symbols = steps[i].value;
        script_sweep(script);
        assert_int_equal(row_counter_state(script_switch_row(script, 5), PORT_SYMBOL_ERRORS), steps[i].state);
    }
    for (unsigned i = 0; i <= SCRIPT_PORTS; i++)
        assert_int_equal(script->agents[i].sets, 0);
}

static void test_rates_up_to_xdr(void **state)
{
    struct script *script = *state;

    script->links[2] = (struct script_link){.width = 16, .widths_enabled = 0x13, .extended_speed = 8};
    script->links[3] =
        (struct script_link){.width = 2, .widths_enabled = 2, .extended_speed = 8, .extended_speed_2 = 1};
    script->links[4] = (struct script_link){.width = 1, .widths_enabled = 1};
    script_sweep(script);
    assert_string_equal(row_text(script_hca_row(script, 2), PORT_WIDTH), "2x");
    assert_string_equal(row_text(script_hca_row(script, 2), PORT_WIDTH_ENABLED), "4x");
    assert_string_equal(row_text(script_switch_row(script, 2), PORT_SPEED), "NDR");
    assert_string_equal(row_text(script_switch_row(script, 3), PORT_SPEED), "XDR");
    assert_string_equal(row_text(script_switch_row(script, 3), PORT_SPEED_ENABLED), "XDR");
    assert_string_equal(row_text(script_switch_row(script, 4), PORT_SPEED), "QDR");
    assert_int_equal(port_data_gbps(script_hca_row(script, 3)), 800);
}

static void test_redirects_late_and_repeated_replies(void **state)
{
    struct script *script = *state;

    script->agents[0].redirects = true;
    script->agents[0].ports[7].narrow_symbols = 11;
    script_sweep(script);
    script->agents[2].late_once = script->agents[0].late_once = true;
    script->agents[3].repeats = script->agents[0].repeats = true;
    script_sweep(script);
    model_each (port, script->model, KIND_PORT) {
        assert_true(row_is(port, PORT_ANSWERED, true));
        assert_int_equal(row_uint(port, PORT_SYMBOL_ERRORS), port == script_switch_row(script, 7) ? 11 : 0);
    }
    assert_int_equal(model_count(script->model, KIND_PORT), 2 * SCRIPT_PORTS);
}

static void test_limits_in_flight(void **state)
{
    struct script *script = *state;

    script->helper.settings.in_flight = 8;
    script_sweep(script);
    script_sweep(script);
    assert_int_equal(script->most_in_flight, 8);
    assert_int_equal(script->most_smps, 2);
    assert_int_equal(script->agents[0].most_in_flight, 2);
}

static void test_the_silent_delay_nothing_and_are_spared(void **state)
{
    struct script *script = *state;

    script_sweep(script);

    double healthy = script_sweep(script);

    script->agents[4].dead = script->agents[5].dead = true;
    assert_true(script_sweep(script) < 1);
    assert_int_equal(row_counter_state(script_hca_row(script, 4), PORT_SYMBOL_ERRORS), COUNTER_UNANSWERED);
    script->agents[4].queries = 0;
    for (int i = 0; i < 20; i++)
        assert_true(script_sweep(script) <= 1.2 * healthy);
    assert_in_range(script->agents[4].queries, 5, 14);
    script->agents[4].dead = false;
    for (int i = 0; i < 3; i++)
        script_sweep(script);
    assert_true(row_is(script_hca_row(script, 4), PORT_ANSWERED, true));
    assert_true(row_is(script_hca_row(script, 4), PORT_STATE, LINK_ACTIVE));
}

static void test_swapped_lids_credit_nothing(void **state)
{
    struct script *script = *state;

    /* The link check is slow here, so the sweep must notice for itself. */
    script->helper.settings.delay_ms = 600000;
    script->agents[2].ports[1].narrow_symbols = 500;
    script->agents[6].ports[1].data = 1ULL << 40;
    script_sweep(script);
    script->agents[2].lid = 4;
    script->agents[3].lid = 3;
    script->agents[6].lid = 8;
    script->agents[7].lid = 7;
    for (int i = 0; i < 2; i++) {
        script_sweep(script);
        assert_int_equal(row_uint(script_hca_row(script, 3), PORT_SYMBOL_ERRORS), 0);
        assert_int_equal(row_uint(script_hca_row(script, 7), PORT_XMIT_DATA), 0);
    }
    assert_int_equal(row_uint(script_hca_row(script, 2), PORT_LID), 4);
    assert_int_equal(gain(script_hca_row(script, 2), PORT_SYMBOL_ERRORS), 0);
}

static void test_m_key(void **state)
{
    struct script *script = *state;

    script->m_key = script->helper.settings.m_key = 0xfeed;
    script_sweep(script);
    assert_int_equal(model_count(script->model, KIND_PORT), 2 * SCRIPT_PORTS);
    script->m_key++;
    for (int i = 0; i < 10; i++)
        script_sweep(script);
    assert_contains(script->helper.failure.fix, "m_key");
}

static void test_commands(void **state)
{
    struct script *script = *state;

    script->agents[0].wide_errors = true;
    script->agents[0].ports[4] = (struct script_port){.symbols = 9, .narrow_symbols = 9};
    script_sweep(script);
    assert_true(script_command(script, OPERATION_CLEAR, 4));
    assert_int_equal(script->agents[0].ports[4].symbols + script->agents[0].ports[4].narrow_symbols, 0);

    assert_false(script_command(script, OPERATION_FORGET, 4));
    assert_true(script_command(script, OPERATION_DISABLE, 4));
    script_sweep(script);
    assert_true(row_is(script_switch_row(script, 4), PORT_PHYSICAL, PHYSICAL_DISABLED));
    assert_true(row_is(script_hca_row(script, 4), PORT_STATE, LINK_DOWN));
    assert_true(script_command(script, OPERATION_ENABLE, 4));
    assert_true(script_command(script, OPERATION_RESET, 5));
    assert_true(script_command(script, OPERATION_DISABLE, 6));
    assert_true(script_command(script, OPERATION_FORGET, 6));
    script_sweep(script);
    assert_true(row_is(script_hca_row(script, 4), PORT_STATE, LINK_ACTIVE));
    assert_true(row_is(script_hca_row(script, 5), PORT_STATE, LINK_ACTIVE));
    assert_null(script_hca_row(script, 6));
    assert_null(script_switch_row(script, 6));
}

static void test_the_helper_refuses_for_itself(void **state)
{
    struct script *script = *state;

    script_sweep(script);
    assert_false(script_command(script, OPERATION_RESET, 1));
    assert_contains(script->result, "fabtop itself");
    script_system_read_only = true;
    for (enum port_operation operation = OPERATION_CLEAR; operation <= OPERATION_FORGET; operation++) {
        assert_false(script_command(script, operation, 4));
        assert_contains(script->result, "read-only");
    }
    assert_int_equal(script->agents[0].sets, 0);
}

static void test_a_command_for_every_port_of_a_large_fabric(void **state)
{
    struct script *script = *state;
    struct buf frames = {0}, pending = {0};
    struct error error;

    script->helper.greeted = script->helper.configured = true;
    for (uint32_t id = 0; id < 20000; id++)
        protocol_add_command(&frames, &(struct port_command){.id = id, .operation = OPERATION_CLEAR});
    assert_true(frame_feed(&pending, frames.data, frames.length, FABRIC_MESSAGE_LIMIT, helper_receive,
                           &script->helper, &error));
    script_sweep(script);
    assert_int_equal(script->results, 20000);
    buf_free(&frames);
    buf_free(&pending);
}

static void test_a_subnet_past_the_limits_is_refused(void **state UNUSED)
{
    /* Room is left for the switch, but not for all of its hosts. */
    static const unsigned sizes[][2] = {{TOPOLOGY_DEVICE_LIMIT - 5, 1}, {TOPOLOGY_PORT_LIMIT / 254, 254}};

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct script *script = script_new();

        for (unsigned device = 0; device < sizes[i][0]; device++)
            topology_add(&script->helper.topology, 0x10000 + device, DEVICE_IS_HCA, sizes[i][1]);
        if (sizes[i][1] > 1)
            topology_add(&script->helper.topology, 0xffff, DEVICE_IS_HCA, TOPOLOGY_PORT_LIMIT % 254 - 20);
        script_sweep(script);
        assert_contains(script->helper.failure.problem.text, "limit of 49151 devices or 500000 ports");
        assert_int_equal(model_count(script->model, KIND_PORT), 0);
        script_free(script);
    }
}

static void test_a_snapshot_of_a_large_fabric_has_every_total(void **state)
{
    struct script *script = *state;
    struct topology *topology = &script->helper.topology;

    /* Switches that are out of reach, with their ports cabled in pairs, make the fabric large. */
    for (unsigned i = 0; i < 17; i++) {
        struct fabric_device *device = topology_add(topology, 0x10000 + i, DEVICE_IS_SWITCH, 254);

        device_each_port(port, device) port->peer = port->number % 2 ? port + 1 : port - 1;
    }
    script->agents[0].ports[5].data = 77;
    script_sweep(script);
    assert_true(script->helper.sweep.economy);
    assert_int_equal(row_uint(script_switch_row(script, 5), PORT_XMIT_DATA), 77);
    script->helper.settings.thorough = false;
    script_sweep(script);
    assert_false(row_known(script_switch_row(script, 5), PORT_XMIT_DATA));
    assert_true(row_known(script_hca_row(script, 5), PORT_XMIT_DATA));
}

static void test_choice_of_local_port(void **state UNUSED)
{
    const struct local_port ports[] = {
        {"mlx5_0", 1, 1, .link_up = true, .active = true},
        {"mlx5_1", 2, 1, .infiniband = true},
        {"mlx5_2", 3, 1, .infiniband = true, .link_up = true},
        {"mlx5_2", 3, 2, .infiniband = true, .link_up = true, .active = true},
    };
    struct failure failure;

    assert_ptr_equal(local_choose(ports, 4, &(struct fabric_settings){0}, &failure), &ports[3]);
    assert_ptr_equal(local_choose(ports, 4, &(struct fabric_settings){.port = 1}, &failure), &ports[2]);
    assert_null(local_choose(ports, 4, &(struct fabric_settings){.ca = "mlx5_0"}, &failure));
    assert_contains(failure.problem.text, "Ethernet");
    assert_null(local_choose(ports, 2, &(struct fabric_settings){0}, &failure));
    assert_contains(failure.problem.text, "mlx5_1 port 1, is down");
    assert_null(local_choose(ports, 0, &(struct fabric_settings){0}, &failure));
    assert_contains(failure.problem.text, "no HCA");

    const struct local_port odd[] = {
        {"mlx5_0", 1, 1, .infiniband = true, .link_up = true, .active = true, .bridge = true},
        {"mlx5_1", 2, 1, .infiniband = true, .link_up = true, .active = true, .lacks_smi = true},
        {"smi0", 3, 1, .infiniband = true, .link_up = true},
    };

    assert_ptr_equal(local_choose(odd, 3, &(struct fabric_settings){0}, &failure), &odd[2]);
    assert_ptr_equal(local_choose(odd, 3, &(struct fabric_settings){.ca = "mlx5_0"}, &failure), &odd[0]);
    assert_null(local_choose(odd, 2, &(struct fabric_settings){0}, &failure));
    assert_contains(failure.problem.text, "NVSwitches");
    assert_null(local_choose(odd, 3, &(struct fabric_settings){.ca = "mlx5_1"}, &failure));
    assert_contains(failure.problem.text, "no subnet management interface");
}

static void test_hosts_from_descriptions(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"node07 mlx5_0", "node07"},     {"a08-p1.example HCA-1", "a08-p1.example"},
        {"storage", "storage"},          {"MT4129 ConnectX7   Mellanox Technologies", ""},
        {"localhost HCA-1", ""},         {"Mellanox Technologies", ""},
        {"-oProxyCommand=x mlx5_0", ""}, {"", ""},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *host = hosts_from_description(cases[i][0]);

        assert_string_equal(host ? host : "", cases[i][1]);
        free(host);
    }
}

static void test_each_counter_is_taken_in_the_form_that_counts(void **state)
{
    static const struct {
        uint16_t narrow;
        uint64_t wide, taken;
        bool full;
    } forms[] = {
        {20000, 0, 20000, false},
        {65535, 0, 65535, true},
        {65535, 1436771, 1436771, false},
        {65535, UINT64_MAX - 39, 65535, true},
        {7, UINT64_MAX - 39, 7, false},
        {3, 900, 900, false},
        {900, 5, 900, false},
        {65535, 40, 40, false},
    };
    struct script *script = *state;

    script->agents[0].wide_errors = script->agents[3].wide_errors = true;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        script->agents[3].ports[1] = script->agents[0].ports[3] =
            (struct script_port){.symbols = forms[i].wide, .narrow_symbols = forms[i].narrow};
        script_sweep(script);
        assert_int_equal(row_uint(script_hca_row(script, 3), PORT_SYMBOL_ERRORS), forms[i].taken);
        assert_int_equal(row_counter_state(script_hca_row(script, 3), PORT_SYMBOL_ERRORS) ==
                             COUNTER_SATURATED,
                         forms[i].full);
        assert_true(row_is(script_hca_row(script, 3), PORT_WIDE, true));
        assert_int_equal(row_uint(script_switch_row(script, 3), PORT_SYMBOL_ERRORS),
                         forms[i].wide >> 63 ? forms[i].narrow : forms[i].wide);
    }
}

static void assert_nobody_is_blamed(const struct script *script)
{
    assert_int_equal(model_count(script->model, KIND_PORT), 2 * SCRIPT_PORTS);
    model_each (port, script->model, KIND_PORT) {
        assert_true(row_is(port, PORT_STATE, LINK_ACTIVE));
        assert_int_equal(row_int(port, PORT_MISSED) + row_int(row_parent(port), DEVICE_MISSED), 0);
    }
}

static void assert_all_answered(const struct script *script)
{
    assert_nobody_is_blamed(script);
    model_each (port, script->model, KIND_PORT)
        assert_true(row_is(port, PORT_ANSWERED, true));
}

static void test_a_snapshot_waits_for_a_switch_that_takes_two_seconds(void **state)
{
    struct script *script = *state;

    script->agents[0].smp_ms = script->agents[0].counters_ms = script->agents[5].counters_ms = 2100;
    for (int i = 0; i < 2; i++) {
        script_sweep(script);
        assert_all_answered(script);
    }
    assert_int_equal(script->most_smps, 2);
    assert_true(script_command(script, OPERATION_RESET, 4));
    assert_int_equal(script->agents[0].sets, 1);
}

static void test_a_slow_switch_holds_up_no_sweep_of_a_console(void **state)
{
    struct script *script = *state;

    script_sweep(script);
    script->helper.settings.thorough = false;
    script->agents[0].smp_ms = script->agents[0].counters_ms = 2100;
    script->agents[0].ports[7].narrow_symbols = 11;
    for (int i = 0; i < 30; i++) {
        assert_true(script_sweep(script) < 1);
        assert_nobody_is_blamed(script);
        assert_true(row_is(script_hca_row(script, 7), PORT_ANSWERED, true));
    }
    assert_int_equal(row_uint(script_switch_row(script, 7), PORT_SYMBOL_ERRORS), 11);
}

static void test_a_busy_device_is_given_time(void **state)
{
    struct script *script = *state;

    script_sweep(script);
    script->agents[4].queries = 0;
    script->agents[4].busy_until_us = script->now_us + UINT64_C(4) * SECOND_US;
    for (int i = 0; i < 3; i++) {
        script_sweep(script);
        assert_nobody_is_blamed(script);
    }
    assert_all_answered(script);
    assert_in_range(script->agents[4].queries, 4, 16);
}

static void test_a_lost_link_shows_in_the_next_sweep(void **state)
{
    struct script *script = *state;

    script_sweep(script);
    script->helper.settings.thorough = false;
    for (unsigned port = 2; port <= SCRIPT_PORTS; port++) {
        script->links[port].unplugged = true;
        assert_true(script_sweep(script) < 1);
        assert_true(row_is(script_switch_row(script, port), PORT_STATE, LINK_DOWN));
    }
}

static void test_a_far_end_that_was_always_silent_is_listed(void **state)
{
    struct script *script = *state;

    script->agents[4].dead = true;
    script->agents[0].ports[4].narrow_symbols = 9;
    script_sweep(script);
    assert_true(row_is(script_switch_row(script, 4), PORT_FAR_END_SILENT, true));
    assert_int_equal(row_uint(script_switch_row(script, 4), PORT_SYMBOL_ERRORS), 9);
    script->agents[4].dead = false;
    script->agents[4].smp_ms = 1500;
    for (int i = 0; i < 25; i++)
        script_sweep(script);
    assert_true(row_is(script_switch_row(script, 4), PORT_FAR_END_SILENT, false));
    assert_all_answered(script);
}

static uint64_t masters_after(struct script *script, unsigned seconds)
{
    for (uint64_t end_us = script->now_us + seconds * (uint64_t)SECOND_US; script->now_us < end_us;)
        script_sweep(script);
    return row_uint(model_cluster(script->model), CLUSTER_SM_MASTERS);
}

static void test_a_master_may_be_silent_for_forty_seconds(void **state)
{
    struct script *script = *state;

    assert_int_equal(masters_after(script, 1), 1);
    script->manager_silent = true;
    assert_int_equal(masters_after(script, 38), 1);
    assert_true(script->ingest.master_silent);
    assert_int_equal(masters_after(script, 16), 0);
    script->manager_silent = false;
    assert_int_equal(masters_after(script, 10), 1);
    script->manager_gone = true;
    assert_int_equal(masters_after(script, 10), 0);
}

static void test_a_limited_member_blames_no_device(void **state)
{
    struct script *script = *state;

    script->limited_member = true;
    for (unsigned i = 2; i <= SCRIPT_PORTS; i++)
        script->agents[i].deaf = true;
    for (int i = 0; i < 6; i++) {
        script_sweep(script);
        assert_nobody_is_blamed(script);
    }
    assert_true(script->ingest.limited_member);
    assert_int_equal(script->ingest.excused_ports, SCRIPT_PORTS - 1);
}

static void test_each_port_has_its_own_m_key(void **state)
{
    struct script *script = *state;
    struct buf keys = {0}, neighbours = {0};
    struct error error;

    for (unsigned i = 0; i <= SCRIPT_PORTS; i++) {
        unsigned guid = i ? SCRIPT_HCA_GUID + i : SCRIPT_SWITCH_GUID;

        script->agents[i].m_key = 0xabc00 + i;
        buf_printf(&keys, "0x%016x 0x%016x\n\n", guid, 0xabc00 + i);
        buf_printf(&neighbours, "0x%016x:%u 0x%016x:1\n\n", SCRIPT_SWITCH_GUID, i, guid);
    }
    buf_printf(&neighbours, "0x%016x:1 0x%016x:1\n\n", SCRIPT_HCA_GUID + 1, SCRIPT_SWITCH_GUID);
    /* The file is out of date for this one. */
    script->agents[6].m_key = script->helper.settings.m_key = 0xfeed;
    assert_true(file_replace(unit_path("neighbors"), neighbours.data, neighbours.length, 0600, &error));
    assert_true(file_replace(unit_path("guid2mkey"), keys.data, keys.length, 0600, &error));
    assert_true(m_keys_load(&script->helper.m_keys, unit_path("guid2mkey"), &error));
    script_sweep(script);
    assert_all_answered(script);
    assert_true(script_command(script, OPERATION_DISABLE, 4));
    buf_free(&keys);
    buf_free(&neighbours);
}

static void test_planes_that_share_a_lid(void **state UNUSED)
{
    struct topology topology = {0};
    struct fabric_device *card = topology_add(&topology, 0x77, DEVICE_IS_HCA, 5);
    uint8_t node_info[64] = {0};

    device_each_port(port, card) port->facts =
        (struct port_facts){.lid = port->number < 5 ? 9 : 10, .state = LINK_ACTIVE};
    mad_set_field64(node_info, 0, IB_NODE_GUID_F, 0x77);
    mad_set_field(node_info, 0, IB_NODE_LOCAL_PORT_F, 2);
    assert_true(is_identity_of(&card->ports[4], node_info));
    assert_false(is_identity_of(&card->ports[5], node_info));
    assert_ptr_equal(first_plane(&card->ports[4]), &card->ports[1]);
    assert_ptr_equal(first_plane(&card->ports[5]), &card->ports[5]);
    topology_free(&topology);
}

static void test_short_names(void **state UNUSED)
{
    static const struct {
        uint64_t guid;
        const char *description, *mapped, *shown;
    } devices[] = {
        {0x01, "MF0;A09-IBLEAF-04:MQM9701/U1", NULL, "A09-IBLEAF-04"},
        {0x02, "MF0;core-A:MCS8500/L20/U2", NULL, "core-A/L20/U2"},
        {0x03, "MF0;core-A:MCS8500/L20/U1", NULL, "core-A/L20/U1"},
        {0x04, "MF0;switch:MQM8700/U1", NULL, "switch 000004"},
        {0x05, "MF0;switch:MSB7800/U1", NULL, "switch 000005"},
        {0x11abcdef, "Quantum-2 Mellanox Technologies", NULL, "Quantum-2 11abcdef"},
        {0x22abcdef, "Quantum-2 Mellanox Technologies", NULL, "Quantum-2 22abcdef"},
        {0x06, "Quantum-2 Mellanox Technologies", "rack 7 top", "rack 7 top"},
        {0x07, "MF0;", NULL, "MF0;"},
    };
    struct model *model = model_new();

    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        struct row *device = update_row(model, KIND_DEVICE, KEY(.number = {devices[i].guid}));

        update_text(device, DEVICE_DESCRIPTION, devices[i].description);
        update_text(device, DEVICE_NAME, devices[i].mapped ? devices[i].mapped : devices[i].description);
    }
    short_names_assign(model);
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        assert_string_equal(device_short_name_of(model, devices[i].guid), devices[i].shown);
    model_free(model);
}

#define SCRIPTED(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRIPTED(test_wide_counters_and_fec),
        SCRIPTED(test_counter_states),
        SCRIPTED(test_rates_up_to_xdr),
        SCRIPTED(test_redirects_late_and_repeated_replies),
        SCRIPTED(test_limits_in_flight),
        SCRIPTED(test_the_silent_delay_nothing_and_are_spared),
        SCRIPTED(test_swapped_lids_credit_nothing),
        SCRIPTED(test_m_key),
        SCRIPTED(test_commands),
        SCRIPTED(test_the_helper_refuses_for_itself),
        SCRIPTED(test_a_command_for_every_port_of_a_large_fabric),
        cmocka_unit_test(test_a_subnet_past_the_limits_is_refused),
        SCRIPTED(test_a_snapshot_of_a_large_fabric_has_every_total),
        cmocka_unit_test(test_choice_of_local_port),
        cmocka_unit_test(test_hosts_from_descriptions),
        SCRIPTED(test_each_counter_is_taken_in_the_form_that_counts),
        SCRIPTED(test_a_snapshot_waits_for_a_switch_that_takes_two_seconds),
        SCRIPTED(test_a_slow_switch_holds_up_no_sweep_of_a_console),
        SCRIPTED(test_a_busy_device_is_given_time),
        SCRIPTED(test_a_lost_link_shows_in_the_next_sweep),
        SCRIPTED(test_a_far_end_that_was_always_silent_is_listed),
        SCRIPTED(test_a_master_may_be_silent_for_forty_seconds),
        SCRIPTED(test_a_limited_member_blames_no_device),
        SCRIPTED(test_each_port_has_its_own_m_key),
        cmocka_unit_test(test_planes_that_share_a_lid),
        cmocka_unit_test(test_short_names),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
