#include "actions/fabric/target.h"

#include "base/guid_table.h"

#include <stdlib.h>

struct row *fabric_port_of(const struct row *row)
{
    if (row_kind(row) == KIND_PORT)
        return (struct row *)row;
    if (row_kind(row) != KIND_FINDING)
        return NULL;
    return model_port(row_model(row), row_uint(row, FINDING_GUID), row_uint(row, FINDING_PORT));
}

static void add_target(struct plan *plan, const struct row *port)
{
    char *far_end = row_known(port, PORT_PEER_GUID)
                        ? mem_printf(" (to " P_DEVICE "/%u)", row_string(port, PORT_PEER_SHORT_NAME),
                                     (unsigned)row_uint(port, PORT_PEER_PORT))
                        : NULL;
    struct plan_target *target =
        plan_add_target(plan, port, port_link_host(port), P_DEVICE "/%u%s", row_string(port, PORT_SHORT_NAME),
                        (unsigned)row_uint(port, PORT_NUMBER), far_end ? far_end : "");

    target->frozen.peer.guid = row_uint(port, PORT_PEER_GUID);
    target->frozen.peer.port = row_uint(port, PORT_PEER_PORT);
    free(far_end);
}

static bool is_taken(const struct guid_table *taken, const struct row *port)
{
    return port && guid_table_get(taken, row_uint(port, PORT_GUID), (unsigned)row_uint(port, PORT_NUMBER));
}

void fabric_add_port_targets(struct plan *plan, const struct vec *ports, bool per_link)
{
    struct guid_table taken = {0};

    vec_each (struct row *, port, ports) {
        if (is_taken(&taken, port) || (per_link && is_taken(&taken, port_peer(port))))
            continue;
        guid_table_add(&taken, row_uint(port, PORT_GUID), (unsigned)row_uint(port, PORT_NUMBER), port);
        add_target(plan, port);
    }
    guid_table_free(&taken);
}
