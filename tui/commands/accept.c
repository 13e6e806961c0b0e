/* fabtop accept: judges new or repaired nodes, and with confirmation loads their links. */
#include "command.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "check/accept.h"
#include "commands/progress.h"
#include "export/json.h"
#include "model/phrase.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum accepting_stage {
    LOOKING,
    ASKING,
    LOADING,
    COUNTING,
    FINISHED
};

struct accepting {
    const struct config *config;
    struct session *session;
    struct vec names;
    struct acceptance acceptance;
    const struct plan *plan;
    enum accepting_stage stage;
    /* Why no link was loaded, or NULL. */
    const char *unloaded;
    int64_t deadline_ms, last_sample;
    uv_poll_t answer;
    int status;
};

static void add_text(const struct accepting *accepting, size_t failed, struct buf *out)
{
    map_each (entry, &accepting->acceptance.candidates) {
        const struct candidate *candidate = entry->value;

        buf_printf(out, "%s  %s%s%s\n", entry->key, candidate->reasons.count ? "FAIL" : "pass",
                   candidate->load && !candidate->reasons.count ? "  " : "",
                   candidate->load && !candidate->reasons.count ? candidate->load : "");
        vec_each (const char *, reason, &candidate->reasons)
            buf_printf(out, "    %s\n", reason);
    }

    struct map remarks = {0};

    map_each (entry, &accepting->acceptance.candidates)
        vec_each (const char *, remark, &((struct candidate *)entry->value)->remarks)
            vec_push(map_list(&remarks, remark), entry->key);
    buf_puts(out, "\n");
    map_each (entry, &remarks) {
        char *hosts = hostlist_fold(entry->value);

        buf_printf(out, "%s: %s\n", hosts, entry->key);
        free(hosts);
    }
    map_free_lists(&remarks);
    buf_printf(out, "%zu passed, %zu failed.%s%s\n", accepting->acceptance.candidates.count - failed, failed,
               accepting->unloaded ? " The links were not loaded" : "",
               accepting->unloaded ? accepting->unloaded : "");
}

static json_t *json_of_texts(const struct vec *texts)
{
    json_t *array = json_array();

    vec_each (const char *, text, texts)
        json_array_append_new(array, json_of_phrase(text));
    return array;
}

static void add_json(const struct accepting *accepting, size_t failed, struct buf *out)
{
    json_t *nodes = json_array();

    map_each (entry, &accepting->acceptance.candidates) {
        const struct candidate *candidate = entry->value;

        json_array_append_new(nodes, json_pack("{ss ss so so so}", "name", entry->key, "verdict",
                                               candidate->reasons.count ? "fail" : "pass", "reasons",
                                               json_of_texts(&candidate->reasons), "remarks",
                                               json_of_texts(&candidate->remarks), "load",
                                               json_of_phrase(candidate->load)));
    }

    json_t *whole = json_pack("{si sb sb so}", "schema", 1, "passed", !failed, "loaded", !accepting->unloaded,
                              "nodes", nodes);

    json_add(whole, out);
    json_decref(whole);
}

static void finish(struct accepting *accepting, const char *unloaded)
{
    struct buf text = {0};
    size_t failed = 0;

    map_each (entry, &accepting->acceptance.candidates)
        failed += ((const struct candidate *)entry->value)->reasons.count > 0;
    accepting->stage = FINISHED;
    accepting->unloaded = unloaded;
    progress_clear();
    (accepting->config->json ? add_json : add_text)(accepting, failed, &text);
    accepting->status = command_print(&text) ? EXIT_FAILED : failed ? EXIT_FOUND : EXIT_DONE;
    buf_free(&text);
    command_stop_soon();
}

static void refuse_load(struct accepting *accepting, const char *why)
{
    map_each (entry, &accepting->acceptance.candidates)
        if (!((struct candidate *)entry->value)->reasons.count)
            vec_push(&((struct candidate *)entry->value)->reasons,
                     mem_printf("its links could not be loaded: %s", why));
    finish(accepting, ".");
}

/* The errors are counted after a sweep that began when the load had ended. */
static void on_change(void *context, const struct plan *plan)
{
    struct accepting *accepting = context;

    if (plan_count(plan, OUTCOME_PENDING) || accepting->stage != LOADING)
        return;
    vec_each (const struct plan_target *, target, &plan->targets) {
        struct candidate *candidate = map_get(&accepting->acceptance.candidates, target->node);

        if (candidate)
            candidate->load = phrase_plain(target->result);
        if (candidate && target->outcome != OUTCOME_DONE)
            vec_push(&candidate->reasons, mem_printf("under load: %s", candidate->load));
    }
    accepting->stage = COUNTING;
    accepting->last_sample = session_full_samples(accepting->session) + 2;
}

static void start_load(struct accepting *accepting)
{
    struct error error;

    accept_note_errors(&accepting->acceptance, session_model(accepting->session));
    accepting->stage = LOADING;
    if (!session_run(accepting->session, accepting->plan, on_change, accepting, &error))
        refuse_load(accepting, error.text);
}

static void on_answer(uv_poll_t *answer, int status UNUSED, int events UNUSED)
{
    struct accepting *accepting = answer->data;
    char line[64] = "";

    uv_poll_stop(answer);
    if (read(STDIN_FILENO, line, sizeof(line) - 1) > 0 &&
        (text_equal(line, "y\n") || text_equal(line, "yes\n")))
        start_load(accepting);
    else
        finish(accepting, ".");
}

static void tell_plan(const struct plan *plan)
{
    progress_clear();
    vec_each (const char *, command, &plan->commands)
        command_notice(command);
    vec_each (const struct plan_note *, note, &plan->notes)
        if (note->severity >= SEVERITY_WARNING)
            command_notice(note->text);
}

/* Nodes that run jobs are never loaded, and so cannot pass. */
static bool plan_load(struct accepting *accepting, struct error *error)
{
    const struct model *model = session_model(accepting->session);
    char *limit = mem_printf("%g", accepting->config->min_gbps);
    struct vec nodes = {0};

    map_each (entry, &accepting->acceptance.candidates) {
        if (node_may_have_jobs(model, entry->key))
            vec_push_copy(&((struct candidate *)entry->value)->reasons,
                          "jobs run or may run on it, so it was not loaded");
        else if (row_is(model_node(model, entry->key), NODE_REACH, REACH_OK))
            vec_push(&nodes, model_node(model, entry->key));
    }
    accepting->plan = session_plan(accepting->session, "probe-load", &nodes, error);

    bool good =
        accepting->plan && (accepting->config->min_gbps <= 0 ||
                            session_set_input(accepting->session, accepting->plan, "limit", limit, error));

    vec_free(&nodes);
    free(limit);
    return good;
}

static void judge(struct accepting *accepting)
{
    const struct config *config = accepting->config;
    bool asks = !config->yes && !config->json && !session_refusal(accepting->session) &&
                isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
    struct error error;

    accept_judge(&accepting->acceptance, config, session_model(accepting->session), &accepting->names);
    if (!config->yes && !asks) {
        finish(accepting, ": add --yes for that.");
    } else if (!plan_load(accepting, &error)) {
        refuse_load(accepting, error.text);
    } else if (config->yes) {
        tell_plan(accepting->plan);
        start_load(accepting);
    } else {
        tell_plan(accepting->plan);
        fprintf(stderr, "Load the links of %zu nodes now? [y/N] ", accepting->plan->targets.count);
        accepting->stage = ASKING;
        accepting->answer.data = accepting;
        uv_poll_init(uv_default_loop(), &accepting->answer, STDIN_FILENO);
        uv_poll_start(&accepting->answer, UV_READABLE, on_answer);
        uv_unref((uv_handle_t *)&accepting->answer);
    }
}

static void on_sample(void *context)
{
    struct accepting *accepting = context;

    if (accepting->stage == LOOKING &&
        command_has_seen_enough(accepting->config, accepting->session, &accepting->deadline_ms)) {
        judge(accepting);
    } else if (accepting->stage == LOOKING) {
        progress_show("Looking at the nodes and the fabric");
    } else if (accepting->stage == LOADING) {
        progress_show_plan(accepting->plan);
    } else if (accepting->stage == COUNTING &&
               session_full_samples(accepting->session) < accepting->last_sample) {
        progress_show("Counting errors");
    } else if (accepting->stage == COUNTING) {
        accept_judge_errors(&accepting->acceptance, session_model(accepting->session));
        finish(accepting, NULL);
    }
}

static int run_session(struct session *session, void *context)
{
    struct accepting *accepting = context;
    int flags = fcntl(STDIN_FILENO, F_GETFL);

    accepting->session = session;
    command_run_headless(session, on_sample, accepting);
    if (accepting->answer.data) {
        uv_close((uv_handle_t *)&accepting->answer, NULL);
        fcntl(STDIN_FILENO, F_SETFL, flags);
    }
    progress_clear();
    session_release(session, accepting->plan);
    return accepting->stage == FINISHED ? accepting->status
                                        : command_fail(EXIT_FAILED, "stopped before there was a verdict");
}

/* -w says which nodes are judged. The rest of the cluster is watched too, to compare them with. */
static int run(const struct config *config, char **operands UNUSED)
{
    struct config own = *config;
    struct accepting accepting = {&own, .status = EXIT_FAILED};
    struct error error;

    if (!config->nodes || config->no_nodes)
        return command_fail(
            EXIT_USAGE,
            "name the nodes to accept with -w. It needs their agents, so it takes no --no-nodes or dump");
    if (!accept_check_config(config, &error) ||
        !hostlist_expand_argument(config->nodes + (*config->nodes == '+'), &accepting.names, &error) ||
        !(accepting.names.count || error_set(&error, "-w names no host"))) {
        vec_free_all(&accepting.names);
        return command_fail(EXIT_USAGE, "%s", error.text);
    }

    char *folded = hostlist_fold(&accepting.names);

    own.nodes = mem_printf("%s%s%s", config->usual_nodes ? config->usual_nodes : "+",
                           config->usual_nodes ? "," : "", folded);
    own.source_choice = config->insists_on_server ? NULL : config->source_choice;

    int status =
        command_with_session(&own, &(struct session_use){true, {0}, NULL, run_session, &accepting, ATTACH});

    accept_free(&accepting.acceptance);
    vec_free_all(&accepting.names);
    free(own.nodes);
    free(folded);
    return status;
}

const struct command accept_command = {
    .name = "accept",
    .help = "Judge the new or repaired nodes of -w: cabling, every rule, versions, and with --yes each link "
            "under load",
    .bit = FOR_ACCEPT,
    .run = run,
};
