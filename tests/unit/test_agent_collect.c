#include "support/unit.h"

#include "base/file.h"
#include "programs/agent/collect/cpuset.h"
#include "programs/agent/collect/login_identity.h"
#include "programs/agent/collect/run.h"
#include "programs/agent/collect/system.h"
#include "programs/agent/protocol.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

static void any_value_survives_a_line(UNUSED void **state)
{
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        char value[64] = {0};
        for (size_t i = 0, length = unit_random(&seed) % sizeof(value); i < length; i++)
            value[i] = (char)(1 + unit_random(&seed) % 255);
        struct buf line = {0};
        struct message message;
        buf_puts(&line, "node");
        message_add_pairs(&line, (const char *[]){"first", value, "last", "a=b c", NULL});
        assert_null(strchr(line.data, '\n'));
        assert_true(message_parse(line.data, &message));
        assert_string_equal(message_get(&message, "first"), value);
        assert_string_equal(message_get(&message, "last"), "a=b c");
        buf_free(&line);
    }
}

static void malformed_lines_are_refused(UNUSED void **state)
{
    char lines[][16] = {"node cpus", "node a=%", "node a=%4", "node a=%zz", "node a=%00"};
    struct message message;
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_false(message_parse(lines[i], &message));
}

static void assert_pass(struct report *report, int sockets, int mhz, const char *expected)
{
    struct buf out = {0};
    for (int id = 0; id < sockets; id++) {
        report_row(report, KIND_SOCKET);
        report_key_int(report, SOCKET_ID, id);
        report_int(report, SOCKET_CPUS, 6);
        report_int(report, SOCKET_MHZ_MEAN, id ? mhz : 2501);
    }
    report_end(report, KIND_SOCKET, &out);
    assert_string_equal(buf_text(&out), expected);
    buf_free(&out);
}

static void only_changes_are_reported(UNUSED void **state)
{
    struct report report = {0};
    assert_pass(&report, 1, 0,
                "socket id=0 cpus=6 mhz_mean=2501\nbegin type=socket\nsocket id=0\nend type=socket\n");
    assert_pass(&report, 2, 1200, "socket id=1 cpus=6 mhz_mean=1200\n");
    assert_pass(&report, 2, 1200, "");
    assert_pass(&report, 2, -1, "socket id=1 mhz_mean=\n");
    assert_pass(&report, 1, 0, "begin type=socket\nsocket id=0\nend type=socket\n");
    report_free(&report);
}

static void cpu_lists_are_read(UNUSED void **state)
{
    struct cpuset set;
    assert_true(cpuset_parse(&set, "0-2,64,8190-99999999999\n"));
    assert_true(cpuset_has(&set, 2) && cpuset_has(&set, 64) && cpuset_has(&set, 8191));
    assert_false(cpuset_has(&set, 3) || cpuset_has(&set, -1) || cpuset_has(&set, 8192));
    assert_false(cpuset_parse(&set, "(null)"));
    assert_false(cpuset_parse(&set, "1,x"));
    assert_false(cpuset_has(&set, 1));
}

static void a_held_file_of_the_kernel_is_read_afresh(UNUSED void **state)
{
    struct tree tree;
    struct held_file file = {0};
    assert_true(tree_open(&tree, NULL));
    prctl(PR_SET_NAME, "before");
    assert_string_equal(tree_held_read(&tree, &file, "proc/self/comm"), "before\n");
    prctl(PR_SET_NAME, "after");
    assert_true(file.open);
    assert_string_equal(tree_held_read(&tree, &file, "proc/self/comm"), "after\n");
    held_file_close(&file);
    tree_close(&tree);
}

static void a_held_file_may_come_late_and_be_replaced(UNUSED void **state)
{
    static char large[40000];
    struct tree tree;
    struct held_file file = {0};
    struct error error;
    assert_true(tree_open(&tree, unit_path(".")));
    assert_null(tree_held_read(&tree, &file, "held"));
    assert_true(file.missing);
    for (int letter = 'a'; letter <= 'b'; letter++) {
        memset(large, letter, sizeof(large) - 1);
        assert_true(file_replace(unit_path("held"), large, strlen(large), 0600, &error));
        assert_string_equal(tree_held_read(&tree, &file, "held"), large);
        assert_false(file.missing);
    }
    held_file_close(&file);
    tree_close(&tree);
}

static void a_process_name_cannot_forge_its_status(UNUSED void **state)
{
    struct process process = {0};
    assert_true(process_parse(
        "7 (a) Z 1 (b) S 3 7 7 34817 9 0 0 0 0 0 10 5 2 1 20 0 1 0 4242 0 0 0 0 0 0 0 0 0 0 1 0", &process));
    assert_string_equal(process.name, "a) Z 1 (b");
    assert_false(process.zombie);
    assert_int_equal(process.parent, 3);
    assert_int_equal(process.cpu_ticks, 15);
    assert_int_equal(process.start_ticks, 4242);
    assert_true(process.ignores_hangup);
    assert_true(process_parse("7 (threads) Z 3 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 4 0 1", &process));
    assert_false(process.zombie);
    assert_false(process_parse("7 (short) S 3 7", &process));
}

static void kernel_options_lose_what_names_the_node(UNUSED void **state)
{
    char line[] =
        "BOOT_IMAGE=/vmlinuz root=UUID=1 quiet rd.lvm.lv=a/b BOOTIF=01-aa-bb-cc-dd-ee-ff x=aa:bb:cc:dd:ee:0f "
        "server=10.1.0.7:3001 name=node07 isolcpus=1-5 intel_idle.max_cstate=1";
    struct buf options = {0};
    system_add_kernel_options(&options, line, "node07.example");
    assert_string_equal(options.data, "intel_idle.max_cstate=1 isolcpus=1-5 quiet");
    char console[] = "console=ttyS0,115200n8 image=/n8/root xname=x3000c0s1b0n0 nid=8";
    buf_truncate(&options, 0);
    system_add_kernel_options(&options, console, "n8");
    assert_string_equal(options.data, "console=ttyS0,115200n8");
    buf_free(&options);
}

static void jobs_are_found_in_cgroups(UNUSED void **state)
{
    const char *cases[][2] = {
        {"0::/system.slice/slurmstepd.scope/job_8812/step_extern/user/task_0", "8812"},
        {"0::/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_extern/user", "s5K1KKYAYG5D00"},
        {"4:cpuset:/slurm/uid_1000/job_17/step_extern", "17"},
        {"3:memory:/torque/4021.head01", "4021"},
        {"2:cpuset:/pbs_jobs.service/jobid/77[3].head01", "77[3]"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *job = login_job_in_cgroup(cases[i][0]);
        assert_string_equal(job, cases[i][1]);
        free(job);
    }
    assert_null(login_job_in_cgroup("0::/user.slice/user-1000.slice/session-4.scope"));
}

static void assert_run(const char *const *argv, double timeout_seconds, int status, const char *said)
{
    struct run_result result;
    struct error error;
    bool ok = run_command(argv, "input\n", timeout_seconds, &result, &error);
    assert_int_equal(result.status, status);
    assert_contains(ok ? buf_text(&result.output) : error.text, said);
    run_result_free(&result);
}

static void commands_end_one_way_or_another(UNUSED void **state)
{
    assert_run((const char *[]){"cat", NULL}, 60, 0, "input");
    assert_run((const char *[]){"sh", "-c", "echo why >&2; exit 3", NULL}, 60, 3, "sh exited with 3: why");
    assert_run((const char *[]){"no-such-program", NULL}, 60, -1, "No such file");
    assert_run((const char *[]){"sleep", "600", NULL}, 0.05, -1, "no answer in 0.05 seconds");
    assert_run((const char *[]){"yes", NULL}, 0.05, -1, "no answer");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_value_survives_a_line),
        cmocka_unit_test(malformed_lines_are_refused),
        cmocka_unit_test(only_changes_are_reported),
        cmocka_unit_test(cpu_lists_are_read),
        cmocka_unit_test(a_held_file_of_the_kernel_is_read_afresh),
        cmocka_unit_test(a_held_file_may_come_late_and_be_replaced),
        cmocka_unit_test(a_process_name_cannot_forge_its_status),
        cmocka_unit_test(kernel_options_lose_what_names_the_node),
        cmocka_unit_test(jobs_are_found_in_cgroups),
        cmocka_unit_test(commands_end_one_way_or_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
