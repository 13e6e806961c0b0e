#include "command.h"

const struct command check_command = {.name = "check", .help = "", .bit = FOR_CHECK};
