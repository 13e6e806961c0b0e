#include "console/console.h"
#include "command.h"
#include "record/recorder.h"

static int watch(uv_loop_t *loop, const struct config *config, struct live *live)
{
    struct error error;
    int status = EXIT_DONE;
    struct terminal *terminal = console_find_terminal(config, &status);
    struct recorder *recorder = terminal ? recorder_new(live, config->record, true, &error) : NULL;

    if (recorder) {
        struct console *console = console_new(loop, config, live, recorder, NULL);

        console_run(console, terminal);
        console_free(console);
    } else {
        live_stop(live);
        uv_run(loop, UV_RUN_DEFAULT);
    }
    if (!terminal)
        return status;
    terminal_free(terminal);
    if (!recorder || !recorder_free(recorder, &error))
        return command_fail(EXIT_FAILED, "%s", error.text);
    return EXIT_DONE;
}

static int run_console(const struct config *config, char **operands UNUSED)
{
    uv_loop_t *loop = uv_default_loop();
    struct error error;
    struct live *live = live_new(loop, config, LIVE_WATCH, &error);

    if (!live)
        return command_fail(EXIT_USAGE, "%s", error.text);
    int status = watch(loop, config, live);
    live_free(live);
    return status;
}

const struct command console_command = {
    .help = "The live console",
    .bit = FOR_CONSOLE,
    .run = run_console,
};
