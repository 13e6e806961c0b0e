#include "commands/do_output.h"

#include "export/json.h"
#include "model/phrase.h"

#include <stdlib.h>

#define REFUSAL "the action does not apply to it"

static const char *outcome_of(const struct do_result *result, const struct plan_target *target)
{
    static const char *const words[] = {"running", "done", "failed"};

    return result->ran ? words[target->outcome] : "planned";
}

static void add_line(struct buf *out, const char *label, const char *phrase, const char *more)
{
    buf_printf(out, "%-8s ", label);
    phrase_add_plain(out, phrase);
    if (more) {
        buf_puts(out, ": ");
        phrase_add_plain(out, more);
    }
    buf_puts(out, "\n");
}

static void add_question(const struct plan *plan, struct buf *out)
{
    vec_each (const struct plan_input *, input, &plan->inputs)
        if (*input->value)
            add_line(out, "set", input->name, input->value);
    if (plan->meaning)
        add_line(out, "meaning", plan->meaning, NULL);
    vec_each (const char *, command, &plan->commands)
        add_line(out, "command", command, NULL);
}

void do_write_text(const struct do_result *result, struct buf *out)
{
    static const char *const labels[] = {"note", "note", "warning", "DANGER"};
    const struct plan *plan = result->plan;

    vec_each (const char *, remark, result->remarks)
        add_line(out, "note", remark, NULL);
    if (!plan) {
        buf_puts(out, result->error ? "" : "The filter matches nothing, so there is nothing to do.\n");
        return;
    }
    vec_each (const struct plan_note *, note, &plan->notes)
        add_line(out, labels[note->severity], note->text, NULL);
    vec_each (const struct plan_target *, target, &plan->targets)
        add_line(out, outcome_of(result, target), target->label, target->result);
    vec_each (const char *, host, result->refused)
        add_line(out, "refused", host, REFUSAL);
    if (result->ran) {
        buf_printf(out, "%s: %zu of %zu done.\n", plan->name, plan->done_count,
                   plan->targets.count + result->refused->count);
        return;
    }
    add_question(plan, out);
    buf_puts(out, "Nothing was changed.");
    if (!result->error)
        buf_puts(out, " To do it, add --yes");
    if (!result->error && plan->typed_count)
        buf_printf(out, " --count %zu", plan->typed_count);
    buf_puts(out, "\n");
}

static void add_target(json_t *targets, const char *label, const char *node, const char *outcome,
                       const char *message)
{
    json_array_append_new(targets, json_pack("{so so ss so}", "target", json_of_phrase(label), "node",
                                             json_of_phrase(node), "outcome", outcome, "message",
                                             json_of_phrase(message)));
}

static void add_note(json_t *notes, enum severity severity, const char *phrase)
{
    json_array_append_new(notes,
                          json_pack("{ss so}", "severity", schema_choice_name(FINDING_SEVERITY, severity),
                                    "text", json_of_phrase(phrase)));
}

void do_write_json(const struct do_result *result, struct buf *out)
{
    const struct plan *plan = result->plan ? result->plan : &(const struct plan){0};
    json_t *targets = json_array(), *notes = json_array(), *commands = json_array();

    vec_each (const struct plan_target *, target, &plan->targets)
        add_target(targets, target->label, target->node, outcome_of(result, target), target->result);
    vec_each (const char *, host, result->refused)
        add_target(targets, host, host, "refused", REFUSAL);
    vec_each (const char *, remark, result->remarks)
        add_note(notes, SEVERITY_WATCH, remark);
    vec_each (const struct plan_note *, note, &plan->notes)
        add_note(notes, note->severity, note->text);
    vec_each (const char *, command, &plan->commands)
        json_array_append_new(commands, json_of_phrase(command));
    json_t *whole =
        json_pack("{si so sb so sI sb so so so so}", "schema", 1, "action", json_of_phrase(result->action),
                  "ran", result->ran, "error", json_of_phrase(result->error), "count",
                  (json_int_t)plan->targets.count, "needs_count", plan->typed_count != 0, "meaning",
                  json_of_phrase(plan->meaning), "targets", targets, "notes", notes, "commands", commands);
    json_add(whole, out);
    json_decref(whole);
}
