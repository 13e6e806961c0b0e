/* A model as the JSON of docs/json.md, driven by the table of metrics. */
#pragma once

#include "base/buf.h"
#include "model/model.h"

/* Appends one object, with a line for each row. */
void json_write_model(const struct model *model, struct buf *out);
