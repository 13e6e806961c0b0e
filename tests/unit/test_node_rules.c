#include "support/unit.h"

#include "base/text.h"
#include "rules/rules.h"
#include "sources/nodes/decoder.h"

#include <stdlib.h>
#include <string.h>

#define SOCKETS(first, second)                                                   \
    "socket id=0 busy_cpus=6 mhz_nominal=2500 busy_mhz_nominal=2500 " first "\n" \
    "socket id=1 busy_cpus=6 mhz_nominal=2500 busy_mhz_nominal=2500 " second "\n"
#define SLOW(words) SOCKETS("busy_mhz=2501 governor=performance", "busy_mhz=1200 " words)
#define PCIE "hca name=mlx5_0 pcie.max_megatransfers=16000 pcie.max_lanes=16 "

static const char HEALTHY[] =
    "hello version=1\n"
    "node cpus=12 memory_total_bytes=68719476736 system.model=2U system.cpu_model=Xeon system.bios=2.4 "
    "system.kernel_options=quiet%20ro system.governor=performance system.selinux=disabled "
    "limits.daemon=slurmd "
    "limits.daemon_locked_bytes=- limits.login_locked_bytes=- limits.daemon_stack_bytes=- "
    "limits.login_stack_bytes=8388608 limits.daemon_open_files=131072 limits.login_open_files=1024\n"
    "hca name=mlx5_0 board_id=A firmware=20.39\n"
    "port hca=mlx5_0 port=1 state=active link_layer=InfiniBand\n";

/* Four healthy nodes, or `count`, of which the last `odd` also say `lines`. */
static const struct example {
    const char *lines;
    /* Part of "RULE SEVERITY HOSTS: MESSAGE | SEEN | EXPECTED | NEXT STEP" of the only finding; NULL for
     * none. */
    const char *finding;
    int odd, seconds, count;
    const char *config;
} EXAMPLES[] = {
    {.lines = ""},
    {SLOW(""), "socket-slow warning node4: 1200 MHz under load; socket 0 runs 2501", .seconds = 20},
    {SLOW(""), .seconds = 19},
    {SLOW("governor=userspace"), "Its governor is userspace", .seconds = 20},
    {SLOW("mhz_limit=1200"), "scaling_max_freq limits it to 1200", .seconds = 20},
    {SLOW("mhz_limit=1200 mhz_bios_limit=1200"), "BIOS limits", .seconds = 20},
    {SLOW("throttling=1"), "thermal throttle", .seconds = 20},
    {"socket id=0 busy_cpus=1 busy_mhz=800 busy_mhz_nominal=2500 governor=powersave driver=intel_pstate\n",
     "nominal is 2500 | 800 MHz on 1 busy CPU | at least 60% of 2500 MHz | The kernel shows no cause",
     .seconds = 20},
    {SOCKETS("busy_mhz=2501", "mhz_mean=1200 busy_cpus=0"), .seconds = 60},
    {SOCKETS("busy_mhz=3900 busy_cpus=1", "busy_mhz=2500"), .seconds = 60},
    {SOCKETS("busy_mhz=3900 busy_cpus=1 load_percent=17", "busy_mhz=2500 busy_cpus=1 load_percent=80"),
     .seconds = 60},
    {SOCKETS("busy_mhz=1900", "busy_mhz=1800"), .seconds = 60},
    {"node system.governor=ondemand,performance\n", "governor warning node[3-4]: mixed", .odd = 2},

    {"node limits.daemon_locked_bytes=65536\n",
     "limits warning node[1-4]: locked memory is 64 KiB in slurmd; an SSH login has unlimited", .odd = 4},
    {"node limits.login_locked_bytes=65536\n",
     .finding = "limits warning node4: locked memory is 64 KiB in an SSH login"},
    {"node limits.daemon_open_files=512\n", .finding = "limits watch node4: open files is 512 in slurmd"},
    {"node limits.daemon_stack_bytes=4096\n", .finding = "LimitSTACK"},
    {.lines = "node limits.daemon_locked_bytes=8589934592\n"},
    {.lines = "node limits.login_open_files=1048576\n"},
    {.lines = "node limits.daemon_locked_bytes=65536 limits.login_locked_bytes=65536 "
              "system.model=Login\nbegin type=hca\nend "
              "type=hca\n"},
    {.lines = "node limits.daemon_locked_bytes= limits.login_locked_bytes=65536\n"},

    {"node system.usb_network=usb0\n", "usb-network watch node[2-4]: a USB network interface (usb0)",
     .odd = 3},
    {"node system.usb_network=usb0\n", "watch node2:", .odd = 3,
     .config = "[rule usb-network]\nexclude = node[3-4]"},
    {"node system.selinux=enforcing\n",
     .finding = "selinux watch node4: SELinux is enforcing; disabled on 3 other nodes"},
    {"node system.selinux=enforcing\n", .odd = 4},

    {"node system.rdma_fault=no%20driver\n", .finding = "driver-mismatch warning node4: no driver"},
    {"hca name=mlx5_0 verbs_fault=ABI\n", .finding = "driver-mismatch warning node4: mlx5_0: ABI"},
    {"hca name=mlx5_0 verbs_fault=ABI\n", "driver-mismatch warning node[3-4]: mlx5_0: ABI", .odd = 2},
    {PCIE "pcie.megatransfers=16000 pcie.lanes=8\n",
     .finding = "warning node4: mlx5_0's PCIe link is 16 GT/s x8"},
    {PCIE "pcie.megatransfers=8000 pcie.slot_megatransfers=8000 pcie.lanes=16\n",
     .finding = "watch node4: mlx5_0's PCIe slot"},
    {.lines = PCIE "pcie.megatransfers=16000 pcie.lanes=16\n"},
    {.lines = PCIE "\n"},
    {"hca name=mlx5_0 pcie.max_lanes=16 pcie.lanes=4\n", .finding = "link is x4; the card can do x16"},

    {"zombie parent_pid=9 parent=mpirun count=3\n",
     .finding = "zombies watch node4: 3 zombies, under mpirun (pid 9)"},
    {"binding cpu_list=0 cpus=1 processes=12 idle_cpus=11\n",
     .finding = "binding watch node4: 12 busy processes share CPU 0"},
    {.lines = "binding cpu_list=0 cpus=1 processes=1\n"},

    {"node system.bios=2.1\n", .finding = "uniformity watch node4: BIOS is 2.1; 2.4 on 3 other nodes | BIOS "
                                          "is 2.1 on node4 | 2.4, as on node[1-3]"},
    {"node system.bios=2.1\n", "node[1-4]: BIOS differs, with no majority", .odd = 2},
    {"node system.bios=2.1\n", .config = "uniformity_ignore = bios"},
    {.lines = "node system.bios=2.1 system.model=4U\n"},
    {.lines = "node system.bios=\n"},
    {"node system.kernel_options=nosmt%20ro\n",
     .finding = "kernel command line has nosmt, lacks quiet, unlike 3 other nodes"},
    {"node cpus=11\n", .finding = "uniformity warning node4: CPU count is 11"},
    {"node memory_total_bytes=60129542144\n", .finding = "warning node4: memory is 56 GiB; 64 GiB on 3"},
    {.lines = "node memory_total_bytes=68519476736\n"},
    {"node memory_total_bytes=137438953472\n", .odd = 2, .count = 5},
    {"node memory_total_bytes=34359738368\n", "warning node[4-5]: memory is 32 GiB", .odd = 2, .count = 5},
    {"node memory_total_bytes=137438953472\n", .finding = "watch node4: memory is 128 GiB; 64 GiB on 3"},
    {"hca name=mlx5_0 firmware=20.28\n", .finding = "node4: HCA firmware is 20.28; 20.39 on 3"},
    {"hca name=mlx5_0 firmware=20.28\nhca name=mlx5_1 board_id=A firmware=20.28\nhca name=mlx5_2 board_id=A "
     "firmware=20.28\nhca name=mlx5_3 board_id=A firmware=20.28\n",
     .finding = "node4: HCA firmware is 20.28; 20.39 on 3"},
    {.lines = "hca name=mlx5_0 board_id=B firmware=28.1\n"},

    {"site-check name=a result=failed seen=no\n",
     "site-check critical node4: check a failed | no on node4 | /a gives yes",
     .config = "[check a]\nfile = /a\nequals = yes\nseverity = critical"},
    {"site-check name=a result=not-run\n", "watch node4: check a could not run",
     .config = "[check a]\nfile = /a"},
    {"site-check name=a result=passed\n", .config = "[check a]\nfile = /a"},
    {.lines = "site-check name=invented result=failed\n"},
};

static void say(struct decoder *decoder, const char *lines)
{
    char *copy = mem_strdup(lines), *rest = copy;
    for (char *line; (line = text_next_line(&rest));) {
        struct message message;
        struct error error;
        assert_true(message_parse(line, &message));
        assert_true(decoder_take(decoder, &message, 0, &error));
    }
    free(copy);
}

static struct model *cluster_of(const struct example *example)
{
    static const char *const names[] = {"node1", "node2", "node3", "node4", "node5"};
    struct model *model = model_new();
    int count = example->count ? example->count : 4;
    for (int i = 0; i < count; i++) {
        struct decoder decoder = {.model = model, .node = names[i]};
        update_row(model, KIND_NODE, KEY(.text = {names[i]}));
        say(&decoder, HEALTHY);
        if (count - i <= (example->odd ? example->odd : 1))
            say(&decoder, example->lines);
    }
    return model;
}

static void run_at(struct rules *rules, struct model *model, int64_t seconds)
{
    update_clock(model, 1800000000000 + seconds * 1000, seconds * 1000);
    rules_run(rules, model, NULL);
    update_commit(model);
}

static void check_example(const struct example *example)
{
    struct error error;
    struct config *config = config_new();
    assert_true(config_read_text(config, "test.conf", example->config ? example->config : "", &error));
    struct rules *rules = rules_new(config, NEEDS_SWEEP | NEEDS_SCHEDULER, &error);
    struct model *model = cluster_of(example);
    run_at(rules, model, 0);
    run_at(rules, model, example->seconds);
    struct buf found = {0};
    model_each (row, model, KIND_FINDING)
        buf_printf(&found, "%s %s %s: %s | %s | %s | %s\n", row_text(row, FINDING_RULE),
                   row_text(row, FINDING_SEVERITY), row_string(row, FINDING_NODES),
                   row_text(row, FINDING_MESSAGE), row_string(row, FINDING_SEEN),
                   row_string(row, FINDING_EXPECTED), row_string(row, FINDING_NEXT_STEP));
    if (model_count(model, KIND_FINDING) != (example->finding != NULL))
        fail_msg("after %sthe findings are: %s", example->lines, buf_text(&found));
    assert_contains(buf_text(&found), example->finding ? example->finding : "");

    model_each (node, model, KIND_NODE)
        update_stale(node);
    run_at(rules, model, 600);
    assert_int_equal(model_count(model, KIND_FINDING), 0);
    buf_free(&found);
    rules_free(rules);
    model_free(model);
    config_free(config);
}

static void each_rule_fires_and_stays_quiet(UNUSED void **state)
{
    for (size_t i = 0; i < COUNT_OF(EXAMPLES); i++)
        check_example(&EXAMPLES[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_rule_fires_and_stays_quiet)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
