/* The choices of scheduler.def, and what they mean. Each list of names is in the order of its enum. */
#pragma once

#include <stdbool.h>

enum batch_state {
    BATCH_UNKNOWN,
    BATCH_IDLE,
    BATCH_BUSY,
    BATCH_DRAINING,
    BATCH_DRAINED,
    BATCH_DOWN,
    BATCH_OFF,
    BATCH_BOOTING,
    BATCH_MAINTENANCE,
};
#define BATCH_STATE_NAMES \
    "unknown", "idle", "busy", "draining", "drained", "down", "off", "booting", "maintenance"

/* The model keeps this many ended jobs, or a few more, for this long. */
enum {
    ENDED_JOBS_KEPT = 500,
    ENDED_JOBS_KEPT_MS = 86400000,
};

/* The state of one whose outcome is not known. */
#define ENDED_SOMEHOW "ended"

struct row;

/* Whether the scheduler says that the node is off, booting or in maintenance: no fault. NULL is not. */
bool node_planned_absence(const struct row *node);

struct model;

/* Also if the scheduler has not said, or not lately. */
bool node_may_have_jobs(const struct model *model, const char *name);
