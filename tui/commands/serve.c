/* fabtop serve, and the relay through which ssh reaches it. */
#include "command.h"

#include "base/text.h"

/* NULL if the option names no socket on this host. */
static const char *socket_path(const struct config *config)
{
    if (!config->server)
        return CONFIG_SERVER_PATH;
    if (!text_equal(config->server, "none") && !text_starts_with(config->server, "ssh:"))
        return config->server;
    command_fail(EXIT_USAGE, "the server is '%s', and this needs the path of a socket on this host",
                 config->server);
    return NULL;
}

static int serve(const struct config *config, char **operands UNUSED)
{
    struct session_outputs outputs = {config->record, config->textfile, .rewind = true, .alerts = true,
                                      .socket = socket_path(config)};

    return outputs.socket ? command_collect(config, &outputs) : EXIT_USAGE;
}

const struct command serve_command = {
    .name = "serve",
    .help = "Sample, judge, record and alert once, for every fabtop that attaches",
    .bit = FOR_SERVE,
    .run = serve,
};

static int relay(const struct config *config, char **operands UNUSED)
{
    const char *path = socket_path(config);
    struct error error;

    if (!path)
        return EXIT_USAGE;
    return session_relay(path, &error) ? EXIT_DONE : command_fail(EXIT_FAILED, "%s", error.text);
}

const struct command relay_command = {
    .name = "relay",
    .help = "Join standard input and output to the server; --server ssh:HOST runs this there",
    .bit = FOR_RELAY,
    .run = relay,
};
