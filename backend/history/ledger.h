/* The history of one port: its last reading, and what each counter gained between which two times. */
#pragma once

#include "fabric/counters.h"

/* The error counters under their own numbers, and more. The file knows each by its name in codec.c. */
enum series {
    SERIES_FEC = CTR_VL15_DROPPED + 1,
    /* Times that the link was seen to go down, which not every device counts. */
    SERIES_OUTAGES,
    /* The rest keep only their last value, and no gains. */
    SERIES_WITH_GAINS,
    /* PortXmitWait, and its ticks a second while it last could count. */
    SERIES_WAIT = SERIES_WITH_GAINS,
    SERIES_WAIT_RATE,
    /* The port's PORT_NARROW_MASK, and its host's NODE_BOOT_ID. */
    SERIES_NARROW_MASK,
    SERIES_BOOT_ID,
    SERIES_COUNT
};

struct gain {
    int64_t from_ms, to_ms;
    uint64_t amount;
};

/* Oldest first. */
struct gains {
    struct gain *items;
    size_t count;
};

/* A reboot or an operator's doing. Gains that touch the first span do not count, nor downs in the second. */
struct excuse {
    int64_t from_ms, to_ms, downs_from_ms, downs_to_ms;
};

struct ledger {
    uint64_t guid;
    uint8_t number;
    /* The run whose readings alone have been added since the last merge, or 0. */
    uint64_t writer;

    /* The last reading. `known` has a bit for each series. */
    int64_t read_ms, fec_read_ms;
    uint32_t known;
    uint64_t values[SERIES_COUNT];
    bool wide, down;
    /* Data sent and received, in units of 4 bytes, or 0. */
    uint64_t traffic;
    int64_t boot_ms;

    /* SERIES_WITH_GAINS of them, or NULL if nothing was ever gained. */
    struct gains *gains;
    int64_t since_ms;
    /* Symbol errors that no window can hold: the first total, and gains over a very long time. */
    uint64_t undated;
    int64_t undated_ms;
    struct excuse excuse;
    int64_t repaired_ms;
    uint64_t errors_since_repair, traffic_since_repair;

    /* Not saved. */
    int64_t previous_read_ms;
    /* The time of the latest saved reading that this ledger builds on. */
    int64_t merged_ms;
    uint64_t clock, fec_clock;
    bool shown, troubled;
};

void ledger_free(struct ledger *ledger);
struct ledger *ledger_copy(const struct ledger *ledger);
void ledger_add_gain(struct ledger *ledger, unsigned series, struct gain gain);
void ledger_excuse(struct ledger *ledger, struct excuse excuse);
void ledger_repair(struct ledger *ledger, int64_t now_ms);
/* Drops the gains before this time, except those of a counter that they have filled. */
void ledger_prune(struct ledger *ledger, int64_t oldest_ms);
/* Combines two runs' ledgers of a port into the first, so that what both saw counts once. */
void ledger_merge(struct ledger *mine, const struct ledger *theirs);

/* The gains within the window that ends at `end_ms`. One that began before the window counts with its share
 * of the time. The ledger may be NULL. `first_ms`, if given, is set to when the first of them was seen. */
uint64_t ledger_count(const struct ledger *ledger, unsigned series, int64_t end_ms, double window_seconds,
                      int64_t *first_ms);
/* The gain that began before that window and ended within it, or NULL. */
const struct gain *ledger_straddling(const struct ledger *ledger, unsigned series, int64_t end_ms,
                                     double window_seconds);
/* Whether the counter was stuck at its maximum when it was last read. */
bool ledger_is_full(const struct ledger *ledger, unsigned series);
/* Whether PortXmitWait was, and if so its rate when it filled up, or 0 if that was never seen. */
bool ledger_wait_is_full(const struct ledger *ledger, double *rate);
/* When the series last gained, or 0. */
int64_t ledger_last_gain_ms(const struct ledger *ledger, unsigned series);
/* Link downs, by the counter or as seen, whichever is more. */
uint64_t ledger_count_downs(const struct ledger *ledger, int64_t end_ms, double window_seconds);
