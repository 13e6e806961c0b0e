#include "command.h"

const struct command cut_command = {.name = "cut", .help = "", .bit = FOR_CUT};
