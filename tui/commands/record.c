#include "command.h"

const struct command record_command = {.name = "record", .help = "", .bit = FOR_RECORD};
