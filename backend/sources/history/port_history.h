/* The history of one port: its last reading, and what each counter gained between which two times. */
#pragma once

#include "model/counters.h"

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

struct port_history {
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
    /* The time of the latest saved reading that this port history builds on. */
    int64_t merged_ms;
    uint64_t clock, fec_clock;
    bool shown, troubled;
};

void port_history_free(struct port_history *past);
struct port_history *port_history_copy(const struct port_history *past);
void port_history_add_gain(struct port_history *past, unsigned series, struct gain gain);
void port_history_excuse(struct port_history *past, struct excuse excuse);
void port_history_repair(struct port_history *past, int64_t now_ms);
/* Drops the gains before this time, except those of a counter that they have filled. */
void port_history_prune(struct port_history *past, int64_t oldest_ms);
/* Brings every time that is later than this one back to it. */
void port_history_redate(struct port_history *past, int64_t latest_ms);
/* Combines two runs' port histories of a port into the first, so that what both saw counts once. */
void port_history_merge(struct port_history *mine, const struct port_history *theirs);

/* The gains within the window that ends at `end_ms`. One that began before the window counts with its share
 * of the time. The port history may be NULL. `first_ms`, if given, is set to when the first of them was seen.
 */
uint64_t port_history_count(const struct port_history *past, unsigned series, int64_t end_ms,
                            double window_seconds, int64_t *first_ms);
/* The gain that began before that window and ended within it, or NULL. */
const struct gain *port_history_straddling(const struct port_history *past, unsigned series, int64_t end_ms,
                                           double window_seconds);
/* Whether the counter was stuck at its maximum when it was last read. */
bool port_history_is_full(const struct port_history *past, unsigned series);
/* Whether PortXmitWait was, and if so its rate when it filled up, or 0 if that was never seen. */
bool port_history_wait_is_full(const struct port_history *past, double *rate);
/* When the series last gained, or 0. */
int64_t port_history_last_gain_ms(const struct port_history *past, unsigned series);
/* Link downs, by the counter or as seen, whichever is more. */
uint64_t port_history_count_downs(const struct port_history *past, int64_t end_ms, double window_seconds);
