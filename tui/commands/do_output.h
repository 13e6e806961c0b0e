/* What `fabtop do` prints: a plan before it has run, or each target's outcome. */
#pragma once

#include "base/buf.h"
#include "engine/session.h"

struct do_result {
    const char *action;
    /* NULL if there was nothing to plan. */
    const struct plan *plan;
    /* Of strings: the hosts that were named and that the plan left out, and remarks. */
    const struct vec *refused, *remarks;
    bool ran;
    /* Why nothing was done, or NULL. */
    const char *error;
};

void do_write_text(const struct do_result *result, struct buf *out);
void do_write_json(const struct do_result *result, struct buf *out);
