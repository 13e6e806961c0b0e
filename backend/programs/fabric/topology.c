#include "programs/fabric/topology.h"

#include <stdlib.h>

void topology_free(struct topology *topology)
{
    vec_each (struct fabric_device *, device, &topology->devices)
        free(device->state);
    vec_free_all(&topology->devices);
    vec_free(&topology->reached);
    guid_table_free(&topology->index);
    *topology = (struct topology){0};
}

static struct fabric_device *topology_device(const struct topology *topology, uint64_t guid)
{
    return guid_table_get(&topology->index, guid, 0);
}

struct fabric_port *topology_port(const struct topology *topology, uint64_t guid, unsigned number)
{
    struct fabric_device *device = topology_device(topology, guid);

    return device && number <= device->port_count ? &device->ports[number] : NULL;
}

struct fabric_device *topology_add(struct topology *topology, uint64_t guid, enum device_type type,
                                   unsigned port_count)
{
    struct fabric_device *device = topology_device(topology, guid);

    if (device) {
        bool alike = (device->type == DEVICE_IS_SWITCH) == (type == DEVICE_IS_SWITCH);

        return alike && device->port_count == port_count ? device : NULL;
    }
    if (!guid || port_count < 1 || port_count > 254)
        return NULL;
    if (topology->devices.count >= TOPOLOGY_DEVICE_LIMIT ||
        topology->port_total + port_count > TOPOLOGY_PORT_LIMIT) {
        topology->overflowed = true;
        return NULL;
    }

    device = mem_new(1, sizeof *device + (port_count + 1) * sizeof *device->ports);
    device->guid = guid;
    device->type = type;
    device->port_count = port_count;
    device->changed = true;
    for (unsigned number = 0; number <= port_count; number++) {
        device->ports[number] = (struct fabric_port){.device = device,
                                                     .number = (uint8_t)number,
                                                     .facts = {.width = RATE_UNKNOWN, .speed = RATE_UNKNOWN}};
    }
    topology->port_total += port_count;
    vec_push(&topology->devices, device);
    guid_table_add(&topology->index, guid, 0, device);
    return device;
}

bool topology_fits(const struct topology *topology, struct error *error)
{
    return !topology->overflowed || error_set(error, "the subnet is past the limit of %d devices or %d ports",
                                              TOPOLOGY_DEVICE_LIMIT, TOPOLOGY_PORT_LIMIT);
}

bool topology_linked(const struct fabric_port *port)
{
    return port->peer && port->peer->peer == port;
}

bool topology_has_cable(const struct fabric_device *device)
{
    for (unsigned number = 1; number <= device->port_count; number++) {
        if (topology_cabled(&device->ports[number]))
            return true;
    }
    return false;
}

void topology_uncable(struct fabric_port *port)
{
    if (topology_linked(port))
        port->peer->peer = NULL;
    port->peer = NULL;
    port->mute = false;
}

bool topology_forwards(const struct topology *topology, const struct fabric_port *port)
{
    return port->device->type == DEVICE_IS_SWITCH || port == topology->root;
}

static bool carries(const struct fabric_port *port)
{
    return topology_linked(port) && port->facts.state != LINK_DOWN && !port->mute && !port->cut &&
           !port->peer->cut;
}

void topology_route(struct topology *topology)
{
    vec_each (struct fabric_device *, device, &topology->devices) {
        device->reachable = false;
        device->entry = NULL;
        device->hops = 0;
    }
    vec_free(&topology->reached);
    if (!topology->root)
        return;
    topology->root->device->reachable = true;
    vec_push(&topology->reached, topology->root->device);
    vec_each (struct fabric_device *, device, &topology->reached) {
        device_each_port(port, device)
        {
            if (!topology_forwards(topology, port) || !carries(port) || port->peer->device->reachable ||
                device->hops >= TOPOLOGY_HOP_LIMIT)
                continue;
            port->peer->device->reachable = true;
            port->peer->device->entry = port->peer;
            port->peer->device->hops = device->hops + 1;
            vec_push(&topology->reached, port->peer->device);
        }
    }
}

static unsigned count_hosts(const struct fabric_device *device)
{
    unsigned count = 0;

    for (unsigned number = 1; number <= device->port_count; number++)
        count += device->ports[number].peer && device->ports[number].peer->device->type == DEVICE_IS_HCA;
    return count;
}

/* Management hosts often hang on a spine, which is known by neighbours that mostly have many more. */
static bool is_leaf(struct fabric_device *device)
{
    unsigned own = count_hosts(device), links = 0, fuller = 0;
    const struct fabric_device *first = NULL;
    bool several = false;

    if (!own)
        return false;
    device_each_port(port, device)
    {
        if (!port->peer || port->peer->device->type != DEVICE_IS_SWITCH)
            continue;
        links++;
        if (count_hosts(port->peer->device) > 2 * own) {
            fuller++;
            several |= first && first != port->peer->device;
            first = port->peer->device;
        }
    }
    return !several || 2 * fuller < links;
}

/* Links that are down count too, so that the tree keeps its shape through a fault. */
void topology_rank(struct topology *topology)
{
    struct vec ranked = {0};

    vec_each (struct fabric_device *, device, &topology->devices) {
        device->level = device->type == DEVICE_IS_SWITCH && is_leaf(device);
        if (device->level)
            vec_push(&ranked, device);
    }
    vec_each (struct fabric_device *, device, &ranked) {
        device_each_port(port, device)
        {
            if (port->peer && port->peer->device->type == DEVICE_IS_SWITCH && !port->peer->device->level) {
                port->peer->device->level = device->level + 1;
                vec_push(&ranked, port->peer->device);
            }
        }
    }
    vec_each (struct fabric_device *, device, &topology->devices) {
        if (device->type == DEVICE_IS_SWITCH && !device->level)
            device->level = 1;
    }
    vec_free(&ranked);
}

static bool is_uplink(const struct fabric_port *port)
{
    return port->device->type == DEVICE_IS_SWITCH && topology_linked(port) &&
           port->peer->device->level > port->device->level && port->facts.state != LINK_DOWN;
}

static bool loses_last_uplink(const struct fabric_port *end)
{
    if (!is_uplink(end))
        return false;
    device_each_port(port, end->device)
    {
        if (is_uplink(port) && port->facts.state == LINK_ACTIVE && carries(port))
            return false;
    }
    return true;
}

static bool refuse_uplink(const struct fabric_device *device, const struct fabric_device **stranded,
                          struct error *error)
{
    *stranded = device;
    return error_set(error, "it is the last uplink of the switch ");
}

static bool may_cut_link(const struct topology *topology, const struct fabric_port *port,
                         const struct vec *masters, const struct fabric_device **stranded,
                         struct error *error)
{
    if (!topology_linked(port))
        return true;

    const struct fabric_port *ends[] = {port, port->peer};

    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        if (ends[i] == topology->root)
            return error_set(error, "it is the link that fabtop itself reaches the fabric by");
        vec_each (const struct fabric_port *, master, masters) {
            if (master == ends[i])
                return error_set(error, "it is the link of the master subnet manager");
        }
        if (loses_last_uplink(ends[i]))
            return refuse_uplink(ends[i]->device, stranded, error);
    }
    return true;
}

/* An HCA's other port does not stand in for one that is cut: each has an address of its own. */
static bool loses_own_port(struct fabric_device *device)
{
    device_each_port(port, device)
    {
        if (device->type != DEVICE_IS_SWITCH && topology_linked(port) && port->peer->cut &&
            port->facts.state != LINK_DOWN)
            return true;
    }
    return false;
}

static void mark_cut(struct topology *topology, const struct vec *ports, bool cut)
{
    vec_each (struct fabric_port *, port, ports)
        port->cut = cut;
    topology_route(topology);
}

bool topology_may_cut(struct topology *topology, const struct vec *ports, const struct vec *masters,
                      struct vec *cut_off, const struct fabric_device **stranded, struct error *error)
{
    struct vec before = {0};
    bool allowed = true;

    *stranded = NULL;
    topology_rank(topology);
    topology_route(topology);
    vec_each (struct fabric_device *, device, &topology->reached)
        vec_push(&before, device);

    mark_cut(topology, ports, true);
    vec_each (const struct fabric_port *, port, ports)
        allowed = allowed && may_cut_link(topology, port, masters, stranded, error);
    vec_each (struct fabric_device *, device, &before) {
        if (device->reachable && !loses_own_port(device))
            continue;
        vec_push(cut_off, device);
        if (allowed && device->type == DEVICE_IS_SWITCH)
            allowed = refuse_uplink(device, stranded, error);
    }
    mark_cut(topology, ports, false);
    vec_free(&before);
    return allowed;
}

void topology_clear_changes(struct topology *topology)
{
    vec_each (struct fabric_device *, device, &topology->devices) {
        device->changed = false;
        device_each_port(port, device) port->changed = false;
    }
}
