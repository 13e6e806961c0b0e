#include "actions/node/ask.h"

#include "sources/nodes/link.h"

#include <stdlib.h>

enum {
    ANSWER_SECONDS = 45,
};

struct question {
    struct plan *plan;
    struct plan_target *target;
};

const char *ask_refusal(const struct live *live, const char *node)
{
    if (row_int(model_node(live->model, node), NODE_AGENT_SYSROOT))
        return "its agent reads a sysroot, and takes no actions";
    return agent_link_refusal(nodes_link(live, node));
}

const char *ask_sudo_words(const struct plan *plan, const char *node)
{
    const struct live *live = plan->live;
    return live->config->node_sudo && row_is(model_node(live->model, node), NODE_AGENT_ROOT, 0) ? "sudo -n "
                                                                                                : "";
}

static void on_answer(void *context, bool ok, const char *text)
{
    struct question *question = context;
    plan_finish(question->plan, question->target, ok ? OUTCOME_DONE : OUTCOME_FAILED, P_PRIVATE, text);
    free(question);
}

void ask_agent(struct plan *plan, struct plan_target *target, const char *const *arguments)
{
    const char *refusal = ask_refusal(plan->live, target->node);
    if (refusal) {
        plan_finish(plan, target, OUTCOME_FAILED, "%s", refusal);
        return;
    }
    struct question *question = mem_new(1, sizeof(*question));
    *question = (struct question){plan, target};
    agent_link_request(nodes_link(plan->live, target->node),
                       &(struct agent_request_options){.name = plan->action->name,
                                                       .arguments = arguments,
                                                       .timeout_seconds = ANSWER_SECONDS,
                                                       .on_done = on_answer,
                                                       .context = question});
}
