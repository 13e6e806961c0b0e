#include "support/unit.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "config/config.h"

#include <stdlib.h>
#include <string.h>

static struct config *read_config(const char *text)
{
    struct config *config = config_new();
    struct error error = {""};

    config_read_text(config, "site.conf", text, &error);
    assert_string_equal(error.text, "");
    return config;
}

static void files_work_as_people_save_them(void **state UNUSED)
{
    static const char *const files[] = {
        "delay = 5\nstate_dir = /var/a b\n[rule governor]\nenabled = no\n",
        "\xef\xbb\xbf; note\r\nDELAY\t=\t5s  \r\n  State-Dir=\"/var/a b\"\r\n\r\n[ Rule  governor "
        "]\r\nEnabled=Off",
        "[rule governor] # quiet\r\tenabled:\302\240false\r[fabtop]\rdelay = 5 # seconds\rstate_dir = "
        "'/var/a b' ; "
        "ours\r",
    };

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct config *config = read_config(files[i]);

        assert_true(config->delay == 5);
        assert_string_equal(config->state_dir, "/var/a b");
        assert_string_equal(config_section_get(config_section_find(config, "rule", "governor"), "enabled"),
                            "no");
        config_free(config);
    }
}

static void a_very_long_line_is_read_whole(void **state UNUSED)
{
    struct buf text = {0};

    buf_puts(&text, "extra_nodes = n0");
    for (int i = 1; i < 20000; i++)
        buf_printf(&text, ",n%d", i);
    struct config *config = read_config(text.data);

    assert_string_equal(config->extra_nodes, strchr(text.data, '=') + 2);
    config_free(config);
    buf_free(&text);
}

static void a_mistake_names_the_file_the_line_and_the_nearest_key(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"\n# a\ndealy = 2", "site.conf:3: unknown key 'dealy'; the nearest is 'delay'"},
        {"delay = soon", "site.conf:1: delay: 'soon' is not a duration"},
        {"delay = 0", "site.conf:1: delay: 0 is outside"},
        {"read_only = maybe", "neither yes nor no"},
        {"scheduler = lsf", "not one of auto|slurm"},
        {"extra_nodes = n[1", "is not closed"},
        {"delay 2", "site.conf:1: expected 'key = value'"},
        {"[rulez x]", "unknown section [rulez]; the nearest is [rule NAME]"},
        {"[rule]", "write [rule NAME]"},
        {"[rule x", "a section is written [name]"},
        {"[rule x]\nseverty = watch", "site.conf:2: unknown key 'severty'; the nearest is 'severity'"},
        {"[rule x]\ndelay = 2", "belongs above the first section"},
        {"json = yes", "give --json on the command line"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct config *config = config_new();
        struct error error;

        assert_false(config_read_text(config, "site.conf", cases[i][0], &error));
        assert_contains(error.text, cases[i][1]);
        config_free(config);
    }
}

static void a_later_file_overrides_all_but_read_only(void **state UNUSED)
{
    struct config *config = read_config("read_only = yes\ndelay = 5\n[rule a]\nseverity = watch\nnodes = n1");
    struct error error;

    assert_true(
        config_read_text(config, "own", "read_only = no\ndelay = 1\n[rule a]\nseverity = critical", &error));
    const struct config_section *section = config_section_find(config, "rule", "a");

    assert_true(config->read_only && config->delay == 1);
    assert_string_equal(config_section_get(section, "severity"), "critical");
    assert_string_equal(config_section_get(section, "nodes"), "n1");
    assert_string_equal(config_section_get(section, "enabled"), "yes");
    config_free(config);
}

static void the_example_holds_every_key_with_a_value_that_is_accepted(void **state UNUSED)
{
    struct buf example = {0};

    config_write_example(&example);
    config_free(read_config(example.data));
    for (const struct option_spec *option = option_table; option < option_table + option_count; option++) {
        char *start = mem_printf("\n#%s =", option->key);
        const char *found = strstr(example.data, start);

        assert_non_null(option->help);
        assert_true(found || option->flag_only);
        if (found && !option->section && !option->flag_only &&
            (option->fallback || option->type >= OPTION_TEXT)) {
            char *line = mem_strndup(found + 2, strcspn(found + 2, "\n"));

            config_free(read_config(line));
            free(line);
        }
        free(start);
    }
    buf_free(&example);
}

static void files_past_the_limit_are_refused(void **state UNUSED)
{
    struct config *config = config_new();
    struct vec names = {0};
    struct error error;

    assert_false(config_load(config, "/dev/zero", &error));
    assert_contains(error.text, "limit of 16777216 bytes");
    assert_false(hostlist_expand_argument("^/dev/zero", &names, &error));
    assert_contains(error.text, "limit of 16777216 bytes");
    config_free(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_work_as_people_save_them),
        cmocka_unit_test(a_very_long_line_is_read_whole),
        cmocka_unit_test(files_past_the_limit_are_refused),
        cmocka_unit_test(a_mistake_names_the_file_the_line_and_the_nearest_key),
        cmocka_unit_test(a_later_file_overrides_all_but_read_only),
        cmocka_unit_test(the_example_holds_every_key_with_a_value_that_is_accepted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
