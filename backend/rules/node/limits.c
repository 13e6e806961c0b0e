/* limits: what jobs inherit from the batch daemon, against what an SSH login gets. */
#include "rules/node/node.h"

#include "base/text.h"
#include "base/units.h"

#define UNLIMITED INT64_MAX

enum {
    /* Torque's own unit gives this many, and Slurm's more. */
    AMPLE_FILES = 32768,
};

struct limit {
    const char *name, *unit_setting;
    enum field login, daemon;
};

static const struct limit LOCKED = {"locked memory", "LimitMEMLOCK", NODE_LOGIN_MEMLOCK, NODE_DAEMON_MEMLOCK};
static const struct limit STACK = {"stack", "LimitSTACK", NODE_LOGIN_STACK, NODE_DAEMON_STACK};
static const struct limit FILES = {"open files", "LimitNOFILE", NODE_LOGIN_FILES, NODE_DAEMON_FILES};

/* -1 if it is unknown. */
static int64_t read_limit(const struct row *node, enum field field)
{
    if (row_state(node, field) == VALUE_UNSUPPORTED)
        return UNLIMITED;
    return row_known(node, field) ? row_int(node, field) : -1;
}

static struct label show(const struct limit *limit, int64_t value)
{
    if (value == UNLIMITED)
        return (struct label){"unlimited"};
    return limit == &FILES ? units_count((uint64_t)value) : units_bytes((double)value);
}

/* An Ethernet card that merely offers RDMA does not count unless its link is up. */
static bool uses_rdma(const struct row *node)
{
    row_each_child (hca, node, KIND_HCA)
        row_each_child (port, hca, KIND_HCA_PORT)
            if (row_is(port, HCA_PORT_STATE, LINK_ACTIVE) ||
                !text_equal(row_text(port, HCA_PORT_LINK_LAYER), "Ethernet"))
                return true;
    return false;
}

static void report_daemon(struct finding_groups *groups, const struct judge *judge, const struct row *node,
                          const struct limit *limit, bool too_low_for_rdma)
{
    const char *daemon = row_text(node, NODE_DAEMON);
    int64_t login = read_limit(node, limit->login);
    struct label value = show(limit, read_limit(node, limit->daemon)), in_login = {""};
    if (login >= 0)
        in_login = show(limit, login);
    const char *message = judge_printf(judge, "%s is %s in %s%s%s", limit->name, value.text, daemon,
                                       login < 0 ? "" : "; an SSH login has ", in_login.text);
    struct finding *finding = finding_groups_add(groups, judge, node, message);
    if (!finding)
        return;
    *finding = (struct finding){
        .severity = too_low_for_rdma ? SEVERITY_WARNING : SEVERITY_WATCH,
        .message = message,
        .seen = judge_printf(judge, "%s in %s", value.text, daemon),
        .expected = too_low_for_rdma ? "unlimited, for RDMA"
                                     : judge_printf(judge, "%s, as in a login", in_login.text),
        .next_step =
            judge_printf(judge,
                         "Jobs inherit the daemon's limits. Set %s in its systemd unit, or ulimit in its "
                         "start script, and restart %s.",
                         limit->unit_setting, daemon),
    };
}

static void report_login(struct finding_groups *groups, const struct judge *judge, const struct row *node)
{
    struct label value = show(&LOCKED, read_limit(node, LOCKED.login));
    const char *message =
        judge_printf(judge, "locked memory is %s in an SSH login; %s has %s", value.text,
                     row_text(node, NODE_DAEMON), show(&LOCKED, read_limit(node, LOCKED.daemon)).text);
    struct finding *finding = finding_groups_add(groups, judge, node, message);
    if (!finding)
        return;
    *finding = (struct finding){
        .severity = SEVERITY_WARNING,
        .message = message,
        .seen = judge_printf(judge, "%s in an SSH login", value.text),
        .expected = "unlimited, for RDMA",
        .next_step =
            "MPI that is launched through SSH gets this limit. Raise memlock in /etc/security/limits.d, "
            "for root too, and check that sshd uses PAM.",
    };
}

static bool daemon_has_less(const struct row *node, const struct limit *limit)
{
    int64_t daemon = read_limit(node, limit->daemon);
    return daemon >= 0 && daemon < read_limit(node, limit->login);
}

static void judge_locked_memory(struct finding_groups *groups, const struct judge *judge,
                                const struct row *node)
{
    int64_t daemon = read_limit(node, LOCKED.daemon), login = read_limit(node, LOCKED.login);
    int64_t enough = judge->config->min_locked_memory;
    if (daemon < 0)
        return;
    if (daemon < enough) {
        bool rdma = uses_rdma(node);
        if (rdma || daemon_has_less(node, &LOCKED))
            report_daemon(groups, judge, node, &LOCKED, rdma);
    } else if (login >= 0 && login < enough && uses_rdma(node)) {
        report_login(groups, judge, node);
    }
}

static void judge_limits(const struct judge *judge)
{
    struct finding_groups groups = {0};
    model_each (node, judge->model, KIND_NODE) {
        if (!row_known(node, NODE_DAEMON))
            continue;
        judge_locked_memory(&groups, judge, node);
        if (daemon_has_less(node, &STACK))
            report_daemon(&groups, judge, node, &STACK, false);
        if (daemon_has_less(node, &FILES) && read_limit(node, FILES.daemon) < AMPLE_FILES)
            report_daemon(&groups, judge, node, &FILES, false);
    }
    finding_groups_report(&groups, judge);
}

const struct rule limits_rule = {
    .name = "limits",
    .help = "The batch daemon has lower limits than a login, or too little locked memory for RDMA",
    .linger_seconds = NODE_LINGER_SECONDS,
    .evaluate = judge_limits,
};
