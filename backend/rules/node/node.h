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

/* For findings that each have a node of their own: they are reported one by one, unless many are of one kind.
 * Starts as {0}. */
struct finding_kinds {
    struct map kinds;
};

/* Copies the finding, but not its text. */
void finding_kinds_add(struct finding_kinds *kinds, const struct judge *judge, const char *kind,
                       const struct finding *finding);
/* Frees them too. */
void finding_kinds_report(struct finding_kinds *kinds, const struct judge *judge);

/* Sorts the nodes that answer into lists of like ones: by their side of the scheduler and, if asked, by their
 * machine model and processor. Free the groups with map_free_lists. */
void nodes_group_alike(const struct judge *judge, bool by_hardware, struct map *groups);

/* "16 GT/s x8". Either may be 0 for unknown. */
const char *pcie_link_label(const struct judge *judge, int64_t megatransfers, int64_t lanes);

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
