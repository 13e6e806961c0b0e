/* What a counter has gained lately. A total of unknown age says nothing, so the first reading gains nothing.
 */
#pragma once

#include "programs/agent/collect/context.h"

struct recent_gain {
    int64_t amount;
    /* The time that it covers: the window or a little more, less at first, and 0 at the first reading. */
    double seconds;
};

/* Takes a reading of the counter with that key. `gains` starts as {0}, and map_free(gains, free) ends it. */
struct recent_gain gains_take(struct map *gains, struct collect_context *context, const char *key,
                              int64_t value, double window_seconds);
