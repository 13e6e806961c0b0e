/* The rules that judge what agents report, and how they fold a fault that many nodes share into one finding.
 */
#pragma once

#include "base/map.h"
#include "rules/rules.h"

enum {
    /* Long enough for a node to reconnect without closing its findings. */
    NODE_LINGER_SECONDS = 6,
};

/* Starts as {0}. */
struct finding_groups {
    struct map groups;
};

/* Nodes that give the same subject share one finding. The first gets it to fill in, with text that lasts
 * until finding_groups_report; the others, and any that the rule does not cover, get NULL. */
struct finding *finding_groups_add(struct finding_groups *groups, const struct judge *judge,
                                   const struct row *node, const char *subject);
/* Reports each finding, and frees the folder. */
void finding_groups_report(struct finding_groups *groups, const struct judge *judge);

/* The field's text if a verdict may rest on it, else NULL. */
static inline const char *known_text(const struct row *row, enum field field)
{
    return row_known(row, field) ? row_text(row, field) : NULL;
}

/* Likewise a number, else 0. */
static inline int64_t known_int(const struct row *row, enum field field)
{
    return row_known(row, field) ? row_int(row, field) : 0;
}
