#include "command.h"

const struct command doctor_command = {.name = "doctor", .help = "", .bit = FOR_DOCTOR};
