#include "rules/rules.h"

const struct rule *const node_rules[] = {NULL};
