/* Compares the ports of like hosts: those of one machine model and processor, on the same side of the
 * scheduler. Where neither is known, hosts are alike if their cards are. Virtual functions are left out. */
#pragma once

#include "base/guid_table.h"
#include "base/vec.h"
#include "rules/rule.h"

/* Ports that are counted apart. */
enum port_class {
    CLASS_INFINIBAND,
    /* Where like hosts have no InfiniBand: the ports of their fastest Ethernet cards, which carry their jobs.
     */
    CLASS_ROCE,
    /* All Ethernet ports. Most are for management, and some are spare. */
    CLASS_ETHERNET,
    CLASS_COUNT
};

/* One port of one slot, over all like hosts that have the same card in it. */
struct like_slot {
    unsigned hosts, active;
    unsigned rates[WIDTH_12X + 1][SPEED_XDR + 1];
};

/* How many ports of a class are active on most like hosts. A tie goes to the higher number. */
struct like_count {
    unsigned usual;
    /* The hosts that have so many, and those that have as many as the host that was asked about. */
    unsigned hosts_with_usual, hosts_with_own;
};

/* Starts as {.model = model}. The hosts are counted at the first question. */
struct like_hosts {
    const struct model *model;
    bool counted, slots_counted, any_ethernet;
    struct guid_table index;
    struct vec tallies;
};

void like_hosts_free(struct like_hosts *like);
/* Whether the agent has given the state of all of the node's ports, and still does. */
bool like_hosts_can_judge(const struct row *node);
/* The classes below this one are all that any such node has. */
enum port_class like_hosts_classes(struct like_hosts *like);
/* These take only such a node, or a port of one. */
bool like_hosts_in_class(struct like_hosts *like, const struct row *hca_port, enum port_class which);
struct like_count like_hosts_count(struct like_hosts *like, const struct row *node, enum port_class which,
                                   unsigned own_active);
/* NULL for a node that cannot be judged. */
const struct like_slot *like_hosts_slot(struct like_hosts *like, const struct row *hca_port);
