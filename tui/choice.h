/* The rows that --view and --filter choose, as the console would list them. */
#pragma once

#include "config/config.h"
#include "widgets/table.h"

/* The table of --view; without that option `usual`, or if that is NULL the problems. */
const struct table_spec *choice_table(const struct config *config, const struct table_spec *usual);
/* Reports a filter that is wrong for that table. */
bool choice_check(const struct config *config, const struct table_spec *usual);
/* Appends the rows that pass the filter, in the table's order. With `unsure`, a row passes only on values
 * that are known and up to date, and those that lack one are counted there. */
void choice_rows(const struct config *config, const struct table_spec *usual, const struct model *model,
                 struct vec *rows, size_t *unsure);
