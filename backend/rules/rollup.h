/* Spreads the open findings over the rest of the model: the severity of nodes and ports, and each finding's
 * jobs and acknowledgement. */
#pragma once

#include "model/model.h"

void rollup_findings(struct model *model);
