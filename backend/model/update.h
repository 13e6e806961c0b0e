/* Updates: the only way that facts enter a model. Sources, rules and recordings all use these calls. Text is
 * copied, cleaned of control characters and cut at UPDATE_TEXT_LIMIT bytes. */
#pragma once

#include "base/mem.h"
#include "model/model.h"

enum {
    UPDATE_TEXT_LIMIT = 65536,
    /* The model keeps this many of the latest events. */
    UPDATE_EVENT_LIMIT = 2000,
};

/* Finds the row or adds it, with its parent. */
struct row *update_row(struct model *model, enum kind kind, const struct key *key);
/* With its children. */
void update_remove(struct row *row);

void update_int(struct row *row, enum field field, int64_t value);
void update_uint(struct row *row, enum field field, uint64_t value);
/* For TYPE_REAL, and for TYPE_PERCENT from a percent. */
void update_real(struct row *row, enum field field, double value);
/* NULL makes it unknown. */
void update_text(struct row *row, enum field field, const char *text);
void update_printf(struct row *row, enum field field, const char *format, ...) PRINTF_LIKE(3, 4);
/* Unknown and unsupported drop the value. Stale keeps a known one. */
void update_state(struct row *row, enum field field, enum value_state state);
/* Marks every value of the row and its children out of date, except keys and lasting fields. */
void update_stale(struct row *row);

/* A reading. `maximum` is where this counter sticks. Give every counter of a clock a reading or a state
 * whenever that clock gets one. Readings within one sample add up to one delta. A counter that was out of
 * date gains from its last value; one that was unknown starts from a baseline. */
void update_counter(struct row *row, enum field counter, uint64_t value, uint64_t maximum);

/* To replace a list: mark the old rows, update_row the present ones, and sweep away the rest.
 * A NULL parent means every row of the kind. */
void update_mark(struct model *model, struct row *parent, enum kind kind);
/* As update_row, for a row that is at hand. Returns it. */
struct row *update_keep(struct row *row);
void update_sweep(struct model *model, struct row *parent, enum kind kind);

/* Adds an event whose message is a phrase, and returns it for further fields. `node` may be NULL. */
struct row *update_event(struct model *model, enum event_type type, enum severity severity, const char *node,
                         const char *format, ...) PRINTF_LIKE(5, 6);
/* Says how a source is doing; a change of status is an event. The problem and its fix are phrases, or NULL.
 */
void update_source(struct model *model, const char *name, enum source_status status, const char *problem,
                   const char *fix);

/* Sets the time of the sample that is being made: the wall clock, and one that never steps. */
void update_clock(struct model *model, int64_t unix_ms, int64_t elapsed_ms);
/* Ends the sample: stamps its events and frees the removed rows. */
void update_commit(struct model *model);

/* Makes the counters' next readings start a new gain, as update_commit() does. */
void update_end_readings(struct model *model);
/* The value and its state. The two fields have one type, and are no counters. */
void update_copy(struct row *row, enum field field, const struct row *from, enum field from_field);
