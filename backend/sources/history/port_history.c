#include "sources/history/port_history.h"

#include "base/mem.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Above this many, neighbouring gains are joined, each time that as many more have come. */
    GAINS_STEP = 64,
    /* A joined gain spans at most this fraction of its age, which bounds the error at a window's far edge. */
    AGE_FRACTION = 32,
    /* Counters that may rise on every port of a fabric are kept more coarsely. */
    COMMON_AGE_FRACTION = 4,
    /* Two runs' readings this close may be dated in the wrong order. */
    SAME_MOMENT_MS = 10000,
};

static void drop_gains(struct port_history *past)
{
    for (unsigned series = 0; past->gains && series < SERIES_WITH_GAINS; series++)
        free(past->gains[series].items);
    free(past->gains);
    past->gains = NULL;
}

void port_history_free(struct port_history *past)
{
    drop_gains(past);
    free(past);
}

static struct gains *copy_gains(const struct gains *gains)
{
    if (!gains)
        return NULL;

    struct gains *copy = mem_new(SERIES_WITH_GAINS, sizeof *copy);

    for (unsigned series = 0; series < SERIES_WITH_GAINS; series++) {
        if (!(copy[series].count = gains[series].count))
            continue;
        copy[series].items = mem_new(gains[series].count, sizeof(struct gain));
        memcpy(copy[series].items, gains[series].items, gains[series].count * sizeof(struct gain));
    }
    return copy;
}

struct port_history *port_history_copy(const struct port_history *past)
{
    struct port_history *copy = mem_new(1, sizeof *copy);

    *copy = *past;
    copy->gains = copy_gains(past->gains);
    return copy;
}

static uint64_t add_capped(uint64_t left, uint64_t right)
{
    return left + right < left ? UINT64_MAX : left + right;
}

static void coarsen(struct gains *gains, int64_t fraction)
{
    int64_t now_ms = gains->items[gains->count - 1].to_ms;
    size_t kept = 0;

    for (size_t i = 1; i < gains->count; i++) {
        struct gain *last = &gains->items[kept], gain = gains->items[i];

        if (gain.to_ms - last->from_ms <= (now_ms - gain.to_ms) / fraction)
            *last = (struct gain){last->from_ms, gain.to_ms, add_capped(last->amount, gain.amount)};
        else
            gains->items[++kept] = gain;
    }
    gains->count = kept + 1;
}

static bool is_about_downs(unsigned series)
{
    return series == CTR_LINK_DOWNS || series == CTR_RECOVERIES || series == SERIES_OUTAGES;
}

static bool counts(const struct port_history *past, unsigned series, const struct gain *gain)
{
    const struct excuse *excuse = &past->excuse;

    if (gain->from_ms < past->repaired_ms || (gain->to_ms > excuse->from_ms && gain->from_ms < excuse->to_ms))
        return false;
    return !is_about_downs(series) || gain->to_ms <= excuse->downs_from_ms ||
           gain->from_ms >= excuse->downs_to_ms;
}

void port_history_add_gain(struct port_history *past, unsigned series, struct gain gain)
{
    if (!gain.amount || !counts(past, series, &gain))
        return;
    if (!past->gains)
        past->gains = mem_new(SERIES_WITH_GAINS, sizeof *past->gains);

    struct gains *gains = &past->gains[series];

    gains->items = mem_resize(gains->items, gains->count + 1, sizeof gain);
    gains->items[gains->count++] = gain;
    if (gains->count % GAINS_STEP == 0)
        coarsen(gains,
                series >= SERIES_FEC || CTRS_PHYSICAL & CTR_BIT(series) ? AGE_FRACTION : COMMON_AGE_FRACTION);
}

bool port_history_is_full(const struct port_history *past, unsigned series)
{
    return series < SERIES_FEC && (!past->wide || past->values[SERIES_NARROW_MASK] & CTR_BIT(series)) &&
           past->values[series] == counter_narrow_maximum(series);
}

bool port_history_wait_is_full(const struct port_history *past, double *rate)
{
    *rate = past ? (double)past->values[SERIES_WAIT_RATE] : 0;
    return past && past->values[SERIES_WAIT] == counter_narrow_maximum(CTR_XMIT_WAIT);
}

void port_history_prune(struct port_history *past, int64_t oldest_ms)
{
    size_t left = 0;

    for (unsigned series = 0; past->gains && series < SERIES_WITH_GAINS; series++) {
        struct gains *gains = &past->gains[series];
        size_t kept = 0;

        for (size_t i = 0; i < gains->count; i++) {
            if (counts(past, series, &gains->items[i]) &&
                (gains->items[i].to_ms >= oldest_ms || port_history_is_full(past, series)))
                gains->items[kept++] = gains->items[i];
        }
        left += gains->count = kept;
    }
    if (past->gains && !left)
        drop_gains(past);
    past->shown = false;
}

static void bring_back(int64_t *time_ms, int64_t latest_ms)
{
    *time_ms = *time_ms < latest_ms ? *time_ms : latest_ms;
}

void port_history_redate(struct port_history *past, int64_t latest_ms)
{
    int64_t *const times[] = {&past->read_ms,     &past->fec_read_ms, &past->since_ms,
                              &past->repaired_ms, &past->undated_ms,  &past->merged_ms};

    for (size_t i = 0; i < COUNT_OF(times); i++)
        bring_back(times[i], latest_ms);
    for (unsigned series = 0; past->gains && series < SERIES_WITH_GAINS; series++) {
        for (size_t i = 0; i < past->gains[series].count; i++) {
            bring_back(&past->gains[series].items[i].from_ms, latest_ms);
            bring_back(&past->gains[series].items[i].to_ms, latest_ms);
        }
    }
    if (past->excuse.to_ms > latest_ms || past->excuse.downs_to_ms > latest_ms)
        past->excuse = (struct excuse){0};
    past->shown = false;
}

void port_history_excuse(struct port_history *past, struct excuse excuse)
{
    const struct excuse *old = &past->excuse;

    /* One that goes on is remembered whole, for the gains that other runs may still bring. */
    if (excuse.downs_from_ms <= old->downs_to_ms && old->downs_from_ms < excuse.downs_from_ms)
        excuse.downs_from_ms = old->downs_from_ms;
    if (excuse.to_ms && excuse.from_ms <= old->to_ms && old->from_ms < excuse.from_ms)
        excuse.from_ms = old->from_ms;
    past->excuse = excuse;
    port_history_prune(past, INT64_MIN);
}

void port_history_repair(struct port_history *past, int64_t now_ms)
{
    past->repaired_ms = past->since_ms = now_ms;
    past->undated = past->errors_since_repair = past->traffic_since_repair = 0;
    past->values[SERIES_WAIT_RATE] = 0;
    drop_gains(past);
    past->shown = false;
}

/* Adds to `result`, which holds their gains, what only my later readings have seen. */
static void add_later_gains(struct port_history *result, const struct port_history *mine,
                            const struct port_history *theirs, unsigned series)
{
    const struct gains *gains = &mine->gains[series];
    int64_t their_ms = series == SERIES_FEC ? theirs->fec_read_ms : theirs->read_ms;
    bool comparable = (mine->wide == theirs->wide || series >= SERIES_FEC) &&
                      theirs->known & CTR_BIT(series) && mine->values[series] >= theirs->values[series];
    uint64_t unseen = comparable ? mine->values[series] - theirs->values[series] : UINT64_MAX, later = 0;
    size_t first = gains->count;

    while (first && gains->items[first - 1].to_ms > their_ms &&
           (comparable || gains->items[first - 1].from_ms >= their_ms))
        later = add_capped(later, gains->items[--first].amount);
    for (uint64_t twice = later > unseen ? later - unseen : 0; first < gains->count; first++) {
        struct gain gain = gains->items[first];
        uint64_t cut = gain.amount < twice ? gain.amount : twice;

        twice -= cut;
        gain.amount -= cut;
        if (gain.from_ms < their_ms)
            gain.from_ms = their_ms;
        port_history_add_gain(result, series, gain);
    }
}

/* Each run's gains are whole for the time that it has covered, so theirs are kept and only my later ones
 * added. */
static void splice(struct port_history *mine, const struct port_history *theirs)
{
    struct port_history result = {.gains = copy_gains(theirs->gains)};

    for (unsigned series = 0; series < SERIES_WITH_GAINS; series++) {
        if (mine->wide == theirs->wide && mine->read_ms - theirs->read_ms < SAME_MOMENT_MS &&
            mine->values[series] < theirs->values[series] &&
            mine->values[series] >= theirs->values[series] / 2)
            mine->values[series] = theirs->values[series];
        if (mine->gains)
            add_later_gains(&result, mine, theirs, series);
    }
    drop_gains(mine);
    mine->gains = result.gains;
    mine->merged_ms = theirs->read_ms;
    mine->writer = 0;
}

static void take_over(struct port_history *mine, const struct port_history *theirs)
{
    struct port_history before = *mine;

    drop_gains(mine);
    *mine = *theirs;
    mine->gains = copy_gains(theirs->gains);
    mine->previous_read_ms = before.previous_read_ms;
    mine->clock = before.clock;
    mine->fec_clock = before.fec_clock;
    mine->merged_ms = theirs->read_ms;
    mine->writer = 0;
}

static void merge_marks(struct port_history *mine, const struct port_history *other)
{
    if (other->repaired_ms > mine->repaired_ms) {
        mine->repaired_ms = mine->since_ms = other->repaired_ms;
        mine->undated = other->undated;
        mine->errors_since_repair = other->errors_since_repair;
        mine->traffic_since_repair = other->traffic_since_repair;
    } else if (other->repaired_ms == mine->repaired_ms && other->since_ms < mine->since_ms) {
        mine->since_ms = other->since_ms;
        mine->undated = other->undated;
        mine->undated_ms = other->undated_ms;
    }
    port_history_prune(mine, INT64_MIN);

    struct excuse own = mine->excuse;

    mine->excuse = other->excuse;
    port_history_prune(mine, INT64_MIN);
    if (own.downs_to_ms > other->excuse.downs_to_ms)
        mine->excuse = own;
}

void port_history_merge(struct port_history *mine, const struct port_history *theirs)
{
    struct port_history marks = *theirs;
    bool has_theirs = (mine->writer && mine->writer == theirs->writer) ||
                      (theirs->read_ms == mine->merged_ms && theirs->read_ms < mine->read_ms);

    if (!has_theirs && theirs->read_ms >= mine->read_ms) {
        marks = *mine;
        take_over(mine, theirs);
    } else if (!has_theirs) {
        splice(mine, theirs);
    }
    merge_marks(mine, &marks);
}

/* The place of the first gain that ends within the window. */
static size_t first_in_window(const struct gains *gains, int64_t start_ms)
{
    size_t first = gains->count;

    while (first && (gains->items[first - 1].to_ms > start_ms || gains->items[first - 1].from_ms >= start_ms))
        first--;
    return first;
}

const struct gain *port_history_straddling(const struct port_history *past, unsigned series, int64_t end_ms,
                                           double window_seconds)
{
    int64_t start_ms = end_ms - (int64_t)(window_seconds * 1000);
    const struct gains *gains = past && past->gains ? &past->gains[series] : NULL;
    size_t first = gains ? first_in_window(gains, start_ms) : 0;

    return gains && first < gains->count && gains->items[first].from_ms < start_ms ? &gains->items[first]
                                                                                   : NULL;
}

/* However a long gain was spread, some window of this length held at least its share. */
static uint64_t share_since(const struct gain *gain, int64_t start_ms)
{
    if (gain->from_ms >= start_ms)
        return gain->amount;

    double share = (double)(gain->to_ms - start_ms) / (double)(gain->to_ms - gain->from_ms);

    return (uint64_t)fmin((double)gain->amount * share, (double)INT64_MAX);
}

uint64_t port_history_count(const struct port_history *past, unsigned series, int64_t end_ms,
                            double window_seconds, int64_t *first_ms)
{
    int64_t start_ms = end_ms - (int64_t)(window_seconds * 1000);
    uint64_t count = 0;

    if (!past || !past->gains)
        return 0;

    const struct gains *gains = &past->gains[series];

    for (size_t i = first_in_window(gains, start_ms); i < gains->count; i++) {
        if (first_ms && !count)
            *first_ms = gains->items[i].to_ms;
        count = add_capped(count, share_since(&gains->items[i], start_ms));
    }
    return count;
}

int64_t port_history_last_gain_ms(const struct port_history *past, unsigned series)
{
    const struct gains *gains = past && past->gains ? &past->gains[series] : NULL;

    return gains && gains->count ? gains->items[gains->count - 1].to_ms : 0;
}

uint64_t port_history_count_downs(const struct port_history *past, int64_t end_ms, double window_seconds)
{
    uint64_t counted = port_history_count(past, CTR_LINK_DOWNS, end_ms, window_seconds, NULL);
    uint64_t seen = port_history_count(past, SERIES_OUTAGES, end_ms, window_seconds, NULL);

    return counted > seen ? counted : seen;
}
