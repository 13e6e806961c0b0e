#include "actions/node/ask.h"

const struct action *const node_actions[] = {&end_login_action, &set_governor_action, NULL};
