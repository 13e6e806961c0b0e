#include "fabric/helper/local.h"

#include <endian.h>
#include <errno.h>
#include <infiniband/mad.h>
#include <infiniband/umad.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    CA_LIMIT = 256,
    PORT_STATE_ACTIVE = 4,
};

static const char elsewhere_fix[] = "Run fabtop on a host with an InfiniBand HCA, sweep from one with "
                                    "--fabric-via 'ssh HOST', or pass --no-fabric.";

struct umad_transport {
    struct mad_transport transport;
    int port, smp_agent, directed_agent, performance_agent;
    void *packet;
};

static void explain_choice(const struct local_port *named, const struct fabric_settings *settings,
                           struct failure *failure)
{
    if (!named && *settings->ca)
        helper_fail(failure, "ibstat lists this host's HCAs and their ports.", "there is no HCA %s%s",
                    settings->ca, settings->port ? " with that port" : "");
    else if (!named)
        helper_fail(failure, "ibstat lists this host's HCAs and their ports.", "no HCA has a port %u",
                    settings->port);
    else if (!named->infiniband)
        helper_fail(failure, elsewhere_fix, "%s port %u is Ethernet, which cannot be swept", named->ca,
                    named->number);
    else
        helper_fail(failure, "Check this host's cable, or choose another port with -C and -P.",
                    "the local InfiniBand port, %s port %u, is down", named->ca, named->number);
}

static int merit(const struct local_port *port)
{
    return port->infiniband ? 1 + port->link_up + (port->link_up && port->active) : 0;
}

const struct local_port *local_choose(const struct local_port *ports, size_t count,
                                      const struct fabric_settings *settings, struct failure *failure)
{
    const struct local_port *best = NULL;

    if (!count) {
        helper_fail(failure, elsewhere_fix, "no HCA was found");
        return NULL;
    }
    for (const struct local_port *port = ports; port < ports + count; port++) {
        if ((!*settings->ca || strcmp(settings->ca, port->ca) == 0) &&
            (!settings->port || settings->port == port->number) && (!best || merit(port) > merit(best)))
            best = port;
    }
    if (best && best->infiniband && best->link_up)
        return best;
    explain_choice(best, settings, failure);
    return NULL;
}

static size_t list_ca_ports(const char *name, struct local_port *ports)
{
    umad_ca_t ca;
    size_t count = 0;

    if (umad_get_ca(name, &ca) < 0)
        return 0;
    for (size_t i = 0; i < UMAD_CA_MAX_PORTS; i++) {
        const umad_port_t *port = ca.ports[i];

        if (!port)
            continue;
        ports[count] = (struct local_port){
            .guid = be64toh(ca.node_guid),
            .number = (unsigned)port->portnum,
            .infiniband = strcmp(port->link_layer, "InfiniBand") == 0 || strcmp(port->link_layer, "IB") == 0,
            /* A switch's own port has no cable. */
            .link_up = port->phys_state == PHYSICAL_LINK_UP || port->portnum == 0,
            .active = port->state == PORT_STATE_ACTIVE,
        };
        memcpy(ports[count++].ca, name, strnlen(name, UMAD_CA_NAME_LEN));
    }
    umad_release_ca(&ca);
    return count;
}

static int open_port(const struct local_port *port, struct failure *failure)
{
    errno = 0;

    int id = umad_open_port(port->ca, (int)port->number);

    if (id >= 0)
        return id;
    if (errno == EACCES || errno == EPERM)
        helper_fail(failure, "Run fabtop as root, or pass --fabric-via 'sudo -n'.",
                    "no permission to open /dev/infiniband/umad for %s", port->ca);
    else
        helper_fail(failure, "Load the ib_umad module, and check that /dev/infiniband/umad* exists.",
                    "cannot open the umad device of %s port %u: %s", port->ca, port->number,
                    strerror(errno ? errno : -id));
    return -1;
}

bool local_find(const struct fabric_settings *settings, struct local_port *port, struct failure *failure)
{
    char names[CA_LIMIT][UMAD_CA_NAME_LEN];
    struct local_port *ports = mem_new((size_t)CA_LIMIT * UMAD_CA_MAX_PORTS, sizeof *ports);
    size_t count = 0;

    umad_init();
    for (int i = 0, ca_count = umad_get_cas_names(names, CA_LIMIT); i < ca_count; i++)
        count += list_ca_ports(names[i], ports + count);

    const struct local_port *chosen = local_choose(ports, count, settings, failure);
    int id = chosen ? open_port(chosen, failure) : -1;

    if (id >= 0) {
        *port = *chosen;
        umad_close_port(id);
    }
    free(ports);
    return id >= 0;
}

static bool send_mad(struct mad_transport *transport, const struct mad_address *to,
                     const uint8_t mad[MAD_BYTES], unsigned timeout_ms)
{
    struct umad_transport *self = (struct umad_transport *)transport;
    int agent = mad[1] == IB_PERFORMANCE_CLASS ? self->performance_agent
                : mad[1] == IB_SMI_CLASS       ? self->smp_agent
                                               : self->directed_agent;

    memset(self->packet, 0, umad_size());
    umad_set_addr(self->packet, to->lid, (int)to->qp, to->sl, (int)to->qkey);
    memcpy(umad_get_mad(self->packet), mad, MAD_BYTES);
    return umad_send(self->port, agent, self->packet, MAD_BYTES, (int)timeout_ms, 0) >= 0;
}

static enum arrival receive_mad(struct mad_transport *transport, uint8_t mad[MAD_BYTES], unsigned wait_ms)
{
    struct umad_transport *self = (struct umad_transport *)transport;
    int length = MAD_BYTES;

    /* The descriptor does not block, so a read that need not wait needs no poll. umad_poll reports a signal
     * as EIO, so only the read can show that the device has gone. */
    if (wait_ms && umad_poll(self->port, (int)wait_ms) < 0)
        return ARRIVED_NOTHING;
    if (umad_recv(self->port, self->packet, &length, 0) < 0)
        return errno == EAGAIN || errno == EINTR ? ARRIVED_NOTHING : ARRIVED_ERROR;
    memcpy(mad, umad_get_mad(self->packet), MAD_BYTES);
    return umad_status(self->packet) ? ARRIVED_TIMEOUT : ARRIVED_REPLY;
}

static uint64_t monotonic_us(struct mad_transport *transport UNUSED)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND_US + (uint64_t)now.tv_nsec / 1000;
}

struct mad_transport *local_open(const struct local_port *port, struct failure *failure)
{
    int id = open_port(port, failure);

    if (id < 0)
        return NULL;

    struct umad_transport *self = mem_new(1, sizeof *self);

    self->transport =
        (struct mad_transport){.send = send_mad, .receive = receive_mad, .now_us = monotonic_us};
    self->port = id;
    /* ibsim's preload reads and writes a little past the MAD. */
    self->packet = mem_new(2, umad_size() + MAD_BYTES);
    self->smp_agent = umad_register(id, IB_SMI_CLASS, 1, 0, NULL);
    self->directed_agent = umad_register(id, IB_SMI_DIRECT_CLASS, 1, 0, NULL);
    self->performance_agent = umad_register(id, IB_PERFORMANCE_CLASS, 1, 0, NULL);
    if (self->smp_agent >= 0 && self->directed_agent >= 0 && self->performance_agent >= 0)
        return &self->transport;
    helper_fail(failure,
                "A virtual function cannot manage the fabric. Choose a physical port with -C and -P.",
                "%s port %u refuses to send management packets", port->ca, port->number);
    local_close(&self->transport);
    return NULL;
}

void local_close(struct mad_transport *transport)
{
    struct umad_transport *self = (struct umad_transport *)transport;

    umad_close_port(self->port);
    free(self->packet);
    free(self);
}
