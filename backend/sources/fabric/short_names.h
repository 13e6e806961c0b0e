/* Gives each device the name that people are shown: short, and unlike any other's. */
#pragma once

#include "model/model.h"

/* Sets DEVICE_SHORT_NAME. Call it when devices, their names or their hosts have changed. */
void short_names_assign(struct model *model);
