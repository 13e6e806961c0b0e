/* A model as plain text tables, for a terminal, a mail or a log. */
#pragma once

#include "base/buf.h"
#include "model/model.h"

void report_write(const struct model *model, struct buf *out);
