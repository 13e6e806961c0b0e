/* The console without a terminal: keys in, canvases out. */
#include "support/unit.h"

#include "console/keys.h"
#include "model/update.h"
#include "support/screen.h"
#include "support/short_film.h"

#include <locale.h>
#include <stdlib.h>

static struct config *config;
static struct console *console;
static struct buf screen;

static void open_replay(const char *path)
{
    struct error error;
    struct player *player = player_open(path, &error);

    assert_non_null(player);
    setlocale(LC_CTYPE, "C.UTF-8");
    config = config_new();
    console = console_new(uv_default_loop(), config, NULL, NULL, player);
}

static int tear_down(void **state UNUSED)
{
    console_end(console);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    console_free(console);
    config_free(config);
    buf_free(&screen);
    return 0;
}

static const char *draw(int width, int height)
{
    struct canvas *canvas = canvas_new(width, height);

    console_draw(console, canvas);
    buf_truncate(&screen, 0);
    canvas_add_plain(canvas, &screen);
    free(canvas);
    return buf_text(&screen);
}

/* Returns the screen at 80x24. */
static const char *type(const char *keys)
{
    for (; *keys; keys++) {
        draw(80, 24);
        keys_receive(console, &(struct press){.key = *keys}, 1);
    }
    return draw(80, 24);
}

static void add_queue(struct model *model)
{
    update_row(model, KIND_QUEUE, KEY(.text = {"batch"}));
}

static void add_queue_and_job(struct model *model)
{
    add_queue(model);
    update_text(update_row(model, KIND_JOB, KEY(.text = {"8812"})), JOB_USER, "alice");
}

static void a_menu_stays_with_its_table_when_the_other_fills(void **state UNUSED)
{
    open_replay(short_film_record(add_queue));
    type("T6Cj");
    player_step(console->timeline.player, 1);
    console_model_changed(console);
    assert_contains(type("\r"), "[ ] user");
}

static void escape_clears_a_filter_that_no_job_passes(void **state UNUSED)
{
    open_replay(short_film_record(add_queue_and_job));
    assert_contains(type("6/nobody\r"), "No job matches the filter. Esc clears it.");
    assert_contains(type("\033"), "▶ 8812");
}

static void add_long_name(struct model *model)
{
    struct row *device = update_row(model, KIND_DEVICE, KEY(.number = {1}));

    update_text(device, DEVICE_NAME, "MF0;hall-2-row-14-rack-07-leaf-switch-02:MQM9700/U1");
    update_int(device, DEVICE_TYPE, DEVICE_IS_SWITCH);
    update_int(update_row(model, KIND_PORT, KEY(.number = {1, 34})), PORT_STATE, LINK_ACTIVE);
}

static void a_cut_name_keeps_its_port(void **state UNUSED)
{
    open_replay(short_film_record(add_long_name));
    const char *shown = type("2");

    assert_contains(shown, "▶ MF0;hall");
    assert_contains(shown, "…");
    assert_contains(shown, "/U1/34 ");
}

static void healthy_says_what_is_not_watched(void **state UNUSED)
{
    open_replay(short_film_record(add_long_name));
    assert_contains(type("1"), "The cluster is healthy. Only its fabric is being watched.");
}

static int random_below(uint64_t *seed, size_t limit)
{
    return (int)(unit_random(seed) % limit);
}

/* Any key of the key table or of a filter, but none that quits or needs a terminal. */
static int random_key(uint64_t *seed)
{
    static const char letters[] = "node012 leaf=<>!~*[-],\"\r\r\r\033\033";
    size_t count = 1;

    while (key_table[count].keys[0])
        count++;
    for (;;) {
        const struct binding *binding = &key_table[random_below(seed, count)];
        int key = random_below(seed, 4) ? binding->keys[random_below(seed, COUNT_OF(binding->keys))]
                                        : letters[random_below(seed, sizeof(letters) - 1)];

        if (key && binding->contexts != IN_ANY && key != 'q' && key != 'c' && key != PRESS_F(10))
            return key;
    }
}

/* FABTOP_MONKEY_KEYS makes it run longer. */
static void random_keys_and_sizes(void **state UNUSED)
{
    const char *wanted = getenv("FABTOP_MONKEY_KEYS");
    uint64_t keys = wanted ? strtoull(wanted, NULL, 10) : 2000, seed = keys;
    int width = 80, height = 24;
    unsigned views = 0;

    open_replay(FABTOP_SOURCE "/tests/screens/scenario.ftr");
    for (uint64_t i = 0; i < keys; i++) {
        struct press press = {.key = random_key(&seed)};

        press.x = random_below(&seed, (size_t)width);
        press.y = random_below(&seed, (size_t)height);
        keys_receive(console, &press, 1);
        if (!random_below(&seed, 30)) {
            width = 1 + random_below(&seed, random_below(&seed, 3) ? 220 : 20);
            height = 1 + random_below(&seed, random_below(&seed, 3) ? 60 : 8);
        }
        if (!random_below(&seed, 10)) {
            player_step(console->timeline.player, random_below(&seed, 3) ? 1 : -1);
            console_model_changed(console);
        }
        /* Keys may come faster than frames. */
        if (random_below(&seed, 4))
            draw(width, height);
        views |= 1U << console->view;
    }
    assert_int_equal(views, (1U << VIEW_COUNT) - 1);
    assert_contains(type("\033\033\033"), "q Quit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_menu_stays_with_its_table_when_the_other_fills, tear_down),
        cmocka_unit_test_teardown(escape_clears_a_filter_that_no_job_passes, tear_down),
        cmocka_unit_test_teardown(a_cut_name_keeps_its_port, tear_down),
        cmocka_unit_test_teardown(healthy_says_what_is_not_watched, tear_down),
        cmocka_unit_test_teardown(random_keys_and_sizes, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
