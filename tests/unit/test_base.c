/* Text, units, buffers, framing and child processes. */
#include "support/unit.h"

#include "base/child.h"
#include "base/frame.h"
#include "base/map.h"
#include "base/pool.h"
#include "base/scratch.h"
#include "base/text.h"
#include "base/units.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void cleaning_leaves_only_printable_text(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"h\xc3\xa9 \xe8\x8a\x82", "h\xc3\xa9 \xe8\x8a\x82"},
        {"a\033[2Jb\a\177", "a?[2Jb??"},
        {"one\ntwo\tthree\r", "one two three "},
        {"\xc2\x9b", "?"},
        {"\x9b\xff", "??"},
        {"\xc0\x9b", "??"},
        {"\xed\xa0\x80", "???"},
        {"a\xe2\x80\xaez\xe2\x80\xac", "a?z?"},
        {"cut\xe8\x8a", "cut??"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf out = {0};

        text_add_clean(&out, cases[i][0], strlen(cases[i][0]));
        assert_string_equal(out.data, cases[i][1]);
        assert_int_equal(text_is_clean(cases[i][0]), i == 0);
        buf_free(&out);
    }
    assert_int_equal(text_cut_length("a\xe8\x8a\x82", 3), 1);
}

static void names_sort_naturally(void **state UNUSED)
{
    static const char *const sorted[] = {
        "", "n", "n01", "n1", "n1a", "n2", "n10", "n10-2", "n10-10", "n99999999999999999999", "na"};

    for (size_t i = 0; i < COUNT_OF(sorted); i++) {
        for (size_t j = 0; j < COUNT_OF(sorted); j++) {
            int order = text_compare_natural(sorted[i], sorted[j]);

            assert_int_equal((order > 0) - (order < 0), (i > j) - (i < j));
        }
    }
}

static void quoted_words_split_back_into_themselves(void **state UNUSED)
{
    static const char *const words[] = {"plain", "", "two words", "it's", "\"$(x)\" `y` \\", "a\nb;#"};
    struct vec given = {0}, split = {0};
    struct buf line = {0};
    struct error error;

    for (size_t i = 0; i < COUNT_OF(words); i++)
        vec_push(&given, (void *)words[i]);
    text_add_command(&line, &given);
    assert_true(text_split_words(line.data, &split, &error));
    assert_int_equal(split.count, COUNT_OF(words));
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_string_equal(split.items[i], words[i]);
    assert_false(text_split_words("ssh 'open", &split, &error));
    assert_contains(error.text, "not closed");
    vec_free(&given);
    vec_free_all(&split);
    buf_free(&line);
}

static void amounts_read_as_people_write_them(void **state UNUSED)
{
    assert_string_equal(units_count(18400).text, "18,400");
    assert_string_equal(units_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(units_short(18400).text, "18.4k");
    assert_string_equal(units_short(999999).text, "1.0M");
    assert_string_equal(units_short(0.003).text, "0.003");
    assert_string_equal(units_bytes(1.5 * (1 << 30)).text, "1.5 GiB");
    assert_string_equal(units_bit_rate(51.5e9).text, "412 Gb/s");
    assert_string_equal(units_age(22 * 86400 + 80000).text, "22d");
    assert_string_equal(units_age(59.9).text, "59s");
    assert_string_equal(units_duration_words(86400 + 7200 + 1).text, "1 day 2 hours 1 second");
}

static void durations_and_sizes_are_parsed_or_refused(void **state UNUSED)
{
    static const struct {
        const char *text;
        double seconds;
    } good[] = {{"0.5", 0.5},    {"500ms", 0.5},     {"1h30m", 5400},
                {"15 min", 900}, {"2 Days", 172800}, {"2w", 1209600}};
    static const char *const bad[] = {"", "-1", "5:00", "1h30", "2 months", "nan", "1e99", "1,5"};
    struct error error;
    double seconds;
    int64_t bytes;

    for (size_t i = 0; i < COUNT_OF(good); i++) {
        assert_true(units_parse_duration(good[i].text, &seconds, &error));
        assert_true(seconds == good[i].seconds);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(units_parse_duration(bad[i], &seconds, &error));
    assert_true(units_parse_size("1.5 GiB", &bytes, &error));
    assert_int_equal(bytes, 3 << 29);
    assert_false(units_parse_size("10X", &bytes, &error));
}

static void times_are_parsed_in_every_form(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"2026-12-25T11:36:22.120Z", "2026-12-25T11:36:22.120Z"},
        {"2026-12-25t11:36:22.1239z", "2026-12-25T11:36:22.123Z"},
        {"2026-12-25T11:36:22-05:30", "2026-12-25T17:06:22.000Z"},
        {"2026-12-25 03:12", "2026-12-25T01:12:00.000Z"},
        {"03:12", "2026-12-25T01:12:00.000Z"},
        {"23:59:30", "2026-12-24T21:59:30.000Z"},
        {"-10m", "2026-12-25T11:50:00.000Z"},
    };
    static const char *const bad[] = {"", "noon", "25:00", "2026-02-30T00:00:00Z", "2026-12-25", "03:12x"};
    struct error error;
    int64_t noon_ms = 1798200000000, unix_ms;

    setenv("TZ", "EET-2", 1);
    tzset();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(units_parse_time(cases[i][0], noon_ms, &unix_ms, &error));
        assert_string_equal(units_time(unix_ms).text, cases[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(units_parse_time(bad[i], noon_ms, &unix_ms, &error));
}

static void a_map_keeps_its_order_through_growth_and_removal(void **state UNUSED)
{
    static int values[1000];
    struct map map = {0};
    const int *expected = values;

    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_null(map_put(&map, units_count(i).text, &values[i]));
    for (size_t i = 1; i < COUNT_OF(values); i += 2)
        assert_ptr_equal(map_remove(&map, units_count(i).text), &values[i]);
    map_each (entry, &map) {
        assert_ptr_equal(map_get(&map, entry->key), expected);
        expected += 2;
    }
    assert_int_equal(map.count, 500);
    assert_null(map_get(&map, "1"));
    map_free(&map, NULL);
}

static bool add_up(void *sum, uint8_t type, struct cursor *payload, struct error *error UNUSED)
{
    *(int64_t *)sum += type * cursor_zigzag(payload);
    return true;
}

static void frames_arrive_whole_however_the_bytes_are_split(void **state UNUSED)
{
    struct buf stream = {0}, pending = {0};
    struct error error;
    int64_t sum = 0;

    for (uint8_t type = 1; type <= 2; type++) {
        size_t start = frame_begin(&stream, type);

        buf_add_zigzag(&stream, -300000);
        frame_end(&stream, start);
    }
    for (size_t i = 0; i < stream.length; i++)
        assert_true(frame_feed(&pending, stream.data + i, 1, 3, add_up, &sum, &error));
    assert_true(sum == -900000);
    assert_false(frame_feed(&pending, stream.data, 5, 2, add_up, &sum, &error));
    assert_contains(error.text, "past the limit");
    buf_free(&stream);
    buf_free(&pending);
}

static void describe_exit(void *out, const struct child_exit *exit)
{
    buf_printf(out, "%d|%s|%s", exit->status, exit->output, exit->failure ? exit->failure : "fine");
}

static void check_child(const char *command, double timeout_seconds, const char *expected)
{
    struct vec argv = {0};
    struct buf outcome = {0};
    struct error error;
    uv_loop_t loop;

    uv_loop_init(&loop);
    assert_true(text_split_words(command, &argv, &error));
    struct child *child =
        child_start(&loop, &(struct child_options){.argv = &argv,
                                                   .environment = (const char *[]){"WORD=set", "HOME", NULL},
                                                   .timeout_seconds = timeout_seconds,
                                                   .writable = true,
                                                   .on_exit = describe_exit,
                                                   .context = &outcome});

    if (strcmp(command, "cat") == 0) {
        child_write(child, "echoed", 6);
        child_end_input(child);
    }
    if (!*expected)
        child_stop(child, 0);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
    assert_string_equal(buf_text(&outcome), expected);
    vec_free_all(&argv);
    buf_free(&outcome);
}

static void a_child_reports_how_it_ended(void **state UNUSED)
{
    check_child("cat", 0, "0|echoed|fine");
    check_child("sh -c 'printf %s \"$WORD${HOME-}\"'", 0, "0|set|fine");
    check_child("sh -c 'printf \"a\\nb\\033ad\\n\" >&2; exit 3'", 0, "3||sh: b?ad");
    check_child("sleep 600", 0.05, "-1||sleep: no answer in 0.05 seconds");
    check_child("/nonexistent/sinfo", 0, "-1||sinfo: cannot run: no such file or directory");
    check_child("sleep 600", 0, "");
}

/* Lets the other child write and exit, and holds the loop for longer than a child's pipes are waited for. */
static void stall(void *other, const char *bytes UNUSED, size_t length UNUSED)
{
    child_write(other, "\n", 1);
    for (uint64_t until_ns = uv_hrtime() + 600000000; uv_hrtime() < until_ns;)
        usleep(10000);
}

static void ignore_exit(void *context UNUSED, const struct child_exit *exit UNUSED)
{
}

static void a_busy_loop_loses_no_output(void **state UNUSED)
{
    struct vec late = {0}, early = {0};
    struct buf outcome = {0};
    struct error error;
    uv_loop_t loop;

    uv_loop_init(&loop);
    assert_true(text_split_words("sh -c 'read line; printf late'", &late, &error));
    assert_true(text_split_words("echo", &early, &error));
    struct child *other = child_start(
        &loop, &(struct child_options){
                   .argv = &late, .writable = true, .on_exit = describe_exit, .context = &outcome});

    child_start(&loop, &(struct child_options){
                           .argv = &early, .on_output = stall, .on_exit = ignore_exit, .context = other});
    /* The first exit is then pending with its output, and the second is collected along with it. */
    assert_int_equal(waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
    assert_string_equal(buf_text(&outcome), "0|late|fine");
    vec_free_all(&late);
    vec_free_all(&early);
    buf_free(&outcome);
}

static void a_pool_hands_out_zeroed_items_that_never_overlap(void **state UNUSED)
{
    struct pool pool = {.item_size = 2 * sizeof(uint64_t)};
    static uint64_t *items[3000];
    uint64_t seed = 4;

    for (int step = 0; step < 20000; step++) {
        uint64_t slot = unit_random(&seed) % COUNT_OF(items);

        if (items[slot]) {
            assert_true(items[slot][0] == slot && items[slot][1] == ~slot);
            pool_give(&pool, items[slot]);
        }
        items[slot] = step % 4 ? pool_take(&pool) : NULL;
        if (items[slot]) {
            assert_true(items[slot][0] == 0 && items[slot][1] == 0);
            items[slot][0] = slot;
            items[slot][1] = ~slot;
        }
    }
    /* Those would hold 3,071 items, so the ones that were given back have been used again. */
    assert_in_range(pool.blocks.count, 0, 12);
    for (size_t slot = 0; slot < COUNT_OF(items); slot++) {
        if (items[slot])
            pool_give(&pool, items[slot]);
    }
    pool_free(&pool);
}

static PRINTF_LIKE(2, 3) const char *print_to(struct scratch *scratch, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *text = scratch_vprintf(scratch, format, arguments);

    va_end(arguments);
    return text;
}

/* The lengths run from nothing to well past a block, and each text is made from the one before. */
static void scratch_texts_stay_whole_until_they_are_freed(void **state UNUSED)
{
    struct scratch scratch = {0};
    const char *texts[600] = {print_to(&scratch, "%s", "")};

    for (size_t i = 1; i < COUNT_OF(texts); i++)
        texts[i] = print_to(&scratch, "%s%0*zu", texts[i - 1], i % 100 ? 3 : 5000, i);
    assert_string_equal(texts[2], "001002");
    for (size_t i = 1; i < COUNT_OF(texts); i++) {
        assert_int_equal(strlen(texts[i]), 3 * i + 4997 * (i / 100));
        assert_memory_equal(texts[i], texts[i - 1], strlen(texts[i - 1]));
    }
    scratch_free(&scratch);
    assert_string_equal(print_to(&scratch, "%d", 7), "7");
    scratch_free(&scratch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cleaning_leaves_only_printable_text),
        cmocka_unit_test(names_sort_naturally),
        cmocka_unit_test(quoted_words_split_back_into_themselves),
        cmocka_unit_test(amounts_read_as_people_write_them),
        cmocka_unit_test(durations_and_sizes_are_parsed_or_refused),
        cmocka_unit_test(times_are_parsed_in_every_form),
        cmocka_unit_test(a_map_keeps_its_order_through_growth_and_removal),
        cmocka_unit_test(frames_arrive_whole_however_the_bytes_are_split),
        cmocka_unit_test(a_child_reports_how_it_ended),
        cmocka_unit_test(a_busy_loop_loses_no_output),
        cmocka_unit_test(a_pool_hands_out_zeroed_items_that_never_overlap),
        cmocka_unit_test(scratch_texts_stay_whole_until_they_are_freed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
