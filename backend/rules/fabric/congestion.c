/* Congestion is about traffic and routes. It is never the cable's fault, and never critical. */
#include "rules/fabric/links.h"

#include "base/units.h"
#include "sources/history/history.h"

static const char advice[] =
    "Not the cable: whatever lies beyond this port takes data more slowly than it is sent. "
    "Look at the jobs and the routing, and drain nothing for this.";

/* A port that is down, or has just been, discards whatever is still routed to it. */
static uint64_t count_discards(const struct judge *judge, const struct row *port,
                               const struct port_history *past)
{
    double seconds = judge->config->discard_window;
    uint64_t count = port_history_count(past, CTR_XMIT_DISCARDS, judge->now_ms, seconds, NULL);
    int64_t start_ms = judge->now_ms - (int64_t)(seconds * 1000);

    if (count < (uint64_t)judge->config->discard_count || !row_is(port, PORT_STATE, LINK_ACTIVE) ||
        port_history_count_downs(past, judge->now_ms, seconds) || past->excuse.downs_to_ms > start_ms)
        return 0;
    return count;
}

static void report_discards(const struct judge *judge, const struct vec *ports)
{
    const char *window = window_label(judge, judge->config->discard_window);
    struct finding finding = {
        .subject = "discards",
        .severity = SEVERITY_WARNING,
        .message = judge_printf(judge, "%zu congested ports discard packets", ports->count),
        .expected = judge_printf(judge, "fewer than %s discards in the last %s",
                                 units_count((uint64_t)judge->config->discard_count).text, window),
        .next_step = advice,
    };

    if (ports->count > FOLD_ABOVE) {
        link_report_many(judge, ports, finding);
        return;
    }
    vec_each (const struct row *, port, ports) {
        finding.subject = port_subject(judge, port, " discards");
        finding.message = judge_printf(
            judge, "congested: %s packets discarded in the last %s",
            units_count(count_discards(judge, port, history_port(judge->history, port))).text, window);
        finding.seen = judge_printf(judge, "%s cannot send them", port_label(judge, port));
        link_report(judge, port, finding);
    }
}

/* A PortXmitWait that has filled up can show no more, so a port that was congested then stays so. */
static bool filled_while_congested(const struct judge *judge, const struct row *port)
{
    double rate;

    return port_history_wait_is_full(history_port(judge->history, port), &rate) &&
           rate >= judge->config->congestion_wait_rate && row_int(port, PORT_STATE) == LINK_ACTIVE;
}

static void report_waits(const struct judge *judge, const struct vec *ports)
{
    struct finding finding = {
        .subject = "waits",
        .severity = SEVERITY_WATCH,
        .message = judge_printf(judge, "%zu congested ports wait to send", ports->count),
        .expected = judge_printf(judge, "PortXmitWait under %s ticks/s",
                                 units_short(judge->config->congestion_wait_rate).text),
        .next_step = advice,
        .after_seconds = judge->config->congestion_time,
    };

    if (ports->count > FOLD_ABOVE) {
        vec_each (const struct row *, port, ports)
            finding.after_seconds *= !filled_while_congested(judge, port);
        link_report_many(judge, ports, finding);
        return;
    }
    vec_each (const struct row *, port, ports) {
        double rate;
        bool full = port_history_wait_is_full(history_port(judge->history, port), &rate);

        if (!full)
            row_rate(port, PORT_XMIT_WAIT, &rate);
        finding.subject = port_subject(judge, port, " waits");
        finding.message =
            judge_printf(judge, "congested: waits to send for %s ticks/s%s", units_short(rate).text,
                         full ? " or more, until the counter filled up" : "");
        finding.next_step =
            full ? judge_printf(judge, "%s Clear the port's counters to see whether it goes on.", advice)
                 : advice;
        finding.after_seconds = full ? 0 : judge->config->congestion_time;
        finding.seen = judge_printf(judge, "%s is the one that waits", port_label(judge, port));
        link_report(judge, port, finding);
    }
}

static void evaluate(const struct judge *judge)
{
    struct vec discarding = {0}, waiting = {0};

    vec_each (struct row *, port, history_troubled(judge->history)) {
        const struct port_history *past = history_port(judge->history, port);

        if (count_discards(judge, port, past) && !link_exempt(judge, port))
            vec_push(&discarding, port);
        if (filled_while_congested(judge, port) && !link_exempt(judge, port))
            vec_push(&waiting, port);
    }
    model_each (port, judge->model, KIND_PORT) {
        double rate;

        if (row_rate(port, PORT_XMIT_WAIT, &rate) && rate >= judge->config->congestion_wait_rate &&
            !filled_while_congested(judge, port) && !link_exempt(judge, port))
            vec_push(&waiting, port);
    }
    report_discards(judge, &discarding);
    report_waits(judge, &waiting);
    vec_free(&discarding);
    vec_free(&waiting);
}

const struct rule congestion_rule = {
    .name = "congestion",
    .help = "A port that discards packets or waits long to send",
    .linger_seconds = 30,
    .of_fabric = true,
    .evaluate = evaluate,
};
