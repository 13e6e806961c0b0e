/* The console without a terminal: keys in, canvases out. */
#include "support/unit.h"

#include "console/keys.h"
#include "model/update.h"
#include "support/screen.h"
#include "support/short_film.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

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
    console = console_new(uv_default_loop(), config, NULL, player);
    console->path = path;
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

static struct row *add_device(struct model *model, uint64_t guid, const char *name, int level)
{
    struct row *device = update_row(model, KIND_DEVICE, KEY(.number = {guid}));

    update_text(device, DEVICE_NAME, name);
    update_int(device, DEVICE_TYPE, level ? DEVICE_IS_SWITCH : DEVICE_IS_HCA);
    update_int(device, DEVICE_LEVEL, level);
    return device;
}

static struct row *add_end(struct model *model, const uint64_t near[2], const uint64_t far[2])
{
    struct row *port = update_row(model, KIND_PORT, KEY(.number = {near[0], near[1]}));

    update_int(port, PORT_STATE, LINK_ACTIVE);
    update_uint(port, PORT_PEER_GUID, far[0]);
    update_uint(port, PORT_PEER_PORT, far[1]);
    return port;
}

/* Returns the first end. */
static struct row *add_link(struct model *model, uint64_t guid, uint64_t port, uint64_t peer,
                            uint64_t peer_port)
{
    const uint64_t near[] = {guid, port}, far[] = {peer, peer_port};

    add_end(model, far, near);
    return add_end(model, near, far);
}

static void add_leaf(struct model *model)
{
    add_device(model, 1, "leaf", 1);
    add_device(model, 2, "n10", 0);
    add_device(model, 3, "n9", 0);
    add_link(model, 1, 2, 2, 1);
    add_link(model, 1, 10, 3, 1);
}

static void assert_in_order(const char *text, const char *first, const char *second)
{
    assert_contains(text, first);
    assert_contains(strstr(text, first), second);
}

static void ports_sort_by_peer_in_natural_order(void **state UNUSED)
{
    open_replay(short_film_record(add_leaf));
    const char *shown = type("2<");

    assert_contains(shown, "PEER▲");
    assert_in_order(shown, "\n▶ n10 ", "\n  n9 ");
    assert_in_order(shown, "\n  n9 ", "\n  leaf/10 ");
    assert_in_order(shown, "\n  leaf/10 ", "\n  leaf/2 ");
}

/* A live source changes the model between two samples, which frees the old text. */
static void a_renamed_device_takes_its_new_place(void **state UNUSED)
{
    open_replay(short_film_record(add_leaf));
    assert_in_order(type("2"), "\n  n9 ", "\n  n10 ");
    add_device((struct model *)console_model(console), 2, "n8", 0);
    assert_in_order(type("j"), "\n  n9 ", "\n  n10 ");
    console_model_changed(console);
    assert_in_order(type(""), "\n  n8 ", "\n  n9 ");
    assert_in_order(type("7"), "n8 ", "n9 ");
}

/* Two switches to a level, each joined to both below: 2^24 paths on 192 ports. */
static void add_ladder(struct model *model)
{
    for (uint64_t guid = 2; guid < 52; guid++) {
        add_device(model, guid, "switch", (int)(guid / 2));
        for (uint64_t side = 0; side < 2 && guid >= 4; side++)
            add_link(model, guid, 1 + side, guid / 2 * 2 - 2 + side, 3 + guid % 2);
    }
    update_int(model_port(model, 2, 3), PORT_SEVERITY, SEVERITY_CRITICAL);
}

static void a_small_fabric_of_many_paths_opens_only_some(void **state UNUSED)
{
    open_replay(short_film_record(add_ladder));
    assert_contains(type("7"), "2 switches (");
    assert_in_range(table_count(console_table(console)), 1000, 1100);
}

static void add_chain(struct model *model)
{
    for (uint64_t guid = 1; guid <= 60000; guid++) {
        add_device(model, guid, "switch", (int)guid);
        if (guid > 1)
            add_link(model, guid, 1, guid - 1, 2);
    }
}

static void a_chain_deeper_than_any_subnet_is_shown(void **state UNUSED)
{
    open_replay(short_film_record(add_chain));
    assert_contains(type("7"), "2 lines");
}

static void add_many_nodes(struct model *model)
{
    for (int i = 1; i <= 10000; i++) {
        char *name = mem_printf("node%d", i);
        struct row *node = update_row(model, KIND_NODE, KEY(.text = {name}));

        update_int(node, NODE_REACH, REACH_OK);
        update_int(node, NODE_SEVERITY, i == 10000 ? SEVERITY_CRITICAL : SEVERITY_OK);
        if (i % 2 == 0)
            update_int(node, NODE_MHZ, i == 2 ? 800 : 2500);
        free(name);
    }
}

static void one_node_of_ten_thousand_shows_on_the_map(void **state UNUSED)
{
    open_replay(short_film_record(add_many_nodes));
    assert_contains(type("1"), "··■\n");
    assert_contains(type("m"), "node1     ▄███");
    assert_contains(type("mm"), "Traffic  is not known for any node");
    assert_null(strstr(type("T"), "node1 "));
}

/* Cut short, it would name other hosts. */
static void a_filter_too_long_for_its_field_is_not_accepted(void **state UNUSED)
{
    struct press *presses = mem_new(FIELD_LIMIT + 1, sizeof(*presses));

    open_replay(short_film_record(add_leaf));
    for (size_t i = 0; i <= FIELD_LIMIT; i++)
        presses[i] = (struct press){.key = "n9,"[i % 3], .pasted = true};
    type("2/");
    keys_receive(console, presses, FIELD_LIMIT + 1);
    free(presses);
    assert_contains(type(""), "more than 8,192 bytes");
    assert_contains(type("\r"), "more than 8,192 bytes");
    assert_contains(type("\025n10\r"), "2 of 4 ports");
}

static void a_long_tally_does_not_run_into_the_note_of_more_lines(void **state UNUSED)
{
    struct plan_target target = {.label = "leaf/1", .outcome = OUTCOME_PENDING};
    struct plan plan = {.title = "Clear"};

    open_replay(short_film_record(add_leaf));
    for (int i = 0; i < 12000; i++)
        vec_push(&plan.targets, &target);
    console->dialog = (struct dialog){.plan = &plan, .stage = DIALOG_RUNNING};
    const char *shown = type("");
    console->dialog = (struct dialog){0};
    vec_free(&plan.targets);
    assert_contains(shown, "12000 to go ");
    assert_in_order(shown, "12000 to go ", " ▼ │");
}

static void add_old_readings(struct model *model)
{
    struct row *hca = update_row(model, KIND_HCA, KEY(.text = {"n1", "mlx5_0"}));

    update_int(hca, HCA_PCI_WIDTH, 8);
    update_state(hca, HCA_PCI_WIDTH, VALUE_STALE);
    update_int(model_cluster(model), CLUSTER_SM_MASTERS, 2);
    update_state(model_cluster(model), CLUSTER_SM_MASTERS, VALUE_STALE);
}

static void old_and_unknown_values_in_sentences_are_marked(void **state UNUSED)
{
    open_replay(short_film_record(add_old_readings));
    assert_contains(type("3\r"), "x~8 at ? GT/s; the card can do x? at ?");
    assert_contains(type(""), "~2 master SMs");
}

static void a_filter_takes_32_terms(void **state UNUSED)
{
    open_replay(short_film_record(add_leaf));
    type("2/");
    for (int i = 0; i < 32; i++)
        type("n ");
    assert_null(strstr(type(""), "more than"));
    assert_contains(type("n"), "more than 32 terms");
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

        if (key && binding->contexts != IN_ANY && key != 'q' && key != 'c' && key != 'w' &&
            key != PRESS_F(10))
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
        cmocka_unit_test_teardown(ports_sort_by_peer_in_natural_order, tear_down),
        cmocka_unit_test_teardown(a_renamed_device_takes_its_new_place, tear_down),
        cmocka_unit_test_teardown(a_small_fabric_of_many_paths_opens_only_some, tear_down),
        cmocka_unit_test_teardown(a_chain_deeper_than_any_subnet_is_shown, tear_down),
        cmocka_unit_test_teardown(one_node_of_ten_thousand_shows_on_the_map, tear_down),
        cmocka_unit_test_teardown(a_filter_too_long_for_its_field_is_not_accepted, tear_down),
        cmocka_unit_test_teardown(a_long_tally_does_not_run_into_the_note_of_more_lines, tear_down),
        cmocka_unit_test_teardown(old_and_unknown_values_in_sentences_are_marked, tear_down),
        cmocka_unit_test_teardown(a_filter_takes_32_terms, tear_down),
        cmocka_unit_test_teardown(random_keys_and_sizes, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
