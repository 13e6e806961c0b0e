#include "actions/probe/probe.h"

const struct action *const probe_actions[] = {&jitter_action, &latency_action, &bandwidth_action,
                                              &files_action, NULL};
