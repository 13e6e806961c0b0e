#include "rules/fabric/missing.h"

#include "base/units.h"
#include "model/sysfs_ports.h"
#include "rules/fabric/like_hosts.h"
#include "rules/fabric/links.h"

enum {
    /* So many like hosts that lack the same cards may have been built so. */
    VARIANT_HOSTS = 3
};

/* A host's ports of one class. Those that are `explained` are not active, and have a finding of their own. */
struct own_ports {
    unsigned present, active, explained;
};

static bool is_explained(const struct row *hca_port)
{
    if (row_is(hca_port, HCA_PORT_STATE, LINK_ACTIVE))
        return false;

    const struct row *port = sysfs_fabric_port(hca_port);

    return port && !row_is(port, PORT_STATE, LINK_ACTIVE);
}

/* Links that were seen up, and whose card has gone since. */
static unsigned count_cardless_links(const struct row *node, bool ethernet)
{
    unsigned count = 0;

    for (const struct row *device = node_first_device(node); device; device = device_next_of_node(device)) {
        row_each_child (port, device, KIND_PORT)
            count += row_is(port, PORT_STATE, LINK_DOWN) && row_int(port, PORT_ETHERNET) == ethernet &&
                     (!port_hca_port(port) || sysfs_fabric_port(port_hca_port(port)) != port);
    }
    return count;
}

static struct own_ports count_own(struct like_hosts *like, const struct row *node, enum port_class which)
{
    struct own_ports own = {0};

    node_each_hca_port (port, node) {
        if (!like_hosts_in_class(like, port, which))
            continue;
        own.present++;
        own.active += row_is(port, HCA_PORT_STATE, LINK_ACTIVE);
        own.explained += is_explained(port);
    }
    return own;
}

static const char *list_missing(const struct judge *judge, struct like_hosts *like, const struct row *node,
                                enum port_class which, unsigned absent)
{
    const char *list = absent ? judge_printf(judge, "%u of their ports %s not here at all", absent,
                                             absent == 1 ? "is" : "are")
                              : NULL;

    node_each_hca_port (port, node) {
        if (row_is(port, HCA_PORT_STATE, LINK_ACTIVE) || is_explained(port) ||
            !like_hosts_in_class(like, port, which))
            continue;

        const struct like_slot *slot = like_hosts_slot(like, port);

        if (slot && 2 * slot->active >= slot->hosts)
            list = judge_printf(judge, "%s%s%s/%u is %s", list ? list : "", list ? ", " : "",
                                row_string(port, HCA_PORT_HCA), (unsigned)row_uint(port, HCA_PORT_NUMBER),
                                row_string(port, HCA_PORT_STATE));
    }
    return list;
}

/* A port that is down is a fault. A card that is not there may never have been, so it takes more to say so.
 */
static enum severity weigh(const struct row *node, enum port_class which, struct own_ports own,
                           struct like_count count)
{
    bool lacks_cards = own.present < count.usual, outnumbered = count.hosts_with_own < count.hosts_with_usual;

    if (!lacks_cards)
        return which != CLASS_ETHERNET ? SEVERITY_CRITICAL : own.active ? SEVERITY_OK : SEVERITY_WARNING;
    if (!outnumbered && count.hosts_with_own > 1)
        return SEVERITY_OK;
    /* No card, no RDMA stack and no scheduler to say what it is for: it may be a login host. */
    if (!row_first_child(node, KIND_HCA) && !row_int(node, NODE_RDMA_LOADED) &&
        !row_text(node, NODE_BATCH_STATE))
        return SEVERITY_WATCH;
    return which != CLASS_ETHERNET && outnumbered && count.hosts_with_own < VARIANT_HOSTS ? SEVERITY_CRITICAL
                                                                                          : SEVERITY_WARNING;
}

/* NULL if the host has what it should. Otherwise for the caller to free. */
static struct finding *judge_class(const struct judge *judge, struct like_hosts *like, const struct row *node,
                                   enum port_class which)
{
    struct own_ports own = count_own(like, node, which);
    struct like_count count = like_hosts_count(like, node, which, own.active);

    if (own.active >= count.usual ||
        own.active + own.explained + count_cardless_links(node, which != CLASS_INFINIBAND) >= count.usual ||
        !weigh(node, which, own, count))
        return NULL;

    struct finding *finding = mem_new(1, sizeof *finding);
    unsigned absent = own.present < count.usual ? count.usual - own.present : 0;
    const char *name = row_text(node, NODE_NAME);

    *finding = (struct finding){
        .subject = judge_printf(judge, "host %s%s", name, which == CLASS_ETHERNET ? " Ethernet" : ""),
        .severity = weigh(node, which, own, count),
        .node = name,
        .message =
            judge_printf(judge, "active %s ports: %u, where identical hosts have %u",
                         which == CLASS_INFINIBAND ? "InfiniBand" : "Ethernet", own.active, count.usual),
        .seen = list_missing(judge, like, node, which, absent),
        .expected = judge_printf(judge, "%u active", count.usual),
        .next_step =
            absent ? "A card is missing. Drain the node, look for the card with lspci, and reseat it. If "
                     "the host was built so, exclude it under [rule link-down]."
            : which == CLASS_ETHERNET
                ? "None of its Ethernet links is up. Check that cable and its switch port."
                : "Jobs here lack a rail. Drain the node, then check that cable and its switch port.",
    };
    return finding;
}

static void report_hosts(const struct judge *judge, const struct vec *findings, enum severity severity)
{
    struct vec hosts = {0}, members = {0};

    vec_each (const struct finding *, finding, findings) {
        if (findings->count <= FOLD_ABOVE) {
            judge_report(judge, finding);
            continue;
        }
        vec_push(&hosts, (void *)finding->node);
        members_add(&members,
                    (struct member){.where = judge_printf(judge, P_HOST ": %s", finding->node,
                                                          finding->seen ? finding->seen : finding->message)});
    }
    if (hosts.count)
        judge_report(
            judge,
            &(struct finding){
                .subject = judge_printf(judge, "hosts %s", schema_choice_name(FINDING_SEVERITY, severity)),
                .severity = severity,
                .nodes = &hosts,
                .members = &members,
                .message = judge_printf(judge, "%zu hosts have fewer active ports than identical hosts",
                                        hosts.count),
                .next_step = "So many at once points to a switch. If they were built so, exclude them "
                             "under [rule link-down].",
            });
    vec_free(&hosts);
    vec_free_all(&members);
}

void missing_judge_hosts(const struct judge *judge)
{
    struct like_hosts like = {.model = judge->model};
    struct vec findings[SEVERITY_CRITICAL + 1] = {0};

    model_each (node, judge->model, KIND_NODE) {
        const char *name = row_text(node, NODE_NAME);
        struct finding *finding = NULL;

        if (!like_hosts_can_judge(node)) {
            if (row_state(node, NODE_AGENT) == VALUE_STALE || row_first_child(node, KIND_HCA))
                judge_keep(judge, judge_printf(judge, "host %s", name));
            continue;
        }
        if (node_planned_absence(node) || !judge_covers(judge, name))
            continue;
        for (enum port_class which = 0; which < like_hosts_classes(&like) && !finding; which++)
            finding = judge_class(judge, &like, node, which);
        if (finding)
            vec_push(&findings[finding->severity], finding);
    }
    for (enum severity severity = SEVERITY_WATCH; severity <= SEVERITY_CRITICAL; severity++) {
        report_hosts(judge, &findings[severity], severity);
        vec_free_all(&findings[severity]);
    }
    like_hosts_free(&like);
}

static void report_lost_link(const struct judge *judge, const struct row *link)
{
    static const char *const advice[] = {
        [FATE_DOWN] = "Check its cable and its switch port.",
        [FATE_GONE] = "Look for the card with lspci and in dmesg, and reseat it.",
        [FATE_SLOWER] = "Check the cable's rating, then reseat or swap it.",
    };
    enum link_fate fate = (enum link_fate)row_int(link, LOST_LINK_FATE);
    const char *node = row_text(link, LOST_LINK_NODE), *hca = row_text(link, LOST_LINK_HCA),
               *address = row_text(link, LOST_LINK_PCI_ADDRESS);
    unsigned number = (unsigned)row_uint(link, LOST_LINK_PORT);
    const char *name = number == 1 ? hca : judge_printf(judge, "%s/%u", hca, number);
    bool was_up = row_known(link, LOST_LINK_GOOD_TIME);
    double gbps = 0, best_gbps = 0;

    row_real(link, LOST_LINK_GBPS, &gbps);
    row_real(link, LOST_LINK_BEST_GBPS, &best_gbps);
    judge_report(
        judge,
        &(struct finding){
            .subject = judge_printf(judge, "%s/%u", units_guid(row_uint(link, LOST_LINK_GUID)).text, number),
            .severity = fate == FATE_SLOWER || !was_up ? SEVERITY_WARNING : SEVERITY_CRITICAL,
            .node = node,
            .where = judge_printf(judge, P_HOST " %s", node, name),
            .message = fate == FATE_DOWN ? "the link is down"
                       : fate == FATE_SLOWER
                           ? judge_printf(judge, "link is %.0f Gb/s; it was %.0f", gbps, best_gbps)
                       : address ? judge_printf(judge, "the card at %s has gone", address)
                                 : "the card has gone",
            .seen = was_up ? judge_printf(judge, "it was well at %s",
                                          units_time(row_int(link, LOST_LINK_GOOD_TIME)).text)
                           : "it was there before, with no link",
            .next_step = judge_printf(judge, "%s If that is on purpose, run 'fabtop check --forget %s'.",
                                      advice[fate], name),
        });
}

void missing_judge_lost_links(const struct judge *judge, bool slower)
{
    model_each (link, judge->model, KIND_LOST_LINK) {
        if (row_is(link, LOST_LINK_FATE, FATE_SLOWER) == slower)
            report_lost_link(judge, link);
    }
}
