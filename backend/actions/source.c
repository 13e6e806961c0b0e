#include "live/live.h"

const struct source_ops actions_source = {.name = "actions"};
