/* Filters: words, hostlists and comparisons, with spaces between, all of which a row must meet.
 * docs/console.md gives the grammar. A filter points at its columns, which must outlive it. */
#pragma once

#include "base/error.h"
#include "widgets/column.h"

struct filter;

/* Any column can be compared by name; words and hostlists look in the first `searched` of them. A time of day
 * is its last occurrence up to `now_ms`. */
struct filter *filter_new(const char *text, const struct column *columns, size_t count, size_t searched,
                          int64_t now_ms, struct error *error);
void filter_free(struct filter *filter);
bool filter_matches(struct filter *filter, const struct item *item);
/* Whether all that it looks at in the row is known and up to date. */
bool filter_is_sure(struct filter *filter, const struct item *item);
/* True only if every row that it passes is sure to pass `wider` too, as when a word is being typed. */
bool filter_narrows(const struct filter *filter, const struct filter *wider);
