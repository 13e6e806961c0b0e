#include "console/job_page.h"

#include "base/hostlist.h"
#include "base/text.h"
#include "console/timeline.h"
#include "details/detail.h"
#include "model/phrase.h"
#include "reports/document.h"

#include <stdlib.h>

enum {
    MOST_MENU_INCIDENTS = 50
};

struct job_page {
    struct console *console;
    /* NULL once it has answered. */
    struct inquiry *inquiry;
    json_t *report;
    struct document *document;
    char *failure;
};

static void on_report(void *context, json_t *report, const char *failure)
{
    struct job_page *job = context;

    job->inquiry = NULL;
    job->report = json_incref(report);
    job->document = report ? document_new(report) : NULL;
    job->failure = failure ? phrase_plain(failure) : NULL;
    console_redraw(job->console);
}

void job_page_open(struct console *console, struct open_page *open)
{
    const struct row *row = row_ref_find(&open->row, console_model(console));

    if (open->row.kind != KIND_JOB && open->row.kind != KIND_ENDED)
        return;

    /* The id may have served another job since. */
    struct label at = units_time(open->row.kind == KIND_ENDED ? row_int(row, ENDED_STARTED)
                                                              : model_time_ms(console_model(console)));
    struct report_request request = {open->row.key.text[0], .at = at.text, .live = console->session != NULL};
    struct job_page *job = open->job = mem_new(1, sizeof(*job));
    job->console = console;
    job->inquiry = console->session ? session_inquire(console->session, &request, on_report, job)
                                    : inquiry_start(console->timeline.timer.loop, console->config, &request,
                                                    console->path, NULL, on_report, job);
}

void job_page_close(struct open_page *open)
{
    if (!open->job)
        return;
    inquiry_cancel(open->job->inquiry);
    json_decref(open->job->report);
    document_free(open->job->document);
    free(open->job->failure);
    free(open->job);
}

void job_page_write(const struct open_page *open, struct page *page)
{
    const struct job_page *job = open->job;

    if (!job->document) {
        styled_text(&page->text, job->failure ? ROLE_WATCH : ROLE_DIM,
                    job->failure ? job->failure : "Reading its past\u2026");
        buf_puts(&page->text, "\n");
        return;
    }
    vec_each (const struct document_block *, block, &job->document->blocks) {
        struct buf grid = {0};
        if (block->kind == BLOCK_TABLE) {
            buf_puts(&grid, buf_text(&block->text));
            page_grid(page, &grid, "");
        } else if (block->kind <= BLOCK_HEADING) {
            page_heading(page, "%s", buf_text(&block->text));
        } else {
            buf_printf(&page->text, "%s\n", buf_text(&block->text));
        }
    }
}

/* The value is an incident or a node of the report, or NULL for the job's queue. */
static void enter(struct console *console, const void *value)
{
    const char *host = document_text(value, json_object_get(value, "rule") ? "node" : "name");
    const json_t *port = json_object_get(value, "port");
    uint64_t guid = 0;

    if (document_time(value, "first_seen"))
        timeline_go_to(console, document_time(value, "first_seen"));
    text_to_uint(document_text(port, "guid"), 16, &guid);

    const struct model *model = console_model(console);
    const struct row *row =
        model_port(model, guid, (uint64_t)json_integer_value(json_object_get(port, "port")));
    if (!value && console_subject(console))
        row = detail_next(console_subject(console));
    model_each (node, model, KIND_NODE)
        row = !row && *host && hostlist_same_host(row_text(node, NODE_NAME), host) ? node : row;
    if (row)
        console_open_page(console, row, NULL);
    else if (!document_time(value, "first_seen"))
        console_notice(console, ROLE_WATCH, "That is not in this sample");
}

bool job_page_enter(struct console *console)
{
    const struct open_page *open = console_page(console);
    const struct job_page *job = open ? open->job : NULL;
    struct buf text = {0};

    if (!job || !job->report)
        return false;

    const json_t *incidents = json_object_get(job->report, "incidents"),
                 *nodes = json_object_get(job->report, "nodes");
    console_open_menu(console, "Go to", enter);
    for (size_t i = 0; i < json_array_size(incidents) && i < MOST_MENU_INCIDENTS; i++) {
        const json_t *incident = json_array_get(incidents, i);
        buf_truncate(&text, 0);
        buf_printf(&text, "%s  %s: %s",
                   document_clock(job->document, document_time(incident, "first_seen")).text,
                   document_text(incident, "where"), document_text(incident, "message"));
        menu_add(&console->menu, incident, text.data);
    }
    for (size_t i = 0; i < json_array_size(nodes); i++)
        menu_add(&console->menu, json_array_get(nodes, i), document_text(json_array_get(nodes, i), "name"));
    if (open->row.kind == KIND_JOB || !console->menu.entries.count)
        menu_add(&console->menu, NULL, "Its queue");
    buf_free(&text);
    return true;
}
