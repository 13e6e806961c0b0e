/* A dead switch is one finding, not one for each of its links and hosts. */
#include "rules/fabric/links.h"

#include "base/units.h"

static bool is_up(const struct row *port)
{
    return row_known(port, PORT_STATE) && !row_is(port, PORT_STATE, LINK_DOWN);
}

/* Without a subnet manager there are no LIDs to ask at, and that is another rule's finding. */
static bool can_be_asked(const struct row *port)
{
    const struct row *cluster = model_cluster(row_model(port));
    const struct row *local = model_port(row_model(port), row_uint(cluster, CLUSTER_LOCAL_GUID),
                                         row_uint(cluster, CLUSTER_LOCAL_PORT));

    return row_uint(port, PORT_LID) && (!local || row_is(local, PORT_STATE, LINK_ACTIVE));
}

/* Whether it is a switch that is cut off, or has stopped answering. NULL is not. */
static bool switch_lost(const struct row *device)
{
    bool any_up = false, any_active = false;

    if (!row_int(device, DEVICE_MISSED) || !row_is(device, DEVICE_TYPE, DEVICE_IS_SWITCH))
        return false;
    row_each_child (port, device, KIND_PORT) {
        any_up |= is_up(port);
        any_active |= row_is(port, PORT_STATE, LINK_ACTIVE);
    }
    return !any_up || (any_active && row_int(device, DEVICE_MISSED) >= MISSED_LIMIT &&
                       can_be_asked(row_first_child(device, KIND_PORT)));
}

bool link_on_lost_switch(const struct row *port)
{
    const struct row *peer = port_peer(port);

    return switch_lost(row_parent(port)) || (peer && switch_lost(row_parent(peer)));
}

struct group {
    struct vec switches, hosts;
    /* The one nearest the spines, of those that are down if any is. */
    const struct row *head;
    /* Of the links to the rest of the fabric. */
    unsigned links, links_up;
    int64_t since_ms;
};

static bool holds(const struct vec *devices, const struct row *device)
{
    vec_each (const struct row *, other, devices) {
        if (other == device)
            return true;
    }
    return false;
}

static bool has_link_up(const struct row *device)
{
    row_each_child (port, device, KIND_PORT) {
        if (is_up(port) || is_up(port_peer(port)))
            return true;
    }
    return false;
}

/* Most of its links to switches were seen to go down. The rest may end at switches that cannot tell. */
static bool is_down(const struct row *device)
{
    unsigned links = 0, down = 0;

    row_each_child (port, device, KIND_PORT) {
        links += port_on_switch(port_peer(port));
        down += port_on_switch(port_peer(port)) && row_is(port_peer(port), PORT_STATE, LINK_DOWN);
    }
    return 2 * down > links && !has_link_up(device);
}

/* Whether it is down, and a master has had time to route round it. */
static bool is_bypassed(const struct judge *judge, const struct row *device)
{
    if (!row_uint(model_cluster(judge->model), CLUSTER_SM_MASTERS) || !is_down(device))
        return false;
    row_each_child (port, device, KIND_PORT) {
        if ((double)(judge->now_ms - row_int(port_peer(port), PORT_STATE_SINCE)) <
            1000 * judge->config->init_time)
            return false;
    }
    return true;
}

/* A switch that stays silent after that has a fault of its own. */
static bool is_other_fault(const struct judge *judge, const struct row *peer)
{
    const struct row *one = row_parent(peer), *other = row_parent(port_peer(peer));

    return (has_link_up(one) && is_bypassed(judge, other)) || (has_link_up(other) && is_bypassed(judge, one));
}

static void add_neighbour(const struct judge *judge, struct group *group, struct vec *taken,
                          const struct row *peer)
{
    if (!port_on_switch(peer)) {
        if (row_text(peer, PORT_NODE) && !link_exempt(judge, peer))
            vec_push(&group->hosts, (void *)row_text(peer, PORT_NODE));
    } else if (!switch_lost(row_parent(peer)) || is_other_fault(judge, peer)) {
        group->links++;
    } else if (!holds(taken, row_parent(peer))) {
        vec_push(taken, row_parent(peer));
        vec_push(&group->switches, row_parent(peer));
    }
    if (!switch_lost(row_parent(peer)) && is_up(peer))
        group->links_up++;
    else if (row_is(peer, PORT_STATE, LINK_DOWN) && row_int(peer, PORT_STATE_SINCE) > group->since_ms)
        group->since_ms = row_int(peer, PORT_STATE_SINCE);
}

static bool heads_better(const struct row *device, const struct row *head)
{
    if (is_down(device) != is_down(head))
        return is_down(device);
    return row_int(device, DEVICE_LEVEL) > row_int(head, DEVICE_LEVEL);
}

/* Until routes go round a dead switch, those that were reached through it are silent, and not to blame. */
static bool is_only_silent(const struct group *group)
{
    return group->links_up && !is_down(group->head);
}

static void gather(const struct judge *judge, struct group *group, struct vec *taken)
{
    vec_each (const struct row *, device, &group->switches) {
        if (heads_better(device, group->head))
            group->head = device;
        row_each_child (port, device, KIND_PORT) {
            if (port_peer(port))
                add_neighbour(judge, group, taken, port_peer(port));
        }
    }
}

static const char *describe(const struct judge *judge, const struct group *group)
{
    size_t others = group->switches.count - 1;
    const char *text = is_only_silent(group) ? "the switch does not answer" : "the switch is down";

    if (others)
        text = judge_printf(judge, "%s, and %zu more %s %s", text, others, others == 1 ? "is" : "are",
                            group->links_up ? "silent" : "down");
    if (group->links_up && !is_only_silent(group))
        return judge_printf(judge, "%s until traffic is routed round it", text);
    return group->hosts.count
               ? judge_printf(judge, "%s; behind it: " P_HOSTS, text, judge_fold(judge, &group->hosts))
               : text;
}

static void report(const struct judge *judge, const struct group *group)
{
    struct vec visited = {0}, below = {0}, affected = {0};
    uint64_t guid = row_uint(group->head, DEVICE_GUID);
    bool silent = is_only_silent(group);

    vec_each (const struct row *, device, &group->switches)
        switch_hosts_below(device, &visited, &below);
    vec_each (const char *, host, &below) {
        if (!vec_has_text(&group->hosts, host))
            vec_push(&affected, (void *)host);
    }
    judge_report(
        judge,
        &(struct finding){
            .subject = judge_printf(judge, "switch %s", units_guid(guid).text),
            .severity = SEVERITY_CRITICAL,
            .nodes = &group->hosts,
            .affected = &affected,
            .guid = guid,
            .where = judge_printf(judge, P_DEVICE, row_string(group->head, DEVICE_NAME)),
            .message = describe(judge, group),
            .seen = silent            ? "its links are up, but it answers no queries"
                    : group->links_up ? "all links to it are down"
                                      : judge_printf(judge, "all %u links to it are down", group->links),
            .expected = "an answer in every sweep",
            .next_step = silent ? "Its management agent has hung, or the routes to it are broken. It may "
                                  "still carry traffic: "
                                  "check its hosts and the subnet manager's log before you restart it."
                                : "Check its power, then its console. If it was removed on purpose, "
                                  "forget one of its links.",
            .since_ms = silent ? 0 : group->since_ms,
        });
    vec_free(&visited);
    vec_free(&below);
    vec_free(&affected);
}

void switches_report(const struct judge *judge, bool links_down)
{
    struct vec taken = {0};

    model_each (device, judge->model, KIND_DEVICE) {
        struct group group = {.head = device};

        if (!switch_lost(device) || holds(&taken, device))
            continue;
        vec_push(&taken, device);
        vec_push(&group.switches, device);
        gather(judge, &group, &taken);
        if (links_down != is_only_silent(&group))
            report(judge, &group);
        vec_free(&group.switches);
        vec_free(&group.hosts);
    }
    vec_free(&taken);
}
