/* Ports as the targets of actions. */
#pragma once

#include "actions/action.h"

/* The port that a port's or a finding's row stands for, or NULL. */
struct row *fabric_port_of(const struct row *row);
/* Adds the port as a target, with its peer frozen, unless it or with `per_link` its peer is one already. */
void fabric_add_port_target(struct plan *plan, const struct row *port, bool per_link);
