/* The keyboard on a pipe: which presses it hands on together. */
#include "support/unit.h"

#include "term/keyboard.h"

#include <unistd.h>

static struct press last;

static void keep_last(void *context UNUSED, const struct press *presses, size_t count)
{
    last = presses[count - 1];
}

static bool is_digit(void *context UNUSED, const struct press *presses, size_t count)
{
    return count == 1 && presses[0].key >= '0' && presses[0].key <= '9';
}

/* Each key in a read of its own. Returns the milliseconds from the first to the last. */
static uint64_t trickle(const char *keys, unsigned pause_ms)
{
    struct keyboard keyboard;
    int ends[2];

    assert_int_equal(pipe(ends), 0);
    assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    keyboard_init(&keyboard, uv_default_loop(), &(struct keyboard_client){keep_last, is_digit, NULL, NULL});
    uint64_t start_ns = uv_hrtime();
    for (; *keys; keys++) {
        if (pause_ms)
            usleep(1000 * pause_ms);
        assert_int_equal(write(ends[1], keys, 1), 1);
        assert_true(keyboard_read_waiting(&keyboard));
    }
    uint64_t took_ms = (uv_hrtime() - start_ns) / 1000000;
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    keyboard_close(&keyboard);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    close(ends[0]);
    close(ends[1]);
    return took_ms;
}

static void the_end_of_a_trickled_paste_is_no_lone_key(void **state UNUSED)
{
    /* A try that a busy machine has interrupted was no burst. */
    while (trickle("5K", 0) > 0)
        continue;
    assert_int_equal(last.key, 'K');
    assert_true(last.follows_text);
}

static void a_key_after_a_pause_stands_alone(void **state UNUSED)
{
    trickle("5K", 20);
    assert_int_equal(last.key, 'K');
    assert_false(last.follows_text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_end_of_a_trickled_paste_is_no_lone_key),
        cmocka_unit_test(a_key_after_a_pause_stands_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
