/* The choices and derived fields of fabric.def. Each list of names is in the order of its enum. */
#pragma once

#include <stdbool.h>

enum device_type {
    DEVICE_IS_HCA,
    DEVICE_IS_SWITCH,
    DEVICE_IS_ROUTER,
    DEVICE_IS_AGGREGATION,
};
#define DEVICE_TYPE_NAMES "hca", "switch", "router", "aggregation"

enum link_state {
    LINK_DOWN,
    LINK_INIT,
    LINK_ARMED,
    LINK_ACTIVE,
};
#define LINK_STATE_NAMES "down", "init", "armed", "active"

enum link_width {
    WIDTH_1X,
    WIDTH_2X,
    WIDTH_4X,
    WIDTH_8X,
    WIDTH_12X,
};
#define LINK_WIDTH_NAMES "1x", "2x", "4x", "8x", "12x"

enum link_speed {
    SPEED_SDR,
    SPEED_DDR,
    SPEED_QDR,
    SPEED_FDR10,
    SPEED_FDR,
    SPEED_EDR,
    SPEED_HDR,
    SPEED_NDR,
    SPEED_XDR,
};
#define LINK_SPEED_NAMES "SDR", "DDR", "QDR", "FDR10", "FDR", "EDR", "HDR", "NDR", "XDR"

struct row;

/* The other end of the link, or NULL. */
struct row *port_peer(const struct row *port);
const char *port_name(const struct row *port);
const char *port_peer_name(const struct row *port);
const char *port_node(const struct row *port);
bool port_tx_bytes_per_second(const struct row *port, double *value);
bool port_rx_bytes_per_second(const struct row *port, double *value);
bool port_tx_percent(const struct row *port, double *value);
bool port_rx_percent(const struct row *port, double *value);
bool port_errors_per_second(const struct row *port, double *value);
