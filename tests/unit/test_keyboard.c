/* The keyboard on a pipe: which presses it hands on together. */
#include "support/unit.h"

#include "term/keyboard.h"

#include <unistd.h>

/* Each burst, followed by a bar. */
static struct buf bursts;
static struct keyboard keyboard;
static int ends[2];

static void note_burst(void *context UNUSED, const struct press *presses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buf_add_u8(&bursts, (uint8_t)presses[i].key);
    buf_puts(&bursts, "|");
}

static int set_up(void **state UNUSED)
{
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(dup2(ends[0], STDIN_FILENO), STDIN_FILENO);
    keyboard_init(&keyboard, uv_default_loop(), &(struct keyboard_client){.on_presses = note_burst});
    keyboard_start(&keyboard);
    return 0;
}

static int tear_down(void **state UNUSED)
{
    keyboard_close(&keyboard);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    close(ends[0]);
    close(ends[1]);
    buf_free(&bursts);
    return 0;
}

static void send_key(char key)
{
    assert_int_equal(write(ends[1], &key, 1), 1);
}

static void run_until_handed_on(void)
{
    for (size_t before = bursts.length; bursts.length == before;)
        uv_run(uv_default_loop(), UV_RUN_ONCE);
}

static const char paste[] = "512K";
static size_t sent;

/* Each byte is read by itself, and the next is there before the loop runs its timers again. */
static void trickle(uv_check_t *check UNUSED)
{
    if (paste[sent] && keyboard.unread.length == sent)
        send_key(paste[sent++]);
}

static void a_paste_that_comes_byte_by_byte_is_one_burst(void **state UNUSED)
{
    static uv_check_t check;

    uv_check_init(uv_default_loop(), &check);
    uv_check_start(&check, trickle);
    trickle(&check);
    run_until_handed_on();
    uv_close((uv_handle_t *)&check, NULL);
    assert_string_equal(buf_text(&bursts), "512K|");
}

/* As a script does that waits for the screen. */
static void a_key_straight_after_one_that_was_answered_stands_alone(void **state UNUSED)
{
    for (const char *key = "3D"; *key; key++) {
        send_key(*key);
        run_until_handed_on();
    }
    assert_string_equal(buf_text(&bursts), "3|D|");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_paste_that_comes_byte_by_byte_is_one_burst, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_key_straight_after_one_that_was_answered_stands_alone, set_up,
                                        tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
