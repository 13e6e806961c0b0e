#include "support/unit.h"

#include "agent/local.h"

static void this_machine_is_read_in_process(UNUSED void **state)
{
    struct error error;
    struct config *config = config_new();
    struct model *model = model_new();
    assert_true(
        config_read_text(config, "test.conf", "[check a]\ncommand = echo yes\nequals = yes\n", &error));
    assert_true(agent_collect_local(config, model, "here", &error));
    const struct row *node = model_node(model, "here");
    assert_true(row_int(node, NODE_CPUS) > 0 && row_known(node, NODE_KERNEL));
    assert_false(row_known(node, NODE_LOAD));
    assert_true(row_is(row_first_child(node, KIND_SITE_CHECK), SITE_CHECK_RESULT, SITE_PASSED));
    assert_non_null(model_find(model, KIND_UNCHECKED, KEY(.text = {"here", "zombies"})));

    mem_replace(&config->sysroot, unit_path("%h"));
    assert_false(agent_collect_local(config, model, "there", &error));
    assert_contains(error.text, "/there/proc");
    model_free(model);
    config_free(config);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(this_machine_is_read_in_process)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
