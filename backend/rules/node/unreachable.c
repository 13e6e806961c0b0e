/* node-unreachable: nodes whose agent does not answer. Many that fail alike are one finding. */
#include "rules/rule.h"

#include "base/text.h"

enum {
    FOLD_COUNT = 3
};

static const struct cause {
    const char *words, *next_step;
} causes[] = {
    [REACH_UNRESOLVED] = {"host name does not resolve", "Check DNS, /etc/hosts and HostName in ssh_config."},
    [REACH_REFUSED] = {"SSH connection refused", "Check that sshd runs on the node, and on which port."},
    [REACH_TIMEOUT] = {"SSH gets no answer",
                       "The node may be hung, off or cut off. Look at its console, and drain it meanwhile."},
    [REACH_HOST_KEY] = {"SSH host key not accepted",
                        "If the node was reinstalled, check its key on its console, then mend known_hosts."},
    [REACH_AUTH] = {"SSH key refused", "MPI launches through ssh will fail too. Check authorized_keys, the "
                                       "modes of the home folder, and that it is mounted."},
    [REACH_AGENT_FAILED] = {"login works, but the agent does not run",
                            "Check the login scripts, the account's limits and agent_path."},
    [REACH_SILENT] = {"stopped answering", "The node may be hung, swapping or cut off. Look at its console."},
};

/* The rows and their names are the model's. */
struct reach_group {
    struct vec rows, names;
};

static enum severity severity_of(const struct row *node, enum reach reach)
{
    /* A node under repair may well be off. One that is up and refuses would fail its first job. */
    if (row_is(node, NODE_BATCH_STATE, BATCH_DRAINED) || row_is(node, NODE_BATCH_STATE, BATCH_DOWN))
        return reach == REACH_AUTH || reach == REACH_HOST_KEY ? SEVERITY_WARNING : SEVERITY_WATCH;
    bool in_service =
        row_is(node, NODE_BATCH_STATE, BATCH_IDLE) || row_is(node, NODE_BATCH_STATE, BATCH_BUSY);
    return in_service && reach != REACH_AGENT_FAILED ? SEVERITY_CRITICAL : SEVERITY_WARNING;
}

static bool is_unreachable(const struct judge *judge, const struct row *node, enum reach reach)
{
    return row_known(node, NODE_REACH) && reach < COUNT_OF(causes) && causes[reach].words &&
           !node_planned_absence(node) && judge_covers(judge, row_text(node, NODE_NAME));
}

static bool login_hangs(const struct row *node)
{
    return text_equal(row_text(node, NODE_REACH_DETAIL), LOGIN_HANGS);
}

static const char *words_for(const struct row *node, enum reach reach)
{
    return login_hangs(node) ? "SSH answers, but the login hangs" : causes[reach].words;
}

static struct finding finding_about(const struct row *node, enum reach reach, enum severity severity)
{
    return (struct finding){
        .severity = severity,
        .seen = row_phrase(node, NODE_REACH_DETAIL),
        .expected = "a login with no prompt, and an answer in every interval",
        .next_step = reach == REACH_AUTH && row_is(node, NODE_ACCOUNT_DENIED, true) ? ACCOUNT_DENIED_FIX
                     : login_hangs(node)
                         ? "Likely a dead home folder, or else the directory service or a login "
                           "script. Check the file server first: the node itself may be well."
                         : causes[reach].next_step,
        .since_ms = row_int(node, NODE_REACH_SINCE)};
}

static void report_one(const struct judge *judge, const struct row *node, enum reach reach,
                       enum severity severity)
{
    struct finding finding = finding_about(node, reach, severity);
    finding.subject = finding.node = row_text(node, NODE_NAME);
    finding.message = words_for(node, reach);
    if (row_known(node, NODE_BATCH_STATE))
        finding.message = judge_printf(judge, "%s; the scheduler says %s", finding.message,
                                       row_text(node, NODE_BATCH_STATE));
    judge_report(judge, &finding);
}

static void report_many(const struct judge *judge, const struct reach_group *group, enum reach reach,
                        enum severity severity)
{
    static const char *const standing[] = {[SEVERITY_WATCH] = " that are out of service",
                                           [SEVERITY_WARNING] = "",
                                           [SEVERITY_CRITICAL] = " that the scheduler calls healthy"};
    struct finding finding = finding_about(group->rows.items[0], reach, severity);
    finding.subject = judge_printf(judge, "%s/%d", schema_choice_name(NODE_REACH, reach), severity);
    finding.nodes = &group->names;
    const char *words = words_for(group->rows.items[0], reach);
    vec_each (const struct row *, node, &group->rows) {
        words = login_hangs(node) ? words : causes[reach].words;
        if (row_int(node, NODE_REACH_SINCE) < finding.since_ms)
            finding.since_ms = row_int(node, NODE_REACH_SINCE);
    }
    finding.message = judge_printf(judge, "%s on %zu nodes%s", words, group->rows.count, standing[severity]);
    judge_report(judge, &finding);
}

static void report_group(const struct judge *judge, struct reach_group *group, enum reach reach,
                         enum severity severity)
{
    if (group->rows.count >= FOLD_COUNT) {
        report_many(judge, group, reach, severity);
    } else {
        vec_each (const struct row *, node, &group->rows)
            report_one(judge, node, reach, severity);
    }
    vec_free(&group->rows);
    vec_free(&group->names);
}

static void evaluate(const struct judge *judge)
{
    /* When nearly all nodes refuse, the fault is in the set-up here, and the source's notice says so. */
    bool set_up_fails =
        row_is(model_find(judge->model, KIND_SOURCE, KEY(.text = {"nodes"})), SOURCE_STATUS, STATUS_FAILED);
    struct reach_group groups[COUNT_OF(causes)][SEVERITY_CRITICAL + 1] = {0};
    model_each (node, judge->model, KIND_NODE) {
        enum reach reach = (enum reach)row_int(node, NODE_REACH);
        if (!is_unreachable(judge, node, reach))
            continue;
        bool set_up = set_up_fails && (reach == REACH_AUTH || reach == REACH_HOST_KEY);
        struct reach_group *group = &groups[reach][set_up ? SEVERITY_WARNING : severity_of(node, reach)];
        vec_push(&group->rows, node);
        vec_push(&group->names, (void *)row_text(node, NODE_NAME));
    }
    for (unsigned reach = 0; reach < COUNT_OF(causes); reach++) {
        for (unsigned severity = SEVERITY_WATCH; severity <= SEVERITY_CRITICAL; severity++)
            report_group(judge, &groups[reach][severity], (enum reach)reach, (enum severity)severity);
    }
}

const struct rule node_unreachable_rule = {
    .name = "node-unreachable",
    .help = "A node cannot be reached over SSH, or its agent has fallen silent",
    .evaluate = evaluate,
};
