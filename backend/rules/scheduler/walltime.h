/* Which jobs the walltime rule counts. It folds many into one finding, which then names no job itself. */
#pragma once

#include "base/config.h"
#include "model/model.h"

bool walltime_is_near(const struct config *config, const struct row *job);
bool walltime_is_folded(const struct row *finding);
