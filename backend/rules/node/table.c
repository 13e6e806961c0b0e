#include "rules/node/node.h"

const struct rule *const node_rules[] = {
    &socket_slow_rule, &governor_rule,   &stale_session_rule,   &limits_rule,
    &usb_network_rule, &selinux_rule,    &driver_mismatch_rule, &zombies_rule,
    &binding_rule,     &uniformity_rule, &site_check_rule,      NULL,
};
