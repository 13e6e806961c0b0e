/* What actions put into a plan, and what the console reads from one. */
#include "actions/action.h"

#include "base/hostlist.h"
#include "base/text.h"

#include <stdlib.h>

enum {
    MOST_LABELS = 8,
};

struct plan_target *plan_add_target(struct plan *plan, const struct row *row, const char *node,
                                    const char *label_format, ...)
{
    struct plan_target *target = mem_new(1, sizeof(*target));

    target->label = mem_format_arguments(label_format);
    row_ref_set(&target->row, row);
    target->node = mem_strdup(node);
    vec_push(&plan->targets, target);
    return target;
}

void plan_add_note(struct plan *plan, enum severity severity, const char *format, ...)
{
    struct plan_note *note = mem_new(1, sizeof(*note));

    note->text = mem_format_arguments(format);
    note->severity = severity;
    vec_push(&plan->notes, note);
}

void plan_add_input(struct plan *plan, const char *name, const char *label, const char *value)
{
    struct plan_input *input = mem_new(1, sizeof(*input));

    *input = (struct plan_input){name, label, .value = mem_strdup(value ? value : "")};
    vec_push(&plan->inputs, input);
}

struct plan_input *plan_find_input(const struct plan *plan, const char *name)
{
    vec_each (struct plan_input *, input, &plan->inputs)
        if (text_equal(input->name, name))
            return input;
    return NULL;
}

const char *plan_input(const struct plan *plan, const char *name)
{
    const struct plan_input *input = plan_find_input(plan, name);

    return input ? input->value : "";
}

void plan_add_command(struct plan *plan, const char *format, ...)
{
    vec_push(&plan->commands, mem_format_arguments(format));
}

void plan_add_argv(struct plan *plan, const struct vec *argv)
{
    struct buf line = {0}, clean = {0};

    text_add_command(&line, argv);
    text_add_clean(&clean, buf_text(&line), line.length);
    plan_add_command(plan, P_PRIVATE, buf_text(&clean));
    buf_free(&line);
    buf_free(&clean);
}

void plan_free_contents(struct plan *plan)
{
    vec_each (struct plan_target *, target, &plan->targets) {
        row_ref_set(&target->row, NULL);
        free(target->node);
        free(target->label);
        free(target->frozen_text);
        vec_free_all(&target->frozen_list);
        free(target->result);
    }
    vec_each (struct plan_note *, note, &plan->notes)
        free(note->text);
    vec_each (struct plan_input *, input, &plan->inputs)
        free(input->value);
    vec_free_all(&plan->targets);
    vec_free_all(&plan->notes);
    vec_free_all(&plan->inputs);
    vec_free_all(&plan->commands);
    mem_replace(&plan->meaning, NULL);
    mem_replace(&plan->operator_name, NULL);
    mem_replace(&plan->peer_name, NULL);
}

size_t plan_count(const struct plan *plan, enum outcome outcome)
{
    if (outcome == OUTCOME_PENDING)
        return plan->targets.count - plan->done_count - plan->failed_count;
    return outcome == OUTCOME_DONE ? plan->done_count : plan->failed_count;
}

static char *list_labels(const struct vec *targets)
{
    struct buf text = {0};

    for (size_t i = 0; i < targets->count && i < MOST_LABELS; i++) {
        buf_separate(&text, ", ");
        buf_puts(&text, ((const struct plan_target *)targets->items[i])->label);
    }
    if (targets->count > MOST_LABELS)
        buf_printf(&text, " and %zu more", targets->count - MOST_LABELS);
    return buf_take(&text);
}

char *plan_targets_phrase(const struct plan *plan)
{
    struct vec hosts = {0};

    vec_each (const struct plan_target *, target, &plan->targets)
        if (target->row.kind == KIND_NODE && target->node)
            vec_push(&hosts, target->node);
    char *folded = hostlist_fold(&hosts);
    char *phrase =
        hosts.count == plan->targets.count ? mem_printf(P_HOSTS, folded) : list_labels(&plan->targets);
    free(folded);
    vec_free(&hosts);
    return phrase;
}
