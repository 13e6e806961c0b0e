#include "choice.h"
#include "command.h"
#include "console/console.h"
#include "console/timeline.h"

enum {
    RETRY_MS = 200
};

static int replay(const struct config *config, const char *path, struct player *player)
{
    struct error error;
    int status = EXIT_DONE;
    struct terminal *terminal = NULL;

    if (config->at && !player_seek_text(player, config->at, &error))
        status = command_fail(EXIT_FAILED, "--at: %s", error.text);
    else
        terminal = console_find_terminal(config, &status);
    if (!terminal) {
        player_free(player);
        return status;
    }
    if (!config->at && !config->follow)
        player_seek(player, player_span(player).first_ms);

    struct console *console = console_new(uv_default_loop(), config, NULL, player);
    console->path = path;
    timeline_tell_of_damage(console);
    console->timeline.following = config->follow;
    timeline_play(console, !config->at);
    console_run(console, terminal);
    console_free(console);
    terminal_free(terminal);
    return EXIT_DONE;
}

static int run_replay(const struct config *config, char **operands)
{
    struct error error;

    if (!command_check_time("--at", config->at) || !choice_check(config, NULL))
        return EXIT_USAGE;
    /* A recorder that has only just started is worth waiting for. */
    for (int tries = 0; config->follow && player_awaits_sample(operands[0]); tries++) {
        if (tries == 0)
            command_notice("waiting for the first sample");
        uv_sleep(RETRY_MS);
    }
    struct player *player = player_open(operands[0], &error);

    return player ? replay(config, operands[0], player) : command_fail(EXIT_FAILED, "%s", error.text);
}

const struct command replay_command = {
    .name = "replay",
    .operands = "PATH",
    .help = "The console on a recording, or a folder of them",
    .bit = FOR_REPLAY,
    .run = run_replay,
};
