/* fabtop do: any action from a script, through the same plans as the keys. */
#include "command.h"

#include "base/text.h"
#include "choice.h"
#include "commands/do_output.h"
#include "commands/do_targets.h"
#include "model/phrase.h"

#include <stdlib.h>
#include <string.h>

struct doing {
    const struct config *config;
    struct session *session;
    const char *action;
    char **targets;
    int64_t deadline_ms;
    struct chosen_rows chosen;
    const struct plan *plan;
    /* Of the chosen's names. */
    struct vec refused;
    bool begun, ran, reported;
    int status;
};

static void report(struct doing *doing, const char *failure)
{
    struct do_result result = {doing->action,          doing->plan, &doing->refused,
                               &doing->chosen.remarks, doing->ran,  failure};
    struct buf text = {0};

    (doing->config->json ? do_write_json : do_write_text)(&result, &text);
    bool failed = command_print(&text) != EXIT_DONE || failure || doing->refused.count ||
                  (doing->ran && doing->plan->done_count < doing->plan->targets.count);
    if (failure)
        command_fail(EXIT_FAILED, "%s", failure);
    doing->status = failed ? EXIT_FAILED : EXIT_DONE;
    doing->reported = true;
    buf_free(&text);
    /* A recording of its own has the outcome only with the next sample. */
    if (!doing->config->record)
        command_stop_soon();
}

static bool has_input(const struct plan *plan, const char *name)
{
    vec_each (const struct plan_input *, input, &plan->inputs)
        if (text_equal(input->name, name))
            return true;
    return false;
}

/* A value may be refused only for want of a later one, so the last answer counts. */
static bool set_input(const struct doing *doing, const char *name, const char *value, bool *accepted,
                      struct error *error)
{
    struct buf names = {0};

    if (value && has_input(doing->plan, name))
        *accepted = session_set_input(doing->session, doing->plan, name, value, error);
    if (!value || has_input(doing->plan, name))
        return true;
    vec_each (const struct plan_input *, input, &doing->plan->inputs)
        buf_printf(&names, "%s%s", input_at ? ", " : "; it takes ", input->name);
    error_set(error, "%s takes no %s%s", doing->action, name, buf_text(&names));
    buf_free(&names);
    return false;
}

static bool set_inputs(const struct doing *doing, struct error *error)
{
    const struct config *config = doing->config;
    const char *const named[][2] = {{"reason", config->reason},
                                    {"until", config->until},
                                    {"note", config->note},
                                    {"rules", config->silenced_rules},
                                    {"force", config->force ? "yes" : NULL}};
    struct vec words = {0};
    bool known = text_split_words(config->inputs ? config->inputs : "", &words, error), accepted = true;

    for (size_t i = 0; i < COUNT_OF(named); i++)
        known = known && set_input(doing, named[i][0], named[i][1], &accepted, error);
    vec_each (char *, word, &words) {
        const char *name = strsep(&word, "=");

        known = known && (word || error_set(error, "--set takes NAME=VALUE, not '%s'", name)) &&
                set_input(doing, name, word, &accepted, error);
    }
    vec_free_all(&words);
    if (known && accepted && !doing->plan->commands.count && doing->plan->inputs.count) {
        char *why = phrase_plain(doing->plan->meaning ? doing->plan->meaning : "it needs a value");

        accepted = error_set(error, "%s (--set %s=...)", why,
                             ((const struct plan_input *)doing->plan->inputs.items[0])->name);
        free(why);
    }
    return known && accepted;
}

static void find_refused(struct doing *doing)
{
    struct map planned = {0};

    vec_each (struct plan_target *, target, &doing->plan->targets)
        if (target->node)
            map_put(&planned, target->node, target);
    vec_each (char *, host, &doing->chosen.named_hosts)
        if (!map_get(&planned, host))
            vec_push(&doing->refused, host);
    map_free(&planned, NULL);
}

static bool check_count(const struct doing *doing, struct error *error)
{
    size_t count = doing->plan->targets.count;

    if (doing->config->count && (uint64_t)doing->config->count != count)
        return error_set(error, "--count is %lld, but it has %zu target%s", (long long)doing->config->count,
                         count, count == 1 ? "" : "s");
    return doing->config->count || !doing->plan->typed_count || !doing->config->yes ||
           error_set(error, "this needs the number of its targets: add --count %zu", count);
}

static void on_change(void *context, const struct plan *plan)
{
    struct doing *doing = context;

    if (!plan_count(plan, OUTCOME_PENDING) && !doing->reported)
        report(doing, NULL);
}

static void begin(struct doing *doing)
{
    struct error error;
    bool good = (!session_refusal(doing->session) ||
                 error_set(&error, "%s: every action is off", session_refusal(doing->session))) &&
                (session_has_action(doing->session, doing->action, NULL) ||
                 error_set(&error, "there is no action '%s'", doing->action)) &&
                do_choose_rows(doing->config, session_model(doing->session), doing->action, doing->targets,
                               &doing->chosen, &error);

    doing->begun = true;
    if (good && doing->chosen.rows.count) {
        doing->plan = session_plan(doing->session, doing->action, &doing->chosen.rows, &error);
        good = doing->plan && set_inputs(doing, &error) && check_count(doing, &error);
    }
    if (doing->plan)
        find_refused(doing);
    doing->ran = good && doing->plan && doing->config->yes;
    if (doing->ran && !session_run(doing->session, doing->plan, on_change, doing, &error))
        good = doing->ran = false;
    if (!doing->ran)
        report(doing, good ? NULL : error.text);
}

/* Only a filter asks what is wrong, and so waits for rules that need time. */
static void on_sample(void *context)
{
    struct doing *doing = context;
    bool judges = doing->config->filter || session_action_rows(doing->action) == KIND_FINDING;

    if (doing->reported)
        session_stop(doing->session);
    else if (!doing->begun &&
             (judges ? command_has_seen_enough(doing->config, doing->session, &doing->deadline_ms)
                     : session_full_samples(doing->session) > 0))
        begin(doing);
}

static int act(struct session *session, void *context)
{
    struct doing *doing = context;

    doing->session = session;
    int signal = command_run_headless(session, on_sample, doing);
    if (!doing->reported && doing->ran)
        report(doing, !plan_count(doing->plan, OUTCOME_PENDING)
                          ? NULL
                          : "interrupted; the server goes on with it, and logs the outcome");
    else if (!doing->reported && signal)
        command_fail(EXIT_FAILED, "interrupted, so nothing was done");
    session_release(session, doing->plan);
    return doing->status;
}

static int run(const struct config *config, char **operands)
{
    struct doing doing = {config, .action = operands[0], .targets = operands + 1, .status = EXIT_FAILED};

    if (!operands[1] && !config->filter)
        return command_fail(EXIT_USAGE, "name the targets, or choose them with --filter");
    if (config->view && !config->filter)
        return command_fail(EXIT_USAGE, "--view says which rows --filter is about, and needs that");
    if (!choice_check(config, do_usual_table(doing.action)))
        return EXIT_USAGE;
    int status = command_with_session(
        config, &(struct session_use){true, {.recording = config->record}, NULL, act, &doing, ATTACH});
    do_free_rows(&doing.chosen);
    vec_free(&doing.refused);
    return status;
}

const struct command do_command = {
    .name = "do",
    .operands = "ACTION [TARGET...]",
    .help = "Any action, such as drain, resume, end-login, acknowledge or silence. A TARGET is a hostlist, "
            "SWITCH/PORT, "
            "NODE:TTY or a job's id",
    .bit = FOR_DO,
    .run = run,
};
