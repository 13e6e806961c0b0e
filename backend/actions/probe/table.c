#include "actions/action.h"

const struct action *const probe_actions[] = {NULL};
