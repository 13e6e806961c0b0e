#include "programs/agent/collect/cables.h"

#include "base/text.h"
#include "programs/agent/collect/hcas.h"
#include "programs/agent/collect/run.h"
#include "programs/agent/protocol.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* The supervisor's deadline comes first. */
    TOOL_TIMEOUT_SECONDS = 3600,
    FEWEST_INTERVALS = 150,
};

/* Of a CPU, for all cards together. */
static const double TOOL_SHARE = 0.0005;

struct cable_port {
    int64_t link_mark;
    double read_at, cpu_seconds;
    const char *failure;
};

void cables_free(struct cables *cables)
{
    map_free(&cables->ports, free);
    report_free(&cables->report);
}

/* These options only read. The one that clears is --pc. */
static bool run_tool(const struct collect_context *context, const char *hca, struct run_result *result)
{
    const char *const tools[] = {context->mlxlink ? context->mlxlink : "mlxlink",
                                 context->mlxlink ? NULL : "mstlink", NULL};

    for (const char *const *tool = tools; *tool && !result->started; tool++) {
        run_result_free(result);
        run_command((const char *[]){*tool, "-d", hca, "-m", "-c", "--json", NULL}, NULL,
                    TOOL_TIMEOUT_SECONDS, result, &(struct error){0});
    }
    return result->started;
}

/* Without the white space that starts its lines, and in as many words as it takes. */
static bool send_output(struct collect_context *context, const char *hca, char *output)
{
    struct buf json = {0}, line = {0};

    for (char *part; (part = text_next_line(&output));)
        buf_puts(&json, text_trim(part));
    buf_puts(&line, "cable");
    message_add(&line, "hca", hca);
    message_add(&line, "guid", tree_value(&context->tree, HCA_FOLDER "/%s/node_guid", hca));
    for (size_t at = 0; at < json.length; at += PROTOCOL_VALUE_LIMIT / 2) {
        char *piece = mem_strndup(json.data + at, PROTOCOL_VALUE_LIMIT / 2);

        message_add(&line, "json", piece);
        free(piece);
    }

    bool fits = line.length < PROTOCOL_LINE_LIMIT && strstr(buf_text(&json), "\"output\"");

    if (fits)
        buf_printf(&context->out, "%s\n", line.data);
    buf_free(&json);
    buf_free(&line);
    return fits;
}

/* Returns why it could not be read, or NULL. */
static const char *read_card(struct cables *cables, struct collect_context *context, const char *hca,
                             bool *has_tool)
{
    struct tree *tree = &context->tree;
    struct cable_port *port = map_get(&cables->ports, hca);
    int64_t mark = tree_number(tree, HCA_FOLDER "/%s/ports/1/state", hca) +
                   8 * (tree_number(tree, HCA_FOLDER "/%s/ports/1/counters/link_downed", hca) % INT32_MAX);
    double waited = port ? monotonic_seconds() - port->read_at : 0;
    struct run_result result = {0};

    if (port && mark == port->link_mark &&
        (waited < FEWEST_INTERVALS * context->settings.delay_seconds ||
         waited * TOOL_SHARE < port->cpu_seconds * (double)cables->ports.count))
        return port->failure;
    if (!port)
        map_put(&cables->ports, hca, port = mem_new(1, sizeof(*port)));
    *has_tool = run_tool(context, hca, &result);
    *port = (struct cable_port){mark, monotonic_seconds(), result.cpu_seconds, NULL};
    if (!*has_tool)
        port->failure = context->mlxlink ? "its mlxlink cannot be run" : "it has neither mlxlink nor mstlink";
    else if (!result.output.length || !send_output(context, hca, result.output.data))
        port->failure = geteuid() ? "mlxlink needs root" : "mlxlink gives nothing that can be read";
    run_result_free(&result);
    return port->failure;
}

bool cables_survey(struct cables *cables, struct collect_context *context)
{
    struct vec hcas = {0};
    const char *failure = NULL;
    bool has_tool = true;

    tree_list(&context->tree, &hcas, HCA_FOLDER);
    vec_each (const char *, hca, &hcas) {
        if (!has_tool || tree_number(&context->tree, HCA_FOLDER "/%s/device/vendor", hca) != 0x15b3 ||
            *hca == '-' || tree_link_name(&context->tree, HCA_FOLDER "/%s/device/physfn", hca))
            continue;

        const char *own = read_card(cables, context, hca, &has_tool);

        failure = own ? own : failure;
    }
    vec_free_all(&hcas);
    report_unchecked(&cables->report, "cable", failure);
    report_end(&cables->report, KIND_NONE, &context->out);
    return has_tool && cables->ports.count;
}
