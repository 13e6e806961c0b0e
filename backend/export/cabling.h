/* The present cabling as a plan, in the CSV that --plan reads. */
#pragma once

#include "base/buf.h"
#include "model/model.h"

/* Returns how many links it has. */
size_t cabling_write(const struct model *model, struct buf *out);
