#include "model/trend.h"

#include "model/update.h"

#include <math.h>

enum {
    BUCKET_BITS = 4
};

unsigned trend_level(uint64_t trend, unsigned bucket)
{
    return (unsigned)(trend >> (BUCKET_BITS * (TREND_BUCKETS - 1 - bucket))) & TREND_TOP_LEVEL;
}

unsigned trend_level_of_share(double share)
{
    if (!(share > 0))
        return 1;
    return share >= 1 ? TREND_TOP_LEVEL : 1 + (unsigned)ceil(share * (TREND_TOP_LEVEL - 1));
}

/* The top is 10,000 a second. */
unsigned trend_level_of_rate(double per_second)
{
    return trend_level_of_share(per_second > 0 ? log10(1 + per_second) / 4 : 0);
}

void trend_add(struct row *row, enum field field, unsigned level)
{
    uint64_t trend = row_uint(row, field);

    if (level > (trend & TREND_TOP_LEVEL))
        update_uint(row, field, (trend & ~(uint64_t)TREND_TOP_LEVEL) | (level & TREND_TOP_LEVEL));
}

void trend_advance(struct model *model, int64_t from_ms, int64_t to_ms)
{
    int64_t buckets = to_ms / (TREND_BUCKET_SECONDS * 1000) - from_ms / (TREND_BUCKET_SECONDS * 1000);

    for (enum field field = FIELD_NONE + 1; buckets > 0 && field < FIELD_COUNT; field++) {
        if (field_table[field].type != TYPE_TREND || !schema_is_stored(field))
            continue;
        model_each (row, model, field_table[field].kind) {
            uint64_t trend = row_uint(row, field);

            if (trend)
                update_uint(row, field, buckets < TREND_BUCKETS ? trend << (BUCKET_BITS * buckets) : 0);
        }
    }
}
