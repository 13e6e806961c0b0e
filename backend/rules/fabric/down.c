/* Links that are down, and ports that do not answer. */
#include "rules/fabric/links.h"

#include "base/text.h"
#include "rules/fabric/switches.h"
#include "rules/fabric/twins.h"

extern const struct rule link_down_rule, port_silent_rule;

/* A switch port whose cable went elsewhere, or an HCA that gave way to another of its host, lacks nothing. */
static bool was_replaced(const struct row *port)
{
    const struct row *former = port_last_peer(port);

    if (!former || port_peer(port))
        return false;
    return port_on_switch(port) ||
           (row_text(port, PORT_NODE) && text_equal(row_text(port, PORT_NODE), port_link_host(former)));
}

static void report_down(const struct judge *judge, const struct row *port)
{
    const struct row *peer = port_peer(port);
    const struct row *disabled = row_is(port, PORT_PHYSICAL, PHYSICAL_DISABLED)   ? port
                                 : row_is(peer, PORT_PHYSICAL, PHYSICAL_DISABLED) ? peer
                                                                                  : NULL;
    bool of_host = !port_on_switch(port) && !row_is(row_parent(port), DEVICE_TYPE, DEVICE_IS_AGGREGATION);
    struct finding finding = {
        .subject = port_subject(judge, port, ""),
        .severity = of_host ? SEVERITY_CRITICAL : SEVERITY_WARNING,
        .message = "the link is down",
        .seen = peer || !port_last_peer(port) ? "it was up before"
                                              : "another device is now cabled to its switch port",
        .expected = "active",
        .next_step =
            of_host
                ? "Check that the host is up, then its cable. If it was removed on purpose, forget the link."
                : "Traffic goes round it, with less bandwidth. Check the cable. "
                  "If it was removed on purpose, forget the link.",
        .since_ms = row_int(port, PORT_STATE_SINCE),
    };

    if (row_is(row_parent(port), DEVICE_TYPE, DEVICE_IS_ROUTER))
        finding.next_step = "Other subnets may be out of reach. Check the router, then its cable. If it was "
                            "removed on purpose, forget the link.";
    if (disabled) {
        finding.severity = of_host ? SEVERITY_WARNING : SEVERITY_WATCH;
        finding.message = "the link is disabled";
        finding.seen = judge_printf(judge, "%s was turned off", port_label(judge, disabled));
        finding.next_step = "Enable the port once the reason has been dealt with.";
    }
    link_report(judge, port, finding);
}

/* A port whose own row shows the trouble has its own finding. */
static bool is_unexplained(const struct row *hca_port)
{
    if (row_is(hca_port, HCA_PORT_STATE, LINK_ACTIVE))
        return false;

    const struct row *port = twins_fabric_port(hca_port);

    return !port || row_is(port, PORT_STATE, LINK_ACTIVE);
}

static const char *list_missing(const struct judge *judge, struct twins *twins, const struct row *node)
{
    const char *list = NULL;

    node_each_hca_port (port, node) {
        const struct twin_slot *slot = is_unexplained(port) ? twins_slot(twins, port) : NULL;

        if (slot && 2 * slot->active >= slot->hosts)
            list = judge_printf(judge, "%s%s%s/%u is %s", list ? list : "", list ? ", " : "",
                                row_string(port, HCA_PORT_HCA), (unsigned)row_uint(port, HCA_PORT_NUMBER),
                                row_string(port, HCA_PORT_STATE));
    }
    return list;
}

static void judge_host(const struct judge *judge, struct twins *twins, const struct row *node)
{
    const char *name = row_text(node, NODE_NAME);
    unsigned active = 0, explained = 0, ports = 0;

    node_each_hca_port (port, node) {
        if (!row_known(port, HCA_PORT_STATE)) {
            judge_keep(judge, judge_printf(judge, "host %s", name));
            return;
        }
        ports++;
        active += row_is(port, HCA_PORT_STATE, LINK_ACTIVE);
        explained += !is_unexplained(port);
    }

    unsigned usual = explained < ports ? twins_usual_active(twins, node) : 0;

    if (explained >= usual || node_planned_absence(node))
        return;
    judge_report(
        judge,
        &(struct finding){
            .subject = judge_printf(judge, "host %s", name),
            .severity = SEVERITY_CRITICAL,
            .node = name,
            .message = judge_printf(judge, "active ports: %u, where identical hosts have %u", active, usual),
            .seen = list_missing(judge, twins, node),
            .expected = judge_printf(judge, "%u active", usual),
            .next_step = "Jobs here lack a rail. Drain the node, then check that cable and its switch port.",
        });
}

static void judge_links(const struct judge *judge)
{
    if (fabric_surveyed(judge))
        switches_report(judge, true);
    else
        keep_findings(judge, &link_down_rule, "switch ");
    model_each (port, judge->model, KIND_PORT) {
        if (row_int(port, PORT_STATE) != LINK_DOWN || !link_speaks(port))
            continue;
        if (!row_known(port, PORT_STATE) ||
            (row_is(port, PORT_ORIGIN, ORIGIN_SWEEP) && !fabric_surveyed(judge)))
            judge_keep(judge, port_subject(judge, port, ""));
        else if (!switches_cover_link(judge, port) && !was_replaced(port))
            report_down(judge, port);
    }
}

static void evaluate_down(const struct judge *judge)
{
    struct twins twins = {.model = judge->model};

    judge_links(judge);
    model_each (node, judge->model, KIND_NODE)
        judge_host(judge, &twins, node);
    twins_free(&twins);
}

const struct rule link_down_rule = {
    .name = "link-down",
    .help = "A link or switch that was up and is down, or a host with fewer active ports than its like",
    .linger_seconds = 2,
    .of_fabric = true,
    .evaluate = evaluate_down,
};

static bool is_silent(const struct judge *judge, const struct row *port)
{
    if (row_int(port, PORT_MISSED) < MISSED_LIMIT)
        return false;

    const struct row *cluster = model_cluster(judge->model);
    const struct row *local = model_port(judge->model, row_uint(cluster, CLUSTER_LOCAL_GUID),
                                         row_uint(cluster, CLUSTER_LOCAL_PORT));
    bool up = row_is(port, PORT_STATE, LINK_ACTIVE) || row_is(port_peer(port), PORT_STATE, LINK_ACTIVE);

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
    finding.next_step =
        "Its host or firmware may have hung, or the route to it is broken. Try perfquery on its LID.";
    vec_each (const struct row *, port, ports) {
        finding.subject = port_subject(judge, port, "");
        finding.message =
            judge_printf(judge, "%s does not answer, so its errors are unknown", port_label(judge, port));
        link_report(judge, port, finding);
    }
}

static void evaluate_silent(const struct judge *judge)
{
    struct vec ports = {0};

    if (!fabric_surveyed(judge)) {
        keep_findings(judge, &port_silent_rule, "");
        return;
    }
    switches_report(judge, false);
    model_each (port, judge->model, KIND_PORT) {
        if (is_silent(judge, port))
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
