/* INI text as people save it: any line ending, indentation, comments after a value, and lines of any length.
 * inih cannot read these: its lines end at 200 bytes, and a hostlist can be far longer. */
#pragma once

#include "base/error.h"

struct ini_entry {
    int line;
    /* "" before the first section. */
    const char *section;
    /* In lower case. NULL for the line that opens a section. */
    const char *key;
    const char *value;
};

/* Returns false, with the error set, to refuse the entry. */
typedef bool ini_visitor(void *context, const struct ini_entry *entry, struct error *error);

/* Stops at the first mistake, which it reports as "NAME:LINE: cause". */
bool ini_read(const char *name, const char *text, ini_visitor *visit, void *context, struct error *error);
