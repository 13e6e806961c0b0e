/* Where no plan says otherwise: leaves with fewer uplinks than their peers. A link that is down still counts,
 * since link-down speaks for it. */
#include "base/units.h"
#include "model/phrase.h"
#include "rules/fabric/links.h"

#include <stdlib.h>

extern const struct rule uplinks_rule;

struct counted_leaf {
    const struct row *device;
    unsigned uplinks, hosts;
    /* Leaves of one model that share a switch above are peers. Each leads to an earlier peer, or to itself.
     */
    struct counted_leaf *peer;
    /* For the first of its peers: how many have each number of uplinks, and one with the usual number. */
    unsigned tally[UINT8_MAX + 1], peers;
    const struct counted_leaf *usual;
};

static struct counted_leaf *first_peer(struct counted_leaf *leaf)
{
    while (leaf->peer != leaf)
        leaf = leaf->peer = leaf->peer->peer;
    return leaf;
}

/* `by_spine` has a leaf for each switch above and model. */
static struct counted_leaf *count_leaf(const struct row *device, struct guid_table *by_spine)
{
    struct counted_leaf *leaf = mem_new(1, sizeof(*leaf));
    unsigned model = (unsigned)row_uint(device, DEVICE_MODEL) << 8 | (uint8_t)row_uint(device, DEVICE_PORTS);

    leaf->device = device;
    leaf->peer = leaf;
    row_each_child (port, device, KIND_PORT) {
        const struct row *far = row_parent(port_peer(port));
        bool is_uplink = row_int(far, DEVICE_LEVEL) > 1;
        struct counted_leaf *peer =
            is_uplink ? guid_table_get(by_spine, row_uint(far, DEVICE_GUID), model) : NULL;

        leaf->hosts += row_is(far, DEVICE_TYPE, DEVICE_IS_HCA);
        leaf->uplinks += leaf->uplinks < UINT8_MAX && (is_uplink || row_is(port, PORT_FAR_END_SILENT, true));
        if (peer)
            first_peer(leaf)->peer = first_peer(peer);
        else if (is_uplink)
            guid_table_add(by_spine, row_uint(far, DEVICE_GUID), model, leaf);
    }
    return leaf;
}

/* A tie goes to the higher number. */
static void tally(struct counted_leaf *leaf)
{
    struct counted_leaf *first = first_peer(leaf);
    const struct counted_leaf *usual = first->usual;
    unsigned count = ++first->tally[leaf->uplinks], most = usual ? first->tally[usual->uplinks] : 0;

    first->peers++;
    if (!usual || count > most ||
        (count == most &&
         (leaf->uplinks > usual->uplinks || (leaf->uplinks == usual->uplinks && leaf->hosts > usual->hosts))))
        first->usual = leaf;
}

/* One with far fewer uplinks, and fewer hosts to match, was built so. So were peers that have no usual
 * number. */
static bool lacks_uplinks(struct counted_leaf *leaf)
{
    const struct counted_leaf *first = first_peer(leaf), *usual = first->usual;
    bool smaller = 4 * leaf->uplinks <= 3 * usual->uplinks && leaf->hosts < usual->hosts &&
                   leaf->hosts * usual->uplinks <= (leaf->uplinks + 1) * usual->hosts;

    return leaf->uplinks < usual->uplinks && 2 * first->tally[usual->uplinks] >= first->peers && !smaller;
}

static void report(const struct judge *judge, struct counted_leaf *const *leaves, size_t count)
{
    const struct counted_leaf *leaf = leaves[0], *first = first_peer(leaves[0]);
    const char *name = judge_printf(judge, P_DEVICE, device_short_name(leaf->device));
    struct vec members = {0}, hosts = {0};
    struct guid_table visited = {0};
    struct finding finding = {
        .subject = judge_printf(judge, "leaf %s", units_guid(row_uint(leaf->device, DEVICE_GUID)).text),
        .severity = SEVERITY_WATCH,
        .affected = &hosts,
        .guid = row_uint(leaf->device, DEVICE_GUID),
        .where = name,
        .message = judge_printf(judge, "has %u uplinks, where its peers have %u", leaf->uplinks,
                                first->usual->uplinks),
        .expected = judge_printf(judge, "%u, as on %u of %u leaves", first->usual->uplinks,
                                 first->tally[first->usual->uplinks], first->peers),
        .next_step =
            "Look for a cable that was never plugged in, or has never come up. If it is meant, save a plan.",
    };

    for (size_t i = 0; i < count; i++) {
        switch_hosts_below(leaves[i]->device, &visited, &hosts);
        members_add(&members,
                    (struct member){judge_printf(judge, P_DEVICE " has %u",
                                                 device_short_name(leaves[i]->device), leaves[i]->uplinks),
                                    .guid = row_uint(leaves[i]->device, DEVICE_GUID)});
    }
    if (count > 1) {
        finding.subject = "leaves";
        finding.guid = 0;
        finding.members = &members;
        finding.where = judge_printf(judge, "%s and %zu more", name, count - 1);
        finding.seen = judge_printf(judge, "%s %s", name, finding.message);
        finding.message = judge_printf(judge, "%zu leaves have fewer uplinks than their peers", count);
    }
    judge_report(judge, &finding);
    guid_table_free(&visited);
    vec_free_all(&members);
    vec_free(&hosts);
}

static void evaluate(const struct judge *judge)
{
    enum {
        LEAVES_FOLD_ABOVE = 3
    };
    struct guid_table by_spine = {0};
    struct vec leaves = {0}, lacking = {0};

    keep_unsurveyed(judge, &uplinks_rule, "");
    if (!row_uint(model_cluster(judge->model), CLUSTER_PLANS_TRUNKS))
        model_each (device, judge->model, KIND_DEVICE)
            if (row_is(device, DEVICE_LEVEL, 1) && is_surveyed(device))
                vec_push(&leaves, count_leaf(device, &by_spine));
    vec_each (struct counted_leaf *, leaf, &leaves)
        tally(leaf);
    vec_each (struct counted_leaf *, leaf, &leaves)
        if (lacks_uplinks(leaf))
            vec_push(&lacking, leaf);
    for (size_t i = 0, together = lacking.count > LEAVES_FOLD_ABOVE ? lacking.count : 1; i < lacking.count;
         i += together)
        report(judge, (struct counted_leaf *const *)lacking.items + i, together);
    guid_table_free(&by_spine);
    vec_free_all(&leaves);
    vec_free(&lacking);
}

const struct rule uplinks_rule = {
    .name = "uplinks",
    .help = "With no plan, a leaf that has fewer uplinks than its peers",
    .needs = NEEDS_SWEEP,
    .linger_seconds = 2,
    .of_fabric = true,
    .evaluate = evaluate,
};
