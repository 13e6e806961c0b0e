/* Links that are up, but whose ports do not answer. */
#include "rules/fabric/links.h"

#include "model/subnets.h"
#include "rules/fabric/switches.h"

extern const struct rule port_silent_rule;

static bool is_silent(const struct judge *judge, const struct row *port)
{
    if (row_is(port, PORT_FAR_END_SILENT, true) && row_is(port, PORT_STATE, LINK_ACTIVE))
        return !switches_cover_link(judge, port);
    if (row_int(port, PORT_MISSED) < MISSED_LIMIT)
        return false;

    const struct row *local = subnet_local_port(port_subnet(port));
    bool up = row_is(port, PORT_STATE, LINK_ACTIVE) || row_is(port_peer(port), PORT_STATE, LINK_ACTIVE);

    /* Its switch may be about to be found silent too. */
    if (port_on_switch(port_peer(port)) && row_int(row_parent(port_peer(port)), DEVICE_MISSED))
        return false;
    return up && (!local || row_is(local, PORT_STATE, LINK_ACTIVE)) && !switches_cover_link(judge, port) &&
           !link_exempt(judge, port);
}

static void report_silent(const struct judge *judge, const struct vec *ports)
{
    struct finding finding = {
        .subject = "many",
        .severity = SEVERITY_WARNING,
        .message = judge_printf(judge, "%zu ports do not answer, so their errors are unknown", ports->count),
        .seen = "the link is up, but queries time out",
        .expected = "an answer in every sweep",
        .next_step = "So many at once points to routing: look at the subnet manager's log.",
    };

    if (ports->count > FOLD_ABOVE) {
        link_report_many(judge, ports, finding);
        return;
    }
    vec_each (const struct row *, port, ports) {
        finding.subject = port_subject(judge, port, "");
        finding.message = judge_printf(judge, "%s%s does not answer, so its errors are unknown",
                                       row_is(port, PORT_FAR_END_SILENT, true) ? "the far end of " : "",
                                       port_label(judge, port));
        finding.next_step = row_is(port, PORT_FAR_END_SILENT, true)
                                ? "Whatever is cabled there has hung, or has another M_Key. Follow the cable."
                                : "Its host or firmware may have hung, or the route to it is broken. Try "
                                  "perfquery on its LID.";
        link_report_cable(judge, port, finding);
    }
}

static void evaluate_silent(const struct judge *judge)
{
    struct vec ports = {0};

    keep_unsurveyed(judge, &port_silent_rule, "");
    switches_report(judge, false);
    model_each (port, judge->model, KIND_PORT) {
        if (is_silent(judge, port) && is_surveyed(port))
            vec_push(&ports, port);
    }
    report_silent(judge, &ports);
    vec_free(&ports);
}

const struct rule port_silent_rule = {
    .name = "port-silent",
    .help = "A port or switch whose link is up but which answers no queries",
    .needs = NEEDS_SWEEP,
    .linger_seconds = 2,
    .of_fabric = true,
    .evaluate = evaluate_silent,
};
