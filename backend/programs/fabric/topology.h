/* The fabric as a graph of devices and cables. The helper keeps it true, and the console keeps a copy. A
 * topology owns its devices and their ports, and removes none, so pointers to them last as long as it does.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/guid_table.h"
#include "base/vec.h"
#include "model/metrics/fabric.h"

enum {
    /* A subnet has no more LIDs. */
    TOPOLOGY_DEVICE_LIMIT = 49151,
    TOPOLOGY_PORT_LIMIT = 500000,
    TOPOLOGY_HOP_LIMIT = 62,
    DESCRIPTION_SIZE = 64,
    /* For a width or speed. */
    RATE_UNKNOWN = 255,
};

/* No padding, so that two can be compared whole. The masks have a bit for each link_width or link_speed. */
struct port_facts {
    uint16_t lid;
    uint16_t widths_enabled, widths_supported, speeds_enabled, speeds_supported;
    uint8_t state, physical, width, speed;
};

/* PortInfo counts 1x, 4x, 8x, 12x, 2x; link_width counts in order of size. */
static inline uint16_t width_mask(uint64_t bits)
{
    return (uint16_t)((bits & 1) << WIDTH_1X | (bits >> 4 & 1) << WIDTH_2X | (bits >> 1 & 7) << WIDTH_4X);
}

/* The widest or fastest in such a mask. */
static inline uint8_t rate_best(unsigned mask)
{
    return mask ? (uint8_t)(31 - __builtin_clz(mask)) : RATE_UNKNOWN;
}

struct fabric_port {
    struct fabric_device *device;
    /* Where its cable leads or last led. That port may have been cabled elsewhere since. */
    struct fabric_port *peer;
    struct port_facts facts;
    int64_t down_since_ms;
    uint8_t number;
    /* The facts are current, not remembered. */
    bool seen;
    /* Routes avoid it: nothing answers through it, or it is about to be cut. */
    bool mute, cut;
    /* To be encoded, or just decoded. */
    bool changed;
    /* In the sweep that the console is taking in: it answered, or is not to blame if it did not. */
    bool answered, excused;
    /* For the console's model_find_again. */
    uint32_t row_guess;
};

struct fabric_device {
    uint64_t guid;
    uint32_t vendor, model;
    enum device_type type;
    unsigned port_count;
    char description[DESCRIPTION_SIZE + 1];
    bool changed;
    /* From topology_route. `entry` is the port that the route arrives at; the root has none. */
    bool reachable;
    struct fabric_port *entry;
    unsigned hops;
    /* From topology_rank. */
    unsigned level;
    /* The holder's own; freed with the device. */
    void *state;
    /* By number, from 0. */
    struct fabric_port ports[];
};

/* Starts as {0}. */
struct topology {
    struct vec devices;
    /* From topology_route: the reachable devices, nearest first. */
    struct vec reached;
    struct guid_table index;
    size_t port_total;
    /* A device was left out for one of the limits. */
    bool overflowed;
    /* The local port. */
    struct fabric_port *root;
};

#define device_each_port(port, device)                                                                     \
    for (struct fabric_port *port = (device)->ports + 1; (port) <= (device)->ports + (device)->port_count; \
         (port)++)

void topology_free(struct topology *topology);
struct fabric_port *topology_port(const struct topology *topology, uint64_t guid, unsigned number);
/* Finds or adds it. NULL past a limit, or if that GUID is known as a device of another shape. */
struct fabric_device *topology_add(struct topology *topology, uint64_t guid, enum device_type type,
                                   unsigned port_count);

/* Fails, and names the limits, once a device has been left out for them. */
bool topology_fits(const struct topology *topology, struct error *error);

/* Whether both ends agree that they are cabled together. */
bool topology_linked(const struct fabric_port *port);
/* Whether it has or had a cable: one whose far end is known, or one that is up and whose far end is silent.
 */
static inline bool topology_cabled(const struct fabric_port *port)
{
    return port->peer || port->mute;
}

bool topology_has_cable(const struct fabric_device *device);
/* Forgets the port's cable, at both ends if they agree on it. */
void topology_uncable(struct fabric_port *port);
/* Whether directed routes can leave by this port: it is a switch's, or the local one. */
bool topology_forwards(const struct topology *topology, const struct fabric_port *port);
/* Finds the shortest route to each device, over links that are up. */
void topology_route(struct topology *topology);
void topology_rank(struct topology *topology);

/* Whether the links of these ports may be taken down together. `masters` lists the ports of master subnet
 * managers. Appends the devices that would be cut off, even if it refuses. Where the reason is a switch's
 * last uplink, the error is followed by that switch's name, which the caller must add from *stranded. */
bool topology_may_cut(struct topology *topology, const struct vec *ports, const struct vec *masters,
                      struct vec *cut_off, const struct fabric_device **stranded, struct error *error);

/* Encodes everything, or what is marked changed; decoding marks what it read. */
void topology_encode(const struct topology *topology, bool everything, struct buf *out);
bool topology_decode(struct topology *topology, struct cursor *in, struct error *error);
void topology_clear_changes(struct topology *topology);
