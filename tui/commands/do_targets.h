/* The rows that `fabtop do` acts on: those that its operands name, those that its filter passes, or those
 * that are both. */
#pragma once

#include "config/config.h"
#include "widgets/table.h"

/* Starts as {0}. */
struct chosen_rows {
    struct vec rows;
    /* Of strings that it owns: the hosts that were named as targets themselves, and remarks on what was left
     * out. */
    struct vec named_hosts, remarks;
};

/* The table that the action's filter is about, without --view. */
const struct table_spec *do_usual_table(const char *action);
/* Fails for an operand that names nothing. */
bool do_choose_rows(const struct config *config, const struct model *model, const char *action,
                    char **targets, struct chosen_rows *chosen, struct error *error);
void do_free_rows(struct chosen_rows *chosen);
