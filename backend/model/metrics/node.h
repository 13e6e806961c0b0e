/* The choices of node.def. Each list of names is in the order of its enum. */
#pragma once

enum activity {
    ACTIVITY_ACTIVE,
    ACTIVITY_WORKING,
    ACTIVITY_IDLE,
    ACTIVITY_STALE,
};
#define ACTIVITY_NAMES "active", "working", "idle", "stale"
