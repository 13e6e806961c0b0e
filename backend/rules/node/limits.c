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

static const char *show(const struct judge *judge, const struct limit *limit, int64_t value)
{
    if (value == UNLIMITED)
        return "unlimited";
    return judge_printf(judge, "%s",
                        (limit == &FILES ? units_count((uint64_t)value) : units_bytes((double)value)).text);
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

static void report_daemon(struct folder *folder, const struct judge *judge, const struct row *node,
                          const struct limit *limit, bool too_low_for_rdma)
{
    const char *daemon = row_text(node, NODE_DAEMON),
               *value = show(judge, limit, read_limit(node, limit->daemon));
    int64_t login = read_limit(node, limit->login);
    const char *in_login =
        login < 0 ? "" : judge_printf(judge, "; an SSH login has %s", show(judge, limit, login));
    const char *message = judge_printf(judge, "%s is %s in %s%s", limit->name, value, daemon, in_login);
    struct finding finding = {
        .subject = message,
        .severity = too_low_for_rdma ? SEVERITY_WARNING : SEVERITY_WATCH,
        .message = message,
        .seen = judge_printf(judge, "%s in %s", value, daemon),
        .expected = too_low_for_rdma ? "unlimited, for RDMA"
                                     : judge_printf(judge, "%s, as in a login", show(judge, limit, login)),
        .next_step =
            judge_printf(judge,
                         "Jobs inherit the daemon's limits. Set %s in its systemd unit, or ulimit in its "
                         "start script, and restart %s.",
                         limit->unit_setting, daemon),
    };
    folder_add(folder, judge, node, &finding);
}

static void report_login(struct folder *folder, const struct judge *judge, const struct row *node)
{
    const char *value = show(judge, &LOCKED, read_limit(node, LOCKED.login));
    const char *message =
        judge_printf(judge, "locked memory is %s in an SSH login; %s has %s", value,
                     row_text(node, NODE_DAEMON), show(judge, &LOCKED, read_limit(node, LOCKED.daemon)));
    struct finding finding = {
        .subject = message,
        .severity = SEVERITY_WARNING,
        .message = message,
        .seen = judge_printf(judge, "%s in an SSH login", value),
        .expected = "unlimited, for RDMA",
        .next_step =
            "MPI that is launched through SSH gets this limit. Raise memlock in /etc/security/limits.d, "
            "for root too, and check that sshd uses PAM.",
    };
    folder_add(folder, judge, node, &finding);
}

static bool daemon_has_less(const struct row *node, const struct limit *limit)
{
    int64_t daemon = read_limit(node, limit->daemon);
    return daemon >= 0 && daemon < read_limit(node, limit->login);
}

static void judge_locked_memory(struct folder *folder, const struct judge *judge, const struct row *node)
{
    int64_t daemon = read_limit(node, LOCKED.daemon), login = read_limit(node, LOCKED.login);
    int64_t enough = judge->config->min_locked_memory;
    bool rdma = uses_rdma(node);
    if (daemon < 0)
        return;
    if (daemon < enough && (rdma || daemon_has_less(node, &LOCKED)))
        report_daemon(folder, judge, node, &LOCKED, rdma);
    else if (rdma && login >= 0 && login < enough)
        report_login(folder, judge, node);
}

static void judge_limits(const struct judge *judge)
{
    struct folder folder = {0};
    model_each (node, judge->model, KIND_NODE) {
        if (!row_known(node, NODE_DAEMON))
            continue;
        judge_locked_memory(&folder, judge, node);
        if (daemon_has_less(node, &STACK))
            report_daemon(&folder, judge, node, &STACK, false);
        if (daemon_has_less(node, &FILES) && read_limit(node, FILES.daemon) < AMPLE_FILES)
            report_daemon(&folder, judge, node, &FILES, false);
    }
    folder_report(&folder, judge);
}

const struct rule limits_rule = {
    .name = "limits",
    .help = "The batch daemon has lower limits than a login, or too little locked memory for RDMA",
    .linger_seconds = NODE_LINGER_SECONDS,
    .evaluate = judge_limits,
};
