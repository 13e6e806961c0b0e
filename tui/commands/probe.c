/* fabtop probe: runs one active probe on the nodes of -w, through the same path as the console's menu. */
#include "command.h"

#include "base/text.h"
#include "commands/progress.h"
#include "export/json.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct probing {
    struct session *session;
    const char *action;
    /* NULL, or the files probe's paths as one line. */
    const char *paths;
    const struct plan *plan;
    size_t first_remark;
    bool json, reported;
    int status;
};

static void add_results(const struct probing *probing, struct buf *text)
{
    const struct plan *plan = probing->plan;
    int width = 0;
    vec_each (const struct plan_target *, target, &plan->targets)
        width = (int)strlen(target->node) > width ? (int)strlen(target->node) : width;
    vec_each (const struct plan_target *, target, &plan->targets) {
        buf_printf(text, "%-*s  %s", width, target->node, target->outcome == OUTCOME_DONE ? "" : "failed: ");
        phrase_add_plain(text, target->result);
        buf_puts(text, "\n");
    }
    for (size_t i = probing->first_remark; i < plan->notes.count; i++) {
        buf_puts(text, i == probing->first_remark ? "\n" : "");
        phrase_add_plain(text, ((const struct plan_note *)plan->notes.items[i])->text);
        buf_puts(text, "\n");
    }
}

static void add_json(const struct probing *probing, struct buf *text)
{
    const char *figure =
        text_equal(probing->action, "probe-latency") ? "latency_microseconds" : "bytes_per_second";
    json_t *nodes = json_array(), *remarks = json_array();

    vec_each (const struct plan_target *, target, &probing->plan->targets) {
        json_t *node = json_pack("{ss ss so}", "name", target->node, "outcome",
                                 target->outcome == OUTCOME_DONE ? "done" : "failed", "result",
                                 json_of_phrase(target->result));

        if (target->figure > 0)
            json_object_set_new(node, figure, json_real(target->figure));
        json_array_append_new(nodes, node);
    }
    for (size_t i = probing->first_remark; i < probing->plan->notes.count; i++)
        json_array_append_new(
            remarks, json_of_phrase(((const struct plan_note *)probing->plan->notes.items[i])->text));

    json_t *whole = json_pack("{si ss so so}", "schema", 1, "probe", probing->action + strlen("probe-"),
                              "nodes", nodes, "remarks", remarks);

    json_add(whole, text);
    json_decref(whole);
}

static int status_of(const struct plan *plan)
{
    vec_each (const struct plan_target *, target, &plan->targets)
        if (target->past_limit)
            return EXIT_FOUND;
    return plan_count(plan, OUTCOME_FAILED) ? EXIT_FAILED : EXIT_DONE;
}

static void on_change(void *context, const struct plan *plan)
{
    struct probing *probing = context;
    if (plan_count(plan, OUTCOME_PENDING) > 0)
        return;
    struct buf text = {0};
    progress_clear();
    (probing->json ? add_json : add_results)(probing, &text);
    probing->status = command_print(&text) ? EXIT_FAILED : status_of(plan);
    probing->reported = true;
    buf_free(&text);
}

static int start_plan(struct probing *probing)
{
    struct vec nodes = {0};
    struct error error;
    command_tell_of_exclusions(session_model(probing->session));
    model_each (node, session_model(probing->session), KIND_NODE)
        vec_push(&nodes, node);
    const struct plan *plan = probing->plan = session_plan(probing->session, probing->action, &nodes, &error);
    vec_free(&nodes);
    if (!plan ||
        (probing->paths && !session_set_input(probing->session, plan, "paths", probing->paths, &error)) ||
        !session_run(probing->session, plan, on_change, probing, &error))
        return command_fail(EXIT_FAILED, "%s%s", error.text,
                            plan && text_equal(plan->overruled_by, "force") ? " with --force" : "");
    vec_each (const struct plan_note *, note, &plan->notes) {
        if (note->severity >= SEVERITY_WARNING)
            command_notice(note->text);
    }
    probing->first_remark = plan->notes.count;
    return EXIT_DONE;
}

/* The run ends at a sample, so that a recording has the results. */
static void on_sample(void *context)
{
    struct probing *probing = context;
    if (probing->reported) {
        session_stop(probing->session);
    } else if (probing->plan) {
        progress_show_plan(probing->plan);
    } else if (session_full_samples(probing->session) == 0) {
        progress_show("Reaching the nodes");
    } else {
        progress_clear();
        if (start_plan(probing) != EXIT_DONE)
            session_stop(probing->session);
    }
}

static int run_probe(struct session *session, void *context)
{
    struct probing *probing = context;

    probing->session = session;
    int signal = command_run_headless(session, on_sample, probing);
    progress_clear();
    if (signal && !probing->reported)
        command_fail(EXIT_FAILED, "cancelled");
    session_release(session, probing->plan);
    return probing->status;
}

static int check_usage(const struct config *config, char **operands)
{
    static const char *const probes[] = {"jitter", "latency", "bandwidth", "files"};
    bool known = false;
    for (size_t i = 0; i < COUNT_OF(probes); i++)
        known |= text_equal(operands[0], probes[i]);
    if (!known)
        return command_fail(EXIT_USAGE, "there is no probe '%s'; choose jitter, latency, bandwidth or files",
                            operands[0]);
    if (operands[1] && !text_equal(operands[0], "files"))
        return command_fail(EXIT_USAGE, "only the files probe takes paths");
    for (char **path = operands + 1; *path; path++) {
        if (**path != '/')
            return command_fail(EXIT_USAGE, "'%s' is not an absolute path", *path);
    }
    if (!config->nodes || config->no_nodes)
        return command_fail(EXIT_USAGE, "name the nodes to probe with -w, and do not give --no-nodes");
    return EXIT_DONE;
}

static int run(const struct config *config, char **operands)
{
    int status = check_usage(config, operands);
    if (status != EXIT_DONE)
        return status;
    /* A probe needs no sweep, and a short delay only makes it start and show progress sooner. */
    struct config own = *config;
    own.no_fabric = true;
    own.delay = config->delay < 0.5 ? config->delay : 0.5;

    struct buf paths = {0};
    for (char **path = operands + 1; *path; path++) {
        buf_separate(&paths, " ");
        text_add_quoted(&paths, *path);
    }
    char *action = mem_printf("probe-%s", operands[0]);
    struct probing probing = {
        .action = action, .paths = paths.data, .json = config->json, .status = EXIT_FAILED};
    status = command_with_session(
        &own,
        &(struct session_use){false, {.recording = own.record}, NULL, run_probe, &probing, NEVER_ATTACH});
    free(action);
    buf_free(&paths);
    return status;
}

const struct command probe_command = {
    .name = "probe",
    .operands = "PROBE [PATH...]",
    .help = "Test the nodes of -w: PROBE is jitter, latency, bandwidth or files",
    .bit = FOR_PROBE,
    .run = run,
};
