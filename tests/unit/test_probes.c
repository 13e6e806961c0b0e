#include "support/unit.h"

#include "actions/probe/jitter.h"
#include "actions/probe/perftest_output.h"
#include "actions/probe/tally.h"
#include "model/phrase.h"

static void jitter_marks_the_noisy_and_the_slow_only(void **state UNUSED)
{
    struct jitter nodes[] = {
        {.cpus = 12, .p50 = 181, .cpu_p50 = 181, .cpu_p99 = 226},
        {.cpus = 12, .p50 = 219, .cpu_p50 = 219, .cpu_p99 = 3329},
        {.cpus = 12, .p50 = 183, .cpu_p50 = 183, .cpu_p99 = 212},
        {.cpus = 12, .p50 = 377, .cpu_p50 = 377, .cpu_p99 = 400},
        {.cpus = 12, .p50 = 400, .cpu_p50 = 400, .cpu_p99 = 420, .processor = 1},
    };
    jitter_judge_slowness(nodes, COUNT_OF(nodes));
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        assert_int_equal(jitter_is_noisy(&nodes[i]), i == 1);
        assert_int_equal(nodes[i].slowness > 0, i == 3);
    }
}

static void bandwidth_is_read_in_each_unit(void **state UNUSED)
{
    struct perftest_output old = {0}, bits = {0};
    perftest_read_line(&old, " 1 2 3 4 5 before any heading");
    perftest_read_line(&old,
                       " #bytes     #iterations    BW peak[MB/sec]    BW average[MB/sec]   MsgRate[Mpps]");
    assert_false(old.has_result);
    perftest_read_line(&old, " 2      5000           9.00            8.00\t\t   4.1");
    perftest_read_line(&old, " 65536  5000           3100.00         3000.00\t\t   0.048");
    assert_int_equal(old.bytes_per_second, 3000LL << 20);
    assert_int_equal(old.message_bytes, 65536);

    perftest_read_line(&bits,
                       " #bytes     #iterations    BW peak[Gb/sec]    BW average[Gb/sec]   MsgRate[Mpps]");
    perftest_read_line(&bits, " 65536  5000           197.00         196.00\t\t   0.37");
    assert_int_equal(bits.bytes_per_second, 24500000000);
    assert_false(bits.infinite);
}

static void assert_listed(const struct tally_result *result, const char *expected)
{
    struct buf text = {0};
    vec_each (const char *, difference, &result->differences) {
        phrase_add_plain(&text, difference);
        buf_puts(&text, "\n");
    }
    assert_string_equal(buf_text(&text), expected);
    buf_free(&text);
}

static void many_nodes_fall_into_camps_and_only_the_first_paths_are_listed(void **state UNUSED)
{
    struct tally *tally = tally_new(128);
    struct vec names = {0};
    for (size_t node = 0; node < 128; node++) {
        vec_push(&names, mem_printf("n%zu", node));
        tally_add(tally, node, "/z", node ? "1" : "2", "600");
        tally_add(tally, node, "/own", node >= 62 && node < 68 ? names.items[node] : "1", "600");
        if (node < 127)
            tally_add(tally, node, "/lost", "1", node == 64 ? "644" : "600");
    }
    tally_add(tally, 63, "/extra", "1", "600");

    struct tally_result result = tally_compare(tally, (char *const *)names.items, 3);
    assert_listed(&result,
                  "/extra is only on n63\n"
                  "/lost has another mode or owner on n64; is missing on n127, against n[0-63,65-126]\n"
                  "/own differs on n62; differs on n63; differs on n64; is otherwise different on "
                  "n[65-67], against n[0-61,68-127]\n");
    assert_int_equal(result.differing, 4);
    assert_memory_equal(result.odd_counts + 61, ((size_t[]){0, 1, 2, 2, 1}), 5 * sizeof(size_t));
    tally_result_free(&result);
    vec_free_all(&names);
    tally_free(tally);
}

static void what_a_node_could_not_read_is_no_difference(void **state UNUSED)
{
    struct tally *tally = tally_new(4);
    for (size_t node = 0; node < 2; node++) {
        tally_add(tally, node, "/a", "folder", "700");
        tally_add(tally, node, "/a/b", "folder", "700");
        tally_add(tally, node, "/a/b/c", node ? "2" : "1", "600");
    }
    tally_add(tally, 2, "/a", "", "700");
    tally_add(tally, 3, "/from-a-node-that-failed", "1", "600");

    struct tally_result result = tally_compare(tally, (char *[]){"n1", "n2", "n3", NULL}, 10);
    assert_listed(&result, "/a/b/c differs on n2, against n1\n");
    assert_int_equal(result.unread, 1);
    assert_memory_equal(result.odd_counts, ((size_t[]){0, 1, 0, 0}), 4 * sizeof(size_t));
    tally_result_free(&result);
    tally_free(tally);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jitter_marks_the_noisy_and_the_slow_only),
        cmocka_unit_test(bandwidth_is_read_in_each_unit),
        cmocka_unit_test(many_nodes_fall_into_camps_and_only_the_first_paths_are_listed),
        cmocka_unit_test(what_a_node_could_not_read_is_no_difference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
