/* The payload of the history file: the ledgers, then the acknowledgements, each list after its count. */
#include "history/history.h"

#include <stdlib.h>

enum {
    LEDGER_LIMIT = 1000000,
    GAINS_LIMIT = 100000,
    ACKNOWLEDGEMENT_LIMIT = 20000,
    FLAG_WIDE = 1,
    FLAG_DOWN = 2,
};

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

static void encode_ledger(const struct ledger *ledger, struct buf *out)
{
    const struct excuse *excuse = &ledger->excuse;
    const int64_t times[] = {ledger->read_ms,       ledger->fec_read_ms, ledger->boot_ms, ledger->since_ms,
                             ledger->repaired_ms,   ledger->undated_ms,  excuse->from_ms, excuse->to_ms,
                             excuse->downs_from_ms, excuse->downs_to_ms};
    const uint64_t numbers[] = {ledger->traffic, ledger->undated, ledger->errors_since_repair,
                                ledger->traffic_since_repair};

    buf_add_u64(out, ledger->guid);
    buf_add_u8(out, ledger->number);
    buf_add_u64(out, ledger->writer);
    buf_add_u8(out, (uint8_t)((ledger->wide ? FLAG_WIDE : 0) | (ledger->down ? FLAG_DOWN : 0)));
    buf_add_varint(out, ledger->known);
    for (size_t i = 0; i < COUNT_OF(times); i++)
        add_time(out, times[i]);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buf_add_varint(out, numbers[i]);
    for (unsigned series = 0; series < SERIES_COUNT; series++) {
        size_t count = ledger->gains ? ledger->gains[series].count : 0;

        buf_add_varint(out, ledger->values[series]);
        buf_add_varint(out, count);
        for (size_t i = 0; i < count; i++) {
            const struct gain *gain = &ledger->gains[series].items[i];

            add_time(out, gain->from_ms);
            add_time(out, gain->to_ms - gain->from_ms);
            buf_add_varint(out, gain->amount);
        }
    }
}

static void decode_gains(struct ledger *ledger, unsigned series, struct cursor *in)
{
    size_t count = read_up_to(in, in->left < GAINS_LIMIT ? in->left : GAINS_LIMIT);

    if (!count)
        return;
    if (!ledger->gains)
        ledger->gains = mem_new(SERIES_COUNT, sizeof *ledger->gains);
    ledger->gains[series] = (struct gains){mem_new(count, sizeof(struct gain)), count};
    for (size_t i = 0; i < count; i++) {
        struct gain *gain = &ledger->gains[series].items[i];

        gain->from_ms = read_time(in);
        gain->to_ms = gain->from_ms + read_time(in);
        gain->amount = cursor_varint(in);
        in->failed |= gain->to_ms > TIME_LIMIT_MS;
    }
}

static struct ledger *decode_ledger(struct cursor *in)
{
    struct ledger *ledger = mem_new(1, sizeof *ledger);
    struct excuse *excuse = &ledger->excuse;
    int64_t *const times[] = {&ledger->read_ms,    &ledger->fec_read_ms, &ledger->boot_ms,
                              &ledger->since_ms,   &ledger->repaired_ms, &ledger->undated_ms,
                              &excuse->from_ms,    &excuse->to_ms,       &excuse->downs_from_ms,
                              &excuse->downs_to_ms};
    uint64_t *const numbers[] = {&ledger->traffic, &ledger->undated, &ledger->errors_since_repair,
                                 &ledger->traffic_since_repair};

    ledger->guid = cursor_u64(in);
    ledger->number = cursor_u8(in);
    ledger->writer = cursor_u64(in);

    unsigned flags = cursor_u8(in);

    ledger->wide = flags & FLAG_WIDE;
    ledger->down = flags & FLAG_DOWN;
    ledger->known = (uint32_t)read_up_to(in, CTR_BIT(SERIES_COUNT) - 1);
    for (size_t i = 0; i < COUNT_OF(times); i++)
        *times[i] = read_time(in);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i] = cursor_varint(in);
    for (unsigned series = 0; series < SERIES_COUNT; series++) {
        ledger->values[series] = cursor_varint(in);
        decode_gains(ledger, series, in);
    }
    return ledger;
}

void history_encode(const struct history *history, struct buf *out)
{
    buf_add_varint(out, history->ledgers.count);
    vec_each (const struct ledger *, ledger, &history->ledgers)
        encode_ledger(ledger, out);
    buf_add_varint(out, history->acknowledgements.count);
    vec_each (const struct acknowledgement *, acknowledgement, &history->acknowledgements) {
        buf_add_string(out, acknowledgement->rule);
        buf_add_string(out, acknowledgement->subject);
        buf_add_string(out, acknowledgement->user);
        buf_add_varint(out, acknowledgement->severity);
        add_time(out, acknowledgement->until_ms);
        add_time(out, acknowledgement->changed_ms);
    }
}

static char *read_text(struct cursor *in)
{
    size_t length = read_up_to(in, in->left);
    const char *text = cursor_bytes(in, length);

    return mem_strndup(text ? text : "", text ? length : 0);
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
}

bool history_decode(struct history *history, struct cursor *in)
{
    for (uint64_t count = read_up_to(in, LEDGER_LIMIT); count && !in->failed; count--) {
        struct ledger *ledger = decode_ledger(in);

        if (guid_table_get(&history->index, ledger->guid, ledger->number)) {
            ledger_free(ledger);
            return false;
        }
        history_add_ledger(history, ledger);
    }
    for (uint64_t count = read_up_to(in, ACKNOWLEDGEMENT_LIMIT); count && !in->failed; count--)
        decode_acknowledgement(history, in);
    return !in->failed && !in->left;
}
