/* The choices and derived fields of fabric.def. Each list of names is in the order of its enum. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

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

/* Numbered as in PortInfo. */
enum physical_state {
    PHYSICAL_OTHER,
    PHYSICAL_SLEEP,
    PHYSICAL_POLLING,
    PHYSICAL_DISABLED,
    PHYSICAL_TRAINING,
    PHYSICAL_LINK_UP,
    PHYSICAL_RECOVERY,
    PHYSICAL_TEST,
};
#define PHYSICAL_STATE_NAMES \
    "other", "sleep", "polling", "disabled", "training", "link-up", "recovery", "phy-test"

enum port_origin {
    ORIGIN_SWEEP,
    ORIGIN_SYSFS,
};
#define PORT_ORIGIN_NAMES "sweep", "sysfs"

/* Numbered as in SMInfo, but for the last. */
enum manager_state {
    MANAGER_INACTIVE,
    MANAGER_DISCOVERING,
    MANAGER_STANDBY,
    MANAGER_MASTER,
    MANAGER_SILENT,
};
#define MANAGER_STATE_NAMES "inactive", "discovering", "standby", "master", "silent"

enum link_fate {
    FATE_DOWN,
    FATE_GONE,
    FATE_SLOWER,
};
#define LINK_FATE_NAMES "down", "gone", "slower"

/* Where PORT_MISSED and DEVICE_MISSED stop counting: silence, not a lost packet. */
enum {
    MISSED_LIMIT = 3
};

struct model;
struct row;

/* What a link carries each way, and what it signals, in Gb/s. Zero for a width or speed out of range. */
double link_data_gbps(unsigned width, unsigned speed);
/* A rate such as 4xHDR, or HDR alone for 4x, in Gb/s of data. Zero if it is NULL or not a rate. */
double link_rate_gbps(const char *rate);
double link_signal_gbps(unsigned width, unsigned speed);
/* The first for a port, and zero if it is not known. */
double port_data_gbps(const struct row *port);

/* The other end of the link. NULL if it is unknown, or has since been cabled to another port. */
struct row *port_peer(const struct row *port);
/* The same, even if it has. */
struct row *port_last_peer(const struct row *port);
/* In bytes a second, if both are known. */
bool port_traffic(const struct row *port, double *sent, double *received);
/* The host at either end of the link, or NULL. */
const char *port_link_host(const struct row *port);
/* The row of KIND_HCA_PORT that an agent reports for this port, or NULL. */
struct row *port_hca_port(const struct row *port);
/* The node that the device is in, or NULL. */
struct row *device_host(const struct row *device);
/* The devices in a host: for (d = node_first_device(node); d; d = device_next_of_node(d)). */
struct row *node_first_device(const struct row *node);
struct row *device_next_of_node(const struct row *device);

/* DEVICE_SHORT_NAME, or the plain name in a recording that has none. NULL for a NULL device. */
const char *device_short_name(const struct row *device);
/* The same for the device of this GUID, and "unnamed" if there is none. */
const char *device_short_name_of(const struct model *model, uint64_t guid);
/* By its short name, or else by its GUID or a description that no other has. */
struct row *device_named(const struct model *model, const char *name);
/* The other port of the same transceiver module, if it has a cable too. */
struct row *port_module_sibling(const struct row *port);

/* "leaf02/4", or with a panel's label "leaf02/1/2/2". */
struct row *port_named(const struct model *model, const char *name);
/* The port of a switch that has this label, or a shorter spelling of it such as 3/2 or sw3p2; else 0. */
unsigned device_port_of_label(const struct row *device, const char *label);
/* The far end, while the link is not down. */
struct row *port_live_peer(const struct row *port);
/* "MF0;NAME:MODEL/U1" is NAME. In a director, "MF0;NAME:MODEL/L04/U2" is NAME/L04/U2. Else NULL. The caller
 * frees it. */
char *device_managed_name(const char *description);
/* A card's name on its host, from the agent or else its description; or NULL. */
const char *device_card_name(const struct row *device);
const char *device_model_name(const struct row *device);
const char *port_panel_label(const struct row *port);
const char *port_name(const struct row *port);
const char *port_peer_name(const struct row *port);
const char *port_short_name(const struct row *port);
const char *port_peer_short_name(const struct row *port);
const char *manager_short_name(const struct row *manager);
const char *port_node(const struct row *port);
bool port_tx_bytes_per_second(const struct row *port, double *value);
bool port_rx_bytes_per_second(const struct row *port, double *value);
bool port_tx_percent(const struct row *port, double *value);
bool port_rx_percent(const struct row *port, double *value);
bool port_errors_per_second(const struct row *port, double *value);
bool node_tx_bytes_per_second(const struct row *node, double *value);
bool node_rx_bytes_per_second(const struct row *node, double *value);
