#include "support/unit.h"

#include "support/screen.h"
#include "term/input.h"
#include "widgets/field.h"
#include "widgets/page.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

static void assert_canvas(struct canvas *canvas, const char *expected)
{
    struct buf text = {0};

    canvas_add_plain(canvas, &text);
    assert_string_equal(buf_text(&text), expected);
    buf_free(&text);
    free(canvas);
}

static void assert_page(const char *locale, const char *text, int width, int height, const char *expected)
{
    struct canvas *canvas = canvas_new(width, height);

    assert_non_null(setlocale(LC_CTYPE, locale));
    page_draw(text, canvas, (struct area){0, 0, width, height}, NULL);
    assert_canvas(canvas, expected);
}

static void wide_characters_take_two_cells_and_are_never_halved(void **state UNUSED)
{
    struct canvas *canvas = canvas_new(8, 3);

    setlocale(LC_CTYPE, "C.UTF-8");
    assert_int_equal(styled_width("計算e\u0301"), 5);
    canvas_text(canvas, 0, 0, 6, "計算機械");
    canvas_text(canvas, 7, 0, 1, "|");
    canvas_text(canvas, 0, 1, 8, "計算機械");
    canvas_text(canvas, 3, 1, 2, "ab");
    canvas_text_right(canvas, 0, 2, 8, "e\u0301");
    assert_canvas(canvas, "計算…  |\n計 ab 械\n       e\u0301\n");
}

static void controls_never_reach_a_cell(void **state UNUSED)
{
    assert_page("C.UTF-8", "a\033]0;b\a\x7f\xc2\x9b\xff\r.", 20, 1, "a]0;b???.\n");
}

static void the_c_locale_gets_plain_ascii(void **state UNUSED)
{
    assert_page("C", "▶ a ↔ b ▁▄█ ■· é計", 30, 1, "> a - b _:# #. ??\n");
}

static void pages_wrap_at_spaces_under_their_label(void **state UNUSED)
{
    assert_page("C.UTF-8", "Next " STYLED_HANG "drain it, then reseat thisverylongcable", 16, 4,
                "Next drain it,\n     then reseat\n     thisverylon\n     gcable\n");
    assert_page("C.UTF-8", "one two three four", 10, 1, "one two …\n");
}

static size_t decode(struct input *input, const char *bytes, bool final, struct press *presses)
{
    size_t count;

    input_decode(input, bytes, strlen(bytes), final, presses, &count);
    return count;
}

static void keys_of_common_terminals_are_known(void **state UNUSED)
{
    static const struct {
        const char *bytes;
        int key;
    } cases[] = {
        {"\033[A", PRESS_UP},          {"\033OB", PRESS_DOWN},
        {"\033[1;5C", PRESS_RIGHT},    {"\033[1~", PRESS_HOME},
        {"\033[8~", PRESS_END},        {"\033[6~", PRESS_PAGE_DOWN},
        {"\033OP", PRESS_F(1)},        {"\033[[D", PRESS_F(4)},
        {"\033[20~", PRESS_F(9)},      {"\033[21~", PRESS_F(10)},
        {"\033", PRESS_ESCAPE},        {"\n", PRESS_ENTER},
        {"\b", PRESS_BACKSPACE},       {"é", 0xe9},
        {"\033[<0;9;4M", PRESS_CLICK}, {"\033[?62;1yq", 'q'},
    };
    struct press presses[16];

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(decode(&(struct input){0}, cases[i].bytes, true, presses), 1);
        assert_int_equal(presses[0].key, cases[i].key);
    }
}

static void half_a_sequence_waits_for_the_rest(void **state UNUSED)
{
    struct press presses[8];
    size_t count;

    assert_int_equal(input_decode(&(struct input){0}, "j\033[1;", 5, false, presses, &count), 1);
    assert_int_equal(count, 1);
    assert_int_equal(input_decode(&(struct input){0}, "\xe8\xa8", 2, false, presses, &count), 0);
}

static void a_bracketed_paste_is_marked_across_reads(void **state UNUSED)
{
    struct input input = {0};
    struct press presses[16];

    assert_int_equal(decode(&input, "\033[200~D", false, presses), 1);
    assert_true(presses[0].pasted);
    assert_int_equal(decode(&input, "y\033[201~q", false, presses), 2);
    assert_true(presses[0].pasted);
    assert_false(presses[1].pasted);
}

static void a_field_edits_whole_characters(void **state UNUSED)
{
    struct text_field field = {0};
    struct press presses[64];
    size_t count = decode(&(struct input){0},
                          "x\025bad cabl計\177e\001é\005 old\027\033[200~a\nb\025\033[201~", true, presses);

    for (size_t i = 0; i < count; i++)
        field_press(&field, &presses[i]);
    assert_string_equal(field.text.data, "ébad cable a b");
    buf_free(&field.text);
}

static void every_built_in_theme_loads_and_monochrome_has_no_colour(void **state UNUSED)
{
    static const char *const names[] = {"default", "light", "colorblind", "monochrome"};
    struct theme theme;
    struct error error;

    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_true(theme_load(&theme, names[i], &error));
    for (int role = 0; role < ROLE_COUNT; role++) {
        struct style style = theme_style(&theme, 256, (enum role)role, ROLE_SELECTED);

        assert_int_equal(style.foreground, COLOR_OF_TERMINAL);
        assert_int_equal(style.background, COLOR_OF_TERMINAL);
        assert_true(style.flags & STYLE_REVERSE);
    }
}

static void a_theme_file_is_read_as_people_save_it(void **state UNUSED)
{
    const char text[] =
        "\xef\xbb\xbf[256]\r\n\tOK\t= 40 \r\n[Colours]\r\nok = Blue\r\nCritical = \"BOLD 196 on 17\"";
    struct theme theme;
    struct error error;

    assert_true(theme_load(&theme, unit_file("mine.ini", text, strlen(text)), &error));
    assert_int_equal(theme_style(&theme, 256, ROLE_OK, ROLE_TEXT).foreground, 40);
    assert_int_equal(theme_style(&theme, 8, ROLE_OK, ROLE_TEXT).foreground, 4);
    assert_int_equal(theme_style(&theme, 256, ROLE_CRITICAL, ROLE_TEXT).foreground, 196);
    assert_int_equal(theme_style(&theme, 8, ROLE_CRITICAL, ROLE_TEXT).foreground, 1);
    assert_int_equal(theme_style(&theme, 8, ROLE_CRITICAL, ROLE_TEXT).background, 4);
    assert_int_equal(theme_style(&theme, 8, ROLE_CRITICAL, ROLE_TEXT).flags, STYLE_BOLD);
    assert_int_equal(theme_style(&theme, 8, ROLE_WARNING, ROLE_TEXT).foreground, 3);
}

static void a_wrong_theme_names_the_line_and_the_cause(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"\ncritcal = red", "mine:2: no role 'critcal'; the nearest is 'critical'"},
        {"ok = greeen", "mine:1: ok: 'greeen' is not"},
        {"ok = 256", "'256' is not"},
        {"ok = red blue", "two colours"},
        {"ok = red on", "'on' needs a colour"},
        {"ok = #00ff00", "ok: give a style"},
        {"[palette]", "no section [palette]"},
    };
    struct theme theme;
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(theme_read_text(&theme, "mine", cases[i][0], &error));
        assert_contains(error.text, cases[i][1]);
    }
    assert_false(theme_load(&theme, "solarised", &error));
    assert_contains(error.text, "no theme 'solarised'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wide_characters_take_two_cells_and_are_never_halved),
        cmocka_unit_test(controls_never_reach_a_cell),
        cmocka_unit_test(the_c_locale_gets_plain_ascii),
        cmocka_unit_test(pages_wrap_at_spaces_under_their_label),
        cmocka_unit_test(keys_of_common_terminals_are_known),
        cmocka_unit_test(half_a_sequence_waits_for_the_rest),
        cmocka_unit_test(a_bracketed_paste_is_marked_across_reads),
        cmocka_unit_test(a_field_edits_whole_characters),
        cmocka_unit_test(every_built_in_theme_loads_and_monochrome_has_no_colour),
        cmocka_unit_test(a_theme_file_is_read_as_people_save_it),
        cmocka_unit_test(a_wrong_theme_names_the_line_and_the_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
