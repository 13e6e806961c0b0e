/* Drops remembered cables that nobody should miss. A link that is merely down is never one of them. */
#include "programs/fabric/helper/helper.h"

void forget_device(struct fabric_device *device)
{
    device_each_port(port, device) topology_uncable(port);
}

/* The local port leads somewhere, but to nothing that was remembered. */
static bool is_another_fabric(const struct helper *helper)
{
    const struct topology *topology = &helper->topology;

    for (size_t i = 0; i < helper->checks.remembered; i++) {
        const struct fabric_device *device = topology->devices.items[i];

        if (device->reachable && device != topology->root->device)
            return false;
    }
    return topology->reached.count > 1;
}

/* Every cable that it had now ends at another device. Its aggregation node is inside it, and goes with it. */
static bool is_replaced_switch(struct fabric_device *device)
{
    if (device->type != DEVICE_IS_SWITCH || device->reachable)
        return false;
    device_each_port(port, device)
    {
        if (topology_linked(port) && port->peer->device->type != DEVICE_IS_AGGREGATION)
            return false;
    }
    return true;
}

void forget_strangers(struct helper *helper)
{
    bool moved = !helper->checks.surveyed && is_another_fabric(helper);

    for (size_t i = 0; i < helper->topology.devices.count; i++) {
        struct fabric_device *device = helper->topology.devices.items[i];

        if ((moved && i < helper->checks.remembered && !device->reachable) || is_replaced_switch(device))
            forget_device(device);
    }
}
