#include "console/dialog.h"

#include "base/hostlist.h"
#include "base/text.h"

#include <stdlib.h>

enum {
    WIDEST = 120,
    NARROWEST = 60,
    /* Less room than this, and the target could not be read. */
    READABLE_WIDTH = 30,
    READABLE_HEIGHT = 2,
    /* More labels than this go below the notes, so that they cannot push a warning out of view. */
    FEW_TARGETS = 4,
    /* The dialog is written anew for each frame, so a list stops here. */
    LIST_LIMIT = 500,
};

/* Says so, and returns true, once a list has reached its limit. */
static bool cut_list(struct page *page, size_t listed, size_t total)
{
    if (listed == LIST_LIMIT) {
        styled_printf(&page->text, ROLE_DIM, "and %zu more", total - listed);
        buf_puts(&page->text, "\n");
    }
    return listed >= LIST_LIMIT;
}

/* Returns whether the hosts say all that the labels would. */
static bool add_hosts(const struct plan *plan, struct page *page)
{
    struct vec names = {0};
    struct buf text = {0};
    bool only_nodes = true;

    vec_each (const struct plan_target *, target, &plan->targets) {
        char *label = phrase_plain(target->label);

        if (target->node)
            vec_push_copy(&names, target->node);
        only_nodes = only_nodes && text_equal(label, target->node);
        free(label);
    }
    vec_sort_unique(&names);
    if (names.count && (only_nodes || plan->targets.count > 1)) {
        char *folded = hostlist_fold(&names);

        styled_text(&text, ROLE_TITLE, folded);
        if (names.count > 1)
            buf_printf(&text, " (%zu nodes)", names.count);
        page_labelled(page, names.count > 1 ? "Nodes" : "Node", text.data);
        free(folded);
    }
    buf_free(&text);
    vec_free_all(&names);
    return only_nodes;
}

static void add_labels(const struct plan *plan, struct page *page)
{
    char *heading = plan->targets.count > 1 ? mem_printf("Targets %zu", plan->targets.count) : NULL;

    vec_each (const struct plan_target *, target, &plan->targets) {
        struct buf text = {0};

        if (cut_list(page, target_at, plan->targets.count))
            break;
        styled_text(&text, ROLE_TITLE, target->label);
        page_labelled(page, target_at ? "" : heading ? heading : "Target", text.data);
        buf_free(&text);
    }
    free(heading);
}

/* The worst first. */
static void add_notes(const struct plan *plan, struct page *page)
{
    static const char *const labels[] = {"", "Note", "Warning", "DANGER"};

    for (int severity = SEVERITY_CRITICAL; severity >= SEVERITY_OK; severity--) {
        vec_each (const struct plan_note *, note, &plan->notes) {
            if ((int)note->severity != severity)
                continue;
            styled_printf(&page->text, severity ? styled_severity_role(note->severity) : ROLE_TEXT,
                          "%-*s " STYLED_HANG "%s", PAGE_LABEL_WIDTH, labels[severity], note->text);
            buf_puts(&page->text, "\n");
        }
    }
}

static void add_question(const struct dialog *dialog, struct page *page)
{
    const struct plan *plan = dialog->plan;
    bool labelled = add_hosts(plan, page);

    if (!labelled && plan->targets.count <= FEW_TARGETS)
        add_labels(plan, page);
    if (dialog->hidden)
        styled_printf(&page->text, ROLE_WARNING,
                      "%-*s " STYLED_HANG "The filter hides %zu of the tagged rows, which are taken too\n",
                      PAGE_LABEL_WIDTH, "Warning", dialog->hidden);
    add_notes(plan, page);
    vec_each (const struct plan_input *, input, &plan->inputs)
        page_labelled(page, input->label, input->value && *input->value ? input->value : " ");
    page_labelled(page, "Meaning", plan->meaning ? plan->meaning : "");
    if (!labelled && plan->targets.count > FEW_TARGETS)
        add_labels(plan, page);
    vec_each (const char *, command, &plan->commands)
        if (!cut_list(page, command_at, plan->commands.count))
            page_labelled(page, command_at ? "" : "Will run", command);
}

/* Failures first. */
static void add_outcomes(const struct plan *plan, struct page *page)
{
    static const struct {
        enum outcome outcome;
        enum role role;
        const char *word;
    } groups[] = {{OUTCOME_FAILED, ROLE_CRITICAL, "FAILED"},
                  {OUTCOME_PENDING, ROLE_DIM, "running"},
                  {OUTCOME_DONE, ROLE_OK, "done"}};

    size_t listed = 0;

    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        vec_each (const struct plan_target *, target, &plan->targets) {
            if (target->outcome != groups[i].outcome || cut_list(page, listed++, plan->targets.count))
                continue;
            styled_printf(&page->text, groups[i].role, "%-8s" STYLED_HANG, groups[i].word);
            styled_text(&page->text, ROLE_TITLE, target->label);
            buf_printf(&page->text, "  %s\n", target->result ? target->result : "");
        }
    }
}

void dialog_add_tally(const struct plan *plan, struct buf *out)
{
    size_t done = plan_count(plan, OUTCOME_DONE), failed = plan_count(plan, OUTCOME_FAILED);
    size_t pending = plan_count(plan, OUTCOME_PENDING);

    styled_printf(out, done && !failed ? ROLE_OK : ROLE_TEXT, "%zu of %zu succeeded", done,
                  plan->targets.count);
    if (failed)
        styled_printf(out, ROLE_CRITICAL, ", %zu failed", failed);
    if (pending)
        buf_printf(out, ", %zu to go", pending);
}

static void add_footer(const struct dialog *dialog, struct buf *out)
{
    const struct plan *plan = dialog->plan;

    if (dialog->stage == DIALOG_RUNNING) {
        styled_bar(out, ROLE_GRAPH,
                   1 - (double)plan_count(plan, OUTCOME_PENDING) / (double)plan->targets.count, 10);
        buf_puts(out, dialog->cancelled ? " Cancelling: " : " Running: ");
        dialog_add_tally(plan, out);
    } else if (dialog->stage == DIALOG_FINISHED) {
        buf_puts(out, "Finished: ");
        dialog_add_tally(plan, out);
    } else if (plan->typed_count) {
        styled_printf(out, ROLE_WARNING, "Type the number of targets, %zu, then y: ", plan->typed_count);
        buf_puts(out, buf_text(&dialog->typed_count));
        if (dialog_count_is_typed(dialog))
            styled_text(out, ROLE_KEY, "  Now press y");
        else
            styled_text(out, ROLE_BANNER, " ");
    } else {
        styled_text(out, ROLE_TITLE, "Do it? ");
        styled_text(out, ROLE_KEY, "y");
        buf_puts(out, "/");
        styled_text(out, ROLE_KEY, "n");
    }
}

static int widest_line(const char *text)
{
    struct vec lines = {0};
    int width = 0;

    page_wrap(text, WIDEST, &lines);
    vec_each (const char *, line, &lines)
        width = int_max(width, styled_width(line));
    vec_free_all(&lines);
    return width;
}

/* The note of more lines shrinks if the question needs its room. */
static void draw_footer(const struct dialog *dialog, struct canvas *canvas, struct area line)
{
    int below = dialog->scroll.total - dialog->scroll.top - dialog->scroll.height;
    struct buf text = {0}, more = {0};

    add_footer(dialog, &text);
    canvas_text(canvas, line.x, line.y, line.width, text.data);

    int room = line.width - styled_width(text.data) - 1;
    styled_printf(&more, ROLE_WATCH, "▼ %d more lines", below);
    if (styled_width(more.data) > room) {
        buf_truncate(&more, 0);
        styled_text(&more, ROLE_WATCH, "▼");
    }
    if (below > 0)
        canvas_text_right(canvas, line.x + line.width - room, line.y, room, more.data);
    buf_free(&more);
    buf_free(&text);
}

void dialog_draw(struct console *console, struct canvas *canvas, struct area area)
{
    struct dialog *dialog = &console->dialog;
    struct page page = {0};

    if (dialog->stage == DIALOG_ASKING)
        add_question(dialog, &page);
    else
        add_outcomes(dialog->plan, &page);

    int width = int_min(int_max(widest_line(buf_text(&page.text)), NARROWEST) + 4, area.width);
    int lines = page_height(buf_text(&page.text), width - 4), height = int_min(lines + 4, area.height);
    area =
        (struct area){area.x + (area.width - width) / 2, area.y + (area.height - height) / 2, width, height};
    area = canvas_box(canvas, area, dialog->plan->title);

    struct area footer = area_take_bottom(&area, 1);
    dialog->seen = area.width >= READABLE_WIDTH && area.height >= READABLE_HEIGHT;
    page_draw(dialog->seen ? buf_text(&page.text) : "Too small", canvas, area, &dialog->scroll);
    if (footer.height && dialog->seen && !console->prompt.ops)
        draw_footer(dialog, canvas, footer);
    buf_free(&page.text);
}
