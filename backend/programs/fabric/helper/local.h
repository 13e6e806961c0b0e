/* This host's side of the fabric, through libibumad and libibnetdisc. */
#pragma once

#include "programs/fabric/helper/helper.h"

struct local_port {
    char ca[64];
    uint64_t guid;
    unsigned number;
    bool infiniband, link_up, active;
    /* It has no subnet management interface, as the data ports of XDR cards and virtual functions have not.
     */
    bool lacks_smi;
    /* It leads only to this host's own NVSwitches. */
    bool bridge;
    uint64_t port_guid;
};

/* Picks from the list what the settings ask for: an active InfiniBand port, else one that waits for a subnet
 * manager. A bridge is taken only if it is named. NULL, with the failure set, if there is none. */
const struct local_port *local_choose(const struct local_port *ports, size_t count,
                                      const struct fabric_settings *settings, struct failure *failure);
/* The same among this host's ports, which must also be open to this user. */
bool local_find(const struct fabric_settings *settings, struct local_port *port, struct failure *failure);

struct mad_transport *local_open(const struct local_port *port, struct failure *failure);
void local_close(struct mad_transport *transport);

/* Fills the helper's empty topology. It blocks, and must not run while the port is open. */
bool local_discover(struct helper *helper, const struct local_port *port);
