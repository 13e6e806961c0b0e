/* A sparkline in one 64-bit value: sixteen buckets of four bits, so that it is recorded like any other field.
 * A bucket holds 0 for no data, or the highest level seen in its time, from 1 (nothing) to 15 (the most). */
#pragma once

#include "model/model.h"

enum {
    TREND_BUCKETS = 16,
    TREND_TOP_LEVEL = 15,
    TREND_BUCKET_SECONDS = 20,
};

/* Bucket 0 is the oldest. */
unsigned trend_level(uint64_t trend, unsigned bucket);
/* Linear, for a share from 0 to 1. Anything above 0 is at least level 2. */
unsigned trend_level_of_share(double share);
/* Logarithmic, for events a second. */
unsigned trend_level_of_rate(double per_second);
/* Raises the newest bucket. update_clock moves every trend along as time passes. */
void trend_add(struct row *row, enum field field, unsigned level);
/* Moves every trend of the model on by the buckets between two elapsed times. */
void trend_advance(struct model *model, int64_t from_ms, int64_t to_ms);
