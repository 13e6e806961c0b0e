/* Cables that are not where the plan has them, and what to move where. */
#include "base/text.h"
#include "model/phrase.h"
#include "model/subnets.h"
#include "rules/fabric/links.h"
#include "rules/fabric/rails.h"

#include <stdlib.h>

extern const struct rule miswired_rule;

enum {
    MOST_MEMBERS = 1000,
    MOST_MOVES_NAMED = 6,
    /* Many plans leave out the management and storage hosts. */
    UNPLANNED_FOLD_ABOVE = 2,
};

enum mistake {
    MISPLACED,
    MISSING,
    UNPLANNED,
    MISTAKES
};

/* Mismatches whose cables lead to each other's ports, so that they are mended together. */
struct tangle {
    enum mistake mistake;
    struct vec rows;
};

static const struct row *end_port(const struct row *mismatch, enum field end)
{
    return model_port(row_model(mismatch), row_uint(mismatch, end + 1), row_uint(mismatch, end + 2));
}

/* What is plugged in there now. */
static const struct row *found_at(const struct row *mismatch, enum field end)
{
    return port_live_peer(end_port(mismatch, end));
}

static void *lookup(const struct guid_table *table, const struct row *port)
{
    return port ? guid_table_get(table, row_uint(port, PORT_GUID), (unsigned)row_uint(port, PORT_NUMBER))
                : NULL;
}

static void index_ends(struct guid_table *by_port, const struct row *mismatch)
{
    const struct row *ports[] = {end_port(mismatch, MISMATCH_NEAR), end_port(mismatch, MISMATCH_FAR)};

    for (size_t i = 0; i < COUNT_OF(ports); i++)
        if (ports[i] && !lookup(by_port, ports[i]))
            guid_table_add(by_port, row_uint(ports[i], PORT_GUID), (unsigned)row_uint(ports[i], PORT_NUMBER),
                           (void *)mismatch);
}

static void grow(struct tangle *tangle, const struct row *mismatch, struct guid_table *taken)
{
    if (!mismatch || guid_table_get(taken, row_uint(mismatch, MISMATCH_INDEX), 1))
        return;
    guid_table_add(taken, row_uint(mismatch, MISMATCH_INDEX), 1, tangle);
    vec_push(&tangle->rows, (void *)mismatch);
}

static struct tangle *find_tangle(const struct row *first, const struct guid_table *by_port,
                                  struct guid_table *taken)
{
    struct tangle *tangle = mem_new(1, sizeof(*tangle));

    tangle->mistake = !row_known(first, MISMATCH_LINE)                                  ? UNPLANNED
                      : found_at(first, MISMATCH_NEAR) || found_at(first, MISMATCH_FAR) ? MISPLACED
                                                                                        : MISSING;
    grow(tangle, first, taken);
    vec_each (const struct row *, mismatch, &tangle->rows) {
        grow(tangle, lookup(by_port, found_at(mismatch, MISMATCH_NEAR)), taken);
        grow(tangle, lookup(by_port, found_at(mismatch, MISMATCH_FAR)), taken);
    }
    return tangle;
}

static const char *describe_seen(const struct judge *judge, const struct row *mismatch)
{
    const struct row *near = found_at(mismatch, MISMATCH_NEAR), *far = found_at(mismatch, MISMATCH_FAR);
    const char *near_name = row_phrase(mismatch, MISMATCH_NEAR),
               *far_name = row_phrase(mismatch, MISMATCH_FAR);
    const char *elsewhere =
        far ? judge_printf(judge, "%s is on %s", far_name, port_label(judge, far))
        : !row_uint(mismatch, MISMATCH_FAR_GUID) ? judge_printf(judge, "%s is not in the fabric", far_name)
        : !row_uint(mismatch, MISMATCH_FAR_PORT) ? judge_printf(judge, "%s is no port", far_name)
                                                 : judge_printf(judge, "%s has no link", far_name);

    if (near)
        return judge_printf(judge, "%s leads to %s; %s", near_name, port_label(judge, near), elsewhere);
    return judge_printf(judge, "%s %s; %s", near_name,
                        !row_uint(mismatch, MISMATCH_NEAR_GUID)   ? "is not in the fabric"
                        : !row_uint(mismatch, MISMATCH_NEAR_PORT) ? "is no port"
                                                                  : "has no link",
                        elsewhere);
}

static const char *describe_move(const struct judge *judge, const struct row *mismatch)
{
    const struct row *near = found_at(mismatch, MISMATCH_NEAR), *far = found_at(mismatch, MISMATCH_FAR);
    const char *near_name = row_phrase(mismatch, MISMATCH_NEAR),
               *far_name = row_phrase(mismatch, MISMATCH_FAR);

    if (far)
        return judge_printf(judge, "Move the cable of %s from %s to %s.", far_name, port_label(judge, far),
                            near_name);
    if (near)
        return judge_printf(judge, "Move the cable of %s from %s to %s.", near_name, port_label(judge, near),
                            far_name);
    return judge_printf(judge, "Cable %s to %s.", near_name, far_name);
}

/* The place of a swap is the two ports whose plugs change places. */
static bool describe_swap(const struct judge *judge, const struct tangle *tangle, struct finding *finding)
{
    const struct row *one = tangle->rows.items[0], *other = tangle->rows.items[tangle->rows.count - 1];
    const struct row *holder = found_at(one, MISMATCH_FAR);
    enum field far = holder == end_port(other, MISMATCH_NEAR) ? MISMATCH_FAR : MISMATCH_NEAR;

    if (tangle->rows.count != 2 || !holder || !found_at(other, far) ||
        found_at(other, far) != end_port(one, MISMATCH_NEAR) ||
        holder != end_port(other, far == MISMATCH_FAR ? MISMATCH_NEAR : MISMATCH_FAR))
        return false;
    finding->where =
        judge_printf(judge, "%s and %s", row_phrase(one, MISMATCH_NEAR), port_label(judge, holder));
    finding->message = judge_printf(judge, "the cables of %s and %s are swapped",
                                    row_phrase(one, MISMATCH_FAR), row_phrase(other, far));
    finding->next_step = judge_printf(judge, "Swap the plugs in %s: %s", finding->where, finding->next_step);
    return true;
}

static void gather(const struct judge *judge, const struct tangle *tangle, struct vec *hosts,
                   struct vec *members)
{
    vec_each (const struct row *, mismatch, &tangle->rows) {
        if (row_text(mismatch, MISMATCH_HOST))
            vec_push_copy(hosts, row_text(mismatch, MISMATCH_HOST));
        if (members->count < MOST_MEMBERS)
            members_add(members, (struct member){judge_printf(judge, "%s \u2194 %s",
                                                              row_phrase(mismatch, MISMATCH_NEAR),
                                                              row_phrase(mismatch, MISMATCH_FAR)),
                                                 row_uint(mismatch, MISMATCH_NEAR_PORT)
                                                     ? row_uint(mismatch, MISMATCH_NEAR_GUID)
                                                     : 0,
                                                 (unsigned)row_uint(mismatch, MISMATCH_NEAR_PORT)});
    }
}

static struct finding describe(const struct judge *judge, const struct tangle *tangle)
{
    const struct row *first = tangle->rows.items[0];
    const char *near = row_phrase(first, MISMATCH_NEAR), *far = row_phrase(first, MISMATCH_FAR);
    const struct row *intruder = found_at(first, MISMATCH_NEAR);
    struct finding finding = {
        .subject = judge_printf(judge, "%d %s %s", tangle->mistake, row_string(first, MISMATCH_NEAR),
                                row_string(first, MISMATCH_FAR)),
        .severity = SEVERITY_WARNING,
        .where = near,
        .message = tangle->mistake == MISSING ? judge_printf(judge, "the planned link to %s is missing", far)
                   : intruder                 ? judge_printf(judge, "leads to %s, and should lead to %s",
                                                             port_label(judge, intruder), far)
                              : judge_printf(judge, "should lead to %s, which is plugged in elsewhere", far),
        .seen = describe_seen(judge, first),
        .expected =
            judge_printf(judge, "%s \u2194 %s, by " P_PRIVATE, near, far, row_string(first, MISMATCH_LINE)),
        .next_step = "",
    };

    if (tangle->mistake == UNPLANNED)
        return (struct finding){
            finding.subject, SEVERITY_WATCH, .where = judge_printf(judge, "%s \u2194 %s", near, far),
            .message = "the plan does not have this link", .next_step = "Unplug it, or add it to the plan."};
    for (size_t i = 0; i < tangle->rows.count && i < MOST_MOVES_NAMED; i++)
        finding.next_step =
            judge_printf(judge, "%s%s ", finding.next_step, describe_move(judge, tangle->rows.items[i]));
    finding.next_step = judge_printf(judge, "%sIf the plan is wrong, mend that.", finding.next_step);
    if (tangle->rows.count > 1 && !describe_swap(judge, tangle, &finding))
        finding.message = judge_printf(judge, "%zu cables are in each other's ports", tangle->rows.count);
    return finding;
}

/* One tangle, or many as one finding. */
static void report(const struct judge *judge, struct tangle *const *tangles, size_t count)
{
    static const char *const many[] = {"places are cabled otherwise than planned",
                                       "planned links are missing", "links are not in the plan"};
    const struct row *first = tangles[0]->rows.items[0];
    struct finding finding = describe(judge, tangles[0]);
    struct vec hosts = {0}, members = {0};

    for (size_t i = 0; i < count; i++)
        gather(judge, tangles[i], &hosts, &members);
    vec_sort_unique(&hosts);
    finding.nodes = &hosts;
    finding.members = members.count > 1 ? &members : NULL;
    if (count > 1) {
        finding.subject = many[tangles[0]->mistake];
        finding.seen = judge_printf(judge, "the first is %s: %s", finding.where, finding.message);
        finding.where = judge_printf(judge, "%s and %zu more", row_phrase(first, MISMATCH_NEAR), count - 1);
        finding.message = judge_printf(judge, "%zu %s", count, finding.subject);
    } else {
        finding.guid = ((const struct member *)members.items[0])->guid;
        finding.port = (unsigned)row_uint(first, MISMATCH_NEAR_PORT);
    }
    judge_report(judge, &finding);
    vec_free_all(&hosts);
    vec_free_all(&members);
}

/* While a subnet is not seen, a link that is nowhere may be there. */
static bool may_be_unseen(const struct row *mismatch)
{
    const struct row *near =
        model_find(row_model(mismatch), KIND_DEVICE, KEY(.number = {row_uint(mismatch, MISMATCH_NEAR_GUID)}));

    return subnet_unsurveyed(row_model(mismatch)) &&
           !(row_is(near, DEVICE_TYPE, DEVICE_IS_SWITCH) && is_surveyed(near));
}

static bool is_excused(const struct judge *judge, const struct tangle *tangle)
{
    const char *host = tangle->rows.count == 1 ? row_text(tangle->rows.items[0], MISMATCH_HOST) : NULL;

    return !tangle->rows.count || may_be_unseen(tangle->rows.items[0]) || !judge_covers(judge, host) ||
           (tangle->mistake == MISSING && node_planned_absence(model_node(judge->model, host)));
}

static void free_tangle(struct tangle *tangle)
{
    vec_free(&tangle->rows);
    free(tangle);
}

static void judge_plan(const struct judge *judge)
{
    struct guid_table by_port = {0}, taken = {0};
    struct vec tangles[MISTAKES] = {0};

    model_each (mismatch, judge->model, KIND_MISMATCH)
        index_ends(&by_port, mismatch);
    model_each (mismatch, judge->model, KIND_MISMATCH) {
        struct tangle *tangle = find_tangle(mismatch, &by_port, &taken);

        if (is_excused(judge, tangle))
            free_tangle(tangle);
        else
            vec_push(&tangles[tangle->mistake], tangle);
    }
    for (enum mistake mistake = 0; mistake < MISTAKES; mistake++) {
        struct vec *list = &tangles[mistake];
        size_t together =
            list->count > (mistake == UNPLANNED ? UNPLANNED_FOLD_ABOVE : FOLD_ABOVE) ? list->count : 1;

        for (size_t i = 0; i < list->count; i += together)
            report(judge, (struct tangle *const *)list->items + i, together);
        vec_each (struct tangle *, tangle, list)
            free_tangle(tangle);
        vec_free(list);
    }
    guid_table_free(&by_port);
    guid_table_free(&taken);
}

static void evaluate(const struct judge *judge)
{
    keep_unsurveyed(judge, &miswired_rule, "");
    if (!subnets_surveyed(judge->model))
        return;
    judge_plan(judge);
    if (!row_uint(model_cluster(judge->model), CLUSTER_PLANS_HOSTS))
        rails_judge(judge);
}

const struct rule miswired_rule = {
    .name = "miswired",
    .help =
        "Cables that differ from the plan or, with no plan, a card on another rail than that of like hosts",
    .needs = NEEDS_SWEEP,
    .linger_seconds = 2,
    .of_fabric = true,
    .evaluate = evaluate,
};
