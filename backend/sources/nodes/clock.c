#include "sources/nodes/clock.h"

#include "model/update.h"

#include <math.h>

enum {
    /* Less than this is not worth a change in every recording. */
    SHOWN_STEP_MS = 20
};

static const double MOST_DRIFT = 500e-6;

void clock_take(struct clock_bounds *bounds, int64_t node_ms, int64_t step_ms, int64_t asked_ms,
                int64_t heard_ms)
{
    struct clock_bounds seen = {true, node_ms - heard_ms, node_ms + step_ms - asked_ms};
    if (asked_ms > heard_ms)
        return;
    /* Bounds that do not meet mean that one of the clocks has stepped. */
    if (bounds->known && seen.least_ms <= bounds->most_ms && seen.most_ms >= bounds->least_ms) {
        seen.least_ms = seen.least_ms > bounds->least_ms ? seen.least_ms : bounds->least_ms;
        seen.most_ms = seen.most_ms < bounds->most_ms ? seen.most_ms : bounds->most_ms;
    }
    *bounds = seen;
}

void clock_loosen(struct clock_bounds *bounds, double seconds)
{
    bounds->least_ms -= (int64_t)(seconds * MOST_DRIFT * 1000);
    bounds->most_ms += (int64_t)(seconds * MOST_DRIFT * 1000);
}

void clock_show(const struct clock_bounds *bounds, struct row *node)
{
    double middle = (double)(bounds->least_ms + bounds->most_ms) / 2;
    double doubt = (double)(bounds->most_ms - bounds->least_ms) / 2;
    if (!bounds->known)
        return;
    /* Where no difference is proven, none is shown. */
    if (fabs(middle) <= doubt) {
        doubt += fabs(middle);
        middle = 0;
    }
    update_real(node, NODE_CLOCK_OFFSET, (double)(llround(middle / SHOWN_STEP_MS) * SHOWN_STEP_MS) / 1000);
    update_real(node, NODE_CLOCK_DOUBT, ceil(doubt / SHOWN_STEP_MS + 0.5) * SHOWN_STEP_MS / 1000);
}
