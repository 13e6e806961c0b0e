#include "actions/action.h"

const struct action *const scheduler_actions[] = {NULL};
