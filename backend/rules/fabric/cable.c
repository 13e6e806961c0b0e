/* Modules whose readings lie outside their own limits. */
#include "base/text.h"
#include "model/cables.h"
#include "model/phrase.h"
#include "rules/fabric/links.h"

enum {
    NO_LIGHT_DBM = -40
};

/* NULL if all is well. A link that is down receives no light, and link-down speaks for that. One that is up
 * has light, so a reading of none is from another time. */
static const struct cable_gauge *find_excess(const struct row *cable, const struct row *port,
                                             double values[3])
{
    for (const struct cable_gauge *gauge = cable_gauges; gauge->field; gauge++)
        if (row_real(cable, gauge->field, &values[0]) && row_real(cable, gauge->field + 1, &values[1]) &&
            row_real(cable, gauge->field + 2, &values[2]) &&
            (values[0] < values[1] || values[0] > values[2]) &&
            (gauge->field < CABLE_RX || (row_is(port, PORT_STATE, LINK_ACTIVE) && values[0] > NO_LIGHT_DBM &&
                                         row_int(cable, CABLE_READ) >= row_int(port, PORT_STATE_SINCE))))
            return gauge;
    return NULL;
}

static void report_port(const struct judge *judge, const struct row *port)
{
    double values[3] = {0};
    const struct cable_gauge *gauge = find_excess(port_cable(port), port, values);
    bool low = values[0] < values[1];

    link_report_cable(
        judge, port,
        (struct finding){
            .subject = port_subject(judge, port, ""),
            .severity = SEVERITY_WARNING,
            .message = judge_printf(judge, "the module's %s is %.3g %s, %s its limit of %.3g", gauge->name,
                                    values[0], gauge->unit, low ? "below" : "above", values[low ? 1 : 2]),
            .seen = judge_printf(judge, "read at %s", port_label(judge, port)),
            .expected = judge_printf(judge, "%.3g to %.3g %s", values[1], values[2], gauge->unit),
            .next_step =
                gauge->field == CABLE_CELSIUS
                    ? "Check the airflow and the fans. If other modules there are cool, swap this one."
                : gauge->field == CABLE_RX && low
                    ? "Clean and reseat the fibre at both ends. If it stays low, swap the far module."
                    : "Reseat the module. If it stays so, swap it.",
        });
}

static void evaluate(const struct judge *judge)
{
    struct vec ports = {0};
    double values[3];

    model_each (cable, judge->model, KIND_CABLE) {
        struct row *port = row_follow(cable, KIND_PORT, row_key(cable));

        if (port && find_excess(cable, port, values) && port_cable(port) && !link_exempt(judge, port))
            vec_push(&ports, port);
    }
    if (ports.count > FOLD_ABOVE)
        link_report_many(
            judge, &ports,
            (struct finding){
                .subject = "modules",
                .severity = SEVERITY_WARNING,
                .message = judge_printf(judge, "%zu modules are outside their own limits", ports.count),
                .next_step = "So many at once points to the cooling, or to one batch of parts."});
    else
        vec_each (const struct row *, port, &ports)
            report_port(judge, port);
    vec_free(&ports);

    model_each (stall, judge->model, KIND_STALL)
        if (text_equal(row_text(stall, STALL_RULE), "cable") && row_int(stall, STALL_HUNG))
            judge_report(judge,
                         &(struct finding){.subject = row_text(stall, STALL_NODE),
                                           .severity = SEVERITY_WATCH,
                                           .node = row_text(stall, STALL_NODE),
                                           .message = "mlxlink hangs, so its cables are not being read",
                                           .next_step = "Look at the HCAs in the node's kernel log (L).",
                                           .since_ms = row_int(stall, STALL_SINCE)});
}

const struct rule cable_rule = {
    .name = "cable",
    .help = "A module whose temperature, supply or optical power is outside its own limits",
    .linger_seconds = 2,
    .evaluate = evaluate,
};
