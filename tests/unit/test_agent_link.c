#include "support/unit.h"

#include "base/units.h"
#include "rules/node/activity.h"
#include "support/agent_rig.h"

#include <stdlib.h>
#include <string.h>

#define HELLO "hello version=1 agent=binary\n"

enum {
    HOUR = 3600,
    DAY = 86400,
};

static int set_up(void **state)
{
    *state = agent_rig_new();
    return !agent_rig_say(*state, HELLO "sample\n");
}

static int tear_down(void **state)
{
    agent_rig_free(*state);
    return 0;
}

static struct row *node_of(const struct agent_rig *rig)
{
    return model_node(rig->live.model, "node01");
}

static struct row *child(const struct agent_rig *rig, enum kind kind, uint64_t number)
{
    return model_find(rig->live.model, kind, KEY(.text = {"node01"}, .number = {number}));
}

static void a_node_sets_only_its_own_fields(void **state)
{
    struct agent_rig *rig = *state;
    assert_true(agent_rig_say(rig,
                              "node cpus=12 name=node02 reach=ok scheduler.state=idle severity=ok local=1\n"
                              "session pid=5 node=node02 activity=stale taggable=1 user=a%%1B[2Jb%%10\n"
                              "finding rule=x\nlater-type a=b\n"));
    assert_true(row_is(node_of(rig), NODE_CPUS, 12));
    const enum field others[] = {NODE_REACH, NODE_BATCH_STATE, NODE_SEVERITY, NODE_LOCAL};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(row_known(node_of(rig), others[i]));
    assert_int_equal(model_count(rig->live.model, KIND_NODE), 1);
    assert_false(row_known(child(rig, KIND_SESSION, 5), SESSION_TAGGABLE));
    assert_string_equal(row_text(child(rig, KIND_SESSION, 5), SESSION_USER), "a?[2Jb?");
}

static void bad_values_are_unknown(void **state)
{
    struct agent_rig *rig = *state;
    const char *values[] = {"", "-3", "nan", "1e99", "many"};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        assert_true(agent_rig_say(rig, "node cpus=1\nnode cpus=%s\n", values[i]));
        assert_int_equal(row_state(node_of(rig), NODE_CPUS), VALUE_UNKNOWN);
    }
}

static void lists_keep_the_values_of_rows_that_stay(void **state)
{
    struct agent_rig *rig = *state;
    assert_true(agent_rig_say(
        rig, "socket id=0 cpus=6\nsocket id=1 cpus=6\nbegin type=socket\nsocket id=1\nend type=socket\n"));
    assert_null(child(rig, KIND_SOCKET, 0));
    assert_true(row_is(child(rig, KIND_SOCKET, 1), SOCKET_CPUS, 6));
}

static void assert_refused(struct agent_rig *rig, const char *first, const char *repeated, const char *cause)
{
    agent_rig_reconnect(rig);
    bool accepted = agent_rig_say(rig, "%s", first);
    for (int i = 1; accepted && i < 1000000; i++)
        accepted = agent_rig_say(rig, repeated, i);
    assert_false(accepted);
    assert_contains(rig->error.text, cause);
}

static void bounds_end_the_connection(void **state)
{
    assert_refused(*state, "node cpus=1\n", "%d", "hello");
    assert_refused(*state, "hello version=2\n", "%d", "version 2");
    assert_refused(*state, HELLO, "%d", "more than 16384 bytes");
    assert_refused(*state, HELLO, "node cpus=%d\n", "too much");
    assert_refused(*state, HELLO, "session pid=%d\n", "more than 4096 rows");
    assert_refused(*state, HELLO, "socket id=%d\n", "more than 1024 rows of type socket");
    assert_refused(*state, HELLO, "core cpu=%d\n", "more than 8192 rows of type core");
    assert_refused(*state, HELLO, "sample time=%d\n", "too much");
    assert_refused(*state, HELLO, "hca name=a guid=%d\n", "keep changing");
    assert_refused(*state, HELLO, "port port=1 hca=%d\n", "more than 512 rows");
    assert_refused(*state, HELLO, "port hca=1 port=%d\n", "more than 1024 rows of type port");
    assert_refused(*state, HELLO, "socket cpus=%d\n", "without its key");
}

static void old_data_is_never_fresh(void **state)
{
    struct agent_rig *rig = *state;
    assert_true(agent_rig_say(rig, "node cpus=12 system.bios=1\n"));
    update_stale(node_of(rig));
    assert_true(agent_rig_say(rig, "sample\n"));
    assert_contains(rig->sent.data, "resend\n");
    assert_int_equal(row_state(node_of(rig), NODE_CPUS), VALUE_STALE);
    assert_true(agent_rig_say(rig, "node cpus=12\nsettled\n"));
    assert_true(row_is(node_of(rig), NODE_CPUS, 12));
    assert_int_equal(row_state(node_of(rig), NODE_BIOS), VALUE_UNKNOWN);
    agent_rig_reconnect(rig);
    assert_int_equal(row_state(node_of(rig), NODE_CPUS), VALUE_STALE);
    update_remove(node_of(rig));
    assert_true(agent_rig_say(rig, HELLO "socket id=0\n"));
    assert_null(node_of(rig));
}

static void assert_verdict(struct agent_rig *rig, const char *words, int idle, int quiet,
                           const char *activity, bool taggable)
{
    static int pid;
    long long now = wall_clock_ms() / 1000;
    assert_true(agent_rig_say(
        rig, "session pid=%d user=carol tty=pts/1 cpu_percent=0 input_time=%lld work_time=%lld %s\nsample\n",
        ++pid, now - idle, now - quiet, words));
    activity_judge(child(rig, KIND_SESSION, (uint64_t)pid), rig->config, wall_clock_ms());
    assert_string_equal(row_string(child(rig, KIND_SESSION, (uint64_t)pid), SESSION_ACTIVITY), activity);
    assert_true(row_is(child(rig, KIND_SESSION, (uint64_t)pid), SESSION_TAGGABLE, taggable));
}

static void logins_get_their_verdicts(void **state)
{
    struct agent_rig *rig = *state;
    mem_replace(&rig->config->login_exempt_users, "operator, backup");
    assert_verdict(rig, "", 60, 60, "active", false);
    assert_verdict(rig, "", 3 * DAY, 60, "working", false);
    assert_verdict(rig, "cpu_percent=99", 3 * DAY, 3 * DAY, "working", false);
    assert_verdict(rig, "", HOUR, HOUR, "idle", false);
    assert_verdict(rig, "", 3 * DAY, HOUR, "idle", false);
    assert_verdict(rig, "", 3 * DAY, 3 * DAY, "stale", true);
    assert_verdict(rig, "cpu_percent=", 3 * DAY, 3 * DAY, "", false);
    assert_verdict(rig, "input_time=", 3 * DAY, 3 * DAY, "", false);
    assert_verdict(rig, "user=backup", 3 * DAY, 3 * DAY, "idle", false);
    assert_verdict(rig, "user=root", 3 * DAY, 3 * DAY, "stale", false);
    assert_verdict(rig, "job=8812", 3 * DAY, 3 * DAY, "stale", false);
    assert_verdict(rig, "holds_job=1", 3 * DAY, 3 * DAY, "stale", false);
    assert_verdict(rig, "tty= input_time=- worked=1", 0, 60, "working", false);
    assert_verdict(rig, "tty= input_time=- worked=0", 0, 60, "idle", false);
    assert_verdict(rig, "tty= input_time=-", 0, 3 * DAY, "stale", false);
}

static void a_slow_clock_does_not_age_a_login(void **state)
{
    struct agent_rig *rig = *state;
    long long then = wall_clock_ms() / 1000 - 30 * DAY;
    agent_rig_reconnect(rig);
    assert_true(agent_rig_say(
        rig, "hello version=1 time=%lld\nsession pid=1 tty=pts/1 input_time=%lld\nsample\n", then, then));
    activity_judge(child(rig, KIND_SESSION, 1), rig->config, wall_clock_ms());
    assert_true(row_is(child(rig, KIND_SESSION, 1), SESSION_ACTIVITY, ACTIVITY_ACTIVE));
    assert_null(strstr(rig->sent.data, "resend"));
    assert_true(agent_rig_say(rig, "sample time=%lld\n", then + DAY));
    assert_contains(rig->sent.data, "resend");
}

static void note_progress(void *context, const struct message *progress)
{
    buf_printf(context, "[%s]", message_get(progress, "step"));
}

static void note_done(void *context, bool ok, const char *text)
{
    buf_printf(context, "[%s: %s]", ok ? "ok" : "failed", text);
}

static void every_request_ends_once(void **state)
{
    struct agent_rig *rig = *state;
    struct buf log = {0};
    struct agent_request_options options = {.name = "work",
                                            .arguments = (const char *[]){"a", "b c", NULL},
                                            .on_progress = note_progress,
                                            .on_done = note_done,
                                            .context = &log};
    agent_link_request(rig->link, &options);
    agent_request_cancel(agent_link_request(rig->link, &options));
    agent_link_request(rig->link, &options);
    assert_contains(rig->sent.data, "request id=2 name=work a=b%20c\ncancel id=2\n");
    assert_true(agent_rig_say(rig, "progress id=1 step=half\ndone id=1 ok=1 text=a%%07\ndone id=1 ok=1\ndone "
                                   "id=2 ok=0 text=cancelled\n"));
    options.timeout_seconds = 1e-3;
    agent_link_request(rig->link, &options);
    while (!strstr(log.data, "in time")) {
        uv_sleep(1);
        uv_update_time(&rig->loop);
        assert_true(agent_rig_say(rig, "sample\n"));
    }
    agent_rig_reconnect(rig);
    assert_string_equal(log.data,
                        "[half][ok: a?][failed: cancelled][failed: the agent did not answer in time]"
                        "[failed: the connection ended before the agent answered]");
    assert_true(agent_rig_say(rig, "hello version=1 agent=sh\nsample\n"));
    assert_null(agent_link_request(rig->link, &options));
    assert_contains(agent_link_refusal(rig->link), "sh agent");
    buf_free(&log);
}

static void requests_past_the_agents_limit_wait_their_turn(void **state)
{
    struct agent_rig *rig = *state;
    struct buf log = {0};
    struct agent_request_options options = {.name = "work", .on_done = note_done, .context = &log};
    for (int i = 0; i < PROTOCOL_REQUEST_LIMIT; i++)
        agent_link_request(rig->link, &options);
    assert_contains(rig->sent.data, "request id=15 ");
    buf_truncate(&rig->sent, 0);
    agent_request_cancel(agent_link_request(rig->link, &options));
    agent_link_request(rig->link, &options);
    agent_link_request(rig->link, &options);
    assert_string_equal(buf_text(&rig->sent), "");
    assert_true(agent_rig_say(rig, "done id=3 ok=1 text=third\n"));
    assert_string_equal(buf_text(&log), "[ok: third][failed: cancelled]");
    assert_string_equal(buf_text(&rig->sent), "request id=17 name=work\n");
    agent_rig_reconnect(rig);
    assert_null(strstr(rig->sent.data, "id=18"));
    buf_free(&log);
}

/* How long after the next tick the link asks its agent to sample, or -1 if it says nothing. */
static long beat_after_tick(struct agent_rig *rig, uint64_t tick_in_ms)
{
    rig->live.next_tick_ms = uv_now(&rig->loop) + tick_in_ms;
    buf_truncate(&rig->sent, 0);
    assert_true(agent_rig_say(rig, "sample\n"));
    const char *line = strstr(buf_text(&rig->sent), "beat in_ms=");
    return line ? strtol(line + strlen("beat in_ms="), NULL, 10) - (long)tick_in_ms : -1;
}

static void an_agent_is_kept_in_step_between_two_samples(void **state)
{
    struct agent_rig *rig = *state;
    agent_rig_reconnect(rig);
    assert_true(agent_rig_say(rig, "hello version=1 agent=binary\n"));
    long offset_ms = beat_after_tick(rig, 500);
    assert_in_range(offset_ms, 900, 1600);
    assert_true(beat_after_tick(rig, 2510) == -1);
    /* After a stall has moved the ticks, and after long enough for two clocks to drift. */
    assert_int_equal(beat_after_tick(rig, 3100), offset_ms);
    assert_int_equal(beat_after_tick(rig, 403100), offset_ms);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_node_sets_only_its_own_fields),
        TEST(bad_values_are_unknown),
        TEST(lists_keep_the_values_of_rows_that_stay),
        TEST(bounds_end_the_connection),
        TEST(old_data_is_never_fresh),
        TEST(logins_get_their_verdicts),
        TEST(a_slow_clock_does_not_age_a_login),
        TEST(every_request_ends_once),
        TEST(requests_past_the_agents_limit_wait_their_turn),
        TEST(an_agent_is_kept_in_step_between_two_samples),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
