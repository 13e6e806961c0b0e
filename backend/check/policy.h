/* When the health check may drain its node, and when it may put it back. No I/O. */
#pragma once

#include "check/check.h"
#include "sources/scheduler/batch.h"

/* Whether a listed rule has a critical finding. */
bool policy_wants_drain(const struct check *check);
/* Fails once the check holds so many nodes that the fault is more likely a rule's than theirs. */
bool policy_has_room(const struct check *check, const struct batch_report *report, struct error *error);
/* The reason to drain with, for the caller to free; NULL if the node is to be left as it is. */
char *policy_drain_reason(const struct check *check, const struct batch_node *node, size_t limit);
/* Whether the check alone drained the node, for no link fault, and has seen that the fault is gone. */
bool policy_may_resume(const struct check *check, const struct batch_node *node);
