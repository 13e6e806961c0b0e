#include "command.h"

const struct command export_command = {.name = "export", .help = "", .bit = FOR_EXPORT};
