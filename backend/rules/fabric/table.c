#include "rules/rules.h"

const struct rule *const fabric_rules[] = {NULL};
