/* Which nodes a probe may run on. */
#include "actions/probe/probe.h"

#include "actions/targets.h"
#include "base/hostlist.h"
#include "base/text.h"

#include <stdlib.h>

bool probe_applies(const struct action *action UNUSED, const struct live *live, const struct row *row)
{
    return live_source(live, &nodes_source) && row_kind(row) != KIND_SESSION && targets_has_nodes(row);
}

bool probe_plan(struct plan *plan, const struct vec *rows, struct error *error)
{
    struct vec nodes = {0}, unable = {0};
    bool found = targets_nodes(rows, &nodes, error);
    vec_each (const struct row *, node, &nodes) {
        const char *name = row_text(node, NODE_NAME);
        struct plan_target *target = plan_add_target(plan, node, name, P_HOST, name);
        if (agent_link_refusal(nodes_link(plan->live, name)))
            vec_push(&unable, target->node);
    }
    targets_note(plan, SEVERITY_WARNING, "No agent can run it on", &unable);
    plan_add_input(plan, "force", "Force", plan->live->config->force ? "yes" : "no");
    vec_free(&unable);
    vec_free(&nodes);
    return found;
}

bool probe_check_jobs(struct plan *plan, struct error *error)
{
    const char *forced = plan_input(plan, "force");
    if (text_equal(forced, "yes"))
        return true;
    if (!text_equal(forced, "no"))
        return error_set(error, "Force must be yes or no");

    struct vec busy = {0};
    vec_each (struct plan_target *, target, &plan->targets) {
        if (node_may_have_jobs(plan->live->model, target->node))
            vec_push(&busy, target->node);
    }
    bool idle = busy.count == 0;
    if (!idle) {
        char *folded = hostlist_fold(&busy);
        error_set(error,
                  "jobs run or may run on %s, and a probe would disturb them; leave those out, or force it",
                  folded);
        plan->overruled_by = "force";
        free(folded);
    }
    vec_free(&busy);
    return idle;
}
