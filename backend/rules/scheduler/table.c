#include "rules/rules.h"

const struct rule *const scheduler_rules[] = {NULL};
