#include "programs/agent/collect/roce.h"

#include "base/text.h"
#include "base/words.h"
#include "programs/agent/collect/ethtool.h"
#include "programs/agent/collect/gains.h"
#include "programs/agent/collect/hcas.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PRIORITIES = 8,
    RATE_INTERVALS = 5,
    PAUSE_INTERVALS = 30,
    HOUR_SECONDS = 3600,
    PORT_LIMIT = 40,
};

/* What a statistic adds to: a sign, or one of these. */
enum {
    SUM_SYMBOLS = SIGN_COUNT,
    SUM_CRC,
    SUM_DOWNS,
    SUM_COUNT
};

/* The names are mlx5's, but for rx_crc_errors, which most other drivers have. */
static const struct {
    const char *pattern;
    unsigned sum;
} STATISTICS[] = {
    {"rx_pcs_symbol_err_phy", SUM_SYMBOLS},
    {"rx_symbol_err_phy", SUM_SYMBOLS},
    {"rx_crc_errors_phy", SUM_CRC},
    {"rx_crc_errors", SUM_CRC},
    {"link_down_events_phy", SUM_DOWNS},
    {"tx_pause_storm_warning_events", SIGN_STORM_WARNING},
    {"tx_pause_storm_error_events", SIGN_STORM},
    {"rx_prio?_pause_duration", SIGN_PAUSED},
    {"rx_global_pause_duration", SIGN_PAUSED},
    {"tx_prio?_pause_duration", SIGN_PAUSING},
    {"tx_global_pause_duration", SIGN_PAUSING},
    {"rx_prio?_discards", SIGN_DROPS},
    {"rx_prio?_buf_discard", SIGN_DROPS},
    {"rx_oversize_pkts_phy", SIGN_OVERSIZE},
    {"module_high_temp", SIGN_MODULE},
    {"module_bus_stuck", SIGN_MODULE},
    {"module_bad_shorted", SIGN_MODULE},
};

/* One interface's statistics. Each is -1 if it has none. */
struct interface_sums {
    int64_t sums[SUM_COUNT], drops[PRIORITIES];
    /* A bit for each priority that has pause counters, which is to say PFC. */
    unsigned lossless;
};

struct roce_port {
    char *hca;
    int64_t number, physical[SUM_COUNT - SIGN_COUNT];
    struct recent_gain signs[SIGN_COUNT], packets;
    bool has_statistics, seen;
};

static void free_port(void *value)
{
    free(((struct roce_port *)value)->hca);
    free(value);
}

void roce_resend(struct roce *roce)
{
    report_free(&roce->report);
    report_free(&roce->gap_report);
}

void roce_free(struct roce *roce)
{
    map_free(&roce->ports, free_port);
    map_free(&roce->gains, free);
    roce_resend(roce);
}

static struct roce_port *find_port(struct roce *roce, const char *hca, int64_t number)
{
    char *key = mem_printf("%s/%lld", hca, (long long)number);
    struct roce_port *port = map_get(&roce->ports, key);
    if (!port && roce->ports.count < PORT_LIMIT) {
        map_put(&roce->ports, key, port = mem_new(1, sizeof(*port)));
        *port = (struct roce_port){mem_strdup(hca), number, .physical = {-1, -1, -1}};
    }
    free(key);
    return port;
}

static struct recent_gain take_gain(struct roce *roce, struct collect_context *context,
                                    const struct roce_port *port, unsigned sum, int64_t value,
                                    double window_seconds)
{
    char key[96];
    snprintf(key, sizeof(key), "%s/%lld %u", port->hca, (long long)port->number, sum);
    return gains_take(&roce->gains, context, key, value, window_seconds);
}

static void add(int64_t *sum, int64_t value)
{
    if (value >= 0)
        *sum = (*sum > 0 ? *sum : 0) + value % (INT64_C(1) << 52);
}

/* Two counters of one thing, and the pauses of two priorities, overlap. */
static void take_statistic(void *context, const char *name, int64_t value)
{
    struct interface_sums *own = context;
    /* Nearly all are of queues, such as rx12_packets. */
    if (strlen(name) < 8 || (name[2] != '_' && name[1] == 'x') || *name == 'c')
        return;
    for (size_t i = 0; i < COUNT_OF(STATISTICS); i++) {
        unsigned sum = STATISTICS[i].sum, priority = (unsigned)name[strlen("rx_prio")] % PRIORITIES;
        int64_t *slot = sum == SIGN_DROPS ? &own->drops[priority] : &own->sums[sum];
        if (fnmatch(STATISTICS[i].pattern, name, 0) != 0)
            continue;
        if (sum == SIGN_PAUSED && text_starts_with(name, "rx_prio"))
            own->lossless |= 1U << priority;
        if (sum == SIGN_MODULE)
            add(slot, value);
        else if (value > *slot)
            *slot = value;
    }
}

static bool add_interface(struct tree *tree, const char *name, int64_t *sums)
{
    struct interface_sums own;
    memset(&own, -1, sizeof(own));
    own.lossless = 0;
    bool read = ethtool_read(tree, name, take_statistic, &own);
    if (own.sums[SUM_DOWNS] < 0)
        own.sums[SUM_DOWNS] = tree_number(tree, "sys/class/net/%s/carrier_down_count", name);
    for (unsigned priority = 0; priority < PRIORITIES; priority++)
        if (own.lossless >> priority & 1)
            add(&own.sums[SIGN_DROPS], own.drops[priority]);
    for (size_t i = 0; i < SUM_COUNT; i++)
        add(&sums[i], own.sums[i]);
    return read;
}

/* Those of a bond are its members. */
static void list_interfaces(struct tree *tree, const struct roce_port *port, struct vec *names)
{
    char *name = mem_strdup(
        tree_value(tree, HCA_FOLDER "/%s/ports/%lld/gid_attrs/ndevs/0", port->hca, (long long)port->number));
    if (!name && tree_list(tree, names, HCA_FOLDER "/%s/device/net", port->hca) && names->count)
        name = mem_strdup(names->items[(uint64_t)(port->number - 1) < names->count ? port->number - 1 : 0]);
    vec_free_all(names);
    char *members = name ? tree_value(tree, "sys/class/net/%s/bonding/slaves", name) : NULL;
    if (name && !members && strstr(port->hca, "bond"))
        members = tree_value(tree, "sys/class/net/%s/master/bonding/slaves", name);
    for (const char *member; (member = strsep(&members, " "));)
        vec_push_copy(names, member);
    if (name && !names->count)
        vec_push_copy(names, name);
    free(name);
}

void roce_survey(struct roce *roce, struct collect_context *context, const char *hca, int64_t number)
{
    struct roce_port *port = find_port(roce, hca, number);
    struct tree *tree = &context->tree;
    struct vec names = {0};
    int64_t sums[SUM_COUNT];
    if (!port)
        return;
    memset(sums, -1, sizeof(sums));
    list_interfaces(tree, port, &names);
    port->has_statistics = false;
    vec_each (const char *, name, &names)
        port->has_statistics |= add_interface(tree, name, sums);
    vec_free_all(&names);
    memcpy(port->physical, sums + SIGN_COUNT, sizeof(port->physical));
    sums[SIGN_DAMAGE] = tree_number(tree, HCA_FOLDER "/%s/ports/%lld/hw_counters/rx_icrc_encapsulated", hca,
                                    (long long)number);
    sums[SIGN_IGNORED_CNP] =
        tree_number(tree, HCA_FOLDER "/%s/ports/%lld/hw_counters/rp_cnp_ignored", hca, (long long)number);
    for (unsigned sign = SIGN_DAMAGE; sign < SIGN_COUNT; sign++)
        port->signs[sign] = take_gain(roce, context, port, sign, sums[sign],
                                      sign == SIGN_PAUSED || sign == SIGN_PAUSING
                                          ? PAUSE_INTERVALS * context->settings.delay_seconds
                                          : HOUR_SECONDS);
}

bool roce_take_counters(struct roce *roce, struct collect_context *context, const char *hca, int64_t number,
                        int64_t values[CTR_COUNT])
{
    static const unsigned places[] = {CTR_SYMBOL_ERRORS, CTR_RCV_ERRORS, CTR_LINK_DOWNS};
    struct roce_port *port = find_port(roce, hca, number);
    double window = RATE_INTERVALS * context->settings.delay_seconds;
    int64_t lost = -1, packets = -1;
    bool replaced = false;
    if (!port)
        return false;
    port->seen = true;
    add(&lost, values[CTR_SEQUENCE_ERRORS]);
    add(&lost, values[CTR_OUT_OF_SEQUENCE]);
    add(&packets, values[CTR_XMIT_PACKETS]);
    add(&packets, values[CTR_RCV_PACKETS]);
    port->signs[SIGN_TIMEOUTS] =
        take_gain(roce, context, port, SIGN_TIMEOUTS, values[CTR_ACK_TIMEOUTS], window);
    port->signs[SIGN_LOSS] = take_gain(roce, context, port, SIGN_LOSS, lost, window);
    port->packets = take_gain(roce, context, port, SUM_COUNT, packets, window);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        values[places[i]] = port->physical[i] >= 0 ? port->physical[i] : values[places[i]];
        replaced |= port->physical[i] >= 0;
    }
    return replaced;
}

static void report_sign(struct report *report, const char *port_key, const struct roce_port *port,
                        unsigned sign)
{
    static const char *const names[] = {ROCE_SIGN_NAMES};
    char *key = mem_printf("%s %s", port_key, names[sign]);
    report_row(report, KIND_ROCE);
    report_key(report, ROCE_KEY, key);
    report_text(report, ROCE_HCA, port->hca);
    report_int(report, ROCE_PORT, port->number);
    report_text(report, ROCE_SIGN, names[sign]);
    report_int(report, ROCE_GAIN, port->signs[sign].amount);
    report_int(report, ROCE_SPAN, (int64_t)(port->signs[sign].seconds * 1000));
    report_int(report, ROCE_PACKETS,
               sign == SIGN_LOSS && port->packets.seconds > 0 ? port->packets.amount : -1);
    free(key);
}

void roce_report(struct roce *roce, struct collect_context *context)
{
    const char *gap = NULL;
    map_each (entry, &roce->ports) {
        struct roce_port *port = entry->value;
        if (!port->seen) {
            free_port(map_remove(&roce->ports, entry->key));
            continue;
        }
        port->seen = false;
        for (unsigned sign = 0; sign < SIGN_COUNT; sign++)
            if (port->signs[sign].amount > 0)
                report_sign(&roce->report, entry->key, port, sign);
        if (!port->has_statistics)
            gap = "ethtool's counters cannot be read, so pauses and damage on the cable go unseen";
        else if (context->settings.once && port->signs[SIGN_TIMEOUTS].seconds == 0 && !gap)
            gap = "it takes two readings of a port's counters";
    }
    report_end(&roce->report, KIND_ROCE, &context->out);
    report_unchecked(&roce->gap_report, "roce-errors", gap);
    report_end(&roce->gap_report, KIND_NONE, &context->out);
}
