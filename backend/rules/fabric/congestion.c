/* Congestion is about traffic and routes. It is never the cable's fault, and never critical. */
#include "rules/fabric/links.h"

#include "base/units.h"
#include "model/metrics/fabric.h"
#include "sources/history/history.h"

enum {
    MOST_VICTIMS = 200
};

static const char advice[] =
    "Not the cable: whatever lies beyond this port takes data more slowly than it is sent. "
    "Look at the jobs and the routing, and drain nothing for this.";

/* A port that is down, or has just been, discards whatever is still routed to it. */
static uint64_t count_discards(const struct judge *judge, const struct row *port,
                               const struct port_history *past)
{
    double seconds = judge->config->discard_window;
    uint64_t count = port_history_count(past, CTR_XMIT_DISCARDS, judge->now_ms, seconds, NULL);
    int64_t start_ms = judge->now_ms - (int64_t)(seconds * 1000);

    if (count < (uint64_t)judge->config->discard_count || !row_is(port, PORT_STATE, LINK_ACTIVE) ||
        port_history_count_downs(past, judge->now_ms, seconds) || past->excuse.downs_to_ms > start_ms)
        return 0;
    return count;
}

static void report_discards(const struct judge *judge, const struct vec *ports)
{
    const char *window = window_label(judge, judge->config->discard_window);
    struct finding finding = {
        .subject = "discards",
        .severity = SEVERITY_WARNING,
        .message = judge_printf(judge, "%zu congested ports discard packets", ports->count),
        .expected = judge_printf(judge, "fewer than %s discards in the last %s",
                                 units_count((uint64_t)judge->config->discard_count).text, window),
        .next_step = advice,
    };

    if (ports->count > FOLD_ABOVE) {
        link_report_many(judge, ports, finding);
        return;
    }
    vec_each (const struct row *, port, ports) {
        finding.subject = port_subject(judge, port, " discards");
        finding.message = judge_printf(
            judge, "congested: %s packets discarded in the last %s",
            units_count(count_discards(judge, port, history_port(judge->history, port))).text, window);
        finding.seen = judge_printf(judge, "%s cannot send them", port_label(judge, port));
        link_report(judge, port, finding);
    }
}

/* A PortXmitWait that has filled up can show no more, so a port that was congested then stays so. */
static bool filled_while_congested(const struct judge *judge, const struct row *port)
{
    double rate;

    return port_history_wait_is_full(history_port(judge->history, port), &rate) &&
           rate >= judge->config->congestion_wait_rate && row_int(port, PORT_STATE) == LINK_ACTIVE;
}

/* The ports that wait to send. Each is in the tree of one root. */
struct jam {
    struct vec waiting;
    struct guid_table waits, taken;
};

static bool has_port(const struct guid_table *set, const struct row *port)
{
    return port && guid_table_get(set, row_uint(port, PORT_GUID), (unsigned)row_uint(port, PORT_NUMBER));
}

static void add_port(struct guid_table *set, const struct row *port)
{
    guid_table_add(set, row_uint(port, PORT_GUID), (unsigned)row_uint(port, PORT_NUMBER), (void *)port);
}

static int64_t climb_of(const struct row *port)
{
    return row_int(row_parent(port_peer(port)), DEVICE_LEVEL) - row_int(row_parent(port), DEVICE_LEVEL);
}

/* Whether what `sender` sends can go on by `next`, a port of the switch at its far end. No route turns back,
 * or climbs again once it has descended. */
static bool feeds(const struct row *sender, const struct row *next)
{
    const struct row *beyond = port_peer(next);
    return beyond && row_parent(beyond) != row_parent(sender) &&
           (climb_of(sender) >= 0 || climb_of(next) <= 0);
}

static bool is_root(const struct jam *jam, const struct row *port)
{
    if (port_on_switch(port_peer(port)))
        row_each_child (next, row_parent(port_peer(port)), KIND_PORT)
            if (has_port(&jam->waits, next) && feeds(port, next))
                return false;
    return true;
}

/* Appends the root and then the ports behind it, the nearest first. */
static void grow_tree(struct jam *jam, const struct row *root, struct vec *tree)
{
    add_port(&jam->taken, root);
    vec_push(tree, (void *)root);
    vec_each (const struct row *, port, tree) {
        row_each_child (entry, port_on_switch(port) ? row_parent(port) : NULL, KIND_PORT) {
            struct row *sender = port_peer(entry);
            if (has_port(&jam->waits, sender) && !has_port(&jam->taken, sender) && feeds(sender, port)) {
                add_port(&jam->taken, sender);
                vec_push(tree, sender);
            }
        }
    }
}

/* Appends a list for each tree. Ports that wait for each other in a ring have no root, and any of them will
 * do. */
static void find_trees(struct jam *jam, struct vec *trees)
{
    vec_each (const struct row *, port, &jam->waiting)
        add_port(&jam->waits, port);
    for (int rings = 0; rings <= 1; rings++) {
        vec_each (const struct row *, port, &jam->waiting) {
            if (has_port(&jam->taken, port) || !(rings || is_root(jam, port)))
                continue;
            vec_push(trees, mem_new(1, sizeof(struct vec)));
            grow_tree(jam, port, trees->items[trees->count - 1]);
        }
    }
}

static void add_victims(const struct judge *judge, const struct vec *tree, struct vec *victims)
{
    vec_each (const struct row *, port, tree)
        if (port_at && victims->count < MOST_VICTIMS)
            members_add(victims, (struct member){port_label(judge, port), row_uint(port, PORT_GUID),
                                                 (unsigned)row_uint(port, PORT_NUMBER)});
}

static void report_tree(const struct judge *judge, const struct vec *tree, struct finding finding)
{
    const struct row *port = tree->items[0];
    size_t behind = tree->count - 1;
    struct vec victims = {0};
    double rate;
    bool full = port_history_wait_is_full(history_port(judge->history, port), &rate);

    if (!full)
        row_rate(port, PORT_XMIT_WAIT, &rate);
    add_victims(judge, tree, &victims);
    finding.victims = &victims;
    finding.subject = port_subject(judge, port, " waits");
    finding.message = judge_printf(judge, "congested: waits to send for %s ticks/s%s", units_short(rate).text,
                                   full ? " or more, until the counter filled up" : "");
    if (behind)
        finding.message = judge_printf(judge, "%s, and holds up %zu port%s behind it", finding.message,
                                       behind, behind == 1 ? "" : "s");
    finding.next_step =
        full ? judge_printf(judge, "%s Clear the port's counters to see whether it goes on.", advice)
             : advice;
    finding.after_seconds = full ? 0 : judge->config->congestion_time;
    finding.seen =
        judge_printf(judge, behind ? "%s is the root" : "%s is the one that waits", port_label(judge, port));
    link_report(judge, port, finding);
    vec_free_all(&victims);
}

static void report_many_trees(const struct judge *judge, const struct vec *trees, struct finding finding)
{
    struct vec roots = {0}, victims = {0};
    vec_each (const struct vec *, tree, trees) {
        finding.after_seconds *= !filled_while_congested(judge, tree->items[0]);
        vec_push(&roots, tree->items[0]);
        add_victims(judge, tree, &victims);
    }
    finding.victims = &victims;
    link_report_many(judge, &roots, finding);
    vec_free(&roots);
    vec_free_all(&victims);
}

static void report_waits(const struct judge *judge, struct jam *jam)
{
    struct vec trees = {0};
    find_trees(jam, &trees);

    struct finding finding = {
        .subject = "waits",
        .severity = SEVERITY_WATCH,
        .message = judge_printf(judge, "%zu congested ports wait to send", trees.count),
        .expected = judge_printf(judge, "PortXmitWait under %s ticks/s",
                                 units_short(judge->config->congestion_wait_rate).text),
        .next_step = advice,
        .after_seconds = judge->config->congestion_time,
    };
    if (trees.count > FOLD_ABOVE)
        report_many_trees(judge, &trees, finding);
    vec_each (struct vec *, tree, &trees) {
        if (trees.count <= FOLD_ABOVE)
            report_tree(judge, tree, finding);
        vec_free(tree);
    }
    vec_free_all(&trees);
}

static void evaluate(const struct judge *judge)
{
    struct vec discarding = {0};
    struct jam jam = {0};

    vec_each (struct row *, port, history_troubled(judge->history)) {
        const struct port_history *past = history_port(judge->history, port);

        if (count_discards(judge, port, past) && !link_exempt(judge, port))
            vec_push(&discarding, port);
        if (filled_while_congested(judge, port) && !link_exempt(judge, port))
            vec_push(&jam.waiting, port);
    }
    model_each (port, judge->model, KIND_PORT) {
        double rate;

        if (row_rate(port, PORT_XMIT_WAIT, &rate) && rate >= judge->config->congestion_wait_rate &&
            !filled_while_congested(judge, port) && !link_exempt(judge, port))
            vec_push(&jam.waiting, port);
    }
    report_discards(judge, &discarding);
    report_waits(judge, &jam);
    vec_free(&discarding);
    vec_free(&jam.waiting);
    guid_table_free(&jam.waits);
    guid_table_free(&jam.taken);
}

const struct rule congestion_rule = {
    .name = "congestion",
    .help = "A port that discards packets or waits long to send",
    .linger_seconds = 30,
    .of_fabric = true,
    .evaluate = evaluate,
};
