/* What the fabric's rules share: naming a link, finding the hosts that it serves, and knowing when it is not
 * the link's fault. Text lasts until the rule returns. */
#pragma once

#include "base/guid_table.h"
#include "rules/rule.h"

/* More findings than this of one passing kind are folded into one. */
enum {
    FOLD_ABOVE = 8
};

bool port_on_switch(const struct row *port);
/* Aggregation nodes are inside their switch: no host, and no cable. */
bool port_is_internal(const struct row *port);
/* False for RoCE and EFA, which have no subnet manager and no InfiniBand rate. */
bool port_is_infiniband(const struct row *port);
/* Whether this end stands for its link: the host's end, else the lower switch's. */
bool link_speaks(const struct row *port);
const char *port_subject(const struct judge *judge, const struct row *port, const char *suffix);
/* A phrase: "leaf02/4". */
const char *port_label(const struct judge *judge, const struct row *port);
/* A phrase: "node22 mlx5_0 ↔ leaf02/4". */
const char *link_label(const struct judge *judge, const struct row *port);
/* The step for a bad cable, which names the host to drain if there is one. */
const char *link_cable_advice(const struct judge *judge, const struct row *port);
/* "hour", "24 hours", "7 days" */
const char *window_label(const struct judge *judge, double seconds);

/* Whether the link's host is away on purpose, or left out by the config. */
bool link_exempt(const struct judge *judge, const struct row *port);
/* Fills in the place, the host and the hosts that may be affected, and reports it, unless the link is exempt.
 */
void link_report(const struct judge *judge, const struct row *port, struct finding finding);
/* The same for a fault that takes someone to the cable: its next step also gives the panel's label, and what
 * else drops when the module is pulled. */
void link_report_cable(const struct judge *judge, const struct row *port, struct finding finding);
/* `seen`, and then what is known of the link's cable. The last function adds this itself. */
const char *link_add_cable_evidence(const struct judge *judge, const char *seen, const struct row *port);
/* Appends the host of each port's link, each once, in the ports' order. The names stay the model's. */
void links_list_hosts(const struct vec *ports, struct vec *hosts);
/* Reports many ports as one finding, with their hosts, and each link as a member. It sorts the list. `where`
 * may be given. */
void link_report_many(const struct judge *judge, const struct vec *ports, struct finding finding);
/* Appends a copy of the member to a list that owns it. */
void members_add(struct vec *members, struct member member);
/* Appends the hosts under a switch. `visited` holds switches that are skipped, and grows. Neither owns its
 * items. */
void switch_hosts_below(const struct row *device, struct guid_table *visited, struct vec *hosts);
/* Keeps the rule's open findings whose subject starts so and that lie in a subnet with no current sweep. */
void keep_unsurveyed(const struct judge *judge, const struct rule *rule, const char *prefix);
/* Whether a sweep has checked the whole subnet of this port or switch, and is current. */
bool is_surveyed(const struct row *row);
