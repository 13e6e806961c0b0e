#include "command.h"

#include "base/text.h"
#include "choice.h"
#include "export/json.h"
#include "report.h"

static bool fails_on(const struct config *config, const struct row *finding)
{
    for (int64_t severity = row_int(finding, FINDING_SEVERITY);
         severity > SEVERITY_OK && severity <= SEVERITY_CRITICAL; severity--)
        if (text_equal(config->fail_on, schema_choice_name(FINDING_SEVERITY, severity)))
            return !row_known(finding, FINDING_ACKED_UNTIL);
    return false;
}

/* A filter on the problems narrows what it fails on. */
static int print_state(const struct config *config, const struct model *model)
{
    const struct table_spec *table = config->view || config->filter ? choice_table(config, NULL) : NULL;
    struct vec rows = {0};
    struct buf text = {0};
    bool found = false;

    if (table)
        choice_rows(config, NULL, model, &rows, NULL);
    if (!table)
        (config->json ? json_write_model : report_write)(model, &text);
    else if (config->json)
        json_write_rows(model, table->kind, &rows, &text);
    else
        report_write_rows(model, table, &rows, &text);
    if (table && table->kind == KIND_FINDING)
        vec_each (const struct row *, finding, &rows)
            found |= fails_on(config, finding);
    else
        model_each (finding, model, KIND_FINDING)
            found |= fails_on(config, finding);
    int status = command_print(&text);
    buf_free(&text);
    vec_free(&rows);
    return status == EXIT_DONE && found ? EXIT_FOUND : status;
}

static int run(const struct config *config, char **operands UNUSED)
{
    if (!choice_table(config, NULL)->kind)
        return command_fail(EXIT_USAGE, "the %s is only in the console; --view ports has its links",
                            config->view);
    return choice_check(config, NULL) ? command_with_state(config, print_state) : EXIT_USAGE;
}

const struct command snapshot_command = {
    .name = "snapshot",
    .help = "Print one state of the cluster, or of a recording, as tables or as JSON",
    .bit = FOR_SNAPSHOT,
    .run = run,
};
