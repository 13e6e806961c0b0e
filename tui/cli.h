/* The command line, read and explained from the tables of commands and options. */
#pragma once

#include "command.h"

enum cli_request {
    CLI_RUN,
    CLI_HELP,
    CLI_VERSION,
    CLI_EXAMPLE_CONFIG,
};

struct cli {
    enum cli_request request;
    /* Never NULL, even after a mistake. */
    const struct command *command;
    /* They point into argv. */
    struct vec operands;
    struct config *config;
};

/* The console first; NULL-terminated. */
extern const struct command *const command_table[];

/* Loads the config, then applies the options. Call cli_free whatever it returns. */
bool cli_parse(struct cli *cli, int argc, char **argv, struct error *error);
void cli_free(struct cli *cli);
void cli_write_help(const struct command *command, struct buf *out);
