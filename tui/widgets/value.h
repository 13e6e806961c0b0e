/* Values of the model as people read them. Unknown is "?", unsupported is "-", and a value that is out of
 * date follows a "~": none of them can pass for a reading. */
#pragma once

#include "model/model.h"
#include "term/styled_text.h"

enum unit {
    UNIT_PLAIN,
    /* 1.2k */
    UNIT_SHORT,
    /* 18,400 */
    UNIT_COUNT,
    UNIT_SECONDS,
    UNIT_BYTES,
    /* Held in bytes a second, and shown in bits. */
    UNIT_BIT_RATE,
    UNIT_PERCENT,
};

enum unit value_unit(enum field field);
/* Whether there is a value, up to date or not. */
bool value_exists(const struct row *row, enum field field);
/* The last number, up to date or not. A time gives its age in seconds. */
bool value_number(const struct row *row, enum field field, double *number);

void value_add_number(struct buf *out, enum unit unit, double number);
/* The field in the form that its type calls for. */
void value_add(struct buf *out, const struct row *row, enum field field);
/* The caller's own wording of the field, which holds only if there is a value. */
void value_add_as(struct buf *out, const struct row *row, enum field field, enum role role, const char *text);
/* A percent as a bar and a number. NAN is unknown. */
void value_add_share(struct buf *out, double percent);
/* The same for a field. A value that is out of date gets no bar. */
void value_add_bar(struct buf *out, const struct row *row, enum field field);
/* A counter's gain each second, or why there is none. */
void value_add_rate(struct buf *out, const struct row *row, enum field counter);
/* For a limit, where unsupported means that there is none. */
void value_add_limit(struct buf *out, const struct row *row, enum field field);
/* CRIT, WARN, WATCH, or nothing. */
void value_add_level(struct buf *out, int64_t level);
void value_add_unknown(struct buf *out);

/* value_forms.c */

bool source_is_troubled(const struct row *source);
/* Its name, problem and fix. */
void source_add_trouble(const struct row *source, struct buf *out);
/* A choice in the role that `roles` gives for its value. */
void value_add_choice(struct buf *out, const struct row *row, enum field field, const enum role *roles,
                      size_t count);
/* "leaf02/4", "node22 mlx5_0" */
void value_add_port_name(struct buf *out, const struct row *port);
void value_add_end_name(struct buf *out, const char *device, bool is_switch, uint64_t number);
/* The other end, by the same kind of name. False if there has been none. */
bool value_add_peer_name(struct buf *out, const struct row *port);
/* "4x HDR", or the state if it is not active. */
void value_add_link(struct buf *out, const struct row *port);
/* The ids of a node's jobs, with the user of the first. */
void value_add_jobs(struct buf *out, const struct row *node);
/* The jobs of a finding, in the same form: "#2 (alice)". */
void value_add_finding_jobs(struct buf *out, const struct row *finding);
/* The busier direction of a link. */
bool value_port_load(const struct row *port, double *percent);
