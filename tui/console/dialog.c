#include "console/dialog.h"

#include "base/text.h"

bool dialog_shows(const struct console *console)
{
    return console->dialog.plan != NULL;
}

void dialog_close(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    struct dialog *dialog = &console->dialog;

    if (dialog->stage == DIALOG_RUNNING)
        vec_push(&console->running, (void *)dialog->plan);
    else
        session_release(console->session, dialog->plan);
    buf_free(&dialog->typed_count);
    *dialog = (struct dialog){0};
}

void dialog_release_all(struct console *console)
{
    dialog_close(console, NULL, 0);
    vec_each (struct plan *, plan, &console->running)
        session_release(console->session, plan);
    vec_free(&console->running);
}

bool dialog_can_reopen(struct console *console, int argument UNUSED)
{
    return console->running.count > 0;
}

/* The one that was put away first, so that the key goes round them all. */
void dialog_reopen(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    console->dialog = (struct dialog){.plan = vec_remove_at(&console->running, 0), .stage = DIALOG_RUNNING};
}

static void announce_outcome(struct console *console, const struct plan *plan)
{
    const struct plan_target *first = plan->targets.items[0];

    console_notice(console, ROLE_TEXT, "%s: ", plan->title);
    dialog_add_tally(plan, &console->notice);
    if (plan->targets.count == 1 && first->result)
        buf_printf(&console->notice, ". %s: %s", first->label, first->result);
    else
        buf_puts(&console->notice, ". Events (8) has each outcome");
}

static void on_plan_change(void *context, const struct plan *plan)
{
    struct console *console = context;

    console_redraw(console);
    if (plan_count(plan, OUTCOME_PENDING))
        return;
    if (plan == console->dialog.plan && console->dialog.stage == DIALOG_RUNNING)
        console->dialog.stage = DIALOG_FINISHED;
    for (size_t i = 0; i < console->running.count; i++) {
        if (console->running.items[i] == plan) {
            announce_outcome(console, plan);
            session_release(console->session, vec_remove_at(&console->running, i));
            break;
        }
    }
}

void dialog_open(struct console *console, const struct plan *plan)
{
    dialog_close(console, NULL, 0);
    console->dialog.plan = plan;
    /* There is nothing to confirm until it has been given a value, such as a duration. */
    if (!plan->commands.count && plan->inputs.count)
        dialog_edit(console, NULL, 0);
}

bool dialog_count_is_typed(const struct dialog *dialog)
{
    uint64_t typed;

    return !dialog->plan->typed_count ||
           (text_to_uint(buf_text(&dialog->typed_count), 10, &typed) && typed == dialog->plan->typed_count);
}

void dialog_remind(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    struct dialog *dialog = &console->dialog;

    if (dialog_count_is_typed(dialog)) {
        console_notice(console, ROLE_WATCH, "Press y to do it, or n to cancel");
        return;
    }
    /* The next try must not be added to a wrong number. */
    buf_truncate(&dialog->typed_count, 0);
    console_notice(console, ROLE_WATCH, "Type the number %zu first, then y", dialog->plan->typed_count);
}

void dialog_confirm(struct console *console, const struct press *press, int argument)
{
    struct dialog *dialog = &console->dialog;
    struct error error;

    if (!dialog->seen)
        return;
    if (!dialog_count_is_typed(dialog)) {
        dialog_remind(console, press, argument);
        return;
    }
    /* A target may finish before plan_run returns. */
    dialog->stage = DIALOG_RUNNING;
    if (!session_run(console->session, dialog->plan, on_plan_change, console, &error)) {
        dialog->stage = DIALOG_ASKING;
        console_notice(console, ROLE_CRITICAL, "%s", error.text);
        return;
    }
    dialog->scroll.top = 0;
    /* Or the next action would take them along. */
    if (dialog->tagged)
        table_clear_tags(dialog->tagged);
    on_plan_change(console, dialog->plan);
}

void dialog_type_count(struct console *console, const struct press *press, int argument UNUSED)
{
    enum {
        DIGIT_LIMIT = 9
    };
    struct buf *typed = &console->dialog.typed_count;

    if (press_is_printable(press) && typed->length < DIGIT_LIMIT)
        buf_add_u8(typed, (uint8_t)press->key);
    else if (!press_is_printable(press) && typed->length)
        buf_truncate(typed, press->key == PRESS_BACKSPACE ? typed->length - 1 : 0);
}

static bool set_input(struct console *console, const char *text, struct error *error)
{
    const struct plan_input *input = console->dialog.plan->inputs.items[console->dialog.edited_input];

    return session_set_input(console->session, console->dialog.plan, input->name, text, error);
}

/* The optional inputs come last, and have a round of their own. */
static bool has_next_input(const struct dialog *dialog)
{
    const struct plan_input *edited = dialog->plan->inputs.items[dialog->edited_input];
    const struct plan_input *next = dialog->plan->inputs.items[dialog->edited_input + 1];

    return next && next->optional == edited->optional;
}

static bool accept_input(struct console *console, const char *text, struct error *error)
{
    if (!set_input(console, text, error))
        return false;
    if (has_next_input(&console->dialog))
        dialog_edit(console, NULL, (int)console->dialog.edited_input + 1);
    return true;
}

/* With several inputs, the way to mend a refusal may be to change another. */
static bool leave_input(struct console *console, const char *text, struct error *error)
{
    struct dialog *dialog = &console->dialog;

    if (accept_input(console, text, error))
        return true;
    if (!has_next_input(dialog))
        return false;
    console_notice(console, ROLE_WATCH, "%s", error->text);
    dialog_edit(console, NULL, (int)dialog->edited_input + 1);
    return true;
}

static void restore_input(struct console *console, const char *original)
{
    struct error error;

    if (!set_input(console, original, &error))
        console_notice(console, ROLE_WARNING, "%s", error.text);
}

bool dialog_has_inputs(struct console *console, int argument UNUSED)
{
    return console->dialog.plan->inputs.count > 0;
}

void dialog_edit(struct console *console, const struct press *press UNUSED, int index)
{
    static const struct prompt_ops ops = {set_input, leave_input, restore_input,
                                          "Enter ends the editing, Ctrl-U clears, Esc undoes"};
    const struct plan_input *input = console->dialog.plan->inputs.items[index];

    console->dialog.edited_input = (size_t)index;
    console_open_prompt(console, &ops, input->label, input->value ? input->value : "");
}

static int first_optional_input(const struct plan *plan)
{
    vec_each (const struct plan_input *, input, &plan->inputs)
        if (input->optional)
            return (int)input_at;
    return -1;
}

bool dialog_has_optional_inputs(struct console *console, int argument UNUSED)
{
    return first_optional_input(console->dialog.plan) >= 0;
}

void dialog_edit_optional(struct console *console, const struct press *press, int argument UNUSED)
{
    dialog_edit(console, press, first_optional_input(console->dialog.plan));
}

bool dialog_can_cancel(struct console *console, int argument UNUSED)
{
    const struct dialog *dialog = &console->dialog;

    return dialog->stage == DIALOG_RUNNING && dialog->plan->can_cancel && !dialog->cancelled;
}

void dialog_cancel(struct console *console, const struct press *press UNUSED, int argument UNUSED)
{
    console->dialog.cancelled = true;
    session_cancel(console->session, console->dialog.plan);
}
