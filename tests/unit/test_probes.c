#include "support/unit.h"

#include "actions/probe/jitter.h"
#include "actions/probe/perftest_output.h"
#include "actions/probe/tally.h"
#include "model/phrase.h"

static void jitter_marks_the_noisy_and_the_slow_only(void **state UNUSED)
{
    const struct jitter nodes[] = {
        {.cpus = 12, .p50 = 181, .cpu_p50 = 181, .cpu_p99 = 226},
        {.cpus = 12, .p50 = 219, .cpu_p50 = 219, .cpu_p99 = 3329},
        {.cpus = 12, .p50 = 183, .cpu_p50 = 183, .cpu_p99 = 212},
        {.cpus = 12, .p50 = 377, .cpu_p50 = 377, .cpu_p99 = 400},
        {.cpus = 12, .p50 = 400, .cpu_p50 = 400, .cpu_p99 = 420, .processor = 1},
    };
    for (size_t i = 0; i < COUNT_OF(nodes); i++) {
        assert_int_equal(jitter_is_noisy(&nodes[i]), i == 1);
        assert_int_equal(jitter_slowness(&nodes[i], nodes, COUNT_OF(nodes)) > 0, i == 3);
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

static void collect(void *context, const char *difference)
{
    phrase_add_plain(context, difference);
    buf_puts(context, "\n");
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

    struct buf text = {0};
    size_t odd_counts[4] = {0};
    struct tally_totals totals =
        tally_compare(tally, (char *[]){"n1", "n2", "n3", NULL}, odd_counts, collect, &text);
    assert_string_equal(text.data, "/a/b/c differs on n2, against n1\n");
    assert_int_equal(totals.unread, 1);
    assert_memory_equal(odd_counts, ((size_t[]){0, 1, 0, 0}), sizeof(odd_counts));
    buf_free(&text);
    tally_free(tally);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jitter_marks_the_noisy_and_the_slow_only),
        cmocka_unit_test(bandwidth_is_read_in_each_unit),
        cmocka_unit_test(what_a_node_could_not_read_is_no_difference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
