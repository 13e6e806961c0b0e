#include "command.h"

#include "base/units.h"
#include "record/cut.h"

static int run(const struct config *config, char **operands)
{
    struct cut_summary summary;
    struct error error;
    struct buf text = {0};

    if (!command_check_time("--since", config->since) || !command_check_time("--until", config->until))
        return EXIT_USAGE;
    if (!cut_recording(operands[0], operands[1], config, &summary, &error))
        return command_fail(EXIT_FAILED, "%s", error.text);
    buf_printf(&text, "%zu sample%s from %s to %s%s", summary.samples, summary.samples == 1 ? "" : "s",
               units_time(summary.first_time_ms).text, units_time(summary.last_time_ms).text,
               config->anonymize ? ", anonymized" : "");
    if (summary.gaps)
        buf_printf(&text, "; %zu gap%s where samples were missing or damaged", summary.gaps,
                   summary.gaps == 1 ? "" : "s");
    buf_puts(&text, "\n");
    int status = command_print(&text);

    buf_free(&text);
    return status;
}

const struct command cut_command = {
    .name = "cut",
    .operands = "PATH OUT",
    .help = "Write a time range of a recording as a new one, to pass on",
    .bit = FOR_CUT,
    .run = run,
};
