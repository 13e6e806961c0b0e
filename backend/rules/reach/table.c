#include "rules/rules.h"

const struct rule *const reach_rules[] = {NULL};
