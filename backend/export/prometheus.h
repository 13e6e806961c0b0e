/* A model as Prometheus metrics, in the text format. A value that is unknown or out of date has no series. */
#pragma once

#include "base/buf.h"
#include "model/model.h"

void prometheus_write(const struct model *model, struct buf *out);
