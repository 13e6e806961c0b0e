#include "live/live.h"

const struct source_ops fabric_source = {.name = "fabric"};
