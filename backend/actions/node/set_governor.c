#include "actions/node/ask.h"

#include "actions/targets.h"
#include "base/words.h"
#include "programs/agent/protocol.h"

static bool applies(UNUSED const struct action *action, UNUSED const struct live *live, const struct row *row)
{
    const struct row *node = subject_node(row);
    return row_kind(row) != KIND_SESSION && (node ? row_known(node, NODE_GOVERNOR) : targets_has_nodes(row));
}

static bool add_node(struct plan *plan, const struct row *node, struct error *error)
{
    const char *name = row_text(node, NODE_NAME), *refusal = ask_refusal(plan->live, name);
    if (!refusal && !row_known(node, NODE_GOVERNOR))
        refusal = "it has no cpufreq governor";
    if (refusal) {
        plan_add_note(plan, SEVERITY_WARNING, P_HOST " is left out: %s", name, refusal);
        return error_set(error, "%s: %s", name, refusal);
    }
    struct plan_target *target =
        plan_add_target(plan, node, name, P_HOST ", now %s", name, row_text(node, NODE_GOVERNOR));
    target->frozen_text = mem_strdup(row_text(node, NODE_GOVERNORS));
    return true;
}

static bool plan_nodes(struct plan *plan, const struct vec *rows, struct error *error)
{
    struct vec nodes = {0};
    bool any = false;
    targets_nodes(rows, &nodes, error);
    vec_each (const struct row *, node, &nodes)
        any |= add_node(plan, node, error);
    vec_free(&nodes);
    plan_add_note(plan, SEVERITY_WATCH,
                  "It lasts until a reboot, or until tuned or the scheduler sets another");
    plan_add_input(plan, "governor", "Governor", "performance");
    return any;
}

static bool describe(struct plan *plan, struct error *error)
{
    const char *governor = plan_input(plan, "governor"), *sudo = "";
    if (!*governor || governor[strspn(governor, GOVERNOR_LETTERS)])
        return error_set(error, "give the name of a governor, such as performance");
    vec_each (const struct plan_target *, target, &plan->targets) {
        if (target->frozen_text && !list_has_word(target->frozen_text, governor))
            return error_set(error, "%s offers only: %s", target->node, target->frozen_text);
        sudo = *sudo ? sudo : ask_sudo_words(plan, target->node);
    }
    plan_add_command(plan, "echo %s | %stee /sys/devices/system/cpu/cpu*/cpufreq/scaling_governor", governor,
                     sudo);
    return true;
}

static void run(struct plan *plan)
{
    vec_each (struct plan_target *, target, &plan->targets)
        ask_agent(plan, target, (const char *[]){"governor", plan_input(plan, "governor"), NULL});
}

const struct action set_governor_action = {
    .name = "set-governor",
    .title = "Set the CPU governor",
    .applies = applies,
    .plan = plan_nodes,
    .describe = describe,
    .run = run,
};
