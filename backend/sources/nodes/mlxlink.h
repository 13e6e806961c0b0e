/* What mlxlink --json prints, as a row of KIND_CABLE. */
#pragma once

#include "model/model.h"
#include "programs/agent/protocol.h"

/* Takes an agent's `cable` line. Returns whether it has added a row. */
bool mlxlink_take(struct model *model, const char *node, const struct message *message, int64_t now_ms);
