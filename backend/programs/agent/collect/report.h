/* Writes rows in the agent's protocol, leaving out all that has not changed since the last pass. A pass is
 * any number of rows and then report_end. A row is report_row, its keys, and then the same fields in the same
 * order each time. */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "programs/agent/wire.h"

/* Starts as {0}. */
struct report {
    struct map rows;
    struct buf identity, fields, counters, changes;
    enum kind kind;
    unsigned pass;
};

/* Forgets what was sent, so that the next pass says everything. */
void report_free(struct report *report);

void report_row(struct report *report, enum kind kind);
void report_key(struct report *report, enum field field, const char *value);
void report_key_int(struct report *report, enum field field, int64_t value);

/* Each compiles only for a field of its form. Unknown is NULL for text, any negative number for report_int,
 * and REPORT_UNKNOWN for report_signed. A counter is sent in every pass; send its clock with it. */
#define REPORT_UNKNOWN INT64_MIN
#define report_text(report, field, value) report_any_text(report, WIRE_FIELD(field, WIRE_TEXT), value)
#define report_int(report, field, value) report_any_int(report, WIRE_FIELD(field, WIRE_UNSIGNED), value)
#define report_signed(report, field, value) report_any_int(report, WIRE_FIELD(field, WIRE_SIGNED), value)
#define report_counter(report, field, value) report_any_int(report, WIRE_FIELD(field, WIRE_COUNTER), value)
/* The same for a field that comes from a table. */
void report_any_text(struct report *report, enum field field, const char *value);
void report_any_int(struct report *report, enum field field, int64_t value);
void report_unsupported(struct report *report, enum field field);

/* Unless `list` is KIND_NONE, rows of that kind that this pass did not have are reported as gone. */
void report_end(struct report *report, enum kind list, struct buf *out);

/* Something that has happened once, for the Events view. */
void report_event(struct buf *out, enum severity severity, const char *text);
/* A whole row which says that a rule could not judge the node, or with NULL that it could. */
void report_unchecked(struct report *report, const char *rule, const char *reason);
/* Leaves a text with the console, which hands it to the next agent. NULL takes it back. */
void report_memo(struct buf *out, const char *key, const char *value);
