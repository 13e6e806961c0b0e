#include "support/unit.h"

#include "sources/nodes/check_list.h"
#include "sources/nodes/local.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

static void this_machine_is_read_in_process(UNUSED void **state)
{
    struct error error;
    struct config *config = config_new();
    struct model *model = model_new();
    struct map memos = {0};
    assert_true(
        config_read_text(config, "test.conf", "[check a]\ncommand = echo yes\nequals = yes\n", &error));
    /* As a daemon may leave it. */
    signal(SIGCHLD, SIG_IGN);
    assert_true(agent_collect_local(config, model, "here", &memos, &error));
    const struct row *node = model_node(model, "here");
    assert_true(row_int(node, NODE_CPUS) > 0 && row_known(node, NODE_KERNEL));
    assert_false(row_known(node, NODE_LOAD));
    assert_true(row_is(row_first_child(node, KIND_SITE_CHECK), SITE_CHECK_RESULT, SITE_PASSED));
    assert_non_null(model_find(model, KIND_UNCHECKED, KEY(.text = {"here", "zombies"})));

    mem_replace(&config->sysroot, unit_path("%h"));
    assert_false(agent_collect_local(config, model, "there", &memos, &error));
    assert_contains(error.text, "/there/proc");
    map_free(&memos, free);
    model_free(model);
    config_free(config);
}

/* The config's one %s is a node file with node02 and node03. */
static struct check_list *list_from(const char *format, struct error *error)
{
    static const char hosts[] = "# racks\nnode02.example.org\nnode03\n";
    struct config *config = config_new();
    const char *slot = strstr(format, "%s");
    char *text = mem_printf("[check a]\ncommand = true\n%.*s%s%s", (int)(slot - format), format,
                            unit_file("hosts", hosts, strlen(hosts)), slot + 2);
    assert_true(config_read_text(config, "test.conf", text, error));
    struct check_list *list = check_list_new(config, error);
    free(text);
    config_free(config);
    return list;
}

static void assert_runs_on(const char *format, const char *expected)
{
    static const char *const names[] = {"node01", "node02", "node03"};
    struct error error;
    struct buf found = {0};
    struct check_list *list = list_from(format, &error);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct buf lines = {0};
        check_list_add_lines(list, names[i], &lines);
        if (lines.length)
            buf_printf(&found, "%zu", i + 1);
        buf_free(&lines);
    }
    assert_string_equal(buf_text(&found), expected);
    buf_free(&found);
    check_list_free(list);
}

static void checks_run_only_where_the_config_says(UNUSED void **state)
{
    assert_runs_on("# %s", "123");
    assert_runs_on("nodes = ^%s", "23");
    assert_runs_on("nodes = node01,^%s", "123");
    assert_runs_on("[rule site-check]\nnodes = ^%s", "23");
    assert_runs_on("[rule site-check]\nexclude = ^%s", "1");
    assert_runs_on("nodes = node[01-02]\n[rule site-check]\nnodes = ^%s", "2");
    assert_runs_on("[rule site-check]\nenabled = no\nnodes = ^%s.gone", "");
}

static void a_node_file_that_cannot_be_read_is_named(UNUSED void **state)
{
    static const char *const examples[][2] = {
        {"nodes = ^%s.gone", "test.conf:1: [check a]"},
        {"[rule site-check]\nnodes = ^%s.gone", "test.conf:3: [rule site-check]"},
        {"[rule site-check]\nexclude = ^%s.gone", "test.conf:3: [rule site-check]"},
    };
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct error error;
        assert_null(list_from(examples[i][0], &error));
        assert_contains(error.text, examples[i][1]);
        assert_contains(error.text, "hosts.gone");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(this_machine_is_read_in_process),
        cmocka_unit_test(checks_run_only_where_the_config_says),
        cmocka_unit_test(a_node_file_that_cannot_be_read_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
