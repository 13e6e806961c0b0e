/* What the actions that an agent carries out have in common. */
#pragma once

#include "actions/action.h"

/* Why the node's agent would take no action, or NULL. */
const char *ask_refusal(const struct live *live, const char *node);
/* Sends the action's name and these keys and values to the target's agent, and finishes the target with the
 * answer. */
void ask_agent(struct plan *plan, struct plan_target *target, const char *const *arguments);
/* "sudo -n " if the node's agent would need that and may use it, else "". */
const char *ask_sudo_words(const struct plan *plan, const char *node);
