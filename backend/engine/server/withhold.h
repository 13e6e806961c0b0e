/* What support staff are sent: a sample with nothing in it about who is logged in. */
#pragma once

#include "model/model.h"

/* Makes `copy` hold that of the model's last sample. */
void withhold_logins(const struct model *model, struct model *copy);
