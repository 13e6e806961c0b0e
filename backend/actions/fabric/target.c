#include "actions/fabric/target.h"

#include <stdlib.h>

struct row *fabric_port_of(const struct row *row)
{
    if (row_kind(row) == KIND_PORT)
        return (struct row *)row;
    if (row_kind(row) != KIND_FINDING)
        return NULL;
    return model_port(row_model(row), row_uint(row, FINDING_GUID), row_uint(row, FINDING_PORT));
}

void fabric_add_port_target(struct plan *plan, const struct row *port, bool per_link)
{
    const struct row *peer = port_peer(port);

    vec_each (const struct plan_target *, other, &plan->targets) {
        const struct row *taken = row_ref_find(&other->row, row_model(port));

        if (taken == port || (per_link && taken == peer))
            return;
    }

    char *far_end = row_known(port, PORT_PEER_GUID)
                        ? mem_printf(" (to " P_DEVICE "/%u)", row_string(port, PORT_PEER_NAME),
                                     (unsigned)row_uint(port, PORT_PEER_PORT))
                        : NULL;
    struct plan_target *target =
        plan_add_target(plan, port, port_link_host(port), P_DEVICE "/%u%s", row_string(port, PORT_NAME),
                        (unsigned)row_uint(port, PORT_NUMBER), far_end ? far_end : "");

    target->frozen[0] = row_int(port, PORT_PEER_GUID);
    target->frozen[1] = row_int(port, PORT_PEER_PORT);
    free(far_end);
}
