/* socket-slow and governor. */
#include "rules/node/node.h"

#include "base/text.h"
#include "base/words.h"

#include <stdlib.h>

enum {
    LOAD_SLACK_PERCENT = 25,
    SOCKETS_SHOWN = 8,
    FEWEST_LIKE_NODES = 3,
};

static bool is_below(int64_t value, double percent, int64_t reference)
{
    return (double)value * 100 < percent * (double)reference;
}

/* Turbo depends on how many cores work, the half busy ones too, so only such a socket is a fair measure. */
static bool equally_busy(const struct row *socket, const struct row *other)
{
    int64_t busy = known_int(socket, SOCKET_BUSY_CPUS), other_busy = known_int(other, SOCKET_BUSY_CPUS);
    double load = 0, other_load = 0;
    row_real(socket, SOCKET_LOAD, &load);
    row_real(other, SOCKET_LOAD, &other_load);
    return !is_below(busy, 75, other_busy) && !is_below(other_busy, 75, busy) &&
           load <= other_load + LOAD_SLACK_PERCENT;
}

static const struct row *fastest_sibling(const struct row *socket)
{
    const struct row *fastest = NULL;
    row_each_child (other, row_parent(socket), KIND_SOCKET) {
        if (other != socket && equally_busy(socket, other) &&
            known_int(other, SOCKET_MHZ_NOMINAL) == known_int(socket, SOCKET_MHZ_NOMINAL) &&
            known_int(other, SOCKET_BUSY_MHZ) > known_int(fastest, SOCKET_BUSY_MHZ))
            fastest = other;
    }
    return fastest;
}

/* Under the pstate drivers, powersave follows the load. Under the others it pins the minimum. */
static bool governor_pins(const struct row *socket)
{
    const char *governors = known_text(socket, SOCKET_GOVERNOR), *driver = known_text(socket, SOCKET_DRIVER);
    bool follows_load = text_equal(driver, "intel_pstate") || text_equal(driver, "amd-pstate-epp");
    return list_has_word(governors, "userspace") || (list_has_word(governors, "powersave") && !follows_load);
}

static bool caps(const struct row *socket, enum field limit, int64_t expected_mhz)
{
    return row_known(socket, limit) && is_below(row_int(socket, limit), 85, expected_mhz);
}

static const char *likely_cause(const struct judge *judge, const struct row *socket,
                                const struct row *sibling, int64_t expected_mhz)
{
    const char *governor = known_text(socket, SOCKET_GOVERNOR), *other = known_text(sibling, SOCKET_GOVERNOR);
    if (caps(socket, SOCKET_MHZ_BIOS_LIMIT, expected_mhz))
        return judge_printf(
            judge, "The BIOS limits it to %lld MHz (bios_limit). Check the power profile and supplies.",
            (long long)row_int(socket, SOCKET_MHZ_BIOS_LIMIT));
    if (caps(socket, SOCKET_MHZ_LIMIT, expected_mhz))
        return judge_printf(judge,
                            "scaling_max_freq limits it to %lld MHz. Raise that, and find what lowered it.",
                            (long long)row_int(socket, SOCKET_MHZ_LIMIT));
    if (row_is(socket, SOCKET_THROTTLING, 1))
        return "Its thermal throttle count is rising. Check the fans, the heat sink and the airflow.";
    if (governor_pins(socket) || (governor && other && !text_equal(governor, other)))
        return judge_printf(judge, "Its governor is %s. Set the governor to performance on every CPU.",
                            governor);
    if (text_equal(known_text(socket, SOCKET_ENERGY), "power"))
        return "Its energy_performance_preference is power. Set the governor to performance on every CPU.";
    return "The kernel shows no cause. Check power capping, and the management controller's log.";
}

/* `usual_mhz` stands in for a base frequency that is unknown. */
static void judge_socket(const struct judge *judge, const struct row *socket, int64_t usual_mhz)
{
    const struct config *config = judge->config;
    int64_t mhz = known_int(socket, SOCKET_BUSY_MHZ),
            nominal = usual_mhz ? usual_mhz : known_int(socket, SOCKET_BUSY_NOMINAL);
    const struct row *sibling = fastest_sibling(socket);
    int64_t sibling_mhz = known_int(sibling, SOCKET_BUSY_MHZ);
    bool below_sibling = is_below(mhz, config->slow_socket_sibling_percent, sibling_mhz);
    if (!below_sibling && !is_below(mhz, config->slow_socket_nominal_percent, nominal))
        return;
    const char *node = row_text(socket, SOCKET_NODE);
    long long id = row_int(socket, SOCKET_ID), busy = row_int(socket, SOCKET_BUSY_CPUS);
    const char *reference =
        below_sibling
            ? judge_printf(judge, "socket %lld runs %lld", (long long)row_int(sibling, SOCKET_ID),
                           (long long)sibling_mhz)
            : judge_printf(judge, "%s %lld", usual_mhz ? "like nodes run" : "nominal is", (long long)nominal);
    double percent =
        below_sibling ? config->slow_socket_sibling_percent : config->slow_socket_nominal_percent;
    int64_t expected_mhz = below_sibling ? sibling_mhz : nominal;
    struct finding finding = {
        .subject = judge_printf(judge, "%s/%lld", node, id),
        .severity = SEVERITY_WARNING,
        .node = node,
        .where = judge_printf(judge, P_HOST " socket %lld", node, id),
        .message = judge_printf(judge, "%lld MHz under load; %s", (long long)mhz, reference),
        .seen =
            judge_printf(judge, "%lld MHz on %lld busy CPU%s", (long long)mhz, busy, busy == 1 ? "" : "s"),
        .expected = judge_printf(judge, "at least %.0f%% of %lld MHz", percent, (long long)expected_mhz),
        .next_step = likely_cause(judge, socket, sibling, expected_mhz),
        .after_seconds = config->slow_socket_after,
    };
    judge_report(judge, &finding);
}

/* Only a socket that is below one of the two marks is worth the search for its equal. */
static void judge_node(const struct judge *judge, const struct row *node, int64_t usual_mhz)
{
    int64_t fastest_mhz = 0;
    row_each_child (socket, node, KIND_SOCKET) {
        int64_t mhz = known_int(socket, SOCKET_BUSY_MHZ);
        fastest_mhz = mhz > fastest_mhz ? mhz : fastest_mhz;
    }
    row_each_child (socket, node, KIND_SOCKET) {
        int64_t mhz = known_int(socket, SOCKET_BUSY_MHZ);
        if (mhz && (is_below(mhz, judge->config->slow_socket_sibling_percent, fastest_mhz) ||
                    is_below(mhz, judge->config->slow_socket_nominal_percent,
                             usual_mhz ? usual_mhz : known_int(socket, SOCKET_BUSY_NOMINAL))))
            judge_socket(judge, socket, usual_mhz);
    }
}

static int compare_mhz(const void *left, const void *right)
{
    int64_t a = row_int(*(const struct row *const *)left, SOCKET_BUSY_MHZ),
            b = row_int(*(const struct row *const *)right, SOCKET_BUSY_MHZ);
    return (a > b) - (a < b);
}

/* The median of the sockets that have a thread busy on nearly every core, since those have the least turbo. 0
 * with too few of them. */
static int64_t usual_mhz_of(const struct vec *nodes)
{
    struct vec full = {0};
    size_t busy_nodes = 0;
    vec_each (const struct row *, node, nodes) {
        size_t before = full.count;
        row_each_child (socket, node, KIND_SOCKET)
            if (known_int(socket, SOCKET_BUSY_MHZ) &&
                !is_below(known_int(socket, SOCKET_BUSY_CPUS), 45, known_int(socket, SOCKET_CPUS)))
                vec_push(&full, socket);
        busy_nodes += full.count > before;
    }
    int64_t mhz = 0;
    if (busy_nodes >= FEWEST_LIKE_NODES) {
        qsort(full.items, full.count, sizeof(void *), compare_mhz);
        mhz = row_int(full.items[full.count / 2], SOCKET_BUSY_MHZ);
    }
    vec_free(&full);
    return mhz;
}

/* With no base frequency, a node whose sockets are all slow shows only beside others of its kind. */
static void judge_sockets(const struct judge *judge)
{
    struct map kinds = {0};
    model_each (node, judge->model, KIND_NODE) {
        const struct row *socket = row_first_child(node, KIND_SOCKET);
        if (socket && !known_int(socket, SOCKET_MHZ_NOMINAL) && known_text(node, NODE_CPU_MODEL))
            vec_push(map_list(&kinds, judge_printf(judge, "%s/%s", row_string(node, NODE_MODEL),
                                                   row_text(node, NODE_CPU_MODEL))),
                     node);
        else
            judge_node(judge, node, 0);
    }
    map_each (entry, &kinds) {
        int64_t usual_mhz = usual_mhz_of(entry->value);
        vec_each (const struct row *, node, (struct vec *)entry->value)
            judge_node(judge, node, usual_mhz);
    }
    map_free_lists(&kinds);
}

const struct rule socket_slow_rule = {
    .name = "socket-slow",
    .help = "Busy cores stay far below their base frequency, or an equally busy socket",
    .needs = NEEDS_DURATION,
    .linger_seconds = NODE_LINGER_SECONDS,
    .evaluate = judge_sockets,
};

static void describe_sockets(struct buf *text, const struct row *node)
{
    int shown = 0;
    buf_truncate(text, 0);
    row_each_child (socket, node, KIND_SOCKET) {
        if (shown++ == SOCKETS_SHOWN)
            return;
        buf_separate(text, "; ");
        buf_printf(text, "socket %lld: %s", (long long)row_int(socket, SOCKET_ID),
                   row_string(socket, SOCKET_GOVERNOR));
    }
}

static void judge_governors(const struct judge *judge)
{
    struct finding_groups groups = {0};
    struct buf seen = {0};
    model_each (node, judge->model, KIND_NODE) {
        const char *governors = known_text(node, NODE_GOVERNOR);
        if (!governors || !strchr(governors, ','))
            continue;
        describe_sockets(&seen, node);
        struct finding *finding = finding_groups_add(&groups, judge, node, buf_text(&seen));
        if (!finding)
            continue;
        *finding = (struct finding){
            .severity = SEVERITY_WARNING,
            .message = judge_printf(judge, "mixed CPU governors: %s", governors),
            .seen = judge_printf(judge, "%s", buf_text(&seen)),
            .expected = "one governor on every CPU",
            .next_step = "A frequency daemon or a job may have left them so. Set the governor on every CPU.",
        };
    }
    finding_groups_report(&groups, judge);
    buf_free(&seen);
}

const struct rule governor_rule = {
    .name = "governor",
    .help = "The CPUs of one node have different governors",
    .evaluate = judge_governors,
};
