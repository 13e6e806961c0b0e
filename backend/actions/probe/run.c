/* Runs a probe's requests, and reports what came of them. */
#include "actions/probe/probe.h"

#include <stdlib.h>

enum {
    /* One large probe must not push every other event out of the model. */
    HEALTHY_EVENT_LIMIT = 200,
    EVENT_LIMIT = 400,
};

static void add_event(struct probe_run *run, enum severity severity, const char *node, const char *text)
{
    const struct plan *plan = run->plan;
    if (run->events >= (severity == SEVERITY_OK && node ? HEALTHY_EVENT_LIMIT : EVENT_LIMIT))
        return;
    run->events++;
    struct model *model = plan->live->model;
    const char *name = plan->action->name;
    struct row *event =
        node ? update_event(model, EVENT_PROBE, severity, node, "%s " P_HOST ": %s", name, node, text)
             : update_event(model, EVENT_PROBE, severity, NULL, "%s: %s", name, text);
    update_text(event, EVENT_RULE, name);
}

void probe_result(struct probe_node *node, enum severity severity, const char *format, ...)
{
    char *text = mem_format_arguments(format);
    add_event(node->run, severity, node->target->node, text);
    /* It is finished only after every remark, so that whoever waits for the plan sees them all. */
    plan_progress(node->run->plan, node->target, "%s", text);
    free(text);
}

void probe_remark(struct probe_run *run, enum severity severity, const char *format, ...)
{
    char *text = mem_format_arguments(format);
    add_event(run, severity, NULL, text);
    plan_add_note(run->plan, severity, "%s", text);
    free(text);
}

void probe_fail(struct probe_node *node, const char *format, ...)
{
    if (node->failure)
        return;
    node->failure = mem_format_arguments(format);
    if (node->request)
        agent_request_cancel(node->request);
}

static void conclude(struct probe_run *run)
{
    struct plan *plan = run->plan;
    if (!run->cancelled)
        run->kind->conclude(run);
    run->kind->release(run);
    plan->state = NULL;
    for (struct probe_node *node = run->nodes; node < run->nodes + run->count; node++) {
        if (node->failure)
            plan_finish(plan, node->target, OUTCOME_FAILED, "%s", node->failure);
        else
            plan_finish(plan, node->target, OUTCOME_DONE, "%s", node->target->result);
        free(node->failure);
    }
    free(run->nodes);
    free(run);
}

static void digest(uv_work_t *work)
{
    const struct probe_run *run = work->data;
    run->kind->digest(run->state);
}

static void on_digested(uv_work_t *work, int status UNUSED)
{
    conclude(work->data);
}

static void end_node(struct probe_node *node)
{
    struct probe_run *run = node->run;
    node->request = NULL;
    node->ended = true;
    run->ended++;
    node->target->waits = !node->failure;
    plan_progress(run->plan, node->target, "%s",
                  node->failure ? node->failure : "waiting for the other nodes");
    if (run->kind->on_end)
        run->kind->on_end(node);
}

static void on_progress(void *context, const struct message *progress)
{
    struct probe_node *node = context;
    if (!node->failure)
        node->run->kind->on_progress(node, progress);
}

static void advance(struct probe_run *run);

static void on_done(void *context, bool ok, const char *text)
{
    struct probe_node *node = context;
    node->request = NULL;
    if (!ok)
        probe_fail(node, P_PRIVATE, text);
    end_node(node);
    advance(node->run);
}

static void start_node(struct probe_node *node)
{
    struct probe_run *run = node->run;
    if (node->rests) {
        run->ended++;
        return;
    }

    struct agent_link *link = nodes_link(run->plan->live, node->target->node);
    if (agent_link_refusal(link))
        probe_fail(node, "%s", agent_link_refusal(link));
    if (node->failure) {
        end_node(node);
        return;
    }
    struct vec pairs = {0};
    struct agent_request_options options = {.name = run->kind->request,
                                            .timeout_seconds = run->kind->arguments(node, &pairs),
                                            .on_progress = on_progress,
                                            .on_done = on_done,
                                            .context = node};
    options.arguments = (const char *const *)pairs.items;
    node->request = agent_link_request(link, &options);
    vec_free_all(&pairs);
    if (!run->kind->next_round)
        plan_progress(run->plan, node->target, "running");
}

static void stop_all(struct probe_run *run, const char *cause)
{
    run->cancelled = true;
    for (size_t i = 0; i < run->count; i++)
        probe_fail(&run->nodes[i], "%s", cause);
}

static bool begin_round(struct probe_run *run, bool first)
{
    if (run->cancelled || !(run->kind->next_round ? run->kind->next_round(run) : first))
        return false;
    run->started = run->ended = 0;
    for (size_t i = 0; i < run->count; i++)
        run->nodes[i].ended = run->nodes[i].target->waits = false;
    if (!probe_check_jobs(run->plan, &(struct error){0}))
        stop_all(run, first ? "not run: a job has started on one of the nodes"
                            : "stopped: a job has started on one of the nodes");
    return true;
}

static void advance(struct probe_run *run)
{
    do {
        while (run->started < run->count && run->started - run->ended < run->kind->parallel)
            start_node(&run->nodes[run->started++]);
        if (run->ended < run->count)
            return;
    } while (begin_round(run, false));
    run->digestion.data = run;
    if (run->kind->digest && !run->cancelled)
        uv_queue_work(run->plan->live->loop, &run->digestion, digest, on_digested);
    else
        conclude(run);
}

void probe_run(struct plan *plan)
{
    struct probe_run *run = plan->state = mem_new(1, sizeof(*run));

    *run = (struct probe_run){.plan = plan, .kind = plan->action->data, .count = plan->targets.count};
    run->nodes = mem_new(run->count, sizeof(*run->nodes));
    for (size_t i = 0; i < run->count; i++)
        run->nodes[i] = (struct probe_node){.run = run, .target = plan->targets.items[i], .index = i};
    run->kind->begin(run);
    if (begin_round(run, true))
        advance(run);
    else
        conclude(run);
}

void probe_cancel(struct plan *plan)
{
    if (plan->state)
        stop_all(plan->state, "cancelled");
}
