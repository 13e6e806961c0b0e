/* Switches that are cut off or silent. A dead switch is one finding, not one for each of its links and hosts.
 */
#pragma once

#include "base/guid_table.h"
#include "rules/rule.h"

/* Those of one sample. Starts as {0}. */
struct lost_switches {
    /* Of struct lost_switch, which they own. */
    struct vec all;
    struct guid_table by_guid;
};

/* The engine calls these two around the rules. */
void switches_find_lost(struct lost_switches *lost, const struct judge *judge);
void switches_free(struct lost_switches *lost);
/* Whether either end of the link is on a lost switch, whose finding then speaks for the link. */
bool switches_cover_link(const struct judge *judge, const struct row *port);
/* One finding for each group of neighbours: of those whose links are down, or of the others. */
void switches_report(const struct judge *judge, bool links_down);
