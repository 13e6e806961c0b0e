/* The first discovery of a fabric, by libibnetdisc. That may return only a part, which the link check
 * completes.
 */
#include "programs/fabric/helper/local.h"

#include <infiniband/ibnetdisc.h>

static void import_port(struct fabric_port *port, ibnd_port_t *found)
{
    struct fabric_port *holder = management_port(port);
    struct port_state *state = port_state(port);

    if (holder == port) {
        state->abilities = decode_port_abilities(found->info);
        state->guid = found->guid;
    }
    port->facts = decode_port_info(found->info, &port_state(holder)->abilities);
    port->facts.lid = holder->facts.lid;
    if (may_be_fdr10(port->device, &port->facts))
        apply_fdr10(&port->facts, decode_fdr10(found->ext_info));
    /* A port whose PortInfo never came is all zeros. */
    state->checked = port->facts.physical != PHYSICAL_OTHER;
}

static void import_device(struct topology *topology, ibnd_node_t *node)
{
    struct node_info info = decode_node_info(node->info);
    struct fabric_device *device = topology_add(topology, info.guid, info.type, info.port_count);

    if (!device)
        return;
    device->vendor = info.vendor;
    device->model = info.model;
    decode_description((const uint8_t *)node->nodedesc, device);
    for (unsigned number = 0; number <= device->port_count; number++) {
        if (node->ports[number])
            import_port(&device->ports[number], node->ports[number]);
    }
}

static struct fabric_port *find_port(const struct topology *topology, const ibnd_port_t *found)
{
    return found && found->portnum ? topology_port(topology, found->node->guid, (unsigned)found->portnum)
                                   : NULL;
}

static void import_cables(struct helper *helper, const ibnd_node_t *node)
{
    for (int number = 1; number <= node->numports; number++) {
        struct fabric_port *port = find_port(&helper->topology, node->ports[number]);
        struct fabric_port *peer =
            port ? find_port(&helper->topology, node->ports[number]->remoteport) : NULL;

        if (peer != port && peer)
            port->peer = peer;
    }
}

static void hurry_gaps(struct helper *helper, struct fabric_device *device)
{
    device_each_port(port, device)
    {
        bool cable_unknown = port->facts.state != LINK_DOWN && !port->peer;

        if (port->peer ? !port_state(port)->checked || !*device->description
                       : topology_forwards(&helper->topology, port) &&
                             (cable_unknown || !port_state(port)->checked)) {
            link_check_suspect(helper, port);
            helper->checks.surveyed = false;
        }
    }
}

bool local_discover(struct helper *helper, const struct local_port *port)
{
    uint64_t own_key = m_keys_key(&helper->m_keys, port->port_guid);
    struct ibnd_config config = {.max_smps = SMP_LIMIT,
                                 .timeout_ms = helper->settings.timeout_ms,
                                 .retries = helper->settings.retries,
                                 .flags = IBND_CONFIG_MLX_EPI,
                                 .mkey = helper->settings.m_key ? helper->settings.m_key : own_key};
    struct local_port from = *port;
    ibnd_fabric_t *fabric = ibnd_discover_fabric(from.ca, (int)from.number, NULL, &config);

    if (fabric) {
        for (ibnd_node_t *node = fabric->nodes; node; node = node->next)
            import_device(&helper->topology, node);
        for (ibnd_node_t *node = fabric->nodes; node; node = node->next)
            import_cables(helper, node);
        ibnd_destroy_fabric(fabric);
    }
    if (!helper_check_size(helper))
        return false;
    if (!(helper->topology.root = topology_port(&helper->topology, port->guid, port->number)))
        return helper_fail(
            &helper->failure,
            "Try ibnetdiscover. If the subnet has an M_Key, set m_key or guid2mkey in the config.",
            "discovery from %s port %u found nothing", port->ca, port->number);
    helper->checks.surveyed = true;
    vec_each (struct fabric_device *, device, &helper->topology.devices)
        hurry_gaps(helper, device);
    return true;
}
