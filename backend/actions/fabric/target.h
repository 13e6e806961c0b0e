/* Ports as the targets of actions. */
#pragma once

#include "actions/action.h"

/* The port that a port's or a finding's row stands for, or NULL. */
struct row *fabric_port_of(const struct row *row);
/* Adds each port's row as a target, with its peer frozen. A port counts once, and with `per_link` so does a
 * link. */
void fabric_add_port_targets(struct plan *plan, const struct vec *ports, bool per_link);
