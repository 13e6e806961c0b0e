/* Between the model and the history: readings go in, window counts come out. */
#include "sources/history/history.h"

#include "base/text.h"
#include "model/findings.h"
#include "model/update.h"

#include <math.h>
#include <stdlib.h>

enum {
    HOUR_SECONDS = 3600,
    DAY_SECONDS = 24 * HOUR_SECONDS,
    /* A link bounces from the start of a shutdown until the driver has loaded. */
    BEFORE_BOOT_MS = 10 * 60000,
    AFTER_BOOT_MS = 2 * 60000,
    /* The boot time that the kernel gives drifts with the clock. */
    BOOT_JITTER_MS = 5000,
    /* How long it may take to see what a command or a dying switch has done to a link. */
    NOTICE_MS = 20000,
    /* Another run's reading that is dated a little later than this one is left to stand. */
    OVERTAKEN_MS = 60000,
    /* Nobody reads a longer list in order, and sorting it at each sample would cost. */
    SORTED_LIMIT = 512,
    PREFETCH_PORTS = 4,
};

/* A port, as this sample found it. */
struct port_observation {
    struct row *port, *device;
    /* NULL if it has never been read. */
    struct port_history *past;
    bool fell;
};

/* Ports nearly always come in the same order, so the port history that was in its place is tried first. */
struct port_history *history_port(const struct history *history, const struct row *port)
{
    if (!history || !port)
        return NULL;

    const uint64_t *key = row_key(port)->number;
    struct port_history *past =
        row_place(port) < history->observation_count ? history->observations[row_place(port)].past : NULL;

    return past && past->guid == key[0] && past->number == key[1]
               ? past
               : guid_table_get(&history->index, key[0], (unsigned)key[1]);
}

static PREFETCHER void port_history_prefetch(const struct port_history *past)
{
    for (size_t offset = 0; past && offset < sizeof *past; offset += 64)
        __builtin_prefetch((const char *)past + offset);
}

static struct port_history *open_port_history(struct history *history, const struct row *port)
{
    struct port_history *past = mem_new(1, sizeof *past);

    past->guid = row_uint(port, PORT_GUID);
    past->number = (uint8_t)row_uint(port, PORT_NUMBER);
    past->since_ms = past->undated_ms = past->read_ms = history->now_ms;
    past->wide = row_is(port, PORT_WIDE, true);
    past->undated = row_uint(port, PORT_SYMBOL_ERRORS);
    history_add_port(history, past);
    return past;
}

static void set_value(struct port_history *past, unsigned series, uint64_t value)
{
    past->known |= CTR_BIT(series);
    past->values[series] = value;
}

static void add_gain(const struct history *history, struct port_history *past, unsigned series,
                     uint64_t amount, int64_t from_ms)
{
    /* What is found after a repair counts against it, unless the reading before lies far back. */
    if (from_ms < past->repaired_ms && past->repaired_ms - from_ms < NOTICE_MS)
        from_ms = past->repaired_ms;
    if (series == CTR_SYMBOL_ERRORS && history->now_ms - from_ms > history->keep_ms) {
        past->undated = amount;
        past->undated_ms = history->now_ms;
    }
    if (past->repaired_ms && from_ms >= past->repaired_ms && series < SERIES_FEC &&
        CTRS_PHYSICAL & CTR_BIT(series))
        past->errors_since_repair += amount;
    port_history_add_gain(past, series, (struct gain){from_ms, history->now_ms, amount});
}

/* Returns whether the counter fell. It was cleared then, so it has gained at least its new value. */
static bool take_value(const struct history *history, struct port_history *past, unsigned series,
                       uint64_t value, int64_t from_ms)
{
    uint64_t before = past->values[series];
    bool known = past->known & CTR_BIT(series), fell = known && value < before;

    set_value(past, series, value);
    if (known && value == before)
        return false;
    past->shown = false;
    if (fell && series == CTR_SYMBOL_ERRORS)
        past->undated = 0;
    if (known)
        add_gain(history, past, series, fell ? value : value - before, from_ms);
    return fell;
}

/* Returns whether it fell. */
static bool take_error_counter(const struct history *history, struct port_history *past,
                               const struct row *port, unsigned counter)
{
    enum field field = counter_field(counter);
    uint64_t value = row_uint(port, field), before = past->values[counter];

    if ((value == before && past->known & CTR_BIT(counter)) || !row_known(port, field))
        return false;

    bool form_changed =
        (row_uint(port, PORT_NARROW_MASK) ^ past->values[SERIES_NARROW_MASK]) & CTR_BIT(counter);

    /* It has not fallen in this run's eyes: another run read it a moment later. */
    if (value < before && past->writer != history->run && row_counter_state(port, field) == COUNTER_COUNTING)
        return false;
    /* One form was cleared, and the other still holds errors that have been counted. */
    if (value < before && value && form_changed && !port_history_is_full(past, counter))
        past->known &= ~CTR_BIT(counter);
    return take_value(history, past, counter, value, past->read_ms);
}

/* The last stretch before it fills may be a sliver, so the rate before that one stands. */
static void take_wait(const struct history *history, struct port_history *past, const struct row *port)
{
    uint64_t value = row_uint(port, PORT_XMIT_WAIT), before = past->values[SERIES_WAIT];
    double rate;
    bool was_full = port_history_wait_is_full(past, &rate), known = past->known & CTR_BIT(SERIES_WAIT);

    if (!row_known(port, PORT_XMIT_WAIT) || (was_full && value == before))
        return;
    set_value(past, SERIES_WAIT, value);

    bool full = port_history_wait_is_full(past, &rate);
    double seconds = (double)(history->now_ms - past->read_ms) / 1000;

    if (known && seconds > 0)
        rate = fmax(full ? rate : 0, (double)(value < before ? value : value - before) / seconds);
    set_value(past, SERIES_WAIT_RATE, (uint64_t)fmin(rate, (double)UINT32_MAX));
    past->shown = past->shown && full == was_full;
}

/* Version 1 of the file knew only the wide form of a card's counters, so the narrow ones are of unknown age.
 */
static void meet_narrow_forms(const struct history *history, struct port_history *past,
                              const struct row *port)
{
    uint32_t narrow = (uint32_t)row_uint(port, PORT_NARROW_MASK) & CTRS_ERRORS;

    past->known &= ~narrow;
    if (narrow & CTR_BIT(CTR_SYMBOL_ERRORS)) {
        past->undated = row_uint(port, PORT_SYMBOL_ERRORS);
        past->undated_ms = history->now_ms;
    }
}

static bool take_traffic(struct port_history *past, const struct row *port)
{
    uint64_t before = past->traffic;

    past->traffic =
        row_known(port, PORT_XMIT_DATA) ? row_uint(port, PORT_XMIT_DATA) + row_uint(port, PORT_RCV_DATA) : 0;
    if (past->repaired_ms && before && past->traffic > before)
        past->traffic_since_repair += past->traffic - before;
    return row_known(port, PORT_XMIT_DATA) && past->traffic < before;
}

static void take_state(const struct history *history, struct port_history *past, const struct row *port)
{
    if (!row_known(port, PORT_STATE))
        return;

    bool down = row_is(port, PORT_STATE, LINK_DOWN);

    take_value(history, past, SERIES_OUTAGES, past->values[SERIES_OUTAGES] + (down && !past->down),
               past->read_ms);
    past->down = down;
}

static void take_fec(const struct history *history, struct port_history *past, const struct row *port)
{
    if (!row_known(port, PORT_FEC_UNCORRECTED) || row_uint(port, PORT_FEC_CLOCK) == past->fec_clock)
        return;
    past->fec_clock = row_uint(port, PORT_FEC_CLOCK);
    take_value(history, past, SERIES_FEC, row_uint(port, PORT_FEC_UNCORRECTED), past->fec_read_ms);
    past->fec_read_ms = history->now_ms;
}

/* Returns whether any counter fell. */
static bool take_reading(const struct history *history, struct port_history *past, const struct row *port)
{
    bool wide = row_is(port, PORT_WIDE, true), fell = false;

    past->clock = row_uint(port, PORT_ERROR_CLOCK);
    if (history->now_ms < past->read_ms) {
        if (past->read_ms - history->now_ms < OVERTAKEN_MS)
            return false;
        past->read_ms = past->fec_read_ms = history->now_ms;
    }
    /* The narrow and the wide form of a counter are cleared apart, so one says nothing of the other. */
    if (wide != past->wide)
        past->known &= ~CTRS_ERRORS;
    past->wide = wide;
    if (wide && !(past->known & CTR_BIT(SERIES_NARROW_MASK)))
        meet_narrow_forms(history, past, port);
    for (unsigned counter = 0; counter < SERIES_FEC; counter++)
        fell |= take_error_counter(history, past, port, counter);
    set_value(past, SERIES_NARROW_MASK, wide ? row_uint(port, PORT_NARROW_MASK) : 0);
    take_wait(history, past, port);
    fell |= take_traffic(past, port);
    take_state(history, past, port);
    take_fec(history, past, port);
    past->previous_read_ms = past->read_ms;
    past->read_ms = history->now_ms;
    past->writer = history->run;
    return fell;
}

static void excuse_link(const struct history *history, const struct row *port, struct excuse excuse)
{
    struct port_history *ends[] = {history_port(history, port), history_port(history, port_peer(port))};

    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        if (ends[i])
            port_history_excuse(ends[i], excuse);
    }
}

void history_excuse_outage(struct history *history, const struct row *port, int64_t now_ms)
{
    excuse_link(history, port, (struct excuse){.downs_from_ms = now_ms, .downs_to_ms = now_ms + NOTICE_MS});
}

void history_repair(struct history *history, const struct row *port, int64_t now_ms)
{
    struct port_history *ends[] = {history_port(history, port), history_port(history, port_peer(port))};

    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        if (ends[i])
            port_history_repair(ends[i], now_ms);
    }
}

/* Counters that fell, on a link whose other end has seen it go down since they were last read: a reboot. */
static void excuse_restart(const struct history *history, const struct row *port)
{
    const struct port_history *peer = history_port(history, port_peer(port));
    int64_t from_ms = history_port(history, port)->previous_read_ms;

    if (port_history_last_gain_ms(peer, CTR_LINK_DOWNS) > from_ms ||
        port_history_last_gain_ms(peer, SERIES_OUTAGES) > from_ms)
        excuse_link(history, port,
                    (struct excuse){from_ms, history->now_ms, from_ms, history->now_ms + NOTICE_MS});
}

/* The interval that this sample's reading of the link covers begins here. */
static int64_t interval_start_ms(const struct history *history, const struct row *port)
{
    const struct port_history *past = history_port(history, port);

    if (!past || past->read_ms != history->now_ms)
        past = history_port(history, port_peer(port));
    return past && past->read_ms == history->now_ms ? past->previous_read_ms : history->now_ms;
}

static void excuse_host_port(const struct history *history, const struct port_observation *observation,
                             const struct row *node)
{
    const struct row *port = observation->port;
    struct port_history *past = observation->past;
    bool verified = row_is(observation->device, DEVICE_VERIFIED, true);
    int64_t boot_ms = row_int(node, NODE_BOOT_TIME), now_ms = history->now_ms;

    if (node_planned_absence(node)) {
        int64_t from_ms = interval_start_ms(history, port);

        excuse_link(history, port, (struct excuse){from_ms, now_ms, from_ms - NOTICE_MS, now_ms + NOTICE_MS});
    }
    if (!past || !verified)
        return;

    /* A node's clock can be wrong, and it cannot have started in the future. */
    bool dated = boot_ms > 0 && boot_ms <= now_ms + OVERTAKEN_MS;
    uint64_t boot_id = row_uint(node, NODE_BOOT_ID), last_id = past->values[SERIES_BOOT_ID];

    if ((dated && past->boot_ms && llabs(boot_ms - past->boot_ms) > BOOT_JITTER_MS) ||
        (boot_id && last_id && boot_id != last_id))
        excuse_link(history, port,
                    (struct excuse){interval_start_ms(history, port), now_ms,
                                    (dated ? boot_ms : now_ms) - BEFORE_BOOT_MS,
                                    (dated ? boot_ms : now_ms) + AFTER_BOOT_MS});
    if (dated)
        past->boot_ms = boot_ms;
    if (boot_id)
        set_value(past, SERIES_BOOT_ID, boot_id);
}

static void excuse_by_device(const struct history *history, const struct port_observation *observation)
{
    const struct row *port = observation->port, *device = observation->device;
    const struct row *node = device_host(device);

    if (node)
        excuse_host_port(history, observation, node);
    else if (row_int(device, DEVICE_MISSED) > 0 && row_known(device, DEVICE_MISSED) &&
             row_is(device, DEVICE_TYPE, DEVICE_IS_SWITCH) && !row_is(port, PORT_STATE, LINK_ACTIVE))
        excuse_link(history, port,
                    (struct excuse){.downs_from_ms = history->now_ms - NOTICE_MS,
                                    .downs_to_ms = history->now_ms + NOTICE_MS});
}

static void show_bit_error_rate(const struct port_history *past, struct row *port, int64_t now_ms)
{
    double seconds = fmin(HOUR_SECONDS, (double)(now_ms - past->since_ms) / 1000);
    double gbps =
        link_signal_gbps((unsigned)row_uint(port, PORT_WIDTH), (unsigned)row_uint(port, PORT_SPEED));
    bool known = port_data_gbps(port) > 0 && seconds > 0 && past->known & CTR_BIT(CTR_SYMBOL_ERRORS) &&
                 row_counter_state(port, PORT_SYMBOL_ERRORS) != COUNTER_SATURATED;

    update_real(port, PORT_BER,
                known ? (double)row_uint(port, PORT_SYMBOLS_HOUR) / (gbps * 1e9 * seconds) : NAN);
}

static void show_repair(const struct history *history, const struct port_history *past, struct row *port)
{
    const struct port_history *peer = history_port(history, port_peer(port));
    uint64_t traffic = past->traffic_since_repair;

    if (peer && peer->repaired_ms == past->repaired_ms && peer->traffic_since_repair > traffic)
        traffic = peer->traffic_since_repair;
    update_int(port, PORT_REPAIRED_AT, past->repaired_ms);
    update_uint(port, PORT_REPAIRED_ERRORS, past->errors_since_repair);
    update_uint(port, PORT_REPAIRED_BYTES, 4 * traffic);
}

static void show_port_history(const struct history *history, struct port_history *past, struct row *port)
{
    int64_t now_ms = history->now_ms;

    update_int(port, PORT_WATCHED_SINCE, past->since_ms);
    update_uint(port, PORT_DOWNS_HOUR, port_history_count_downs(past, now_ms, HOUR_SECONDS));
    if (past->known & CTR_BIT(CTR_SYMBOL_ERRORS)) {
        update_uint(port, PORT_SYMBOLS_HOUR,
                    port_history_count(past, CTR_SYMBOL_ERRORS, now_ms, HOUR_SECONDS, NULL));
        update_uint(port, PORT_SYMBOLS_DAY,
                    port_history_count(past, CTR_SYMBOL_ERRORS, now_ms, DAY_SECONDS, NULL));
        update_uint(port, PORT_SYMBOLS_WEEK,
                    port_history_count(past, CTR_SYMBOL_ERRORS, now_ms, 7 * DAY_SECONDS, NULL));
    }
    show_bit_error_rate(past, port, now_ms);
    if (past->repaired_ms)
        show_repair(history, past, port);

    double wait_rate;

    past->troubled = past->gains || past->undated || port_history_wait_is_full(past, &wait_rate);
    for (unsigned counter = 0; counter < SERIES_FEC; counter++)
        past->troubled |= port_history_is_full(past, counter);
    past->shown = true;
}

static void observe_port(struct history *history, struct row *port, struct port_observation *observation)
{
    struct port_history *past = history_port(history, port);
    bool read = row_known(port, PORT_ERROR_CLOCK);

    if (!past && read)
        past = open_port_history(history, port);
    *observation = (struct port_observation){.port = port, .device = row_parent(port), .past = past};
    if (read && (!past->clock || past->clock != row_uint(port, PORT_ERROR_CLOCK)))
        observation->fell = take_reading(history, past, port);
    if (past && !row_known(port, PORT_BER))
        past->shown = false;
}

static void observe_ports(struct history *history, struct model *model)
{
    size_t count = model_count(model, KIND_PORT), at = 0;

    if (count != history->observation_count) {
        free(history->observations);
        history->observations = mem_new(count, sizeof(struct port_observation));
        history->observation_count = count;
    }
    model_each (port, model, KIND_PORT) {
        if (at + PREFETCH_PORTS < count)
            port_history_prefetch(history->observations[at + PREFETCH_PORTS].past);
        observe_port(history, port, &history->observations[at++]);
    }
}

static void show_port(struct history *history, const struct port_observation *observation)
{
    struct port_history *past = observation->past;

    /* A clean port's figures never change, which is nearly every port. */
    if (past && (!past->shown || past->gains || past->repaired_ms))
        show_port_history(history, past, observation->port);
    if (past && past->troubled)
        vec_push(&history->troubled, observation->port);
}

static int compare_names(const void *left, const void *right)
{
    const struct row *a = *(void *const *)left, *b = *(void *const *)right;
    int order = text_compare_natural(row_string(a, PORT_SHORT_NAME), row_string(b, PORT_SHORT_NAME));

    return order ? order : key_compare(row_key(a), row_key(b));
}

/* A reboot shows on both ends of a link, so every port is read before any is excused or shown. */
void history_observe(struct history *history, struct model *model)
{
    history_set_time(history, model_time_ms(model));
    observe_ports(history, model);
    for (size_t i = 0; i < history->observation_count; i++) {
        if (history->observations[i].fell)
            excuse_restart(history, history->observations[i].port);
    }
    for (size_t i = 0; i < history->observation_count; i++)
        excuse_by_device(history, &history->observations[i]);
    vec_free(&history->troubled);
    for (size_t i = 0; i < history->observation_count; i++)
        show_port(history, &history->observations[i]);
    /* Equal findings are listed in the order in which they were made. */
    if (history->troubled.count > 1 && history->troubled.count <= SORTED_LIMIT)
        qsort(history->troubled.items, history->troubled.count, sizeof(void *), compare_names);
    history_show_acknowledgements(history, model);
}
