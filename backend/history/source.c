#include "live/live.h"

const struct source_ops history_source = {.name = "history"};
