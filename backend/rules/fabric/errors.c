/* Verdicts on error counters. They rest on counts in sliding windows, never on a rate or a lifetime total. */
#include "rules/fabric/links.h"

#include "base/units.h"
#include "history/history.h"
#include "rules/fabric/switches.h"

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
static struct verdict weigh(const struct judge *judge, const struct ledger *ledger, unsigned series,
                            int64_t end_ms, const char *subject)
{
    const struct config *config = judge->config;
    const struct window windows[] = {
        {SEVERITY_CRITICAL, config->symbol_critical_count, config->symbol_critical_window},
        {SEVERITY_WARNING, config->symbol_warning_count, config->symbol_warning_window},
        {SEVERITY_WARNING, config->symbol_long_warning_count, config->symbol_long_warning_window},
        {SEVERITY_WATCH, config->symbol_watch_count, config->symbol_watch_window},
    };
    const struct row *previous = judge_previous(judge, subject);

    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        struct verdict verdict = {.window = windows[i]};
        int64_t limit = windows[i].limit;

        verdict.count = ledger_count(ledger, series, end_ms, windows[i].seconds, &verdict.since_ms);
        if (row_int(previous, FINDING_SEVERITY) >= windows[i].severity)
            limit -= limit / 4;
        if (verdict.count >= (uint64_t)limit)
            return verdict;
    }
    return (struct verdict){0};
}

static enum field series_field(unsigned series)
{
    return series == SERIES_FEC ? PORT_FEC_UNCORRECTED : counter_field(series);
}

/* A counter that has filled up can show no more, so the verdict stays as it was at that moment. */
static bool judge_series(const struct judge *judge, const struct row *port, unsigned series,
                         const char *suffix, const char *noun)
{
    const struct ledger *ledger = history_ledger(judge->history, port);

    if (!ledger_last_gain_ms(ledger, series))
        return false;

    const char *subject = port_subject(judge, port, suffix);
    bool full = ledger_is_full(ledger, series);
    struct verdict verdict =
        weigh(judge, ledger, series, full ? ledger_last_gain_ms(ledger, series) : judge->now_ms, subject);
    double rate;

    if (!verdict.count)
        return false;

    const char *count = judge_printf(judge, "%s", units_count(verdict.count).text);
    const char *window = window_label(judge, verdict.window.seconds);
    const char *message = judge_printf(judge, "%s %s in the last %s", count, noun, window);

    if (full)
        message = judge_printf(judge, "%s %s or more, until the counter filled up", count, noun);
    else if (row_rate(port, series_field(series), &rate) && rate >= 1)
        message =
            judge_printf(judge, "%s %s/s, %s in the last %s", noun, units_short(rate).text, count, window);
    link_report(
        judge, port,
        (struct finding){
            .subject = subject,
            .severity = verdict.window.severity,
            .message = message,
            .seen = judge_printf(judge, "%s receives the errors", port_label(judge, port)),
            .expected = judge_printf(judge, "fewer than %s in the last %s",
                                     units_count((uint64_t)verdict.window.limit).text, window),
            .next_step =
                verdict.window.severity == SEVERITY_WATCH
                    ? "Too few to hurt jobs. If they keep coming, reseat the cable at the next chance."
                    : link_cable_advice(judge, port),
            .since_ms = verdict.since_ms,
        });
    return true;
}

static void judge_old_total(const struct judge *judge, const struct row *port, const struct ledger *ledger)
{
    if (ledger->undated < (uint64_t)judge->config->symbol_long_warning_count ||
        ledger_is_full(ledger, CTR_SYMBOL_ERRORS) ||
        (double)(judge->now_ms - ledger->undated_ms) > 1000 * judge->config->symbol_watch_window)
        return;
    link_report(
        judge, port,
        (struct finding){
            .subject = port_subject(judge, port, ""),
            .severity = SEVERITY_WATCH,
            .message =
                judge_printf(judge, "%s symbol errors of unknown age", units_count(ledger->undated).text),
            .seen = judge_printf(judge, "%s had them when it was first read", port_label(judge, port)),
            .expected = "only new errors count against a link",
            .next_step = "They may be long past. Nothing is needed unless they rise; marking the link "
                         "repaired ends this.",
            .since_ms = ledger->undated_ms,
        });
}

static void evaluate_symbols(const struct judge *judge)
{
    vec_each (struct row *, port, history_troubled(judge->history)) {
        const struct ledger *ledger = history_ledger(judge->history, port);

        if (!judge_series(judge, port, CTR_SYMBOL_ERRORS, "", "symbol errors"))
            judge_old_total(judge, port, ledger);
    }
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

static void judge_tripwire(const struct judge *judge, const struct row *port, const struct ledger *ledger,
                           const struct tripwire *wire)
{
    double seconds = judge->config->link_error_window;
    uint64_t limit = wire->physical ? 1 : (uint64_t)judge->config->partition_error_count;
    int64_t since_ms = 0;
    uint64_t count = ledger_count(ledger, wire->series, judge->now_ms, seconds, &since_ms);

    if (count < limit)
        return;
    link_report(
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
    vec_each (struct row *, port, history_troubled(judge->history)) {
        const struct ledger *ledger = history_ledger(judge->history, port);

        judge_series(judge, port, CTR_RCV_ERRORS, " PortRcvErrors", "damaged packets");
        judge_series(judge, port, SERIES_FEC, " FEC", "uncorrectable FEC blocks");
        for (size_t i = 0; i < COUNT_OF(tripwires); i++)
            judge_tripwire(judge, port, ledger, &tripwires[i]);
    }
}

const struct rule link_errors_rule = {
    .name = "link-errors",
    .help = "Damaged packets, integrity errors, overruns and partition errors",
    .of_fabric = true,
    .evaluate = evaluate_errors,
};

static void evaluate_saturated(const struct judge *judge)
{
    vec_each (struct row *, port, history_troubled(judge->history)) {
        const struct ledger *ledger = history_ledger(judge->history, port);
        const char *names = NULL;
        unsigned count = 0;

        for (unsigned counter = 0; counter < SERIES_FEC; counter++) {
            if (ledger_is_full(ledger, counter) && !row_is(port, PORT_WIDE, true))
                names = count++ ? judge_printf(judge, "%s, %s", names, counter_name(counter))
                                : counter_name(counter);
        }
        if (!names)
            continue;
        link_report(judge, port,
                    (struct finding){
                        .subject = port_subject(judge, port, ""),
                        .severity = SEVERITY_WARNING,
                        .message = judge_printf(judge, "%s %s stuck at the maximum, so the rate is unknown",
                                                names, count > 1 ? "are" : "is"),
                        .seen = judge_printf(judge, "%s can count no further", port_label(judge, port)),
                        .expected = "counters below their maximum",
                        .next_step = "Clear the port's counters, and see whether they rise again.",
                    });
    }
}

const struct rule counter_saturated_rule = {
    .name = "counter-saturated",
    .help = "An error counter that is stuck at its maximum",
    .of_fabric = true,
    .evaluate = evaluate_saturated,
};

static uint64_t larger(uint64_t left, uint64_t right)
{
    return left > right ? left : right;
}

static void judge_flapping(const struct judge *judge, const struct row *port)
{
    const struct ledger *own = history_ledger(judge->history, port),
                        *far = history_ledger(judge->history, port_peer(port));
    double seconds = judge->config->flap_window;
    uint64_t downs = larger(ledger_count_downs(own, judge->now_ms, seconds),
                            ledger_count_downs(far, judge->now_ms, seconds));
    uint64_t recoveries = larger(ledger_count(own, CTR_RECOVERIES, judge->now_ms, seconds, NULL),
                                 ledger_count(far, CTR_RECOVERIES, judge->now_ms, seconds, NULL));
    uint64_t limit = (uint64_t)judge->config->flap_count;
    bool flaps = larger(downs, recoveries) >= limit, by_downs = downs >= limit || !flaps;
    uint64_t count = by_downs ? downs : recoveries;

    /* A link that is down now has a finding already. */
    if (!count || switches_cover_link(judge, port) || (!flaps && row_int(port, PORT_STATE) == LINK_DOWN))
        return;
    link_report(judge, port,
                (struct finding){
                    .subject = port_subject(judge, port, ""),
                    .severity = flaps ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                    .message = judge_printf(
                        judge, "the link %s %s in the last %s", by_downs ? "went down" : "retrained",
                        count == 1 ? "once" : judge_printf(judge, "%s times", units_count(count).text),
                        window_label(judge, seconds)),
                    .seen = "no reboot or command explains it",
                    .expected = judge_printf(judge, "no downs; %s downs or recoveries are critical",
                                             units_count(limit).text),
                    .next_step = flaps ? link_cable_advice(judge, port)
                                       : "If someone moved the cable, mark the link repaired. Otherwise "
                                         "watch whether it happens again.",
                });
}

static void evaluate_flapping(const struct judge *judge)
{
    vec_each (struct row *, port, history_troubled(judge->history)) {
        if (history_ledger(judge->history, port)->gains)
            judge_flapping(judge, link_speaks(port) ? port : port_peer(port));
    }
}

const struct rule link_flapping_rule = {
    .name = "link-flapping",
    .help = "A link that has gone down or retrained with no reboot to explain it",
    .linger_seconds = 4,
    .of_fabric = true,
    .evaluate = evaluate_flapping,
};
