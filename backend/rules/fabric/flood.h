/* When errors strike thousands of links, a finding for each would help nobody, and would hold the loop. A
 * link that has a finding of its own keeps it. Past a limit, the others are one finding for each level. */
#pragma once

#include "base/guid_table.h"
#include "rules/rule.h"

/* It lasts for one run of a rule. */
struct flood {
    const struct judge *judge;
    /* The ports that have a finding of this rule, and how many findings have each level. */
    struct guid_table open;
    size_t counts[SEVERITY_CRITICAL + 1], total;
    struct vec ports[SEVERITY_CRITICAL + 1];
};

void flood_begin(struct flood *flood, const struct judge *judge, const struct rule *rule);
bool flood_has_finding(const struct flood *flood, const struct row *port);
/* If it does, the caller reports nothing. */
bool flood_takes(struct flood *flood, const struct row *port, enum severity severity);
/* Reports that so many more ports have `what`. */
void flood_end(struct flood *flood, const char *what);
