#include "actions/action.h"

const struct action *const node_actions[] = {NULL};
