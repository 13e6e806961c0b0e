/* clock-skew: clocks that differ from most. This host's own has one vote. */
#include "rules/node/node.h"

#include "base/units.h"

#include <math.h>
#include <stdlib.h>

struct clock_vote {
    double offset, doubt;
};

static int compare_votes(const void *left, const void *right)
{
    double a = ((const struct clock_vote *)left)->offset, b = ((const struct clock_vote *)right)->offset;
    return (a > b) - (a < b);
}

static bool read_vote(const struct row *node, struct clock_vote *vote)
{
    return row_real(node, NODE_CLOCK_OFFSET, &vote->offset) && row_real(node, NODE_CLOCK_DOUBT, &vote->doubt);
}

/* Of two in the middle, the one nearer to this host's. */
static struct clock_vote find_median(const struct model *model, size_t *voters)
{
    struct clock_vote *votes = mem_new(model_count(model, KIND_NODE) + 1, sizeof(*votes));
    size_t count = 1;
    model_each (node, model, KIND_NODE)
        count += !row_is(node, NODE_LOCAL, true) && read_vote(node, &votes[count]);
    qsort(votes, count, sizeof(*votes), compare_votes);
    struct clock_vote low = votes[(count - 1) / 2], high = votes[count / 2];
    free(votes);
    *voters = count;
    return fabs(low.offset) < fabs(high.offset) ? low : high;
}

/* One node against this host is a tie, which the next to answer will break. */
static bool awaits_voters(const struct model *model)
{
    model_each (node, model, KIND_NODE)
        if (row_is(node, NODE_REACH, REACH_CONNECTING) ||
            (row_is(node, NODE_REACH, REACH_OK) && !row_known(node, NODE_AGENT)))
            return true;
    return false;
}

static void judge_clocks(const struct judge *judge)
{
    const struct config *config = judge->config;
    struct finding_kinds kinds = {0};
    struct clock_vote own, median = {0};
    size_t voters = 0;
    model_each (node, judge->model, KIND_NODE)
        if (!voters && read_vote(node, &own) && own.offset != 0)
            median = find_median(judge->model, &voters);
    if (voters == 2 && awaits_voters(judge->model))
        return;
    for (struct row *node = model_first(judge->model, KIND_NODE); voters && node; node = row_next(node)) {
        if (!read_vote(node, &own))
            continue;
        double skew = own.offset - median.offset, proven = fabs(skew) - own.doubt - median.doubt;
        const char *name = row_text(node, NODE_NAME), *way = skew > 0 ? "ahead" : "behind";
        if (proven < config->clock_warning && proven < config->clock_critical)
            continue;
        finding_kinds_add(
            &kinds, judge, way,
            &(struct finding){
                .subject = name,
                .node = name,
                .severity = proven >= config->clock_critical ? SEVERITY_CRITICAL : SEVERITY_WARNING,
                .message = judge_printf(judge, "its clock is %s %s",
                                        fabs(skew) < 10 ? judge_printf(judge, "%.1fs", fabs(skew))
                                                        : units_age(round(fabs(skew))).text,
                                        way),
                .seen = voters > 2 ? judge_printf(judge, "against the median of %zu hosts", voters)
                                   : "against this host's, which may be the wrong one",
                .expected = judge_printf(judge, "within %gs", config->clock_warning),
                .next_step = "Check chronyc tracking there. MUNGE turns a node away once its clock is 5 "
                             "minutes off."});
    }
    finding_kinds_report(&kinds, judge);
}

const struct rule clock_skew_rule = {
    .name = "clock-skew",
    .help = "A node's clock differs from the others'",
    .needs = NEEDS_PEERS,
    .linger_seconds = NODE_LINGER_SECONDS,
    .evaluate = judge_clocks,
};
