/* A topology as bytes, for the helper's messages and the cache file: the devices, the local port, then the
 * ports. Each list ends with a GUID of zero. */
#include "programs/fabric/topology.h"

static void encode_device(const struct fabric_device *device, struct buf *out)
{
    buf_add_u64(out, device->guid);
    buf_add_u8(out, (uint8_t)device->type);
    buf_add_u8(out, (uint8_t)device->port_count);
    buf_add_varint(out, device->vendor);
    buf_add_varint(out, device->model);
    buf_add_string(out, device->description);
}

static void encode_name(const struct fabric_port *port, struct buf *out)
{
    buf_add_u64(out, port ? port->device->guid : 0);
    buf_add_u8(out, port ? port->number : 0);
}

static void encode_port(const struct fabric_port *port, struct buf *out)
{
    const struct port_facts *facts = &port->facts;
    const uint8_t small[] = {facts->state, facts->physical, facts->width,
                             facts->speed, port->seen,      port->mute};

    encode_name(port, out);
    encode_name(port->peer, out);
    buf_add(out, small, sizeof small);
    buf_add_varint(out, facts->lid);
    buf_add_varint(out, facts->widths_enabled);
    buf_add_varint(out, facts->widths_supported);
    buf_add_varint(out, facts->speeds_enabled);
    buf_add_varint(out, facts->speeds_supported);
    buf_add_zigzag(out, port->down_since_ms);
}

void topology_encode(const struct topology *topology, bool everything, struct buf *out)
{
    vec_each (struct fabric_device *, device, &topology->devices) {
        if (everything ? topology_has_cable(device) || (topology->root && device == topology->root->device)
                       : device->changed)
            encode_device(device, out);
    }
    buf_add_u64(out, 0);
    encode_name(topology->root, out);
    vec_each (struct fabric_device *, device, &topology->devices) {
        device_each_port(port, device)
        {
            if (everything ? port->peer && topology_has_cable(port->peer->device) : port->changed)
                encode_port(port, out);
        }
    }
    buf_add_u64(out, 0);
}

static bool decode_device(struct topology *topology, uint64_t guid, struct cursor *in)
{
    unsigned type = cursor_u8(in), port_count = cursor_u8(in);
    struct fabric_device *device =
        type <= DEVICE_IS_AGGREGATION ? topology_add(topology, guid, type, port_count) : NULL;

    if (!device)
        return false;
    device->type = type;
    device->vendor = (uint32_t)cursor_varint(in);
    device->model = (uint32_t)cursor_varint(in);
    cursor_string(in, device->description, sizeof device->description);
    device->changed = true;
    return !in->failed;
}

static uint8_t decode_rate(struct cursor *in, unsigned last)
{
    uint8_t value = cursor_u8(in);

    return value <= last ? value : RATE_UNKNOWN;
}

static bool decode_port(struct topology *topology, uint64_t guid, struct cursor *in)
{
    struct fabric_port *port = topology_port(topology, guid, cursor_u8(in));
    uint64_t peer_guid = cursor_u64(in);
    struct fabric_port *peer = topology_port(topology, peer_guid, cursor_u8(in));

    if (!port || !port->number || port == peer || (peer_guid && (!peer || !peer->number)))
        return false;
    port->peer = peer;
    port->facts.state = cursor_u8(in) & 3;
    port->facts.physical = cursor_u8(in) & 7;
    port->facts.width = decode_rate(in, WIDTH_12X);
    port->facts.speed = decode_rate(in, SPEED_XDR);
    port->seen = cursor_u8(in);
    port->mute = cursor_u8(in);
    port->facts.lid = (uint16_t)cursor_varint(in);
    port->facts.widths_enabled = cursor_varint(in) & ((2U << WIDTH_12X) - 1);
    port->facts.widths_supported = cursor_varint(in) & ((2U << WIDTH_12X) - 1);
    port->facts.speeds_enabled = cursor_varint(in) & ((2U << SPEED_XDR) - 1);
    port->facts.speeds_supported = cursor_varint(in) & ((2U << SPEED_XDR) - 1);
    port->down_since_ms = cursor_zigzag(in);
    port->changed = true;
    return !in->failed;
}

bool topology_decode(struct topology *topology, struct cursor *in, struct error *error)
{
    uint64_t guid;

    while ((guid = cursor_u64(in))) {
        if (!decode_device(topology, guid, in))
            return topology_fits(topology, error) && error_set(error, "the topology has a bad device");
    }
    guid = cursor_u64(in);
    topology->root = topology_port(topology, guid, cursor_u8(in));
    while ((guid = cursor_u64(in))) {
        if (!decode_port(topology, guid, in))
            return error_set(error, "the topology has a bad port");
    }
    return in->failed || !topology->root ? error_set(error, "the topology is cut short") : true;
}
