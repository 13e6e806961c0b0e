#include "command.h"

const struct command replay_command = {.name = "replay", .help = "", .bit = FOR_REPLAY};
