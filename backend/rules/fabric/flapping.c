/* Links that have gone down or retrained, with no reboot or command to explain it. */
#include "rules/fabric/links.h"

#include "base/units.h"
#include "rules/fabric/switches.h"
#include "sources/history/history.h"

struct flaps {
    enum severity severity;
    bool by_downs;
    uint64_t count;
    double seconds;
};

static uint64_t larger(uint64_t left, uint64_t right)
{
    return left > right ? left : right;
}

static struct flaps weigh(const struct judge *judge, const struct row *port)
{
    const struct config *config = judge->config;
    const struct port_history *own = history_port(judge->history, port),
                              *far = history_port(judge->history, port_peer(port));
    double seconds = config->flap_window, long_seconds = config->flap_warning_window;
    uint64_t downs = larger(port_history_count_downs(own, judge->now_ms, seconds),
                            port_history_count_downs(far, judge->now_ms, seconds));
    uint64_t long_downs = larger(port_history_count_downs(own, judge->now_ms, long_seconds),
                                 port_history_count_downs(far, judge->now_ms, long_seconds));
    uint64_t recoveries = larger(port_history_count(own, CTR_RECOVERIES, judge->now_ms, seconds, NULL),
                                 port_history_count(far, CTR_RECOVERIES, judge->now_ms, seconds, NULL));

    if (downs >= (uint64_t)config->flap_count)
        return (struct flaps){SEVERITY_CRITICAL, true, downs, seconds};
    if (recoveries >= (uint64_t)config->flap_count)
        return (struct flaps){SEVERITY_CRITICAL, false, recoveries, seconds};
    /* A link that is down now has a finding already. */
    if (row_int(port, PORT_STATE) == LINK_DOWN)
        return (struct flaps){0};
    if (long_downs > downs && long_downs >= (uint64_t)config->flap_warning_count)
        return (struct flaps){SEVERITY_WARNING, true, long_downs, long_seconds};
    return (struct flaps){downs ? SEVERITY_WARNING : SEVERITY_OK, true, downs, seconds};
}

static struct finding describe(const struct judge *judge, enum severity severity)
{
    return (struct finding){
        .severity = severity,
        .seen = "no reboot or command explains it",
        .expected = judge_printf(judge, "no downs; %s downs or recoveries are critical",
                                 units_count((uint64_t)judge->config->flap_count).text),
    };
}

static void report_one(const struct judge *judge, const struct row *port)
{
    struct flaps flaps = weigh(judge, port);
    struct finding finding = describe(judge, flaps.severity);

    finding.subject = port_subject(judge, port, "");
    finding.message = judge_printf(
        judge, "the link %s %s in the last %s", flaps.by_downs ? "went down" : "retrained",
        flaps.count == 1 ? "once" : judge_printf(judge, "%s times", units_count(flaps.count).text),
        window_label(judge, flaps.seconds));
    finding.next_step = flaps.count > 1 ? link_cable_advice(judge, port)
                                        : "If someone moved the cable, mark the link repaired. Otherwise "
                                          "watch whether it happens again.";
    link_report_cable(judge, port, finding);
}

static void report_downs(const struct judge *judge, const struct vec *ports, enum severity severity)
{
    if (ports->count <= FOLD_ABOVE) {
        vec_each (const struct row *, port, ports)
            report_one(judge, port);
        return;
    }

    struct finding finding = describe(judge, severity);
    bool often = severity == SEVERITY_CRITICAL;

    finding.subject = often ? "many often" : "many";
    finding.message =
        judge_printf(judge, "%zu links %s", ports->count, often ? "keep going down" : "have been down");
    finding.next_step = "So many at once points to power or to a switch, not to their cables. "
                        "Once it is explained, mark the links repaired.";
    link_report_many(judge, ports, finding);
}

static void evaluate(const struct judge *judge)
{
    struct vec by_downs[SEVERITY_CRITICAL + 1] = {0};

    vec_each (struct row *, end, history_troubled(judge->history)) {
        struct row *port = link_speaks(end) ? end : port_peer(end);
        const struct port_history *speakers = history_port(judge->history, port);

        /* Each link is judged once, though both of its ends may be listed. */
        if (!history_port(judge->history, end)->gains || (port != end && speakers && speakers->gains) ||
            switches_cover_link(judge, port) || link_exempt(judge, port))
            continue;

        struct flaps flaps = weigh(judge, port);

        if (flaps.severity && flaps.by_downs)
            vec_push(&by_downs[flaps.severity], port);
        else if (flaps.severity)
            report_one(judge, port);
    }
    for (enum severity severity = SEVERITY_WARNING; severity <= SEVERITY_CRITICAL; severity++) {
        report_downs(judge, &by_downs[severity], severity);
        vec_free(&by_downs[severity]);
    }
}

const struct rule link_flapping_rule = {
    .name = "link-flapping",
    .help = "A link that has gone down or retrained with no reboot to explain it",
    .linger_seconds = 4,
    .of_fabric = true,
    .evaluate = evaluate,
};
