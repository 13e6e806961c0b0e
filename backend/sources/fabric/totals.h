/* What is summed from all ports at each sample: the cluster's traffic and errors, and every trend. */
#pragma once

#include "model/model.h"

void totals_update(struct model *model);
