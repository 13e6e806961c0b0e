#include "live/live.h"

const struct source_ops nodes_source = {.name = "nodes"};
