/* The choices of core.def and reach.def. Each list of names is in the order of its enum. */
#pragma once

enum severity {
    SEVERITY_OK,
    SEVERITY_WATCH,
    SEVERITY_WARNING,
    SEVERITY_CRITICAL,
};
#define SEVERITY_NAMES "ok", "watch", "warning", "critical"

/* A node, port or job has the severity of its worst finding, or this if all of those are acknowledged. */
enum {
    LEVEL_ACKNOWLEDGED = SEVERITY_CRITICAL + 1
};
#define LEVEL_CHOICES CHOICES(SEVERITY_NAMES, "acknowledged"), .level = true

/* Acknowledged lies between ok and watch. */
static inline double level_rank(long long level)
{
    return level == LEVEL_ACKNOWLEDGED ? 0.5 : (double)level;
}

/* In FINDING_JOBS, before those that only may cross it. */
#define FINDING_JOBS_PERHAPS "perhaps "

#define REPAIR_RULE "repair"

enum access {
    ACCESS_NONE,
    /* Jobs, nodes and findings, but no logins. */
    ACCESS_SUPPORT,
    ACCESS_VIEWER,
    ACCESS_ADMIN,
};
#define ACCESS_NAMES "none", "support", "viewer", "admin"

enum source_status {
    STATUS_STARTING,
    STATUS_OK,
    /* It works in part, or its data is out of date. */
    STATUS_DEGRADED,
    STATUS_FAILED,
    /* Left out on purpose. */
    STATUS_OFF,
};
#define STATUS_NAMES "starting", "ok", "degraded", "failed", "off"

enum event_type {
    EVENT_OPENED,
    EVENT_CHANGED,
    EVENT_CLOSED,
    EVENT_STATE,
    EVENT_ACTION,
    EVENT_PROBE,
};
#define EVENT_TYPE_NAMES "opened", "changed", "closed", "state", "action", "probe"

enum reach {
    REACH_CONNECTING,
    REACH_OK,
    REACH_UNRESOLVED,
    REACH_REFUSED,
    REACH_TIMEOUT,
    REACH_HOST_KEY,
    REACH_AUTH,
    REACH_AGENT_FAILED,
    REACH_SILENT,
};
#define REACH_NAMES \
    "connecting", "ok", "unresolved", "refused", "timeout", "host-key", "auth", "agent-failed", "silent"

enum transport {
    TRANSPORT_LOCAL,
    TRANSPORT_LIBSSH2,
    TRANSPORT_OPENSSH,
};
#define TRANSPORT_NAMES "local", "libssh2", "openssh"

#define LOGIN_HANGS "its login does not finish"
#define ACCOUNT_DENIED_FIX                                                                              \
    "PAM turns this account down, as pam_slurm_adopt does for a user with no job there. Run fabtop as " \
    "root, or let the account in through pam_access."
