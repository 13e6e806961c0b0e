#include "model/subject.h"

struct row *finding_port(const struct row *finding)
{
    if (!row_known(finding, FINDING_GUID))
        return NULL;
    return model_port(row_model(finding), row_uint(finding, FINDING_GUID), row_uint(finding, FINDING_PORT));
}

static struct row *host_end(const struct row *port)
{
    if (!port)
        return NULL;
    if (row_text(port, PORT_NODE))
        return row_parent(port);
    const struct row *peer = port_peer(port);
    return row_text(peer, PORT_NODE) ? row_parent(peer) : NULL;
}

struct row *subject_host_device(const struct row *row)
{
    switch (row_kind(row)) {
    case KIND_DEVICE:
        return row_text(row, DEVICE_NODE) ? (struct row *)row : NULL;
    case KIND_PORT:
        return host_end(row);
    case KIND_FINDING:
        if (row_known(row, FINDING_GUID) && !finding_port(row))
            return model_find(row_model(row), KIND_DEVICE, KEY(.number = {row_uint(row, FINDING_GUID)}));
        return host_end(finding_port(row));
    default:
        return NULL;
    }
}

struct row *subject_node(const struct row *row)
{
    if (!row)
        return NULL;
    switch (row_kind(row)) {
    case KIND_NODE:
        return (struct row *)row;
    case KIND_FINDING:
        return model_node(row_model(row), row_text(row, FINDING_NODE));
    case KIND_EVENT:
        return model_node(row_model(row), row_text(row, EVENT_NODE));
    case KIND_DEVICE:
    case KIND_PORT:
        return model_node(row_model(row), row_text(subject_host_device(row), DEVICE_NODE));
    default:
        return subject_node(row_parent(row));
    }
}
