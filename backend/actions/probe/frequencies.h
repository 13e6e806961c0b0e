/* Why perftest cannot tell the time on nodes whose CPUs run at different frequencies. */
#pragma once

#include "actions/probe/probe.h"

/* Adds a remark. `infinite` says that a result was inf. */
void probe_explain_frequency(struct probe_run *run, bool infinite);
