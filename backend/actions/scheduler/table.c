#include "actions/scheduler/change.h"

const struct action *const scheduler_actions[] = {
    &drain_action,
    &resume_action,
    &down_action,
    &walltime_action,
    &queue_limits_action,
    &allow_interactive_action,
    &refuse_interactive_action,
    NULL,
};
