/* A model as plain text tables, for a terminal, a mail or a log. */
#pragma once

#include "base/buf.h"
#include "model/model.h"
#include "widgets/table.h"

void report_write(const struct model *model, struct buf *out);
/* Only these rows, under their headings. A source that does not work is told of on stderr. */
void report_write_rows(const struct model *model, const struct table_spec *table, const struct vec *rows,
                       struct buf *out);
