/* Links that run below the rate that they should. What a port supports proves nothing, since the other end or
 * the cable may rightly allow less. */
#include "rules/fabric/links.h"

#include "model/sysfs_ports.h"
#include "rules/fabric/like_hosts.h"
#include "rules/fabric/missing.h"

#include <math.h>

struct rate {
    unsigned width, speed;
};

typedef unsigned rate_tally[WIDTH_12X + 1][SPEED_XDR + 1];

static double gbps(struct rate rate)
{
    return link_data_gbps(rate.width, rate.speed);
}

static struct rate rate_of(const struct row *port)
{
    return (struct rate){(unsigned)row_uint(port, PORT_WIDTH), (unsigned)row_uint(port, PORT_SPEED)};
}

static struct rate hca_rate_of(const struct row *hca_port)
{
    return (struct rate){(unsigned)row_uint(hca_port, HCA_PORT_WIDTH),
                         (unsigned)row_uint(hca_port, HCA_PORT_SPEED)};
}

static const char *rate_label(const struct judge *judge, struct rate rate)
{
    return judge_printf(judge, "%s %s", schema_choice_name(PORT_WIDTH, rate.width),
                        schema_choice_name(PORT_SPEED, rate.speed));
}

/* The most common; a tie goes to the faster. Returns how many have it. */
static unsigned usual_rate(const unsigned *tally, struct rate *usual)
{
    unsigned most = 0;

    *usual = (struct rate){0};
    for (unsigned i = 0; i < sizeof(rate_tally) / sizeof *tally; i++) {
        struct rate rate = {i / (SPEED_XDR + 1), i % (SPEED_XDR + 1)};

        if (tally[i] && (tally[i] > most || (tally[i] == most && gbps(rate) > gbps(*usual)))) {
            most = tally[i];
            *usual = rate;
        }
    }
    return most;
}

/* The best in both ends' masks, and no less than what is active. */
static unsigned best_shared(const struct row *port, enum field mask, unsigned active)
{
    uint64_t shared = row_uint(port, mask) & row_uint(port_peer(port), mask) & 0xffff;
    unsigned best = shared ? (unsigned)(63 - __builtin_clzll(shared)) : 0;

    return best > active ? best : active;
}

/* The end, if any, whose settings hold the link below the rate. */
static const struct row *pinned_end(const struct row *port, double wanted_gbps)
{
    const struct row *ends[] = {port, port_peer(port)};

    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        struct rate enabled = {(unsigned)row_uint(ends[i], PORT_WIDTH_ENABLED),
                               (unsigned)row_uint(ends[i], PORT_SPEED_ENABLED)};
        struct rate supported = {(unsigned)row_uint(ends[i], PORT_WIDTH_SUPPORTED),
                                 (unsigned)row_uint(ends[i], PORT_SPEED_SUPPORTED)};

        if (row_known(ends[i], PORT_WIDTH_ENABLED) && row_known(ends[i], PORT_SPEED_ENABLED) &&
            gbps(enabled) < wanted_gbps && gbps(supported) >= wanted_gbps)
            return ends[i];
    }
    return NULL;
}

static void report(const struct judge *judge, const struct row *port, enum severity severity,
                   double wanted_gbps, const char *reason)
{
    const struct row *pinned = pinned_end(port, wanted_gbps);

    link_report_cable(
        judge, port,
        (struct finding){
            .subject = port_subject(judge, port, ""),
            .severity = severity,
            .message = judge_printf(judge, "link is %s; %s", rate_label(judge, rate_of(port)), reason),
            .seen = judge_printf(judge, "%.0f Gb/s", port_data_gbps(port)),
            .expected = judge_printf(judge, "%.0f Gb/s", wanted_gbps),
            .next_step =
                pinned ? judge_printf(judge,
                                      "Not the cable: %s has no more than %s %s enabled. Enable more, and "
                                      "reset the port.",
                                      port_label(judge, pinned), row_string(pinned, PORT_WIDTH_ENABLED),
                                      row_string(pinned, PORT_SPEED_ENABLED))
                : severity == SEVERITY_WATCH
                    ? "It may be an older device or cable. If not, reset the port to retrain the link."
                    : "Reset the port to retrain the link. If it stays slow, check the cable's rating, "
                      "then reseat or swap it.",
        });
}

struct context {
    const struct judge *judge;
    struct like_hosts *like;
    /* From the config. */
    double host_gbps, switch_gbps;
    /* No port that is this fast can be below its like. */
    double fastest_hca_gbps;
};

static bool below_like_hosts(const struct context *context, const struct row *hca_port, double own_gbps,
                             struct rate *usual)
{
    const struct like_slot *slot = hca_port ? like_hosts_slot(context->like, hca_port) : NULL;

    /* An Ethernet port that carries no jobs may be on any kind of switch. */
    if (slot && hca_port_layer(hca_port) == LAYER_ETHERNET &&
        !like_hosts_in_class(context->like, hca_port, CLASS_ROCE))
        return false;
    return slot && usual_rate(&slot->rates[0][0], usual) && own_gbps < gbps(*usual);
}

/* Of the links of the same kind, to hosts or to switches, on the switch at the other end. */
static bool below_neighbours(const struct row *port, struct rate *usual)
{
    const struct row *upper = port_peer(port);
    rate_tally tally = {0};

    if (!port_on_switch(upper))
        return false;
    row_each_child (neighbour, row_parent(upper), KIND_PORT) {
        const struct row *peer = port_peer(neighbour);

        if (peer && !port_is_internal(peer) && port_on_switch(peer) == port_on_switch(port) &&
            port_data_gbps(neighbour) > 0)
            tally[rate_of(neighbour).width][rate_of(neighbour).speed]++;
    }
    return usual_rate(&tally[0][0], usual) >= 2 && port_data_gbps(port) < gbps(*usual);
}

/* The configured rates are those of the subnet that is swept. Another, such as for storage, has its own. */
static bool is_on_configured_fabric(const struct judge *judge, const struct row *port)
{
    return port_is_infiniband(port) &&
           (row_is(port, PORT_ORIGIN, ORIGIN_SWEEP) || !sysfs_has_sweep(judge->model));
}

/* `port` speaks for the link. */
static void judge_link(const struct context *context, const struct row *port)
{
    const struct judge *judge = context->judge;
    struct rate rate = rate_of(port), usual;
    struct rate enabled = {best_shared(port, PORT_WIDTH_MASK, rate.width),
                           best_shared(port, PORT_SPEED_MASK, rate.speed)};
    double configured = port_on_switch(port) ? context->switch_gbps : context->host_gbps;

    if (gbps(rate) < gbps(enabled))
        report(judge, port, SEVERITY_WARNING, gbps(enabled),
               judge_printf(judge, "both ends allow %s", rate_label(judge, enabled)));
    else if (port_is_internal(port))
        return;
    else if (gbps(rate) < configured && is_on_configured_fabric(judge, port))
        report(judge, port, SEVERITY_WARNING, configured,
               judge_printf(judge, "the config expects %s",
                            port_on_switch(port) ? judge->config->switch_link_rate
                                                 : judge->config->host_link_rate));
    else if (below_like_hosts(context, port_hca_port(port), gbps(rate), &usual))
        report(judge, port, SEVERITY_WARNING, gbps(usual),
               judge_printf(judge, "identical hosts have %s", rate_label(judge, usual)));
    else if (below_neighbours(port, &usual))
        report(judge, port, SEVERITY_WATCH, gbps(usual),
               judge_printf(judge, "its neighbours on the switch have %s", rate_label(judge, usual)));
}

/* Whether judge_link could find anything, told without looking up the other end: most links are fine. */
static bool may_be_slow(const struct context *context, const struct row *port, double fastest_gbps)
{
    struct rate rate = rate_of(port), usual;

    if (gbps(rate) < fmax(fastest_gbps, fmax(context->host_gbps, context->switch_gbps)))
        return true;
    if (row_uint(port, PORT_WIDTH_MASK) >> rate.width > 1 ||
        row_uint(port, PORT_SPEED_MASK) >> rate.speed > 1)
        return true;
    return gbps(rate) < context->fastest_hca_gbps &&
           below_like_hosts(context, port_hca_port(port), gbps(rate), &usual);
}

static void judge_device(const struct context *context, const struct row *device)
{
    double fastest_gbps = 0;

    row_each_child (port, device, KIND_PORT)
        fastest_gbps = fmax(fastest_gbps, port_data_gbps(port));
    row_each_child (port, device, KIND_PORT) {
        if (row_state(port, PORT_WIDTH) == VALUE_STALE)
            judge_keep(context->judge, port_subject(context->judge, port, ""));
        if (port_data_gbps(port) <= 0 || !may_be_slow(context, port, fastest_gbps))
            continue;

        const struct row *lower = link_speaks(port) ? port : port_peer(port);

        if (port_data_gbps(lower) > 0)
            judge_link(context, lower);
    }
}

/* For a rail whose counters nobody reads, as under the sh agent. */
static void judge_unswept(const struct context *context, const struct row *hca_port)
{
    const struct judge *judge = context->judge;
    const char *node = row_text(hca_port, HCA_PORT_NODE), *hca = row_text(hca_port, HCA_PORT_HCA);
    struct rate rate = hca_rate_of(hca_port), usual;

    if (gbps(rate) >= context->fastest_hca_gbps || !row_is(hca_port, HCA_PORT_STATE, LINK_ACTIVE) ||
        !row_known(hca_port, HCA_PORT_WIDTH) || !row_known(hca_port, HCA_PORT_SPEED) ||
        sysfs_fabric_port(hca_port) || !below_like_hosts(context, hca_port, gbps(rate), &usual) ||
        node_planned_absence(model_node(judge->model, node)))
        return;
    judge_report(judge, &(struct finding){
                            .subject = judge_printf(judge, "host %s %s/%u", node, hca,
                                                    (unsigned)row_uint(hca_port, HCA_PORT_NUMBER)),
                            .severity = SEVERITY_WARNING,
                            .node = node,
                            .where = judge_printf(judge, P_HOST " %s", node, hca),
                            .message = judge_printf(judge, "link is %s; identical hosts have %s",
                                                    rate_label(judge, rate), rate_label(judge, usual)),
                            .seen = judge_printf(judge, "%.0f Gb/s", gbps(rate)),
                            .expected = judge_printf(judge, "%.0f Gb/s", gbps(usual)),
                            .next_step = "Check the cable's rating, then reseat or swap it.",
                        });
}

static void evaluate(const struct judge *judge)
{
    struct like_hosts like = {.model = judge->model};
    struct context context = {.judge = judge,
                              .like = &like,
                              .host_gbps = link_rate_gbps(judge->config->host_link_rate),
                              .switch_gbps = link_rate_gbps(judge->config->switch_link_rate)};

    model_each (hca_port, judge->model, KIND_HCA_PORT)
        context.fastest_hca_gbps = fmax(context.fastest_hca_gbps, gbps(hca_rate_of(hca_port)));
    model_each (device, judge->model, KIND_DEVICE)
        judge_device(&context, device);
    model_each (hca_port, judge->model, KIND_HCA_PORT)
        judge_unswept(&context, hca_port);
    like_hosts_free(&like);
    missing_judge_lost_links(judge, true);
}

const struct rule link_degraded_rule = {
    .name = "link-degraded",
    .help = "A link that is narrower or slower than it should be",
    .linger_seconds = 2,
    .of_fabric = true,
    .evaluate = evaluate,
};
