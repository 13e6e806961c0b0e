/* The payload of the history file: the names of the series, the ports, then the acknowledgements, each list
 * after its count; then the places of each acknowledgement, the time of the last observation, the last
 * leap, and any notes. A port ends with its series, each under its place among the names. A reader passes
 * over those that it does not know, so a new series needs no new version.
 *
 * Version 1 had no names, and ended with the acknowledgements. Each port had a mask of the known series, and
 * then all fourteen in turn. */
#include "sources/history/history.h"

#include "base/text.h"

#include <stdlib.h>

enum {
    PORT_HISTORY_LIMIT = 1000000,
    GAINS_LIMIT = 100000,
    ACKNOWLEDGEMENT_LIMIT = 20000,
    FLAG_WIDE = 1,
    FLAG_DOWN = 2,
    NAME_LIMIT = 1024,
    VERSION_1_SERIES = 14,
};

/* For each series of a file, ours, or SERIES_COUNT if it is unknown here. */
struct series_map {
    unsigned count;
    uint8_t ours[NAME_LIMIT];
};

static const char *series_name(unsigned series)
{
    static const char *const names[SERIES_COUNT] = {
        [SERIES_FEC] = "PortFECUncorrectableBlockCtr",
        [SERIES_OUTAGES] = "outages",
        [SERIES_WAIT] = "PortXmitWait",
        [SERIES_WAIT_RATE] = "wait_rate",
        [SERIES_NARROW_MASK] = "narrow_mask",
        [SERIES_BOOT_ID] = "boot_id",
    };

    return series < SERIES_FEC ? counter_name(series) : names[series];
}

/* Far enough from the ends of int64_t for any sum of times. */
#define TIME_LIMIT_MS (INT64_C(1) << 52)

static void add_time(struct buf *out, int64_t time_ms)
{
    buf_add_varint(out, time_ms > 0 ? (uint64_t)time_ms : 0);
}

static uint64_t read_up_to(struct cursor *in, uint64_t limit)
{
    uint64_t value = cursor_varint(in);

    in->failed |= value > limit;
    return in->failed ? 0 : value;
}

static int64_t read_time(struct cursor *in)
{
    return (int64_t)read_up_to(in, TIME_LIMIT_MS);
}

static char *read_text(struct cursor *in)
{
    size_t length = read_up_to(in, in->left);
    const char *text = cursor_bytes(in, length);

    return mem_strndup(text ? text : "", text ? length : 0);
}

static size_t count_gains(const struct port_history *past, unsigned series)
{
    return past->gains && series < SERIES_WITH_GAINS ? past->gains[series].count : 0;
}

static void encode_series(const struct port_history *past, struct buf *out)
{
    uint32_t present = past->known;

    for (unsigned series = 0; series < SERIES_COUNT; series++)
        present |= count_gains(past, series) ? CTR_BIT(series) : 0;
    buf_add_varint(out, (unsigned)__builtin_popcount(present));
    for (; present; present &= present - 1) {
        unsigned series = (unsigned)__builtin_ctz(present);

        buf_add_varint(out, series << 1 | (past->known >> series & 1));
        buf_add_varint(out, past->values[series]);
        buf_add_varint(out, count_gains(past, series));
        for (size_t i = 0; i < count_gains(past, series); i++) {
            const struct gain *gain = &past->gains[series].items[i];

            add_time(out, gain->from_ms);
            add_time(out, gain->to_ms - gain->from_ms);
            buf_add_varint(out, gain->amount);
        }
    }
}

static void encode_port_history(const struct port_history *past, struct buf *out)
{
    const struct excuse *excuse = &past->excuse;
    const int64_t times[] = {past->read_ms,         past->fec_read_ms,  past->boot_ms,   past->since_ms,
                             past->repaired_ms,     past->undated_ms,   excuse->from_ms, excuse->to_ms,
                             excuse->downs_from_ms, excuse->downs_to_ms};
    const uint64_t numbers[] = {past->traffic, past->undated, past->errors_since_repair,
                                past->traffic_since_repair};

    buf_add_u64(out, past->guid);
    buf_add_u8(out, past->number);
    buf_add_u64(out, past->writer);
    buf_add_u8(out, (uint8_t)((past->wide ? FLAG_WIDE : 0) | (past->down ? FLAG_DOWN : 0)));
    for (size_t i = 0; i < COUNT_OF(times); i++)
        add_time(out, times[i]);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buf_add_varint(out, numbers[i]);
    encode_series(past, out);
}

/* Version 1 took a counter that had underflowed for a reading. */
static void decode_series(struct port_history *past, unsigned series, bool known, struct cursor *in)
{
    uint64_t value = cursor_varint(in);
    size_t count = read_up_to(in, in->left < GAINS_LIMIT ? in->left : GAINS_LIMIT);
    struct gains gains = {count ? mem_new(count, sizeof(struct gain)) : NULL, 0};

    for (size_t i = 0; i < count; i++) {
        struct gain gain = {.from_ms = read_time(in)};

        gain.to_ms = gain.from_ms + read_time(in);
        gain.amount = cursor_varint(in);
        in->failed |= gain.to_ms > TIME_LIMIT_MS;
        if (!counter_underflowed(gain.amount))
            gains.items[gains.count++] = gain;
    }
    if (series < SERIES_COUNT && !counter_underflowed(value)) {
        past->values[series] = value;
        past->known |= known ? CTR_BIT(series) : 0;
    }
    if (series >= SERIES_WITH_GAINS || !gains.count || count_gains(past, series)) {
        free(gains.items);
        return;
    }
    if (!past->gains)
        past->gains = mem_new(SERIES_WITH_GAINS, sizeof *past->gains);
    past->gains[series] = gains;
}

/* `map` is NULL for version 1. */
static struct port_history *decode_port_history(struct cursor *in, const struct series_map *map)
{
    struct port_history *past = mem_new(1, sizeof *past);
    struct excuse *excuse = &past->excuse;
    int64_t *const times[] = {&past->read_ms,         &past->fec_read_ms,  &past->boot_ms,   &past->since_ms,
                              &past->repaired_ms,     &past->undated_ms,   &excuse->from_ms, &excuse->to_ms,
                              &excuse->downs_from_ms, &excuse->downs_to_ms};
    uint64_t *const numbers[] = {&past->traffic, &past->undated, &past->errors_since_repair,
                                 &past->traffic_since_repair};

    past->guid = cursor_u64(in);
    past->number = cursor_u8(in);
    past->writer = cursor_u64(in);

    unsigned flags = cursor_u8(in);

    past->wide = flags & FLAG_WIDE;
    past->down = flags & FLAG_DOWN;

    uint64_t version_1_known = map ? 0 : cursor_varint(in);

    for (size_t i = 0; i < COUNT_OF(times); i++)
        *times[i] = read_time(in);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i] = cursor_varint(in);
    for (unsigned series = 0; !map && series < VERSION_1_SERIES; series++)
        decode_series(past, series, version_1_known >> series & 1, in);
    for (uint64_t count = map ? read_up_to(in, map->count) : 0; count && !in->failed; count--) {
        uint64_t tag = read_up_to(in, 2 * map->count - 1);

        decode_series(past, map->ours[tag >> 1], tag & 1, in);
    }
    if (counter_underflowed(past->undated))
        past->undated = 0;
    past->merged_ms = past->read_ms;
    return past;
}

void history_encode(const struct history *history, struct buf *out)
{
    buf_add_varint(out, SERIES_COUNT);
    for (unsigned series = 0; series < SERIES_COUNT; series++)
        buf_add_string(out, series_name(series));
    buf_add_varint(out, history->ports.count);
    vec_each (const struct port_history *, past, &history->ports)
        encode_port_history(past, out);
    buf_add_varint(out, history->acknowledgements.count);
    vec_each (const struct acknowledgement *, acknowledgement, &history->acknowledgements) {
        buf_add_string(out, acknowledgement->rule);
        buf_add_string(out, acknowledgement->subject);
        buf_add_string(out, acknowledgement->user);
        buf_add_varint(out, acknowledgement->severity);
        add_time(out, acknowledgement->until_ms);
        add_time(out, acknowledgement->changed_ms);
    }
    vec_each (const struct acknowledgement *, acknowledgement, &history->acknowledgements) {
        buf_add_u8(out, acknowledgement->places != NULL);
        if (acknowledgement->places)
            buf_add_string(out, acknowledgement->places);
    }
    add_time(out, history->seen_ms);
    add_time(out, history->leap.from_ms);
    add_time(out, history->leap.to_ms);
    vec_each (const struct acknowledgement *, acknowledgement, &history->acknowledgements)
        buf_add_string(out, acknowledgement->note ? acknowledgement->note : "");
}

static void decode_acknowledgement(struct history *history, struct cursor *in)
{
    struct acknowledgement *acknowledgement = mem_new(1, sizeof *acknowledgement);

    acknowledgement->rule = read_text(in);
    acknowledgement->subject = read_text(in);
    acknowledgement->user = read_text(in);
    acknowledgement->severity = (enum severity)read_up_to(in, SEVERITY_CRITICAL);
    acknowledgement->until_ms = read_time(in);
    acknowledgement->changed_ms = read_time(in);
    vec_push(&history->acknowledgements, acknowledgement);
    if (!history->ports.count && acknowledgement->changed_ms > history->seen_ms)
        history->seen_ms = acknowledgement->changed_ms;
}

static void decode_names(struct series_map *map, struct cursor *in)
{
    map->count = (unsigned)read_up_to(in, NAME_LIMIT);
    for (unsigned i = 0; i < map->count; i++) {
        char *name = read_text(in);

        while (map->ours[i] < SERIES_COUNT && !text_equal(series_name(map->ours[i]), name))
            map->ours[i]++;
        free(name);
    }
}

bool history_decode(struct history *history, struct cursor *in, uint32_t version)
{
    struct series_map map = {0};

    if (version > 1)
        decode_names(&map, in);
    for (uint64_t count = read_up_to(in, PORT_HISTORY_LIMIT); count && !in->failed; count--) {
        struct port_history *past = decode_port_history(in, version > 1 ? &map : NULL);

        if (guid_table_get(&history->index, past->guid, past->number)) {
            port_history_free(past);
            return false;
        }
        history_add_port(history, past);
        history->seen_ms = past->read_ms > history->seen_ms ? past->read_ms : history->seen_ms;
    }
    for (uint64_t count = read_up_to(in, ACKNOWLEDGEMENT_LIMIT); count && !in->failed; count--)
        decode_acknowledgement(history, in);
    if (version > 1) {
        vec_each (struct acknowledgement *, acknowledgement, &history->acknowledgements)
            acknowledgement->places = cursor_u8(in) ? read_text(in) : NULL;
        history->seen_ms = read_time(in);
        history->leap.from_ms = read_time(in);
        history->leap.to_ms = read_time(in);
        vec_each (struct acknowledgement *, acknowledgement, &history->acknowledgements)
            acknowledgement->note = in->left ? read_text(in) : NULL;
    }
    return !in->failed && !in->left;
}
