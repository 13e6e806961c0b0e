/* The choices of scheduler.def. Each list of names is in the order of its enum. */
#pragma once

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
