/* The reason on a drained node, which several people and programs share. Our parts read
 * "fabtop: TEXT (by OPERATOR)" or "fabtop-check: TEXT (by RULE)"; any other text is someone else's, and is
 * kept. Every result is for the caller to free. */
#pragma once

#include "base/vec.h"

#define REASON_OPERATOR "fabtop:"
#define REASON_CHECK "fabtop-check:"

/* Adds our part to the old reason, in place of an earlier one by the same author. `text` may already have the
 * prefix and the signature. Only our part is shortened to fit the limit in bytes; NULL if it cannot fit. */
char *reason_add(const char *old, const char *prefix, const char *text, const char *author, size_t limit);
/* The reason without the parts that have this prefix and author. NULL stands for any. */
char *reason_without(const char *reason, const char *prefix, const char *author);
/* Appends a copy of the author of each part with this prefix: "" for one that is not signed. */
void reason_authors(const char *reason, const char *prefix, struct vec *authors);
/* Only fabtop's parts, for the caller to free. */
char *reason_own_parts(const char *reason);
