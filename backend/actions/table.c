/* Every built-in action, in the order of the menu. */
#include "actions/action.h"

extern const struct action drain_action, resume_action, down_action, purge_action, walltime_action,
    queue_limits_action, stop_queue_action, start_queue_action, disable_queue_action, enable_queue_action,
    allow_interactive_action, refuse_interactive_action, end_login_action, set_governor_action,
    acknowledge_action, unacknowledge_action, silence_action, unsilence_action, mark_repaired_action,
    mark_node_repaired_action, clear_counters_action, disable_port_action, enable_port_action,
    reset_port_action, forget_link_action, jitter_action, latency_action, bandwidth_action, load_action,
    files_action;

/* clang-format off */
const struct action *const action_table[] = {
    &drain_action, &resume_action, &down_action, &purge_action, &walltime_action, &queue_limits_action,
    &stop_queue_action, &start_queue_action, &disable_queue_action, &enable_queue_action,
    &allow_interactive_action, &refuse_interactive_action, &end_login_action, &set_governor_action,
    &acknowledge_action, &unacknowledge_action, &mark_repaired_action, &mark_node_repaired_action,
    &silence_action, &unsilence_action,
    &clear_counters_action,
    &disable_port_action, &enable_port_action, &reset_port_action, &forget_link_action,
    &jitter_action, &latency_action, &bandwidth_action, &load_action, &files_action, NULL,
};
