#include "live/live.h"

const struct source_ops scheduler_source = {.name = "scheduler"};
