/* fabtop job and fabtop report. */
#include "command.h"

#include "base/text.h"
#include "base/units.h"
#include "export/json.h"
#include "reports/document.h"

#include <stdlib.h>
#include <unistd.h>

struct reporting {
    const struct config *config;
    struct report_request request;
    /* Hold the request's times, once they are fixed. */
    struct label since, until;
    struct session *session;
    struct inquiry *inquiry;
    int64_t deadline_ms;
    bool asked;
    int status;
};

static void print_report(void *context, json_t *report, const char *failure)
{
    struct reporting *reporting = context;
    const struct config *config = reporting->config;
    struct document *document = report && !config->json ? document_new(report) : NULL;
    struct buf text = {0};

    if (document)
        (config->html ? document_write_html : document_write_text)(document, &text);
    else if (report)
        json_add(report, &text);
    reporting->status = report ? command_print(&text) : command_fail(EXIT_FAILED, "%s", failure);
    reporting->inquiry = NULL;
    if (reporting->session)
        command_stop_soon();
    document_free(document);
    buf_free(&text);
}

static void on_sample(void *context)
{
    struct reporting *reporting = context;

    if (reporting->asked ||
        !(session_server(reporting->session) ||
          command_has_seen_enough(reporting->config, reporting->session, &reporting->deadline_ms)))
        return;
    reporting->asked = true;
    reporting->inquiry = session_inquire(reporting->session, &reporting->request, print_report, reporting);
}

static int ask_session(struct session *session, void *context)
{
    struct reporting *reporting = context;

    reporting->session = session;
    command_run_headless(session, on_sample, reporting);
    inquiry_cancel(reporting->inquiry);
    return reporting->status;
}

static int read_recording(struct reporting *reporting, const char *path)
{
    inquiry_start(uv_default_loop(), reporting->config, &reporting->request, path, NULL, print_report,
                  reporting);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    return reporting->status;
}

/* A time of day is this host's, which a server's may not be. */
static const char *fix_time(const char *text, int64_t base_ms, int64_t *unix_ms, struct label *fixed)
{
    if (!text || *text == '+' || !units_parse_time(text, base_ms, unix_ms, &(struct error){0}))
        return text;
    *fixed = units_time(*unix_ms);
    return fixed->text;
}

/* With no server it reads what the services record. Failing that, a job is looked at now. */
static int report_on_cluster(struct reporting *reporting)
{
    const struct config *config = reporting->config;
    struct session *session = NULL;
    int64_t since_ms = 0, until_ms = 0;
    int status = command_attach(config, ATTACH, &session);

    reporting->request.live = true;
    reporting->request.since = fix_time(config->since, wall_clock_ms(), &since_ms, &reporting->since);
    reporting->request.until = fix_time(config->until, wall_clock_ms(), &until_ms, &reporting->until);
    if (until_ms < since_ms)
        reporting->request.until = config->until;

    char *folder = config_state_path(config, "recordings");
    if (status == EXIT_DONE && !session && access(folder, F_OK) == 0)
        status = read_recording(reporting, folder);
    else if (status == EXIT_DONE && !session && !reporting->request.job)
        status = command_fail(
            EXIT_FAILED, "no server answers, and there are no recordings in %s. Name some with --from PATH",
            folder);
    else if (status == EXIT_DONE)
        status = command_use_session(
            config, session,
            &(struct session_use){true, {.rewind = true}, NULL, ask_session, reporting, ATTACH});
    free(folder);
    return status;
}

static int run(const struct config *config, char **operands)
{
    struct reporting reporting = {
        config,
        {operands ? operands[0] : NULL, config->since, config->until, .at = config->at},
        .status = EXIT_FAILED};

    if (!command_check_time("--since", config->since) || !command_check_time("--until", config->until) ||
        !command_check_time("--at", config->at))
        return EXIT_USAGE;
    if (config->json && config->html)
        return command_fail(EXIT_USAGE, "give --json or --html, not both");
    if (config->from && config->insists_on_server && !text_equal(config->server, "none"))
        return command_fail(EXIT_USAGE, "give --from or --server, not both");
    if (!reporting.request.job && !config->since && !config->from)
        return command_fail(EXIT_USAGE, "say since when, such as --since 18:00 or --since -12h");
    return config->from ? read_recording(&reporting, config->from) : report_on_cluster(&reporting);
}

const struct command job_command = {
    .name = "job",
    .operands = "ID",
    .help = "What happened to a job, running or ended, with a verdict to pass on",
    .bit = FOR_JOB,
    .run = run,
};

const struct command report_command = {
    .name = "report",
    .help = "The incidents and actions since the time of --since",
    .bit = FOR_REPORT,
    .run = run,
};
