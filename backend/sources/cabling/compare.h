/* Holds the plan against the fabric, and leaves the differences in the model for the rule `miswired`. */
#pragma once

#include "model/model.h"
#include "sources/cabling/plan.h"

void cabling_compare(const struct cabling *cabling, struct model *model);
