#include "command.h"

const struct command console_command = {.name = NULL, .help = "", .bit = FOR_CONSOLE};
