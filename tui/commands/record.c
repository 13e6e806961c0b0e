#include "command.h"

static int run(const struct config *config, char **operands)
{
    return command_collect(config,
                           &(struct session_outputs){operands[0], config->textfile,
                                                     .full_only = config->samples > 0, .alerts = true});
}

const struct command record_command = {
    .name = "record",
    .operands = "PATH",
    .help = "Record with no screen, to a new file or to a file an hour in a folder",
    .bit = FOR_RECORD,
    .run = run,
};
