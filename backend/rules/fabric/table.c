#include "rules/fabric/links.h"
#include "rules/rules.h"

const struct rule *const fabric_rules[] = {
    &symbol_errors_rule,     &link_errors_rule,
    &counter_saturated_rule, &link_down_rule,
    &link_flapping_rule,     &link_degraded_rule,
    &port_silent_rule,       &congestion_rule,
    &subnet_manager_rule,    NULL,
};
