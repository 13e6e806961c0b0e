/* From presses to bindings, keeping pasted text away from them.
 *
 * A terminal without bracketed paste gives only one clue: pasted characters come in one burst. Keys that were
 * typed over a slow link do too, so a burst passes if all of it is harmless, and is refused whole if not. */
#include "console/keys.h"

#include "console/browse.h"
#include "console/dialog.h"
#include "console/timeline.h"

/* A long paste reaches us in pieces, and its last piece may be one letter. */
enum {
    PASTE_TAIL_MS = 100
};

enum context keys_context(const struct console *console)
{
    const struct open_page *page = console_page(console);

    if (console->prompt.ops)
        return IN_PROMPT;
    if (console->menu.title)
        return IN_MENU;
    if (dialog_shows(console))
        return console->dialog.stage == DIALOG_ASKING ? IN_QUESTION : IN_OUTCOME;
    return !page ? IN_TABLE : page->text ? IN_TEXT_PAGE : IN_DETAIL;
}

bool keys_applies(struct console *console, const struct binding *binding, enum context context)
{
    return (binding->contexts & context) &&
           (!binding->applies || binding->applies(console, binding->argument));
}

bool keys_has(const struct binding *binding, int key)
{
    for (size_t i = 0; i < COUNT_OF(binding->keys); i++)
        if (binding->keys[i] == key)
            return true;
    return false;
}

static const struct binding *find_binding(struct console *console, int key)
{
    enum context context = keys_context(console);

    for (const struct binding *binding = key_table; binding->keys[0]; binding++)
        if (keys_has(binding, key) &&
            (binding->explains ? binding->contexts & context : keys_applies(console, binding, context)))
            return binding;
    return NULL;
}

static const struct binding *find_harmless(int key, unsigned contexts)
{
    for (const struct binding *binding = key_table; binding->keys[0]; binding++)
        if (binding->harmless && (binding->contexts & contexts) && keys_has(binding, key))
            return binding;
    return NULL;
}

/* Whether the presses begin as a filter or a time that is being typed. */
static bool opens_field(const struct press *presses, size_t count)
{
    const struct binding *binding = find_harmless(presses[0].key, IN_VIEW);
    int next = count > 1 ? presses[1].key : '0';

    if (binding && binding->run == timeline_ask)
        return (next >= '0' && next <= '9') || next == '-' || next == '+';
    return binding && binding->run == browse_filter;
}

/* Looks as far as the first key that opens a text field, which would take what follows. */
static bool is_harmless(const struct console *console, const struct press *presses, size_t count)
{
    enum context context = keys_context(console);
    unsigned contexts = context & (IN_VIEW | IN_OUTCOME) ? IN_VIEW : context;

    for (size_t i = 0; i < count; i++) {
        const struct binding *binding = find_harmless(presses[i].key, contexts);

        if (presses[i].pasted || (press_is_text(&presses[i]) && !binding))
            return false;
        if (binding && (binding->run == browse_filter || binding->run == timeline_ask))
            return opens_field(presses + i, count - i);
    }
    return true;
}

static void dispatch(struct console *console, const struct press *press, bool in_burst)
{
    const struct binding *binding = press->pasted ? NULL : find_binding(console, press->key);

    /* An outcome has nothing to ask, so any other key puts it away and goes to the view. */
    if (!binding && keys_context(console) == IN_OUTCOME && !dialog_can_cancel(console, 0)) {
        dialog_close(console, press, 0);
        binding = find_binding(console, press->key);
    }
    if (!binding && console->prompt.ops)
        browse_prompt_edit(console, press);
    else if (binding && (!in_burst || binding->harmless || !press_is_text(press) || console->prompt.ops))
        binding->run(console, press, binding->argument);
}

static size_t count_text(const struct press *presses, size_t count)
{
    size_t text = 0;

    for (size_t i = 0; i < count; i++)
        text += press_is_text(&presses[i]);
    return text;
}

void keys_receive(struct console *console, const struct press *presses, size_t count)
{
    uint64_t now_ms = uv_now(console->timeline.timer.loop);
    bool in_tail = now_ms < console->paste_until_ms;
    bool in_burst = in_tail || count_text(presses, count) > 1;
    bool checked = false;

    buf_truncate(&console->notice, 0);
    for (size_t i = 0; i < count && !console->ended; i++) {
        if (console->prompt.ops) {
            checked = false;
        } else if (presses[i].pasted || (in_tail && press_is_text(&presses[i])) ||
                   (in_burst && !checked && !is_harmless(console, presses + i, count - i))) {
            console->paste_until_ms = presses[i].pasted ? 0 : now_ms + PASTE_TAIL_MS;
            console_notice(console, ROLE_WATCH,
                           "Pasted text was ignored. Paste into a text field, such as /");
            break;
        } else {
            /* If the field does not open here, what follows has not been looked at. */
            checked = !opens_field(presses + i, count - i);
        }
        dispatch(console, &presses[i], in_burst);
    }
    if (!console->ended)
        browse_prompt_settle(console);
    console_redraw(console);
}
