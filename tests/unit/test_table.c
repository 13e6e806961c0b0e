#include "support/unit.h"

#include "model/update.h"
#include "support/screen.h"
#include "views/view.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static struct model *model;
static struct table *table;

static struct row *node(const char *name)
{
    return update_row(model, KIND_NODE, KEY(.text = {name}));
}

static void add_node(const char *name, int64_t mhz, enum batch_state state)
{
    if (mhz)
        update_int(node(name), NODE_MHZ, mhz);
    update_int(node(name), NODE_BATCH_STATE, state);
}

static void next_sample(void)
{
    update_commit(model);
    table_invalidate(table);
    table_update(table, model, false);
}

static void use_view(const struct view *view)
{
    table_free(table);
    table = table_new(view->tables[0]);
    next_sample();
}

static int set_up(void **state UNUSED)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    model = model_new();
    update_clock(model, 1800000000000, 0);
    add_node("node10", 2500, BATCH_IDLE);
    add_node("node2", 1200, BATCH_DRAINED);
    add_node("node1", 2400, BATCH_BUSY);
    add_node("login1", 0, BATCH_IDLE);
    table = NULL;
    use_view(&nodes_view);
    return 0;
}

static int tear_down(void **state UNUSED)
{
    table_free(table);
    model_free(model);
    return 0;
}

static void assert_rows(const char *expected)
{
    struct buf names = {0};

    for (size_t i = 0; i < table_count(table); i++) {
        buf_separate(&names, " ");
        buf_puts(&names, row_key(table_at(table, i)->row)->text[0]);
    }
    assert_string_equal(buf_text(&names), expected);
    buf_free(&names);
}

static void assert_filter(const char *filter, const char *expected)
{
    struct error error = {""};

    table_set_filter(table, filter, &error);
    assert_string_equal(error.text, "");
    assert_rows(expected);
}

static void assert_refused(const char *filter, const char *cause)
{
    struct error error;

    assert_false(table_set_filter(table, filter, &error));
    assert_contains(error.text, cause);
}

static const char *selected_name(void)
{
    return table_selected(table) ? row_key(table_selected(table)->row)->text[0] : "(none)";
}

static char *drawn(int width)
{
    struct canvas *canvas = canvas_new(width, 6);
    struct buf text = {0};

    table_draw(table, canvas, (struct area){0, 0, width, 6}, true);
    canvas_add_plain(canvas, &text);
    free(canvas);
    return buf_take(&text);
}

static void unknown_values_sort_last_in_both_directions(void **state UNUSED)
{
    assert_rows("login1 node1 node2 node10");
    table_set_sort(table, table_find_column(table, "mhz"), false);
    assert_rows("node2 node1 node10 login1");
    table_set_sort(table, table_find_column(table, "mhz"), true);
    assert_rows("node10 node1 node2 login1");
}

static void filters_take_text_hostlists_and_comparisons(void **state UNUSED)
{
    assert_filter("n", "login1 node1 node2 node10");
    assert_filter("no", "node1 node2 node10");
    assert_filter("NODE1", "node1 node10");
    assert_filter("node1 idle", "node10");
    assert_filter("node", "node1 node2 node10");
    assert_filter("node=node1", "node1");
    assert_filter("node[1-2]", "node1 node2");
    assert_filter("node10,login1", "login1 node10");
    assert_filter("*1", "login1 node1");
    assert_filter("mhz<2000", "node2");
    assert_filter("mhz >= 2.4k", "node1 node10");
    assert_filter("!mhz<2000", "login1 node1 node10");
    assert_filter("!drained node", "node1 node10");
    assert_filter("state!=idle", "node1 node2");
    assert_filter("state~drain", "node2");
    assert_filter("mhz_mean=2500", "node10");
    assert_filter("  ", "login1 node1 node2 node10");
}

static void filters_know_durations_and_look_inside_hostlists(void **state UNUSED)
{
    struct row *old = update_row(model, KIND_SESSION, KEY(.text = {"login1"}, .number = {7}));
    struct row *recent = update_row(model, KIND_SESSION, KEY(.text = {"node1"}, .number = {8}));

    update_text(old, SESSION_USER, "carol");
    update_int(old, SESSION_INPUT_TIME, model_time_ms(model) - 3 * 86400000LL);
    update_text(recent, SESSION_USER, "caroline");
    update_int(recent, SESSION_INPUT_TIME, model_time_ms(model) - 60000);
    use_view(&sessions_view);
    assert_filter("idle>2d", "login1");
    assert_filter("user=carol", "login1");
    assert_filter("user~carol idle<1h30m", "node1");

    update_text(update_row(model, KIND_JOB, KEY(.text = {"5"})), JOB_NODES, "node[01-08]");
    update_text(update_row(model, KIND_JOB, KEY(.text = {"6"})), JOB_NODES, "node[09-16]");
    use_view(&jobs_view);
    assert_filter("node07", "5");
    assert_filter("node[12,40]", "6");
}

static void filters_know_times_of_day_partitions_and_firmware(void **state UNUSED)
{
    update_text(node("node1"), NODE_PARTITIONS, "batch,gpu");
    update_text(node("node2"), NODE_PARTITIONS, "gpu2");
    update_text(update_row(model, KIND_HCA, KEY(.text = {"node2", "mlx5_0"})), HCA_FIRMWARE, "20.39.1002");
    next_sample();
    assert_filter("partition=gpu", "node1");
    assert_filter("firmware~20.39", "node2");

    struct error error;

    setenv("TZ", "UTC", 1);
    tzset();
    /* At 03:00, 05:00 and 07:00. */
    for (int hours = 19; hours <= 23; hours += 2) {
        update_clock(model, 1800000000000 + hours * 3600000LL, hours * 3600000LL);
        update_event(model, EVENT_STATE, SEVERITY_OK, NULL, "event");
        update_commit(model);
    }
    use_view(&events_view);
    assert_true(table_set_filter(table, "time>03:08", &error));
    next_sample();
    assert_int_equal(table_count(table), 2);
}

static void a_wrong_filter_says_why_and_changes_nothing(void **state UNUSED)
{
    assert_filter("node2", "node2");
    assert_refused("mzh<2000", "no column 'mzh'; this view has node, level, reach, state, mhz");
    assert_refused("mhz<fast", "mhz takes a number, not 'fast'");
    assert_refused("mhz<", "put a value after mhz<");
    assert_refused("<3", "put a column's name before <");
    assert_refused("node>3", "node is text");
    assert_refused("state=drain", "state is one of unknown, idle");
    assert_refused("node[1-", "node[1-");
    assert_refused("\"open", "not closed");
    assert_rows("node2");
}

static void the_selection_stays_with_its_row(void **state UNUSED)
{
    table_set_sort(table, table_find_column(table, "mhz"), false);
    table_move(table, 1);
    assert_string_equal(selected_name(), "node1");
    update_int(node("node1"), NODE_MHZ, 3000);
    add_node("node0", 800, BATCH_IDLE);
    next_sample();
    assert_rows("node0 node2 node10 node1 login1");
    assert_string_equal(selected_name(), "node1");
    table_set_sort(table, table->sort, true);
    assert_string_equal(selected_name(), "node1");
}

static void no_row_inherits_a_selection(void **state UNUSED)
{
    table_move(table, 1);
    update_remove(node("node1"));
    next_sample();
    next_sample();
    assert_null(table_selected(table));
    table_move(table, 1);
    assert_string_equal(selected_name(), "node2");

    assert_filter("mhz<2450", "node2");
    update_int(node("node2"), NODE_MHZ, 2500);
    update_int(node("node10"), NODE_MHZ, 1200);
    next_sample();
    assert_rows("node10");
    assert_null(table_selected(table));
}

static void tags_outlast_samples_and_filters(void **state UNUSED)
{
    struct vec rows = {0};

    table_set_tag(table, node("node1"), true);
    table_set_tag(table, node("node2"), true);
    update_remove(node("node1"));
    next_sample();
    assert_filter("login", "login1");
    table_tagged_rows(table, model, &rows);
    assert_int_equal(rows.count, 1);
    assert_ptr_equal(rows.items[0], node("node2"));
    vec_free(&rows);
}

static void unknown_and_stale_never_look_like_readings(void **state UNUSED)
{
    update_state(node("node2"), NODE_MHZ, VALUE_STALE);
    next_sample();

    char *text = drawn(41);
    assert_string_equal(text, "  NODE▲  LEVEL REACH STATE     MHz LOAD\n"
                              "▶ login1       ?     idle        ?    ?\n"
                              "  node1        ?     busy     2400    ?\n"
                              "  node2        ?     drained ~1200    ?\n"
                              "  node10       ?     idle     2500    ?\n\n");
    free(text);
}

static void columns_drop_by_priority_unless_chosen(void **state UNUSED)
{
    char *wide = drawn(200), *narrow = drawn(40);

    assert_contains(wide, "MEMORY");
    assert_null(strstr(narrow, "MEMORY"));
    free(narrow);
    table->states[table_find_column(table, "memory")].choice = COLUMN_ON;
    narrow = drawn(40);
    assert_contains(narrow, "MEMORY");
    free(narrow);
    free(wide);
}

static void a_ranking_read_in_any_order_is_sorted(void **state UNUSED)
{
    enum {
        COUNT = 500
    };
    uint64_t seed = 1;
    struct ranking ranking = {0};
    double values[COUNT];

    for (int round = 0; round < 20; round++) {
        size_t position, wanted = unit_random(&seed) % COUNT;

        ranking_reset(&ranking, COUNT, round % 2);
        for (size_t i = 0; i < COUNT; i++) {
            values[i] = (double)(unit_random(&seed) % 50);
            ranking_add_number(&ranking, i, values[i]);
        }
        ranking_at(&ranking, unit_random(&seed) % COUNT);
        assert_true(ranking_find(&ranking, wanted, &position));
        for (size_t i = 1; i < COUNT; i++) {
            size_t before = ranking_at(&ranking, i - 1), after = ranking_at(&ranking, i);
            double rise = (values[after] - values[before]) * (round % 2 ? -1 : 1);

            assert_true(rise > 0 || (rise == 0 && before < after));
        }
        assert_int_equal(ranking_at(&ranking, position), wanted);
    }
    ranking_free(&ranking);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(unknown_values_sort_last_in_both_directions),
        TEST(filters_take_text_hostlists_and_comparisons),
        TEST(filters_know_durations_and_look_inside_hostlists),
        TEST(filters_know_times_of_day_partitions_and_firmware),
        TEST(a_wrong_filter_says_why_and_changes_nothing),
        TEST(the_selection_stays_with_its_row),
        TEST(no_row_inherits_a_selection),
        TEST(tags_outlast_samples_and_filters),
        TEST(unknown_and_stale_never_look_like_readings),
        TEST(columns_drop_by_priority_unless_chosen),
        cmocka_unit_test(a_ranking_read_in_any_order_is_sorted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
