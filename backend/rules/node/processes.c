/* stale-session, zombies and binding: one watch for each host. */
#include "rules/node/node.h"

#include "base/units.h"

/* Most nodes have no rows of these kinds, so the rows lead to the nodes. */
static void each_node_with(const struct judge *judge, enum kind kind,
                           void (*judge_node)(const struct judge *judge, const struct row *node))
{
    const struct row *node = NULL;
    model_each (row, judge->model, kind) {
        if (row_parent(row) == node)
            continue;
        node = row_parent(row);
        judge_node(judge, node);
    }
}

static int64_t last_sign_ms(const struct row *session)
{
    int64_t input_ms = known_int(session, SESSION_INPUT_TIME),
            work_ms = known_int(session, SESSION_WORK_TIME);
    return input_ms > work_ms ? input_ms : work_ms;
}

static void report_stale(const struct judge *judge, const struct row *oldest, size_t count)
{
    const char *node = row_text(oldest, SESSION_NODE), *tty = row_text(oldest, SESSION_TTY);
    const char *user = row_string(oldest, SESSION_USER);
    struct label age = units_age((double)(judge->now_ms - last_sign_ms(oldest)) / 1000);
    struct finding finding = {
        .subject = node,
        .severity = SEVERITY_WATCH,
        .node = node,
        .seen = judge_printf(judge, "no input, output or CPU use for %s", age.text),
        .expected = judge_printf(judge, "less than %s",
                                 units_duration_words((int64_t)judge->config->login_stale).text),
        .since_ms = last_sign_ms(oldest) + (int64_t)(judge->config->login_stale * 1000),
    };
    if (count == 1) {
        finding.pid = row_int(oldest, SESSION_PID);
        finding.where = judge_printf(judge, P_HOST " %s", node, tty ? tty : "(no tty)");
        finding.message = judge_printf(judge, P_USER " idle for %s, nothing running", user, age.text);
        finding.next_step = "Likely a forgotten terminal. End the login; the dialog says what survives.";
    } else {
        finding.message = judge_printf(judge, "%zu stale logins; the oldest, " P_USER "'s, idle for %s",
                                       count, user, age.text);
        finding.next_step =
            "Tag the stale logins in the Sessions view and end them; the dialog says what survives.";
    }
    judge_report(judge, &finding);
}

static void judge_sessions_of(const struct judge *judge, const struct row *node)
{
    const struct row *oldest = NULL;
    size_t count = 0;
    row_each_child (session, node, KIND_SESSION) {
        if (!row_is(session, SESSION_ACTIVITY, ACTIVITY_STALE))
            continue;
        count++;
        if (!oldest || last_sign_ms(session) < last_sign_ms(oldest))
            oldest = session;
    }
    if (count)
        report_stale(judge, oldest, count);
}

static void judge_sessions(const struct judge *judge)
{
    each_node_with(judge, KIND_SESSION, judge_sessions_of);
}

const struct rule stale_session_rule = {
    .name = "stale-session",
    .help = "Logins that have done nothing for a day",
    .needs = NEEDS_DURATION,
    .evaluate = judge_sessions,
};

/* The node's row of the kind with the largest count, or NULL. */
static const struct row *largest(const struct row *node, enum field count, enum field proof, int64_t *total)
{
    const struct row *found = NULL;
    *total = 0;
    row_each_child (row, node, field_table[count].kind) {
        if (!known_int(row, proof))
            continue;
        *total += known_int(row, count) % INT32_MAX;
        if (known_int(row, count) > known_int(found, count))
            found = row;
    }
    return found;
}

static void judge_zombies_of(const struct judge *judge, const struct row *node)
{
    int64_t total;
    const struct row *worst = largest(node, ZOMBIE_COUNT, ZOMBIE_COUNT, &total);
    if (!worst)
        return;
    const char *parent = judge_printf(judge, P_PRIVATE " (pid %lld)", row_string(worst, ZOMBIE_PARENT),
                                      (long long)row_int(worst, ZOMBIE_PARENT_PID));
    struct finding finding = {
        .subject = row_text(node, NODE_NAME),
        .severity = SEVERITY_WATCH,
        .node = row_text(node, NODE_NAME),
        .message = judge_printf(judge, "%lld zombie%s, %sunder %s", (long long)total, total == 1 ? "" : "s",
                                total > row_int(worst, ZOMBIE_COUNT) ? "some " : "", parent),
        .seen = judge_printf(judge, P_USER "'s %s has not collected " P_PRIVATE,
                             row_string(worst, ZOMBIE_USER), parent, row_string(worst, ZOMBIE_COMMAND)),
        .expected = "no zombie that persists",
        .next_step = "The parent is likely hung. A zombie cannot be killed: it goes when its parent ends.",
    };
    judge_report(judge, &finding);
}

static void judge_zombies(const struct judge *judge)
{
    each_node_with(judge, KIND_ZOMBIE, judge_zombies_of);
}

const struct rule zombies_rule = {
    .name = "zombies",
    .help = "Ended processes that their parent does not collect",
    .needs = NEEDS_DURATION,
    .linger_seconds = NODE_LINGER_SECONDS,
    .evaluate = judge_zombies,
};

static void judge_bindings_of(const struct judge *judge, const struct row *node)
{
    int64_t total;
    const struct row *worst = largest(node, BINDING_PROCESSES, BINDING_IDLE_CPUS, &total);
    if (!worst)
        return;
    long long count = row_int(worst, BINDING_PROCESSES), cpus = row_int(worst, BINDING_CPUS);
    long long idle = row_int(worst, BINDING_IDLE_CPUS);
    struct finding finding = {
        .subject = row_text(node, NODE_NAME),
        .severity = SEVERITY_WATCH,
        .node = row_text(node, NODE_NAME),
        .message =
            judge_printf(judge, "%lld busy processes share CPU%s %s while %lld idle%s", count,
                         cpus == 1 ? "" : "s", row_text(worst, BINDING_CPU_LIST), idle, idle == 1 ? "s" : ""),
        .seen = judge_printf(judge, P_USER "'s " P_PRIVATE ", pids %s", row_string(worst, BINDING_USER),
                             row_string(worst, BINDING_COMMAND), row_string(worst, BINDING_PIDS)),
        .expected = "a CPU for each busy process",
        .next_step =
            "Check the job's binding (mpirun --report-bindings, srun --cpu-bind=verbose), and that it "
            "asked for enough CPUs.",
    };
    judge_report(judge, &finding);
}

static void judge_bindings(const struct judge *judge)
{
    each_node_with(judge, KIND_BINDING, judge_bindings_of);
}

const struct rule binding_rule = {
    .name = "binding",
    .help = "Busy processes are confined to the same CPUs while others idle",
    .needs = NEEDS_DURATION,
    .linger_seconds = NODE_LINGER_SECONDS,
    .evaluate = judge_bindings,
};
