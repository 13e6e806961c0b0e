#include "console/console.h"
#include "choice.h"
#include "command.h"

struct watching {
    const struct config *config;
    struct terminal *terminal;
};

static int find_terminal(void *context)
{
    struct watching *watching = context;
    int status = EXIT_DONE;

    watching->terminal = console_find_terminal(watching->config, &status);
    return status;
}

static int watch(struct session *session, void *context)
{
    const struct watching *watching = context;
    struct console *console = console_new(uv_default_loop(), watching->config, session, NULL);

    console_run(console, watching->terminal);
    console_free(console);
    return EXIT_DONE;
}

static int run_console(const struct config *config, char **operands UNUSED)
{
    if (!choice_check(config, NULL))
        return EXIT_USAGE;
    struct watching watching = {.config = config};
    struct session_outputs outputs = {.recording = config->record, .rewind = true};
    int status = command_with_session(
        config, &(struct session_use){false, outputs, find_terminal, watch, &watching, ATTACH_PATIENTLY});

    if (watching.terminal)
        terminal_free(watching.terminal);
    return status;
}

const struct command console_command = {
    .help = "The live console",
    .bit = FOR_CONSOLE,
    .run = run_console,
};
