/* A site's own actions, from the [action NAME] sections of the config: argument lists with placeholders. */
#pragma once

#include "actions/action.h"

/* NULL if the command is wrong. The section must outlive the action. */
struct action *site_action_new(const struct config_section *section, struct error *error);
void site_action_free(struct action *action);
