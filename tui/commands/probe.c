#include "command.h"

const struct command probe_command = {.name = "probe", .help = "", .bit = FOR_PROBE};
