/* The path of a plan, with a site's action and real child processes. */
#include "support/unit.h"

#include "actions/action.h"
#include "actions/audit.h"
#include "base/file.h"
#include "engine/sampler.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static uv_loop_t loop;
static struct config *config;
static struct sampler sampler;
static struct live *live;
static char *operator_name;

static void ignore_sample(struct sampler *from UNUSED)
{
}

static struct error error;
static const char *folder;
static struct buf text, syslogged;

/* These take the place of libc's, so that the test writes to no real system log. */
void syslog(int priority, const char *format, ...);
void fortified_syslog(int priority, int flag, const char *format, ...) __asm__("__syslog_chk");

#define CATCH_LINE(format)                                     \
    va_list arguments;                                         \
    va_start(arguments, format);                               \
    buf_printf(&syslogged, "%s\n", va_arg(arguments, char *)); \
    va_end(arguments)

void syslog(UNUSED int priority, const char *format, ...)
{
    CATCH_LINE(format);
}

void fortified_syslog(UNUSED int priority, UNUSED int flag, const char *format, ...)
{
    CATCH_LINE(format);
}

static const char *in_folder(const char *name)
{
    static char path[4096];

    snprintf(path, sizeof(path), "%s/%s", folder, name);
    return path;
}

static int make_folder(UNUSED void **state)
{
    static int number;
    char name[16];

    snprintf(name, sizeof(name), "%d", ++number);
    folder = unit_path(name);
    return mkdir(folder, 0700) || uv_loop_init(&loop);
}

static bool start(const char *settings)
{
    char *all =
        mem_printf("state_dir = %s\nscheduler = none\nno_fabric = yes\nno_nodes = yes\n"
                   "nodes = n[01-12],ALL\n%s\n[action touch]\ncommand = touch %s/{node}\n"
                   "[action drain]\ncommand = sh -c 'test $0 != n02' {node} {reason}\ndrastic = yes\n",
                   folder, settings, folder);

    config = config_new();
    assert_true(config_read_text(config, "test.conf", all, &error));
    free(all);
    sampler = (struct sampler){.live = {.loop = &loop, .config = config}, .on_sample = ignore_sample};
    live = &sampler.live;
    operator_name = operator_name ? operator_name : audit_own_operator();
    return sampler_start(&sampler, &error);
}

static void quit(void)
{
    if (live)
        sampler_stop(&sampler);
    uv_run(&loop, UV_RUN_DEFAULT);
}

static int end(UNUSED void **state)
{
    quit();
    if (live)
        sampler_free(&sampler);
    config_free(config);
    buf_free(&text);
    buf_free(&syslogged);
    return uv_loop_close(&loop);
}

static struct plan *plan_for_row(const char *action, struct row *row)
{
    return plan_new(live, actions_find(live, action), operator_name,
                    &(struct vec){.items = (void *[]){row, NULL}, .count = 1}, &error);
}

static struct plan *plan_for(const char *action, size_t node_count)
{
    struct vec rows = {0};

    model_each (node, live->model, KIND_NODE)
        if (rows.count < node_count && *row_text(node, NODE_NAME) == 'n')
            vec_push(&rows, node);
    struct plan *plan = plan_new(live, actions_find(live, action), operator_name, &rows, &error);
    vec_free(&rows);
    return plan;
}

static void run(struct plan *plan)
{
    assert_true(plan_run(plan, NULL, NULL, &error));
    while (plan_count(plan, OUTCOME_PENDING))
        uv_run(&loop, UV_RUN_ONCE);
}

static const char *notes_of(const struct plan *plan)
{
    buf_free(&text);
    vec_each (const struct plan_note *, note, &plan->notes)
        phrase_add_plain(&text, note->text);
    return buf_text(&text);
}

static const char *audit_log(void)
{
    buf_free(&text);
    assert_true(file_read(in_folder("audit.log"), 1 << 20, &text, &error));
    return buf_text(&text);
}

static void a_partial_failure_is_told_everywhere(UNUSED void **state)
{
    assert_true(start(""));
    struct plan *plan = plan_for("drain", 3);
    assert_int_equal(plan->typed_count, 3);
    assert_true(plan_set_input(plan, "reason", "$(x)\n\"y", &error));
    run(plan);
    assert_int_equal(plan_count(plan, OUTCOME_DONE), 2);
    plan_release(plan);
    model_each (event, live->model, KIND_EVENT)
        buf_printf(&text, "%s\n", row_string(event, EVENT_MESSAGE));
    assert_contains(buf_text(&text), "drain n[01-03] by ann: 2 done, 1 failed: n02");
    quit();
    assert_contains(audit_log(), "n01 'fabtop: $(x) \\\"y (by ann)'");
    assert_contains(audit_log(), "\"target\":\"n02\",\"outcome\":\"failed\"");
    assert_contains(buf_text(&syslogged), "ann: drain n[01-03]: attempt: sh -c");
    assert_contains(buf_text(&syslogged), "ann: drain n03: done");
}

static void more_than_ten_nodes_need_their_number(UNUSED void **state)
{
    assert_true(start(""));
    struct plan *ten = plan_for("touch", 10), *eleven = plan_for("touch", 11);
    assert_int_equal(ten->typed_count, 0);
    assert_int_equal(eleven->typed_count, 11);
    plan_release(ten);
    plan_release(eleven);
    assert_null(plan_for_row("touch", model_node(live->model, "ALL")));
}

static void read_only_refuses(UNUSED void **state)
{
    assert_true(start("read_only = yes"));
    assert_null(plan_for("touch", 1));
    assert_contains(error.text, "read-only");
}

static void with_no_scheduler_and_no_site_action_it_says_so(UNUSED void **state)
{
    assert_true(start(""));
    assert_null(plan_for("resume", 1));
    assert_contains(error.text, "no scheduler, and the config has no [action resume]");
}

static void a_wrong_site_action_is_a_config_error(UNUSED void **state)
{
    assert_false(start("[action cycle]\ncommand = power -H {host}"));
    assert_contains(error.text, "[action cycle]: unknown placeholder in '{host}'");
}

static void nothing_runs_unlogged_without_a_warning(UNUSED void **state)
{
    assert_true(start(""));
    struct plan *unwarned = plan_for("touch", 1);
    assert_string_equal(notes_of(unwarned), "");
    assert_int_equal(mkdir(in_folder("audit.log"), 0700), 0);
    run(unwarned);
    assert_int_equal(plan_count(unwarned, OUTCOME_FAILED), 1);
    assert_int_not_equal(access(in_folder("n01"), F_OK), 0);

    struct plan *warned = plan_for("touch", 1);
    assert_contains(notes_of(warned), "The audit log cannot be written");
    run(warned);
    assert_int_equal(access(in_folder("n01"), F_OK), 0);
    plan_release(unwarned);
    plan_release(warned);
}

static void a_log_that_is_never_idle_starves_no_plan(UNUSED void **state)
{
    assert_true(start(""));
    struct plan *talker = plan_for("touch", 1), *plan = plan_for("touch", 2);
    run(talker);
    assert_true(plan_run(plan, NULL, NULL, &error));
    while (plan_count(plan, OUTCOME_PENDING)) {
        plan_log_argv(talker, &talker->commands);
        uv_run(&loop, UV_RUN_ONCE);
    }
    assert_int_equal(plan_count(plan, OUTCOME_DONE), 2);
    plan_release(talker);
    plan_release(plan);
}

static void what_was_confirmed_survives_quitting(UNUSED void **state)
{
    assert_true(start(""));
    struct plan *plan = plan_for("touch", 2);
    assert_true(plan_run(plan, NULL, NULL, &error));
    plan_release(plan);
    quit();
    assert_int_equal(access(in_folder("n02"), F_OK), 0);
    assert_contains(audit_log(), "\"target\":\"n02\",\"outcome\":\"done\"");
}

static void a_host_known_only_by_description_is_unverified(UNUSED void **state)
{
    assert_true(start(""));
    struct row *hca = update_row(live->model, KIND_PORT, KEY(.number = {1, 1}));
    struct row *leaf = update_row(live->model, KIND_PORT, KEY(.number = {2, 7}));
    update_uint(leaf, PORT_PEER_GUID, 1);
    update_uint(leaf, PORT_PEER_PORT, 1);
    update_uint(hca, PORT_PEER_GUID, 2);
    update_uint(hca, PORT_PEER_PORT, 7);
    update_text(row_parent(hca), DEVICE_NODE, "n05");

    for (int verified = 0; verified < 2; verified++) {
        update_int(row_parent(hca), DEVICE_VERIFIED, verified);
        struct plan *plan = plan_for_row("touch", leaf);
        assert_int_equal(
            strstr(notes_of(plan), "unverified: only a node description joins the port to n05") == NULL,
            verified);
        plan_release(plan);
    }
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, make_folder, end)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_partial_failure_is_told_everywhere),
        TEST(more_than_ten_nodes_need_their_number),
        TEST(read_only_refuses),
        TEST(with_no_scheduler_and_no_site_action_it_says_so),
        TEST(a_wrong_site_action_is_a_config_error),
        TEST(nothing_runs_unlogged_without_a_warning),
        TEST(a_log_that_is_never_idle_starves_no_plan),
        TEST(what_was_confirmed_survives_quitting),
        TEST(a_host_known_only_by_description_is_unverified),
    };

    setenv("SUDO_USER", "ann", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
