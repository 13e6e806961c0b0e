/* Links that were up, and are down. */
#include "rules/fabric/links.h"

#include "base/map.h"
#include "base/text.h"
#include "rules/fabric/missing.h"
#include "rules/fabric/switches.h"

extern const struct rule link_down_rule;

enum {
    /* More of one host's links than this are one finding. */
    HOST_FOLD_ABOVE = 2
};

/* Links that are down for a like reason fold together. */
enum loss {
    LOSS_HOST,
    LOSS_HOST_OUT_OF_SERVICE,
    LOSS_HOST_DISABLED,
    LOSS_ROUTER,
    LOSS_TRUNK,
    LOSS_TRUNK_DISABLED,
    LOSS_INTERNAL,
    LOSS_COUNT
};

#define FORGET "If it was removed on purpose, forget the link."
#define ENABLE "Enable the port once the reason has been dealt with."

static const struct {
    enum severity severity;
    /* Part of the folded finding's subject, and the end of its message. */
    const char *name, *many;
    const char *next_step, *next_step_for_many;
} losses[LOSS_COUNT] = {
    [LOSS_HOST] =
        {SEVERITY_CRITICAL, "hosts", "to hosts are down",
         "Check that the host is up, then its cable. " FORGET,
         "So many at once points to power. Check the hosts' racks, and take them out of service meanwhile."},
    [LOSS_HOST_OUT_OF_SERVICE] = {SEVERITY_WATCH, "out of service",
                                  "are down, to hosts that are out of service",
                                  "The host is out of service. Mend the link before you resume it. " FORGET,
                                  "Mend the links before you resume the hosts."},
    [LOSS_HOST_DISABLED] = {SEVERITY_WARNING, "hosts disabled", "to hosts are disabled", ENABLE, ENABLE},
    [LOSS_ROUTER] = {SEVERITY_CRITICAL, "routers", "to routers are down",
                     "Other subnets may be out of reach. Check the router, then its cable. " FORGET,
                     "Other subnets may be out of reach. Check the routers."},
    [LOSS_TRUNK] =
        {SEVERITY_WARNING, "switches", "between switches are down",
         "Traffic goes round it, with less bandwidth. Check the cable. " FORGET,
         "Traffic goes round them, with less bandwidth. Look for what their cables have in common."},
    [LOSS_TRUNK_DISABLED] = {SEVERITY_WATCH, "switches disabled", "between switches are disabled", ENABLE,
                             ENABLE},
    [LOSS_INTERNAL] =
        {SEVERITY_WATCH, "internal", "to aggregation nodes are down",
         "There is no cable: it leads to the switch's own SHARP aggregation node. If SHARP was turned "
         "off, forget the link.",
         "There are no cables: they are inside the switches. If SHARP was turned off, forget the links."},
};

/* A switch port whose cable went elsewhere, or an HCA that gave way to another of its host, lacks nothing. */
static bool was_replaced(const struct row *port)
{
    const struct row *former = port_last_peer(port);

    if (!former || port_peer(port))
        return false;
    return port_on_switch(port) ||
           (row_text(port, PORT_NODE) && text_equal(row_text(port, PORT_NODE), port_link_host(former)));
}

static const struct row *disabled_end(const struct row *port)
{
    const struct row *peer = port_peer(port);

    return row_is(port, PORT_PHYSICAL, PHYSICAL_DISABLED)   ? port
           : row_is(peer, PORT_PHYSICAL, PHYSICAL_DISABLED) ? peer
                                                            : NULL;
}

/* `port` speaks for the link. */
static enum loss loss_of(const struct judge *judge, const struct row *port)
{
    const struct row *node = model_node(judge->model, port_link_host(port));

    if (port_is_internal(port))
        return LOSS_INTERNAL;
    if (port_on_switch(port))
        return disabled_end(port) ? LOSS_TRUNK_DISABLED : LOSS_TRUNK;
    if (disabled_end(port))
        return LOSS_HOST_DISABLED;
    if (row_is(row_parent(port), DEVICE_TYPE, DEVICE_IS_ROUTER))
        return LOSS_ROUTER;
    return row_is(node, NODE_BATCH_STATE, BATCH_DRAINED) || row_is(node, NODE_BATCH_STATE, BATCH_DOWN)
               ? LOSS_HOST_OUT_OF_SERVICE
               : LOSS_HOST;
}

static void report_one(const struct judge *judge, const struct row *port, enum loss loss)
{
    const struct row *disabled = disabled_end(port);

    link_report_cable(judge, port,
                      (struct finding){
                          .subject = port_subject(judge, port, ""),
                          .severity = losses[loss].severity,
                          .message = disabled ? "the link is disabled" : "the link is down",
                          .seen = disabled
                                      ? judge_printf(judge, "%s was turned off", port_label(judge, disabled))
                                  : port_peer(port) || !port_last_peer(port)
                                      ? "it was up before"
                                      : "another device is now cabled to its switch port",
                          .expected = "active",
                          .next_step = losses[loss].next_step,
                          .since_ms = row_int(port, PORT_STATE_SINCE),
                      });
}

/* `host` is NULL unless they are all one host's. */
static void report_many(const struct judge *judge, const struct vec *ports, enum loss loss, const char *host)
{
    struct finding finding = {
        .subject = judge_printf(judge, "links %s %s", losses[loss].name, host ? host : ""),
        .severity = losses[loss].severity,
        .where = host ? judge_printf(judge, P_HOST, host) : NULL,
        .message = host ? judge_printf(judge, "%zu of its links are %s", ports->count,
                                       loss == LOSS_HOST_DISABLED ? "disabled" : "down")
                        : judge_printf(judge, "%zu links %s", ports->count, losses[loss].many),
        .seen = "they were up before",
        .expected = "active",
        .next_step = host && loss == LOSS_HOST
                         ? "Check that the host is up. If it is, check its cards and cables."
                         : losses[loss].next_step_for_many,
    };

    vec_each (const struct row *, port, ports) {
        if (!finding.since_ms || row_int(port, PORT_STATE_SINCE) < finding.since_ms)
            finding.since_ms = row_int(port, PORT_STATE_SINCE);
    }
    link_report_many(judge, ports, finding);
}

static void report_loss(const struct judge *judge, const struct vec *ports, enum loss loss)
{
    struct map by_host = {0};

    vec_each (struct row *, port, ports)
        vec_push(map_list(&by_host, port_link_host(port) ? port_link_host(port) : ""), port);
    if (ports->count > FOLD_ABOVE && (by_host.count > 1 || map_get(&by_host, ""))) {
        report_many(judge, ports, loss, NULL);
    } else {
        map_each (entry, &by_host) {
            const struct vec *own = entry->value;

            if (*entry->key && own->count > HOST_FOLD_ABOVE) {
                report_many(judge, own, loss, entry->key);
                continue;
            }
            vec_each (const struct row *, port, own)
                report_one(judge, port, loss);
        }
    }
    map_free_lists(&by_host);
}

static void judge_links(const struct judge *judge)
{
    struct vec lost[LOSS_COUNT] = {0};
    bool unsure = false;

    switches_report(judge, true);
    keep_unsurveyed(judge, &link_down_rule, "switch ");
    model_each (port, judge->model, KIND_PORT) {
        if (row_int(port, PORT_STATE) != LINK_DOWN || !link_speaks(port))
            continue;

        bool swept = row_is(port, PORT_ORIGIN, ORIGIN_SWEEP);

        if (!row_known(port, PORT_STATE) || (swept && !is_surveyed(port))) {
            judge_keep(judge, port_subject(judge, port, ""));
            unsure |= swept && !is_surveyed(port);
        } else if (!switches_cover_link(judge, port) && !was_replaced(port) && !link_exempt(judge, port)) {
            vec_push(&lost[loss_of(judge, port)], port);
        }
    }
    if (unsure)
        keep_unsurveyed(judge, &link_down_rule, "links ");
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
        report_loss(judge, &lost[loss], loss);
        vec_free(&lost[loss]);
    }
}

static void evaluate_down(const struct judge *judge)
{
    judge_links(judge);
    missing_judge_hosts(judge);
    missing_judge_lost_links(judge, false);
}

const struct rule link_down_rule = {
    .name = "link-down",
    .help = "A link, card or switch that was up and is down, or a host with fewer active ports than its like",
    .linger_seconds = 2,
    .of_fabric = true,
    .evaluate = evaluate_down,
};
