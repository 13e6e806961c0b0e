#include "rules/rules.h"

extern const struct rule node_unreachable_rule;

const struct rule *const reach_rules[] = {&node_unreachable_rule, NULL};
