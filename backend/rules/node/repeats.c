/* Nodes whose faults keep coming back, by the memory of parts. */
#include "rules/node/node.h"

#include "base/units.h"
#include "rules/fabric/links.h"

static void evaluate(const struct judge *judge)
{
    const char *window = window_label(judge, judge->config->repeat_window);
    struct finding_kinds kinds = {0};

    model_each (node, judge->model, KIND_NODE) {
        int64_t faults = row_int(node, NODE_FAULTS), repairs = row_int(node, NODE_REPAIRS);

        if (faults >= judge->config->repeat_count)
            finding_kinds_add(&kinds, judge, "repeats",
                              &(struct finding){
                                  .subject = row_text(node, NODE_NAME),
                                  .severity = SEVERITY_WATCH,
                                  .node = row_text(node, NODE_NAME),
                                  .message = judge_printf(judge, "%lld hardware faults in the last %s",
                                                          (long long)faults, window),
                                  .seen = judge_printf(judge, "it was marked repaired %lld time%s",
                                                       (long long)repairs, repairs == 1 ? "" : "s"),
                                  .expected = judge_printf(judge, "fewer than %lld",
                                                           (long long)judge->config->repeat_count),
                                  .next_step = "Keep it from large jobs, and have more than the last part "
                                               "looked at. Its ticket lists the faults.",
                              });
    }
    finding_kinds_report(&kinds, judge);
}

const struct rule repeat_offender_rule = {
    .name = "repeat-offender",
    .help = "A node whose hardware faults keep coming back",
    .needs = NEEDS_PEERS,
    .evaluate = evaluate,
};
