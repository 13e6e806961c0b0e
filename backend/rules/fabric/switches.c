#include "rules/fabric/switches.h"

#include "base/map.h"
#include "base/units.h"
#include "model/subnets.h"
#include "rules/fabric/links.h"

/* These facts take a walk over the switch's ports, and are asked for again for each of its links. */
struct lost_switch {
    const struct row *device;
    bool has_link_up;
    /* Most of its links to switches were seen to go down. The rest may end at switches that cannot tell. */
    bool is_down;
    /* It is down, and a master has had time to route round it. */
    bool is_bypassed;
    /* Of the call to switches_report that is under way. */
    bool in_group;
};

static bool is_up(const struct row *port)
{
    return row_known(port, PORT_STATE) && !row_is(port, PORT_STATE, LINK_DOWN);
}

/* Without a subnet manager there are no LIDs to ask at, and that is another rule's finding. */
static bool can_be_asked(const struct row *port)
{
    const struct row *local = subnet_local_port(port_subnet(port));

    return row_uint(port, PORT_LID) && (!local || row_is(local, PORT_STATE, LINK_ACTIVE));
}

static bool is_lost(const struct row *device)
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

static struct lost_switch *examine(const struct judge *judge, const struct row *device)
{
    struct lost_switch *found = mem_new(1, sizeof(*found));
    const struct row *subnet = subnet_at(judge->model, row_uint(device, DEVICE_GUID), 0);
    unsigned links = 0, down = 0;
    bool had_time = true;

    found->device = device;
    row_each_child (port, device, KIND_PORT) {
        const struct row *peer = port_peer(port);

        found->has_link_up |= is_up(port) || is_up(peer);
        links += port_on_switch(peer);
        down += port_on_switch(peer) && row_is(peer, PORT_STATE, LINK_DOWN);
        had_time &=
            (double)(judge->now_ms - row_int(peer, PORT_STATE_SINCE)) >= 1000 * judge->config->init_time;
    }
    found->is_down = !found->has_link_up && 2 * down > links;
    found->is_bypassed = found->is_down && had_time && row_uint(subnet, SUBNET_FIELD(subnet, SM_MASTERS));
    return found;
}

void switches_find_lost(struct lost_switches *lost, const struct judge *judge)
{
    model_each (device, judge->model, KIND_DEVICE) {
        if (!is_lost(device))
            continue;
        struct lost_switch *found = examine(judge, device);

        vec_push(&lost->all, found);
        guid_table_add(&lost->by_guid, row_uint(device, DEVICE_GUID), 0, found);
    }
}

void switches_free(struct lost_switches *lost)
{
    vec_free_all(&lost->all);
    guid_table_free(&lost->by_guid);
}

/* NULL unless the port is on a lost switch. */
static struct lost_switch *switch_of(const struct lost_switches *lost, const struct row *port)
{
    return port ? guid_table_get(&lost->by_guid, row_uint(port, PORT_GUID), 0) : NULL;
}

bool switches_cover_link(const struct judge *judge, const struct row *port)
{
    const struct lost_switches *lost = judge->lost;

    return lost->all.count && (switch_of(lost, port) || switch_of(lost, port_peer(port)));
}

struct switch_group {
    /* Of struct lost_switch, and of names. */
    struct vec switches, hosts;
    /* The one nearest the spines, of those that are down if any is. */
    const struct lost_switch *head;
    /* Of the links to the rest of the fabric. */
    unsigned links, links_up;
    int64_t since_ms;
};

static void join(struct switch_group *group, struct lost_switch *member)
{
    if (!member->in_group)
        vec_push(&group->switches, member);
    member->in_group = true;
}

/* A switch that stays silent once its neighbour has been routed round has a fault of its own. */
static bool are_separate_faults(const struct lost_switch *one, const struct lost_switch *other)
{
    return (one->has_link_up && other->is_bypassed) || (other->has_link_up && one->is_bypassed);
}

/* `peer` is cabled to the member, and `neighbour` is its switch if that is lost too. */
static void add_neighbour(const struct judge *judge, struct switch_group *group,
                          const struct lost_switch *member, const struct row *peer,
                          struct lost_switch *neighbour)
{
    if (!port_on_switch(peer)) {
        if (row_text(peer, PORT_NODE) && !link_exempt(judge, peer))
            vec_push(&group->hosts, (void *)row_text(peer, PORT_NODE));
    } else if (!neighbour || are_separate_faults(member, neighbour)) {
        group->links++;
    } else {
        join(group, neighbour);
    }
    if (!neighbour && is_up(peer))
        group->links_up++;
    else if (row_is(peer, PORT_STATE, LINK_DOWN) && row_int(peer, PORT_STATE_SINCE) > group->since_ms)
        group->since_ms = row_int(peer, PORT_STATE_SINCE);
}

static bool heads_better(const struct lost_switch *member, const struct lost_switch *head)
{
    if (member->is_down != head->is_down)
        return member->is_down;
    return row_int(member->device, DEVICE_LEVEL) > row_int(head->device, DEVICE_LEVEL);
}

/* Until routes go round a dead switch, those that were reached through it are silent, and not to blame. */
static bool is_only_silent(const struct switch_group *group)
{
    return group->links_up && !group->head->is_down;
}

/* The group grows as it is walked. */
static void gather(const struct judge *judge, struct switch_group *group)
{
    vec_each (const struct lost_switch *, member, &group->switches) {
        if (heads_better(member, group->head))
            group->head = member;
        row_each_child (port, member->device, KIND_PORT) {
            const struct row *peer = port_peer(port);

            if (peer)
                add_neighbour(judge, group, member, peer, switch_of(judge->lost, peer));
        }
    }
}

static const char *describe(const struct judge *judge, const struct switch_group *group)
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

/* The hosts further down, which have lost a part of their paths. */
static void list_affected(const struct switch_group *group, struct vec *affected)
{
    struct guid_table visited = {0};
    struct map cut_off = {0};
    struct vec below = {0};

    vec_each (char *, host, &group->hosts)
        map_put(&cut_off, host, host);
    vec_each (const struct lost_switch *, member, &group->switches)
        switch_hosts_below(member->device, &visited, &below);
    vec_each (char *, host, &below) {
        if (!map_get(&cut_off, host))
            vec_push(affected, host);
    }
    guid_table_free(&visited);
    map_free(&cut_off, NULL);
    vec_free(&below);
}

static void report(const struct judge *judge, const struct switch_group *group)
{
    struct vec affected = {0}, members = {0};
    uint64_t guid = row_uint(group->head->device, DEVICE_GUID);
    bool silent = is_only_silent(group);

    list_affected(group, &affected);
    vec_each (const struct lost_switch *, member, &group->switches) {
        if (group->switches.count > 1)
            members_add(&members,
                        (struct member){judge_printf(judge, P_DEVICE, device_short_name(member->device)),
                                        .guid = row_uint(member->device, DEVICE_GUID)});
    }
    judge_report(
        judge,
        &(struct finding){
            .subject = judge_printf(judge, "switch %s", units_guid(guid).text),
            .severity = SEVERITY_CRITICAL,
            .nodes = &group->hosts,
            .affected = &affected,
            .members = &members,
            .guid = guid,
            .where = judge_printf(judge, P_DEVICE, device_short_name(group->head->device)),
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
    vec_free(&affected);
    vec_free_all(&members);
}

void switches_report(const struct judge *judge, bool links_down)
{
    vec_each (struct lost_switch *, member, &judge->lost->all)
        member->in_group = false;
    vec_each (struct lost_switch *, first, &judge->lost->all) {
        struct switch_group group = {.head = first};

        if (first->in_group || !is_surveyed(first->device))
            continue;
        join(&group, first);
        gather(judge, &group);
        if (links_down != is_only_silent(&group))
            report(judge, &group);
        vec_free(&group.switches);
        vec_free(&group.hosts);
    }
}
