/* roce-errors: timeouts, loss and pauses on RoCE ports. ECN marks and CNPs are congestion control at work,
 * and never a fault. */
#include "rules/node/node.h"

#include "base/units.h"

/* Of the packets, on a fabric that should lose none. */
static const double TOLERATED_LOSS = 1e-5;

static const struct sign_spec {
    enum severity severity;
    /* It counts above this much a second. Zero is any gain. */
    double rate;
    /* It is a finding only once it has lasted. */
    bool must_last;
    const char *noun, *next_step;
} SIGNS[SIGN_COUNT] = {
    [SIGN_TIMEOUTS] =
        {SEVERITY_WARNING, 1, true, "packets were never acknowledged",
         "Packets are lost, or a path or a peer is dead. Look at the job's other nodes and the switches."},
    [SIGN_LOSS] = {SEVERITY_WARNING, 1, true, "packets were lost or reordered",
                   "Check PFC and the buffers on every switch of the path. A fabric that is lossy on purpose "
                   "has these."},
    [SIGN_DAMAGE] = {SEVERITY_WARNING, 0, false, "packets were damaged on their way",
                     "The damage passed the Ethernet checksum, so look at the switches and the sender."},
    [SIGN_IGNORED_CNP] = {SEVERITY_WATCH, 0, false, "congestion notices were ignored",
                          "Congestion control is off on this port. Turn it on, as on its peers."},
    [SIGN_STORM_WARNING] =
        {SEVERITY_WARNING, 0, false, "pause storms began",
         "The host is too slow to take its packets. Check the card's PCIe link and its driver."},
    [SIGN_STORM] =
        {SEVERITY_CRITICAL, 0, false, "pause storms were cut off",
         "This card can stall the whole fabric. Drain the node, and check its PCIe link and firmware."},
    [SIGN_PAUSED] = {SEVERITY_WATCH, 1e5, false, "the switch pauses it",
                     "Congestion further on holds this port back. Look for a port that pauses its switch."},
    [SIGN_PAUSING] =
        {SEVERITY_WARNING, 1e5, false, "it pauses the switch",
         "This host is the slow one. Check the card's PCIe link and the memory that it writes to."},
    [SIGN_DROPS] = {SEVERITY_WARNING, 0, false, "packets were dropped on a lossless priority",
                    "PFC is not working. Compare the priorities and the headroom with the switch's."},
    [SIGN_OVERSIZE] = {SEVERITY_WATCH, 0, false, "packets were too long", "The other end has a larger MTU."},
    [SIGN_MODULE] = {SEVERITY_WARNING, 0, false, "transceiver faults were counted",
                     "Check its temperature, and reseat or swap it."},
};

static enum severity weigh(const struct row *row, const struct sign_spec *sign, double seconds)
{
    double gain = (double)known_int(row, ROCE_GAIN);
    if (gain <= sign->rate * seconds || (sign->must_last && gain < 10))
        return SEVERITY_OK;
    if (sign != &SIGNS[SIGN_LOSS])
        return sign->severity;
    if (!row_known(row, ROCE_PACKETS))
        return SEVERITY_WATCH;
    return gain > TOLERATED_LOSS * (double)row_int(row, ROCE_PACKETS) ? sign->severity : SEVERITY_OK;
}

static void judge_sign(struct finding_kinds *kinds, const struct judge *judge, const struct row *row)
{
    const struct sign_spec *sign = &SIGNS[row_uint(row, ROCE_SIGN) % SIGN_COUNT];
    double seconds = (double)row_int(row, ROCE_SPAN) / 1000, wait = judge->config->roce_after - seconds;
    const char *node = row_text(row, ROCE_NODE), *hca = row_string(row, ROCE_HCA);
    uint64_t gain = row_uint(row, ROCE_GAIN);
    enum severity severity = seconds > 0 ? weigh(row, sign, seconds) : SEVERITY_OK;
    if (!severity)
        return;
    bool pauses = sign == &SIGNS[SIGN_PAUSED] || sign == &SIGNS[SIGN_PAUSING];
    finding_kinds_add(
        kinds, judge, row_string(row, ROCE_SIGN),
        &(struct finding){
            .subject = judge_printf(judge, "%s/%s", node, row_text(row, ROCE_KEY)),
            .severity = severity,
            .node = node,
            .where = judge_printf(judge, P_HOST " %s", node, hca),
            .message = pauses ? judge_printf(judge, "%s %.0f%% of the time", sign->noun,
                                             (double)gain / seconds / 1e4)
                              : judge_printf(judge, "%s: %s in %s", sign->noun, units_count(gain).text,
                                             units_age(seconds).text),
            .seen = judge_printf(judge, "%s/%lld counts them", hca, (long long)row_int(row, ROCE_PORT)),
            .expected = pauses            ? "under 10%"
                        : sign->must_last ? "under one a second"
                                          : "none",
            .next_step = sign->next_step,
            .after_seconds = sign->must_last && wait > 0 ? wait : 0});
}

static void judge_roce(const struct judge *judge)
{
    struct finding_kinds kinds = {0};
    model_each (row, judge->model, KIND_ROCE)
        judge_sign(&kinds, judge, row);
    finding_kinds_report(&kinds, judge);
}

const struct rule roce_errors_rule = {
    .name = "roce-errors",
    .help = "A RoCE port has timeouts, lost packets or pause storms",
    .linger_seconds = NODE_LINGER_SECONDS,
    .evaluate = judge_roce,
};
