/* Every rule, in the order in which they run. */
#include "rules/rules.h"

extern const struct rule symbol_errors_rule, link_errors_rule, counter_saturated_rule, link_down_rule,
    link_flapping_rule, link_degraded_rule, port_silent_rule, congestion_rule, subnet_manager_rule,
    node_unreachable_rule, socket_slow_rule, governor_rule, stale_session_rule, limits_rule, usb_network_rule,
    selinux_rule, driver_mismatch_rule, zombies_rule, binding_rule, uniformity_rule, site_check_rule,
    walltime_rule, queue_limit_rule;

const struct rule *const rule_table[] = {
    &symbol_errors_rule,   &link_errors_rule,      &counter_saturated_rule, &link_down_rule,
    &link_flapping_rule,   &link_degraded_rule,    &port_silent_rule,       &congestion_rule,
    &subnet_manager_rule,  &node_unreachable_rule, &socket_slow_rule,       &governor_rule,
    &stale_session_rule,   &limits_rule,           &usb_network_rule,       &selinux_rule,
    &driver_mismatch_rule, &zombies_rule,          &binding_rule,           &uniformity_rule,
    &site_check_rule,      &walltime_rule,         &queue_limit_rule,       NULL,
};
