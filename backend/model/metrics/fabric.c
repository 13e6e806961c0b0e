#include "model/model.h"

struct row *port_peer(const struct row *port)
{
    if (!row_known(port, PORT_PEER_GUID))
        return NULL;
    return model_port(row_model(port), row_uint(port, PORT_PEER_GUID), row_uint(port, PORT_PEER_PORT));
}

const char *port_name(const struct row *port)
{
    return row_text(row_parent(port), DEVICE_NAME);
}

const char *port_peer_name(const struct row *port)
{
    return row_text(port_peer(port), PORT_NAME);
}

const char *port_node(const struct row *port)
{
    return row_text(row_parent(port), DEVICE_NODE);
}

static bool bytes_per_second(const struct row *port, enum field counter, double *value)
{
    if (!row_rate(port, counter, value))
        return false;
    *value *= 4;
    return true;
}

static bool percent_of_link(const struct row *port, enum field counter, double *value)
{
    static const double lanes[] = {1, 2, 4, 8, 12};
    static const double lane_gbps[] = {2, 4, 8, 10, 13.64, 25, 50, 100, 200};
    uint64_t width = row_uint(port, PORT_WIDTH), speed = row_uint(port, PORT_SPEED);

    if (!row_known(port, PORT_WIDTH) || !row_known(port, PORT_SPEED) || width > WIDTH_12X ||
        speed > SPEED_XDR || !bytes_per_second(port, counter, value))
        return false;
    *value *= 100 * 8 / (lanes[width] * lane_gbps[speed] * 1e9);
    return true;
}

bool port_tx_bytes_per_second(const struct row *port, double *value)
{
    return bytes_per_second(port, PORT_XMIT_DATA, value);
}

bool port_rx_bytes_per_second(const struct row *port, double *value)
{
    return bytes_per_second(port, PORT_RCV_DATA, value);
}

bool port_tx_percent(const struct row *port, double *value)
{
    return percent_of_link(port, PORT_XMIT_DATA, value);
}

bool port_rx_percent(const struct row *port, double *value)
{
    return percent_of_link(port, PORT_RCV_DATA, value);
}

bool port_errors_per_second(const struct row *port, double *value)
{
    return row_rate(port, PORT_SYMBOL_ERRORS, value);
}
