/* Verdicts on error counters. They rest on counts in sliding windows, never on a lifetime total. */
#include "rules/fabric/links.h"

#include "base/units.h"
#include "rules/fabric/flood.h"
#include "sources/history/history.h"

extern const struct rule symbol_errors_rule, link_errors_rule, counter_saturated_rule;

struct window {
    enum severity severity;
    int64_t limit;
    double seconds;
};

struct verdict {
    struct window window;
    uint64_t count;
    int64_t since_ms;
};

/* An open finding holds its level until the count has fallen by a quarter, so that it does not flicker. */
static struct verdict weigh(const struct judge *judge, const struct port_history *past, unsigned series,
                            int64_t end_ms, const struct row *previous, enum severity worst)
{
    const struct config *config = judge->config;
    const struct window windows[] = {
        {SEVERITY_CRITICAL, config->symbol_critical_count, config->symbol_critical_window},
        {SEVERITY_WARNING, config->symbol_warning_count, config->symbol_warning_window},
        {SEVERITY_WARNING, config->symbol_long_warning_count, config->symbol_long_warning_window},
        {SEVERITY_WATCH, config->symbol_watch_count, config->symbol_watch_window},
    };

    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        struct verdict verdict = {.window = windows[i]};
        int64_t limit = windows[i].limit;

        if (verdict.window.severity > worst)
            verdict.window.severity = worst;
        verdict.count = port_history_count(past, series, end_ms, windows[i].seconds, &verdict.since_ms);
        if (row_int(previous, FINDING_SEVERITY) >= verdict.window.severity)
            limit -= limit / 4;
        if (verdict.count >= (uint64_t)limit)
            return verdict;
    }
    return (struct verdict){0};
}

/* A counter that is judged by the windows of the symbol errors. */
struct windowed {
    unsigned series;
    enum field field;
    const char *suffix, *noun;
    enum severity worst;
    const char *watch_advice;
};

static const char few_advice[] =
    "Too few to hurt jobs. If they keep coming, reseat the cable at the next chance.";
static const struct windowed
    symbol_errors = {CTR_SYMBOL_ERRORS, PORT_SYMBOL_ERRORS, "",
                     "symbol errors",   SEVERITY_CRITICAL,  few_advice},
    damaged_packets = {CTR_RCV_ERRORS,    PORT_RCV_ERRORS,   " PortRcvErrors",
                       "damaged packets", SEVERITY_CRITICAL, few_advice},
    fec_blocks = {
        SERIES_FEC,
        PORT_FEC_UNCORRECTED,
        " FEC",
        "uncorrectable FEC blocks",
        SEVERITY_WATCH,
        "A link that retransmits has these in health. Nothing is needed unless it has symbol errors "
        "or damaged packets too."};

/* Where the verdict rests on a gain that began before the window, it says what was really seen. */
static const char *describe_count(const struct judge *judge, const struct row *port,
                                  const struct windowed *kind, const struct verdict *verdict)
{
    const struct port_history *past = history_port(judge->history, port);
    const struct gain *gain =
        port_history_straddling(past, kind->series, judge->now_ms, verdict->window.seconds);
    const char *count = judge_printf(judge, "%s", units_count(verdict->count).text);
    const char *window = window_label(judge, verdict->window.seconds);
    double span_seconds = gain ? (double)(judge->now_ms - gain->from_ms) / 1000 : 0, rate;

    if (port_history_is_full(past, kind->series))
        return judge_printf(judge, "%s %s or more, until the counter filled up", count, kind->noun);
    if (gain && gain->to_ms - gain->from_ms > (int64_t)(verdict->window.seconds * 100))
        return judge_printf(
            judge, "%s %s in the last %s, so about %s in the last %s",
            units_count(port_history_count(past, kind->series, judge->now_ms, span_seconds + 0.001, NULL))
                .text,
            kind->noun, units_age(span_seconds).text, count, window);
    if (row_rate(port, kind->field, &rate) && rate >= 1)
        return judge_printf(judge, "%s %s/s, %s in the last %s", kind->noun, units_short(rate).text, count,
                            window);
    return judge_printf(judge, "%s %s in the last %s", count, kind->noun, window);
}

/* A counter that has filled up can show no more, so the verdict stays as it was at that moment. */
static bool judge_series(struct flood *flood, const struct row *port, const struct port_history *past,
                         const struct windowed *kind)
{
    const struct judge *judge = flood->judge;
    int64_t last_ms = port_history_last_gain_ms(past, kind->series);

    if (!last_ms)
        return false;

    const struct row *previous = flood_has_finding(flood, port)
                                     ? judge_previous(judge, port_subject(judge, port, kind->suffix))
                                     : NULL;
    struct verdict verdict =
        weigh(judge, past, kind->series, port_history_is_full(past, kind->series) ? last_ms : judge->now_ms,
              previous, kind->worst);

    if (!verdict.count || flood_takes(flood, port, verdict.window.severity))
        return verdict.count;
    (kind->worst == SEVERITY_WATCH ? link_report : link_report_cable)(
        judge, port,
        (struct finding){
            .subject = port_subject(judge, port, kind->suffix),
            .severity = verdict.window.severity,
            .message = describe_count(judge, port, kind, &verdict),
            .seen = judge_printf(judge, "%s receives the errors", port_label(judge, port)),
            .expected = judge_printf(judge, "fewer than %s in the last %s",
                                     units_count((uint64_t)verdict.window.limit).text,
                                     window_label(judge, verdict.window.seconds)),
            .next_step = verdict.window.severity == SEVERITY_WATCH ? kind->watch_advice
                                                                   : link_cable_advice(judge, port),
            .since_ms = verdict.since_ms,
        });
    return true;
}

static void judge_old_total(struct flood *flood, const struct row *port, const struct port_history *past)
{
    const struct judge *judge = flood->judge;

    /* A dump has no later reading to wait for. */
    if (past->undated < (judge->config->ibdiagnet ? 1 : (uint64_t)judge->config->symbol_long_warning_count) ||
        port_history_is_full(past, CTR_SYMBOL_ERRORS) ||
        (double)(judge->now_ms - past->undated_ms) > 1000 * judge->config->symbol_watch_window ||
        flood_takes(flood, port, SEVERITY_WATCH))
        return;
    link_report(
        judge, port,
        (struct finding){
            .subject = port_subject(judge, port, ""),
            .severity = SEVERITY_WATCH,
            .message =
                judge_printf(judge, "%s symbol errors of unknown age", units_count(past->undated).text),
            .seen = link_add_cable_evidence(
                judge, judge_printf(judge, "%s had them when it was first read", port_label(judge, port)),
                port),
            .expected = "only new errors count against a link",
            .next_step = "They may be long past. Nothing is needed unless they rise; marking the link "
                         "repaired ends this.",
            .since_ms = past->undated_ms,
        });
}

/* ibdiagnet reads twice, about a second apart. */
static bool judge_dumped_rise(const struct judge *judge, const struct row *port)
{
    double rate;

    if (!judge->config->ibdiagnet || !row_rate(port, PORT_SYMBOL_ERRORS, &rate) || rate <= 0)
        return false;
    link_report_cable(judge, port,
                      (struct finding){
                          .subject = port_subject(judge, port, ""),
                          .severity = rate >= (double)judge->config->symbol_critical_count ? SEVERITY_CRITICAL
                                                                                           : SEVERITY_WARNING,
                          .message = judge_printf(judge, "symbol errors %s/s while ibdiagnet ran, %s in all",
                                                  units_short(rate).text,
                                                  units_count(row_uint(port, PORT_SYMBOL_ERRORS)).text),
                          .seen = judge_printf(judge, "%s receives the errors", port_label(judge, port)),
                          .expected = "none",
                          .next_step = link_cable_advice(judge, port),
                      });
    return true;
}

static void evaluate_symbols(const struct judge *judge)
{
    struct flood flood;

    flood_begin(&flood, judge, &symbol_errors_rule);
    vec_each (struct row *, port, history_troubled(judge->history)) {
        const struct port_history *past = history_port(judge->history, port);

        if (!judge_dumped_rise(judge, port) && !judge_series(&flood, port, past, &symbol_errors))
            judge_old_total(&flood, port, past);
    }
    flood_end(&flood, "symbol errors");
}

const struct rule symbol_errors_rule = {
    .name = "symbol-errors",
    .help = "Symbol errors on a link, counted in sliding windows",
    .of_fabric = true,
    .evaluate = evaluate_symbols,
};

struct tripwire {
    unsigned series;
    bool physical;
    const char *noun, *advice;
};

static const char partition_advice[] =
    "Not the cable: a sender uses a P_Key that this port does not hold. Compare "
    "the subnet manager's partitions with the job's settings.";

static const struct tripwire tripwires[] = {
    {CTR_INTEGRITY_ERRORS, true, "link integrity errors", NULL},
    {CTR_OVERRUNS, true, "buffer overruns",
     "Either a very poor signal, or the two ends disagree on MTU or virtual lanes. "
     "Compare their settings, then reseat the cable."},
    {CTR_XMIT_CONSTRAINT, false, "packets held back by a partition", partition_advice},
    {CTR_RCV_CONSTRAINT, false, "packets refused by a partition", partition_advice},
};

static void judge_tripwire(struct flood *flood, const struct row *port, const struct port_history *past,
                           const struct tripwire *wire)
{
    const struct judge *judge = flood->judge;
    double seconds = judge->config->link_error_window;
    uint64_t limit = wire->physical ? 1 : (uint64_t)judge->config->partition_error_count;
    int64_t since_ms = 0;
    uint64_t count = port_history_count(past, wire->series, judge->now_ms, seconds, &since_ms);

    if (count < limit || flood_takes(flood, port, wire->physical ? SEVERITY_WARNING : SEVERITY_WATCH))
        return;
    (wire->physical ? link_report_cable : link_report)(
        judge, port,
        (struct finding){
            .subject = port_subject(judge, port, judge_printf(judge, " %s", counter_name(wire->series))),
            .severity = wire->physical ? SEVERITY_WARNING : SEVERITY_WATCH,
            .message = judge_printf(judge, "%s: %s in the last %s", wire->noun, units_count(count).text,
                                    window_label(judge, seconds)),
            .seen = judge_printf(judge, "%s counts %s", port_label(judge, port), counter_name(wire->series)),
            .expected =
                wire->physical ? "none" : judge_printf(judge, "fewer than %s", units_count(limit).text),
            .next_step = wire->advice ? wire->advice : link_cable_advice(judge, port),
            .since_ms = since_ms,
        });
}

/* Packets that arrive already marked bad, relay errors and VL15 drops say nothing about this link. */
static void evaluate_errors(const struct judge *judge)
{
    struct flood flood;

    flood_begin(&flood, judge, &link_errors_rule);
    vec_each (struct row *, port, history_troubled(judge->history)) {
        const struct port_history *past = history_port(judge->history, port);

        judge_series(&flood, port, past, &damaged_packets);
        judge_series(&flood, port, past, &fec_blocks);
        for (size_t i = 0; i < COUNT_OF(tripwires); i++)
            judge_tripwire(&flood, port, past, &tripwires[i]);
    }
    flood_end(&flood, "errors");
}

const struct rule link_errors_rule = {
    .name = "link-errors",
    .help = "Damaged packets, integrity errors, overruns and partition errors",
    .of_fabric = true,
    .evaluate = evaluate_errors,
};

/* A full counter matters as much as the rule that it blinds. No rule reads the others. */
static const enum severity blinds[SERIES_FEC] = {
    [CTR_SYMBOL_ERRORS] = SEVERITY_WARNING, [CTR_RECOVERIES] = SEVERITY_WARNING,
    [CTR_LINK_DOWNS] = SEVERITY_WARNING,    [CTR_RCV_ERRORS] = SEVERITY_WARNING,
    [CTR_XMIT_DISCARDS] = SEVERITY_WARNING, [CTR_XMIT_CONSTRAINT] = SEVERITY_WATCH,
    [CTR_RCV_CONSTRAINT] = SEVERITY_WATCH,  [CTR_INTEGRITY_ERRORS] = SEVERITY_WARNING,
    [CTR_OVERRUNS] = SEVERITY_WARNING,
};

static const char clear_advice[] = "Clear the port's counters, and see whether they rise again.";

static void judge_saturated(struct flood *flood, const struct row *port, const struct port_history *past)
{
    const struct judge *judge = flood->judge;
    enum severity severity = SEVERITY_OK;
    const char *names = NULL;
    unsigned count = 0;

    for (unsigned counter = 0; counter < SERIES_FEC; counter++) {
        if (!blinds[counter] || !port_history_is_full(past, counter))
            continue;
        names = count++ ? judge_printf(judge, "%s, %s", names, counter_name(counter)) : counter_name(counter);
        severity = blinds[counter] > severity ? blinds[counter] : severity;
    }
    if (!names || flood_takes(flood, port, severity))
        return;
    link_report(judge, port,
                (struct finding){
                    .subject = port_subject(judge, port, ""),
                    .severity = severity,
                    .message = judge_printf(judge, "%s %s stuck at the maximum, so the rate is unknown",
                                            names, count > 1 ? "are" : "is"),
                    .seen = judge_printf(judge, "%s can count no further", port_label(judge, port)),
                    .expected = "counters below their maximum",
                    .next_step = clear_advice,
                });
}

/* On devices with no wide counters PortXmitWait fills on most ports in time, so those are one finding. */
static void evaluate_saturated(const struct judge *judge)
{
    struct vec blind = {0};
    struct flood flood;

    flood_begin(&flood, judge, &counter_saturated_rule);
    vec_each (struct row *, port, history_troubled(judge->history)) {
        const struct port_history *past = history_port(judge->history, port);
        double rate;

        judge_saturated(&flood, port, past);
        if (port_history_wait_is_full(past, &rate) && rate < judge->config->congestion_wait_rate &&
            !link_exempt(judge, port))
            vec_push(&blind, port);
    }
    flood_end(&flood, "counters that are stuck at the maximum");

    struct finding finding = {
        .subject = "waits",
        .severity = SEVERITY_WATCH,
        .message = "PortXmitWait is stuck at the maximum, so congestion is unknown",
        .expected = "counters below their maximum",
        .next_step = clear_advice,
    };

    if (blind.count > 1)
        link_report_many(judge, &blind, finding);
    else if (blind.count)
        link_report(judge, blind.items[0], finding);
    vec_free(&blind);
}

const struct rule counter_saturated_rule = {
    .name = "counter-saturated",
    .help = "An error counter that is stuck at its maximum",
    .of_fabric = true,
    .evaluate = evaluate_saturated,
};
