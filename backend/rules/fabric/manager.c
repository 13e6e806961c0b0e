/* A subnet needs exactly one master, which brings every port from Init to Active. */
#include "rules/fabric/links.h"

#include "base/text.h"
#include "base/units.h"
#include "model/subnets.h"
#include "rules/fabric/switches.h"

extern const struct rule subnet_manager_rule;

static const char *list_managers(const struct judge *judge, const struct row *subnet, bool only_masters)
{
    const char *list = NULL;

    model_each (manager, judge->model, KIND_MANAGER) {
        if (text_equal(row_text(manager, MANAGER_SUBNET), subnet_name(subnet)) &&
            (!only_masters || row_is(manager, MANAGER_STATE, MANAGER_MASTER)))
            list = judge_printf(judge, "%s%s" P_DEVICE " is %s", list ? list : "", list ? ", " : "",
                                row_string(manager, MANAGER_SHORT_NAME), row_string(manager, MANAGER_STATE));
    }
    return list ? list : "no port runs one";
}

static const char *in_subnet(const struct judge *judge, const struct row *subnet, const char *word)
{
    return subnet_name(subnet) ? judge_printf(judge, "%s %s", word, subnet_name(subnet)) : word;
}

static void judge_masters(const struct judge *judge, const struct row *subnet, size_t stuck)
{
    uint64_t masters = row_uint(subnet, SUBNET_FIELD(subnet, SM_MASTERS));
    const char *none = "no master subnet manager";

    if (masters == 1 || !row_known(subnet, SUBNET_FIELD(subnet, SM_MASTERS)))
        return;
    judge_report(
        judge,
        &(struct finding){
            .subject = in_subnet(judge, subnet, masters ? "several" : "none"),
            .severity = SEVERITY_CRITICAL,
            .where = in_subnet(judge, subnet, "subnet"),
            .message = masters ? judge_printf(judge, "%s subnet managers claim to be the master",
                                              units_count(masters).text)
                       : stuck ? judge_printf(judge, "%s; %s %s for one", none, units_count(stuck).text,
                                              stuck == 1 ? "link waits" : "links wait")
                               : none,
            .seen = list_managers(judge, subnet, masters),
            .expected = "one master",
            .next_step =
                masters ? "They will fight over LIDs and routes. Stop all but one, and compare their SM keys."
                        : "Traffic still flows, but no link can come up and nothing is rerouted. "
                          "Start opensm, or the switch's own manager.",
        });
}

static void judge_failover(const struct judge *judge, const struct row *subnet)
{
    int64_t changed_ms = row_int(subnet, SUBNET_FIELD(subnet, SM_CHANGED));

    if (!changed_ms || !row_known(subnet, SUBNET_FIELD(subnet, SM_NAME)) ||
        (double)(judge->now_ms - changed_ms) > 1000 * judge->config->failover_window)
        return;
    judge_report(
        judge,
        &(struct finding){
            .subject = in_subnet(judge, subnet, "failover"),
            .severity = SEVERITY_WARNING,
            .where = in_subnet(judge, subnet, "subnet"),
            .message = judge_printf(
                judge, "failover: the master subnet manager moved from " P_DEVICE " to " P_DEVICE,
                device_short_name_of(judge->model, row_uint(subnet, SUBNET_FIELD(subnet, SM_PREVIOUS_GUID))),
                device_short_name_of(judge->model, row_uint(subnet, SUBNET_FIELD(subnet, SM_GUID)))),
            .seen = list_managers(judge, subnet, false),
            .expected = "the same master",
            .next_step = "Find out why the old master stopped, and see that a standby is running again.",
            .since_ms = changed_ms,
        });
}

/* A port that was found so has been so for an unknown time, and a snapshot cannot wait to see. */
static bool is_stuck(const struct judge *judge, const struct row *port)
{
    if (!row_is(port, PORT_STATE, LINK_INIT) && !row_is(port, PORT_STATE, LINK_ARMED))
        return false;

    const struct row *peer = port_peer(port);
    bool both = row_is(peer, PORT_STATE, LINK_INIT) || row_is(peer, PORT_STATE, LINK_ARMED);

    return (!both || link_speaks(port)) && port_is_infiniband(port) && !link_exempt(judge, port) &&
           !switches_cover_link(judge, port) &&
           (double)(judge->now_ms - row_int(port, PORT_STATE_SINCE)) >= 1000 * judge->config->init_time;
}

static void report_stuck(const struct judge *judge, const struct vec *ports)
{
    struct finding finding = {
        .subject = "stuck",
        .severity = SEVERITY_WARNING,
        .message = judge_printf(judge, "%zu links are stuck in Init", ports->count),
        .seen = "the cable works, but the port carries no data",
        .expected = "active",
        .next_step =
            "No subnet manager has brought it up. Check that one runs, and look for this port in its log.",
    };

    if (ports->count > FOLD_ABOVE) {
        link_report_many(judge, ports, finding);
        return;
    }
    vec_each (const struct row *, port, ports) {
        finding.subject = port_subject(judge, port, "");
        finding.message =
            row_is(port, PORT_STATE, LINK_INIT) ? "the link is stuck in Init" : "the link is stuck in Armed";
        finding.since_ms = row_int(port, PORT_STATE_SINCE);
        link_report(judge, port, finding);
    }
}

/* Where a swept subnet has no master, that finding speaks for its links. */
static bool is_orphan(const struct row *port)
{
    const struct row *subnet = port_subnet(port);

    return row_is(port, PORT_ORIGIN, ORIGIN_SWEEP) && row_is(subnet, SUBNET_FIELD(subnet, SM_MASTERS), 0);
}

static bool is_stuck_out_of_sight(const struct row *finding)
{
    if (!text_equal(row_text(finding, FINDING_RULE), subnet_manager_rule.name))
        return false;

    const struct row *member = row_first_child(finding, KIND_MEMBER);
    const struct row *subnet =
        member
            ? subnet_at(row_model(finding), row_uint(member, MEMBER_GUID), row_uint(member, MEMBER_PORT))
            : subnet_at(row_model(finding), row_uint(finding, FINDING_GUID), row_uint(finding, FINDING_PORT));

    return subnet && !subnet_surveyed(subnet) &&
           row_state(subnet, SUBNET_FIELD(subnet, SURVEYED)) != VALUE_UNKNOWN;
}

static void judge_subnet(const struct judge *judge, const struct row *subnet, const struct vec *orphans)
{
    static const char *const subjects[] = {"none", "several", "failover"};
    size_t waiting = 0;

    vec_each (const struct row *, port, orphans)
        waiting += port_subnet(port) == subnet;
    if (subnet_surveyed(subnet)) {
        judge_masters(judge, subnet, waiting);
        judge_failover(judge, subnet);
    } else if (row_state(subnet, SUBNET_FIELD(subnet, SURVEYED)) != VALUE_UNKNOWN) {
        for (size_t i = 0; i < COUNT_OF(subjects); i++)
            judge_keep(judge, in_subnet(judge, subnet, subjects[i]));
    }
}

static void evaluate(const struct judge *judge)
{
    struct vec stuck = {0}, orphans = {0};

    model_each (port, judge->model, KIND_PORT)
        if (is_stuck(judge, port))
            vec_push(is_orphan(port) ? &orphans : &stuck, port);
    subnet_each (subnet, judge->model)
        judge_subnet(judge, subnet, &orphans);
    model_each (finding, judge->model, KIND_FINDING)
        if (is_stuck_out_of_sight(finding))
            judge_keep(judge, row_string(finding, FINDING_SUBJECT));
    report_stuck(judge, &stuck);
    vec_free(&stuck);
    vec_free(&orphans);
}

const struct rule subnet_manager_rule = {
    .name = "subnet-manager",
    .help = "No master subnet manager, more than one, a failover, or ports stuck in Init",
    .linger_seconds = 2,
    .of_fabric = true,
    .evaluate = evaluate,
};
