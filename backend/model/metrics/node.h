/* The choices and derived fields of node.def. Each list of names is in the order of its enum. */
#pragma once

#include <stdbool.h>

enum activity {
    ACTIVITY_ACTIVE,
    ACTIVITY_WORKING,
    ACTIVITY_IDLE,
    ACTIVITY_STALE,
};
#define ACTIVITY_NAMES "active", "working", "idle", "stale"

enum agent_kind {
    AGENT_IS_BINARY,
    AGENT_IS_SH,
};
#define AGENT_KIND_NAMES "binary", "sh"

enum site_result {
    SITE_PASSED,
    SITE_FAILED,
    SITE_NOT_RUN,
};
#define SITE_RESULT_NAMES "passed", "failed", "not-run"

struct row;

bool session_age_seconds(const struct row *session, double *value);
bool session_idle_seconds(const struct row *session, double *value);
