#include "command.h"

#include "export/json.h"
#include "report.h"

static int print_state(const struct config *config, const struct model *model)
{
    struct buf text = {0};

    (config->json ? json_write_model : report_write)(model, &text);
    int status = command_print(&text);

    buf_free(&text);
    return status;
}

static int run(const struct config *config, char **operands UNUSED)
{
    return command_with_state(config, print_state);
}

const struct command snapshot_command = {
    .name = "snapshot",
    .help = "Print one state of the cluster, or of a recording, as tables or as JSON",
    .bit = FOR_SNAPSHOT,
    .run = run,
};
