#include "actions/action.h"

const struct action *const fabric_actions[] = {NULL};
