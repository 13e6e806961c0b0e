/* fabtop probe: runs one active probe on the nodes of -w, through the same path as the console's menu. */
#include "command.h"

#include "actions/action.h"
#include "base/text.h"
#include "record/recorder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct probing {
    struct live *live;
    const char *action;
    /* NULL, or the files probe's paths as one line. */
    const char *paths;
    struct plan *plan;
    size_t first_remark;
    bool progress_shown, reported;
    int status;
};

static void clear_progress(struct probing *probing)
{
    if (probing->progress_shown)
        fputs("\r\033[K", stderr);
    probing->progress_shown = false;
}

static void show_progress(struct probing *probing, const char *phrase)
{
    if (!isatty(STDERR_FILENO))
        return;
    char *text = phrase_plain(phrase);
    fprintf(stderr, "\r\033[K%.*s", (int)text_cut_length(text, 78), text);
    probing->progress_shown = true;
    free(text);
}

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

static void on_change(void *context, struct plan *plan)
{
    struct probing *probing = context;
    if (plan_count(plan, OUTCOME_PENDING) > 0)
        return;
    struct buf text = {0};
    clear_progress(probing);
    add_results(probing, &text);
    probing->status = command_print(&text) || plan_count(plan, OUTCOME_FAILED) ? EXIT_FAILED : EXIT_DONE;
    probing->reported = true;
    buf_free(&text);
}

static int start_plan(struct probing *probing)
{
    struct live *live = probing->live;
    struct vec nodes = {0};
    struct error error;
    model_each (node, live->model, KIND_NODE)
        vec_push(&nodes, node);
    struct plan *plan = probing->plan = plan_new(live, actions_find(live, probing->action), &nodes, &error);
    vec_free(&nodes);
    if (!plan || (probing->paths && !plan_set_input(plan, 0, probing->paths, &error)) ||
        !plan_run(plan, &error))
        return command_fail(EXIT_FAILED, "%s%s", error.text,
                            strstr(error.text, "force it") ? " with --force" : "");
    vec_each (const struct plan_note *, note, &plan->notes) {
        if (note->severity >= SEVERITY_WARNING)
            command_notice(note->text);
    }
    probing->first_remark = plan->notes.count;
    plan->on_change = on_change;
    plan->context = probing;
    return EXIT_DONE;
}

static void show_plan_progress(struct probing *probing)
{
    vec_each (const struct plan_target *, target, &probing->plan->targets) {
        if (!target->result || text_starts_with(target->result, "waiting"))
            continue;
        char *line = mem_printf("%s: %s", target->label, target->result);
        show_progress(probing, line);
        free(line);
        return;
    }
}

/* The run ends at a sample, so that a recording has the results. */
static void on_sample(void *context)
{
    struct probing *probing = context;
    if (probing->reported) {
        live_stop(probing->live);
    } else if (probing->plan) {
        show_plan_progress(probing);
    } else if (live_full_samples(probing->live) == 0) {
        show_progress(probing, "Reaching the nodes");
    } else {
        clear_progress(probing);
        if (start_plan(probing) != EXIT_DONE)
            live_stop(probing->live);
    }
}

static int run_probe(const struct config *config, struct probing *probing)
{
    struct error error;
    struct live *live = probing->live = live_new(uv_default_loop(), config, LIVE_WATCH, &error);
    if (!live)
        return command_fail(EXIT_USAGE, "%s", error.text);
    struct recorder *recorder = config->record ? recorder_new(live, config->record, false, &error) : NULL;
    if (config->record && !recorder) {
        command_fail(EXIT_FAILED, "%s", error.text);
        live_stop(live);
    }
    live_listen(live, on_sample, probing);
    int signal = command_run_live(live, 0);
    clear_progress(probing);
    if (signal && !probing->reported)
        command_fail(EXIT_FAILED, "cancelled");
    if (recorder && !recorder_free(recorder, &error))
        probing->status = command_fail(EXIT_FAILED, "%s", error.text);
    plan_release(probing->plan);
    live_free(live);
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
    status = run_probe(&own, &(struct probing){.action = action, .paths = paths.data, .status = EXIT_FAILED});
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
