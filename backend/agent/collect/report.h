/* Writes rows in the agent's protocol, leaving out all that has not changed since the last pass. A pass is
 * any number of rows and then report_end. A row is report_row, its keys, and then the same fields in the same
 * order each time. */
#pragma once

#include "base/buf.h"
#include "base/map.h"

/* Starts as {0}. */
struct report {
    struct map rows;
    struct buf identity, fields, changes;
    unsigned pass;
};

/* Forgets what was sent, so that the next pass says everything. */
void report_free(struct report *report);

void report_row(struct report *report, const char *type);
void report_key(struct report *report, const char *key, const char *value);
void report_key_int(struct report *report, const char *key, int64_t value);

/* NULL, and any negative number, is unknown. */
void report_text(struct report *report, const char *field, const char *value);
void report_int(struct report *report, const char *field, int64_t value);
void report_unsupported(struct report *report, const char *field);

/* If `list` names their type, rows that this pass did not have are reported as gone. */
void report_end(struct report *report, const char *list, struct buf *out);

/* A whole row which says that a rule could not judge the node, or with NULL that it could. */
void report_unchecked(struct report *report, const char *rule, const char *reason);
