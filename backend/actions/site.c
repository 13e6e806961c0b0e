#include "actions/site.h"

#include "actions/targets.h"
#include "base/child.h"
#include "base/text.h"
#include "base/units.h"
#include "sources/scheduler/batch.h"
#include "sources/scheduler/reason.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_AT_ONCE = 16,
    MOST_OUTPUT_BYTES = 200,
};

enum placeholder {
    HOLDS_NODE,
    HOLDS_NODES,
    HOLDS_REASON,
    HOLDS_OPERATOR,
    PLACEHOLDER_COUNT,
};

static const char *const placeholders[PLACEHOLDER_COUNT] = {"{node}", "{nodes}", "{reason}", "{operator}"};

struct site_action {
    struct action action;
    struct vec words;
    bool uses[PLACEHOLDER_COUNT];
    double timeout_seconds;
};

/* The state of a running plan. */
struct launcher {
    struct plan *plan;
    size_t next, running;
    bool cancelled;
};

/* One command, for one target or, with {nodes}, for all. */
struct site_command {
    struct launcher *launcher;
    struct plan_target *target;
};

static const struct site_action *site_of(const struct plan *plan)
{
    return plan->action->data;
}

static enum placeholder placeholder_at(const char *text)
{
    enum placeholder found = 0;

    while (found < PLACEHOLDER_COUNT && !text_starts_with(text, placeholders[found]))
        found++;
    return found;
}

static char *fill_word(const char *word, const char *const values[PLACEHOLDER_COUNT])
{
    struct buf out = {0};

    while (*word) {
        enum placeholder found = placeholder_at(word);
        if (found < PLACEHOLDER_COUNT) {
            buf_puts(&out, values[found]);
            word += strlen(placeholders[found]);
        } else {
            buf_add(&out, word, 1);
            word += text_starts_with(word, "{{") ? 2 : 1;
        }
    }
    return buf_take(&out);
}

static size_t command_count(const struct plan *plan)
{
    return site_of(plan)->uses[HOLDS_NODES] ? 1 : plan->targets.count;
}

static void build_argv(const struct plan *plan, size_t index, struct vec *argv)
{
    const struct site_action *site = site_of(plan);
    const struct plan_target *target = plan->targets.items[index];
    char *reason = reason_add("", REASON_OPERATOR, plan_input(plan, "reason"), plan->operator_name, SIZE_MAX);
    struct buf nodes = {0};

    if (site->uses[HOLDS_NODES]) {
        vec_each (const struct plan_target *, each, &plan->targets) {
            buf_separate(&nodes, ",");
            buf_puts(&nodes, each->node);
        }
    }
    const char *const values[PLACEHOLDER_COUNT] = {target->node, buf_text(&nodes), reason,
                                                   plan->operator_name};
    vec_each (const char *, word, &site->words)
        vec_push(argv, fill_word(word, values));
    buf_free(&nodes);
    free(reason);
}

/* A site's command may hand its arguments to a shell, as ssh does, and evidence holds text from the cluster.
 */
static void add_reason_input(struct plan *plan)
{
    const struct plan_target *first = plan->targets.items[0];
    struct map findings = {0};

    targets_worst_findings(plan->live->model, &findings);
    const struct row *finding = plan->targets.count == 1 ? map_get(&findings, first->node) : NULL;
    char *evidence = finding ? targets_evidence(finding) : mem_strdup(plan->action->name);
    for (char *at = evidence; *at; at++)
        if ((*at & 0x80) || (!isalnum(*at) && !strchr(" .,:/%+_", *at)))
            *at = *at == '-' && at > evidence && isalnum(at[-1]) ? '-' : '_';
    char *reason = reason_add("", REASON_OPERATOR, evidence, plan->operator_name, SIZE_MAX);
    plan_add_input(plan, "reason", "Reason", reason);
    free(reason);
    free(evidence);
    map_free(&findings, NULL);
}

static bool plan_nodes(struct plan *plan, const struct vec *rows, struct error *error)
{
    struct vec nodes = {0};
    bool accepted = targets_nodes(rows, &nodes, error);

    vec_each (const struct row *, node, &nodes) {
        const char *name = row_text(node, NODE_NAME);
        if (!batch_node_name_is_safe(name))
            accepted = error_set(error, "the name %s cannot be given to a command", name);
        plan_add_target(plan, node, name, P_HOST, name);
    }
    vec_free(&nodes);
    if (accepted && site_of(plan)->uses[HOLDS_REASON])
        add_reason_input(plan);
    return accepted;
}

static bool describe(struct plan *plan, UNUSED struct error *error)
{
    for (size_t i = 0; i < command_count(plan); i++) {
        struct vec argv = {0};
        build_argv(plan, i, &argv);
        plan_add_argv(plan, &argv);
        vec_free_all(&argv);
    }
    return true;
}

static void finish(struct plan *plan, struct plan_target *target, enum outcome outcome, const char *text)
{
    if (!site_of(plan)->uses[HOLDS_NODES]) {
        plan_finish(plan, target, outcome, P_PRIVATE, text);
        return;
    }
    vec_each (struct plan_target *, each, &plan->targets)
        plan_finish(plan, each, outcome, P_PRIVATE, text);
}

static void launch_more(struct launcher *launcher);

static void on_ended(void *context, const struct child_exit *exit)
{
    struct site_command *launch = context;
    struct launcher *launcher = launch->launcher;
    struct buf said = {0};

    text_add_clean(&said, exit->output,
                   exit->output_length < MOST_OUTPUT_BYTES ? exit->output_length : MOST_OUTPUT_BYTES);
    char *output = buf_take(&said);
    const char *trimmed = text_trim(output);
    char *text =
        mem_printf("%s%s%s", exit->failure ? exit->failure : "exit status 0", *trimmed ? ": " : "", trimmed);
    finish(launcher->plan, launch->target, exit->failure ? OUTCOME_FAILED : OUTCOME_DONE, text);
    free(text);
    free(output);
    free(launch);
    launcher->running--;
    launch_more(launcher);
}

static void launch_one(struct launcher *launcher, size_t index)
{
    struct plan *plan = launcher->plan;
    struct vec argv = {0};

    if (launcher->cancelled) {
        finish(plan, plan->targets.items[index], OUTCOME_FAILED, "not run: cancelled");
        return;
    }
    struct site_command *launch = mem_new(1, sizeof(*launch));
    *launch = (struct site_command){launcher, plan->targets.items[index]};
    build_argv(plan, index, &argv);
    child_start(plan->live->loop, &(struct child_options){.argv = &argv,
                                                          .timeout_seconds = site_of(plan)->timeout_seconds,
                                                          .on_exit = on_ended,
                                                          .context = launch});
    launcher->running++;
    vec_free_all(&argv);
}

static void launch_more(struct launcher *launcher)
{
    while (launcher->next < command_count(launcher->plan) && launcher->running < MOST_AT_ONCE)
        launch_one(launcher, launcher->next++);
    if (!launcher->running) {
        launcher->plan->state = NULL;
        free(launcher);
    }
}

static void run(struct plan *plan)
{
    struct launcher *launcher = mem_new(1, sizeof(*launcher));

    launcher->plan = plan;
    plan->state = launcher;
    launch_more(launcher);
}

/* Commands that have begun are left to end: half a power cycle is worse than a whole one. */
static void cancel(struct plan *plan)
{
    struct launcher *launcher = plan->state;

    if (launcher)
        launcher->cancelled = true;
}

static bool applies(UNUSED const struct action *action, UNUSED const struct live *live, const struct row *row)
{
    return targets_has_nodes(row);
}

static bool read_placeholders(struct site_action *site, const char *word, struct error *error)
{
    for (const char *at = strchr(word, '{'); at; at = strchr(at + 1, '{')) {
        enum placeholder found = placeholder_at(at);
        if (at[1] == '{')
            at++;
        else if (found < PLACEHOLDER_COUNT)
            site->uses[found] = true;
        else
            return error_set(error,
                             "unknown placeholder in '%s': use {node}, {nodes}, {reason} or {operator}, "
                             "or {{ for a brace",
                             word);
    }
    return true;
}

static bool read_command(struct site_action *site, const char *command, struct error *error)
{
    if (!text_split_words(command ? command : "", &site->words, error))
        return false;
    vec_each (const char *, word, &site->words)
        if (!read_placeholders(site, word, error))
            return false;
    if (site->uses[HOLDS_NODE] == site->uses[HOLDS_NODES])
        return error_set(error, "the command needs either {node}, to run once for each node, or {nodes}");
    if (strchr(site->words.items[0], '{'))
        return error_set(error, "the program's name cannot hold a placeholder");
    return true;
}

struct action *site_action_new(const struct config_section *section, struct error *error)
{
    struct site_action *site = mem_new(1, sizeof(*site));
    const char *title = config_section_get(section, "title");

    site->action = (struct action){
        .name = section->name,
        .title = title ? title : section->name,
        .applies = applies,
        .plan = plan_nodes,
        .describe = describe,
        .run = run,
        .cancel = cancel,
        .drastic = text_equal(config_section_get(section, "drastic"), "yes"),
        .data = site,
    };
    if (read_command(site, config_section_get(section, "command"), error) &&
        units_parse_duration(config_section_get(section, "timeout"), &site->timeout_seconds, error))
        return &site->action;
    site_action_free(&site->action);
    return NULL;
}

void site_action_free(struct action *action)
{
    struct site_action *site = (struct site_action *)action;

    vec_free_all(&site->words);
    free(site);
}
