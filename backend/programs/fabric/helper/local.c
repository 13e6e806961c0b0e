#include "programs/fabric/helper/local.h"

#include "base/file.h"

#include <endian.h>
#include <errno.h>
#include <glob.h>
#include <infiniband/mad.h>
#include <infiniband/umad.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    CA_LIMIT = 256,
    PORT_STATE_ACTIVE = 4,
    PORT_LACKS_SMI = 1 << 10,
    FULL_DEFAULT_PKEY = 0xffff,
    LIMITED_DEFAULT_PKEY = 0x7fff,
    VPD_LIMIT = 64 << 10,
};

static const char elsewhere_fix[] = "Run fabtop on a host with an InfiniBand HCA, sweep from one with "
                                    "--fabric-via 'ssh HOST', or pass --no-fabric.";

struct umad_transport {
    struct mad_transport transport;
    int port, smp_agent, directed_agent, performance_agent;
    struct local_port local;
    int pkey_index;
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
    else if (named->lacks_smi)
        helper_fail(failure, elsewhere_fix, "%s port %u has no subnet management interface", named->ca,
                    named->number);
    else if (named->bridge && !*settings->ca)
        helper_fail(failure, elsewhere_fix, "%s port %u leads only to this host's NVSwitches", named->ca,
                    named->number);
    else
        helper_fail(failure, "Check this host's cable, or choose another port with -C and -P.",
                    "the local InfiniBand port, %s port %u, is down", named->ca, named->number);
}

enum merit {
    MERIT_ETHERNET,
    MERIT_UNFIT,
    MERIT_DOWN,
    MERIT_LINK_UP,
    MERIT_ACTIVE,
};

static enum merit merit(const struct local_port *port, const struct fabric_settings *settings)
{
    if (!port->infiniband)
        return MERIT_ETHERNET;
    if (port->lacks_smi || (port->bridge && !*settings->ca))
        return MERIT_UNFIT;
    return !port->link_up ? MERIT_DOWN : port->active ? MERIT_ACTIVE : MERIT_LINK_UP;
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
            (!settings->port || settings->port == port->number) &&
            (!best || merit(port, settings) > merit(best, settings)))
            best = port;
    }
    if (best && merit(best, settings) >= MERIT_LINK_UP)
        return best;
    explain_choice(best, settings, failure);
    return NULL;
}

/* The card that manages a node's NVSwitches says so in the vital product data of some of its functions. */
static bool is_bridge(const char *ca)
{
    static const char mark[] = "SW_MNG";
    char *link = mem_printf("/sys/class/infiniband/%s/device", ca), *function = realpath(link, NULL);
    char *dot = function ? strrchr(function, '.') : NULL;
    char *pattern =
        dot ? mem_printf("%.*s.?/vpd", (int)(dot - function), function) : mem_printf("%s/vpd", link);
    glob_t found = {0};
    bool marked = false;

    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !marked; i++) {
        struct buf vpd = {0};
        struct error error;

        file_read(found.gl_pathv[i], VPD_LIMIT, &vpd, &error);
        marked = memmem(buf_text(&vpd), vpd.length, mark, strlen(mark));
        buf_free(&vpd);
    }
    globfree(&found);
    free(pattern);
    free(function);
    free(link);
    return marked;
}

static bool is_virtual_function(const char *ca)
{
    char *path = mem_printf("/sys/class/infiniband/%s/device/physfn", ca);
    bool is_virtual = access(path, F_OK) == 0;

    free(path);
    return is_virtual;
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
            .lacks_smi = be32toh(port->capmask) & PORT_LACKS_SMI,
            .port_guid = be64toh(port->port_guid),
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
        count += *settings->ca || !is_virtual_function(names[i]) ? list_ca_ports(names[i], ports + count) : 0;

    const struct local_port *chosen;

    /* Vital product data is slow to read, so only a card that would be chosen is asked. */
    while ((chosen = local_choose(ports, count, settings, failure)) && !*settings->ca &&
           is_bridge(chosen->ca))
        ports[chosen - ports].bridge = true;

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
    umad_set_pkey(self->packet, agent == self->performance_agent ? self->pkey_index : 0);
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

static int find_pkey(const umad_port_t *port, uint16_t pkey)
{
    for (unsigned index = 0; port && index < port->pkeys_size; index++) {
        if (port->pkeys[index] == pkey)
            return (int)index;
    }
    return -1;
}

/* A port that no subnet manager has configured yet is given the benefit of the doubt. */
static bool join_default_partition(struct mad_transport *transport)
{
    struct umad_transport *self = (struct umad_transport *)transport;
    umad_ca_t ca;

    if (umad_get_ca(self->local.ca, &ca) < 0)
        return true;

    const umad_port_t *port = ca.ports[self->local.number];
    int full = find_pkey(port, FULL_DEFAULT_PKEY), limited = find_pkey(port, LIMITED_DEFAULT_PKEY);
    bool configured = port && port->state == PORT_STATE_ACTIVE;

    self->pkey_index = full >= 0 ? full : limited >= 0 ? limited : 0;
    umad_release_ca(&ca);
    return full >= 0 || !configured;
}

struct mad_transport *local_open(const struct local_port *port, struct failure *failure)
{
    int id = open_port(port, failure);

    if (id < 0)
        return NULL;

    struct umad_transport *self = mem_new(1, sizeof *self);

    self->transport = (struct mad_transport){.send = send_mad,
                                             .receive = receive_mad,
                                             .now_us = monotonic_us,
                                             .join_default_partition = join_default_partition};
    self->local = *port;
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
