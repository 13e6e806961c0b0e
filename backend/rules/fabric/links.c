#include "rules/fabric/links.h"

#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "model/cables.h"
#include "model/subnets.h"

#include <stdlib.h>

bool port_on_switch(const struct row *port)
{
    return port && row_is(row_parent(port), DEVICE_TYPE, DEVICE_IS_SWITCH);
}

bool port_is_internal(const struct row *port)
{
    return port && row_is(row_parent(port), DEVICE_TYPE, DEVICE_IS_AGGREGATION);
}

bool port_is_infiniband(const struct row *port)
{
    return row_is(port, PORT_ORIGIN, ORIGIN_SWEEP) ||
           (!row_is(port, PORT_ETHERNET, true) && hca_port_layer(port_hca_port(port)) == LAYER_INFINIBAND);
}

static int64_t level_of(const struct row *port)
{
    return row_int(row_parent(port), DEVICE_LEVEL);
}

bool link_speaks(const struct row *port)
{
    const struct row *peer = port_peer(port);

    if (!peer)
        return true;
    if (level_of(port) != level_of(peer))
        return level_of(port) < level_of(peer);
    return key_compare(row_key(port), row_key(peer)) < 0;
}

const char *port_subject(const struct judge *judge, const struct row *port, const char *suffix)
{
    return judge_printf(judge, "%s/%u%s", units_guid(row_uint(port, PORT_GUID)).text,
                        (unsigned)row_uint(port, PORT_NUMBER), suffix);
}

const char *port_label(const struct judge *judge, const struct row *port)
{
    const struct row *device = row_parent(port);
    unsigned number = (unsigned)row_uint(port, PORT_NUMBER);
    const char *name = judge_printf(judge, P_DEVICE, row_string(port, PORT_SHORT_NAME));

    /* A name that is unique in the fabric may still say nothing of where the card is. */
    if (!port_on_switch(port) && !row_known(device, DEVICE_NODE) &&
        text_equal(row_text(port, PORT_SHORT_NAME), row_text(device, DEVICE_DESCRIPTION)))
        name = judge_printf(judge, "%s " P_GUID, name, units_guid(row_uint(device, DEVICE_GUID)).text);
    return port_on_switch(port) || number != 1 ? judge_printf(judge, "%s/%u", name, number) : name;
}

const char *link_label(const struct judge *judge, const struct row *port)
{
    const struct row *peer = port_last_peer(port);

    if (!peer)
        return port_label(judge, port);

    bool first = link_speaks(port);

    return judge_printf(judge, "%s \u2194 %s", port_label(judge, first ? port : peer),
                        port_label(judge, first ? peer : port));
}

const char *link_cable_advice(const struct judge *judge, const struct row *port)
{
    const char *host = port_link_host(port);

    if (port_is_internal(port) || port_is_internal(port_peer(port)))
        return "This link is inside the switch, to its SHARP aggregation node. Look at the switch's log.";
    if (host)
        return judge_printf(judge,
                            "Likely the cable or a connector. Drain " P_HOST
                            ", reseat or swap the cable, then mark the link repaired.",
                            host);
    if (!port_on_switch(port) || !port_on_switch(port_peer(port)))
        return "Likely the cable or a connector. Find the host from the switch's port and drain it, reseat "
               "or swap "
               "the cable, then mark the link repaired.";
    return "Likely the cable or a connector. Disable the port so that traffic goes round it, "
           "reseat or swap the cable, then mark the link repaired.";
}

const char *window_label(const struct judge *judge, double seconds)
{
    if ((int64_t)seconds == 86400)
        return "24 hours";

    struct label words = units_duration_words((int64_t)seconds);

    return judge_printf(judge, "%s", text_equal(words.text, "1 hour") ? "hour" : words.text);
}

bool link_exempt(const struct judge *judge, const struct row *port)
{
    const char *host = port_link_host(port);

    return node_planned_absence(model_node(judge->model, host)) || !judge_covers(judge, host);
}

void switch_hosts_below(const struct row *device, struct guid_table *visited, struct vec *hosts)
{
    if (guid_table_get(visited, row_uint(device, DEVICE_GUID), 0))
        return;
    guid_table_add(visited, row_uint(device, DEVICE_GUID), 0, (void *)device);
    row_each_child (port, device, KIND_PORT) {
        const struct row *peer = port_peer(port);

        if (port_on_switch(peer) && level_of(peer) < level_of(port))
            switch_hosts_below(row_parent(peer), visited, hosts);
        else if (row_text(peer, PORT_NODE))
            vec_push(hosts, (void *)row_text(peer, PORT_NODE));
    }
}

static void add_affected(const struct row *port, struct guid_table *visited, struct vec *hosts)
{
    const struct row *peer = port_peer(port);

    if (!port_on_switch(port) || !port_on_switch(peer))
        return;
    if (level_of(port) <= level_of(peer))
        switch_hosts_below(row_parent(port), visited, hosts);
    if (level_of(peer) <= level_of(port))
        switch_hosts_below(row_parent(peer), visited, hosts);
}

void link_report(const struct judge *judge, const struct row *port, struct finding finding)
{
    struct guid_table visited = {0};
    struct vec affected = {0};

    if (link_exempt(judge, port))
        return;
    add_affected(port, &visited, &affected);
    finding.node = port_link_host(port);
    finding.affected = &affected;
    finding.guid = row_uint(port, PORT_GUID);
    finding.port = (unsigned)row_uint(port, PORT_NUMBER);
    finding.where = link_label(judge, port);
    judge_report(judge, &finding);
    guid_table_free(&visited);
    vec_free(&affected);
}

const char *link_add_cable_evidence(const struct judge *judge, const char *seen, const struct row *port)
{
    char *cable = cable_describe(port_cable(port) ? port_cable(port) : port_cable(port_peer(port)));

    seen = *cable ? judge_printf(judge, "%s; the cable is %s", seen, cable) : seen;
    free(cable);
    return seen;
}

static const char *add_panel_advice(const struct judge *judge, const char *advice, const struct row *end)
{
    if (!row_text(end, PORT_LABEL))
        return advice;

    const struct row *sibling = port_module_sibling(end);

    advice = judge_printf(judge, "%s On the panel, %s is %s", advice, port_label(judge, end),
                          row_text(end, PORT_LABEL));
    if (!sibling || row_int(sibling, PORT_STATE) == LINK_DOWN)
        return judge_printf(judge, "%s.", advice);
    if (!port_peer(sibling))
        return judge_printf(judge, "%s; pulling that module also drops %s.", advice,
                            port_label(judge, sibling));
    return judge_printf(judge, "%s; pulling that module also drops port %u, to %s.", advice,
                        (unsigned)row_uint(sibling, PORT_NUMBER), port_label(judge, port_peer(sibling)));
}

void link_report_cable(const struct judge *judge, const struct row *port, struct finding finding)
{
    finding.seen = link_add_cable_evidence(judge, finding.seen, port);
    finding.next_step =
        add_panel_advice(judge, add_panel_advice(judge, finding.next_step, port), port_peer(port));
    link_report(judge, port, finding);
}

void members_add(struct vec *members, struct member member)
{
    struct member *copy = mem_new(1, sizeof *copy);

    *copy = member;
    vec_push(members, copy);
}

static int compare_ends(const void *left, const void *right)
{
    const struct row *a = *(void *const *)left, *b = *(void *const *)right;
    int order = text_compare_natural(row_string(a, PORT_SHORT_NAME), row_string(b, PORT_SHORT_NAME));

    return order ? order : key_compare(row_key(a), row_key(b));
}

void links_list_hosts(const struct vec *ports, struct vec *hosts)
{
    struct map listed = {0};

    vec_each (const struct row *, port, ports) {
        const char *host = port_link_host(port);

        if (host && !map_put(&listed, host, (void *)host))
            vec_push(hosts, (void *)host);
    }
    map_free(&listed, NULL);
}

void link_report_many(const struct judge *judge, const struct vec *ports, struct finding finding)
{
    struct guid_table visited = {0};
    struct vec hosts = {0}, affected = {0}, members = {0};

    qsort(ports->items, ports->count, sizeof *ports->items, compare_ends);
    links_list_hosts(ports, &hosts);
    vec_each (const struct row *, port, ports) {
        add_affected(port, &visited, &affected);
        members_add(&members, (struct member){link_label(judge, port), row_uint(port, PORT_GUID),
                                              (unsigned)row_uint(port, PORT_NUMBER)});
    }
    finding.nodes = &hosts;
    finding.affected = &affected;
    finding.members = &members;
    if (!finding.where && hosts.count > 1 && !port_on_switch(ports->items[0]) &&
        port_link_host(ports->items[0]))
        finding.where =
            judge_printf(judge, P_HOST " and %zu more", (const char *)hosts.items[0], hosts.count - 1);
    if (!finding.where)
        finding.where =
            judge_printf(judge, "%s and %zu more", port_label(judge, ports->items[0]), ports->count - 1);
    judge_report(judge, &finding);
    vec_free(&hosts);
    vec_free_all(&members);
    guid_table_free(&visited);
    vec_free(&affected);
}

bool is_surveyed(const struct row *row)
{
    const struct row *port = row_kind(row) == KIND_PORT ? row : row_first_child(row, KIND_PORT);

    return port && subnet_surveyed(port_subnet(port));
}

static bool lies_unsurveyed(const struct row *finding)
{
    const struct model *model = row_model(finding);
    const struct row *subnet =
        subnet_at(model, row_uint(finding, FINDING_GUID), row_uint(finding, FINDING_PORT));

    row_each_child (member, finding, KIND_MEMBER)
        if (!subnet || subnet_surveyed(subnet))
            subnet = subnet_at(model, row_uint(member, MEMBER_GUID), row_uint(member, MEMBER_PORT));
    return !subnet || !subnet_surveyed(subnet);
}

void keep_unsurveyed(const struct judge *judge, const struct rule *rule, const char *prefix)
{
    if (!subnet_unsurveyed(judge->model))
        return;
    model_each (finding, judge->model, KIND_FINDING)
        if (text_equal(row_text(finding, FINDING_RULE), rule->name) &&
            text_starts_with(row_string(finding, FINDING_SUBJECT), prefix) && lies_unsurveyed(finding))
            judge_keep(judge, row_string(finding, FINDING_SUBJECT));
}
