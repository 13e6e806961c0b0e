/* How far a node's clock is from this host's. An answer was made at some moment between its question and its
 * arrival, so each one bounds the offset, and the bounds of several narrow it. */
#pragma once

#include "model/model.h"

/* Starts as {0}. */
struct clock_bounds {
    bool known;
    int64_t least_ms, most_ms;
};

/* The node's clock read between `node_ms` and `node_ms + step_ms`, at a time between the other two. */
void clock_take(struct clock_bounds *bounds, int64_t node_ms, int64_t step_ms, int64_t asked_ms,
                int64_t heard_ms);
/* Makes room for what two clocks can drift apart in that time. */
void clock_loosen(struct clock_bounds *bounds, double seconds);
void clock_show(const struct clock_bounds *bounds, struct row *node);
