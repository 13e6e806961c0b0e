#include "sources/fabric/ingest.h"

#include "base/text.h"
#include "model/counters.h"
#include "model/phrase.h"
#include "model/subnets.h"
#include "model/update.h"
#include "sources/fabric/short_names.h"

/* One change of the fabric must not push every other event out. */
enum {
    EVENTS_OF_A_KIND = 8
};

struct topology_changes {
    struct fabric_ingest *ingest;
    int64_t now_ms;
    unsigned new_links, recabled, new_lids;
};

void fabric_ingest_free(struct fabric_ingest *ingest)
{
    topology_free(&ingest->topology);
    name_map_free(&ingest->names);
}

struct row *fabric_ingest_subnet(const struct fabric_ingest *ingest)
{
    return subnet_named(ingest->model, ingest->subnet);
}

/* The two ports of one card may be on two subnets. */
static bool is_foreign(const struct fabric_ingest *ingest, const struct row *port)
{
    return row_text(port, PORT_SUBNET) && !text_equal(row_text(port, PORT_SUBNET), ingest->subnet);
}

static bool has_foreign_port(const struct fabric_ingest *ingest, const struct row *device)
{
    row_each_child (port, device, KIND_PORT)
        if (is_foreign(ingest, port))
            return true;
    return false;
}

static const char *name_of(const struct fabric_ingest *ingest, const struct fabric_device *device)
{
    return device_short_name_of(ingest->model, device->guid);
}

static void show_device(struct fabric_ingest *ingest, struct fabric_device *device)
{
    const struct key key = {.number = {device->guid}};
    const char *name = name_map_get(&ingest->names, device->guid);

    if (!topology_has_cable(device)) {
        struct row *row = model_find(ingest->model, KIND_DEVICE, &key);

        if (row_known(row, DEVICE_DESCRIPTION) && !has_foreign_port(ingest, row))
            update_remove(row);
        return;
    }

    struct row *row = update_row(ingest->model, KIND_DEVICE, &key);

    update_text(row, DEVICE_NAME, name ? name : *device->description ? device->description : "unnamed");
    update_text(row, DEVICE_DESCRIPTION, device->description);
    update_int(row, DEVICE_TYPE, device->type);
    update_uint(row, DEVICE_LEVEL, device->level);
    update_uint(row, DEVICE_PORTS, device->port_count);
    update_uint(row, DEVICE_VENDOR, device->vendor);
    update_uint(row, DEVICE_MODEL, device->model);
}

static void show_value(struct row *row, enum field field, unsigned value, bool seen)
{
    if (value == RATE_UNKNOWN) {
        update_state(row, field, VALUE_UNKNOWN);
        return;
    }
    update_uint(row, field, value);
    if (!seen)
        update_state(row, field, VALUE_STALE);
}

static void show_best(struct row *row, enum field field, unsigned mask)
{
    show_value(row, field, rate_best(mask), true);
}

/* One end of each link speaks for it. */
static void announce(struct topology_changes *changes, const struct fabric_port *port, const struct row *row)
{
    const struct fabric_ingest *ingest = changes->ingest;
    const struct fabric_port *peer = port->peer;
    bool speaks = port->device->level != peer->device->level ? port->device->level > peer->device->level
                                                             : port->device->guid < peer->device->guid;
    bool moved =
        row_uint(row, PORT_PEER_GUID) != peer->device->guid || row_uint(row, PORT_PEER_PORT) != peer->number;
    uint64_t lid = row_uint(row, PORT_LID);

    if (!row_known(row, PORT_PEER_GUID)) {
        if (ingest->sweeps && speaks && changes->new_links++ < EVENTS_OF_A_KIND)
            update_event(ingest->model, EVENT_STATE, SEVERITY_OK, NULL,
                         "new link: " P_DEVICE "/%u to " P_DEVICE "/%u", name_of(ingest, port->device),
                         port->number, name_of(ingest, peer->device), peer->number);
    } else if (moved && changes->recabled++ < EVENTS_OF_A_KIND) {
        update_event(ingest->model, EVENT_STATE, SEVERITY_WATCH, row_text(row, PORT_NODE),
                     "recabled: " P_DEVICE "/%u now leads to " P_DEVICE "/%u, not " P_DEVICE "/%u",
                     name_of(ingest, port->device), port->number, name_of(ingest, peer->device), peer->number,
                     row_string(row, PORT_PEER_SHORT_NAME), (unsigned)row_uint(row, PORT_PEER_PORT));
    }
    changes->new_lids += lid && port->facts.lid && lid != port->facts.lid;
}

static void date_state(struct fabric_port *port, struct row *row, int64_t now_ms)
{
    bool known = row_state(row, PORT_STATE) != VALUE_UNKNOWN;

    if (known && row_int(row, PORT_STATE) != port->facts.state)
        update_int(row, PORT_STATE_SINCE, now_ms);
    else if (!known && port->facts.state == LINK_DOWN && port->down_since_ms)
        update_int(row, PORT_STATE_SINCE, port->down_since_ms);
    /* A link that only stays out of sight ages too, or the ports of a scrapped switch would never be
     * forgotten. */
    if (port->facts.state != LINK_DOWN && port->seen)
        port->down_since_ms = 0;
    else if (port->facts.state == LINK_DOWN && row_known(row, PORT_STATE_SINCE))
        port->down_since_ms = row_int(row, PORT_STATE_SINCE);
    else if (!port->down_since_ms)
        port->down_since_ms = now_ms;
}

static void show_port(struct topology_changes *changes, struct fabric_port *port)
{
    struct model *model = changes->ingest->model;
    const struct port_facts *facts = &port->facts;

    struct row *old = model_port(model, port->device->guid, port->number);

    /* A cable that has moved to another subnet is only a memory here. */
    if (is_foreign(changes->ingest, old) && !(topology_cabled(port) && port->seen))
        return;
    if (!topology_cabled(port)) {
        update_remove(old);
        return;
    }

    bool is_new = !old;
    struct row *row = update_row(model, KIND_PORT, KEY(.number = {port->device->guid, port->number}));

    if (port->peer)
        announce(changes, port, row);
    date_state(port, row, changes->now_ms);
    if (is_new && changes->ingest->sweeps)
        update_int(row, PORT_STATE_SINCE, changes->now_ms);
    if (!row_is(row, PORT_ORIGIN, ORIGIN_SWEEP))
        counters_set_origin(row, ORIGIN_SWEEP, false);
    update_int(row, PORT_ETHERNET, false);
    update_text(row, PORT_SUBNET, changes->ingest->subnet);
    if (port->peer) {
        update_uint(row, PORT_PEER_GUID, port->peer->device->guid);
        update_uint(row, PORT_PEER_PORT, port->peer->number);
    } else {
        update_state(row, PORT_PEER_GUID, VALUE_UNKNOWN);
        update_state(row, PORT_PEER_PORT, VALUE_UNKNOWN);
    }
    show_value(row, PORT_FAR_END_SILENT, port->mute && !topology_linked(port), port->seen);
    update_uint(row, PORT_LID, facts->lid);
    show_value(row, PORT_STATE, facts->state, port->seen);
    show_value(row, PORT_PHYSICAL, facts->physical, port->seen);
    show_value(row, PORT_WIDTH, facts->width, port->seen);
    show_value(row, PORT_SPEED, facts->speed, port->seen);
    update_uint(row, PORT_WIDTH_MASK, facts->widths_enabled);
    update_uint(row, PORT_SPEED_MASK, facts->speeds_enabled);
    show_best(row, PORT_WIDTH_ENABLED, facts->widths_enabled);
    show_best(row, PORT_SPEED_ENABLED, facts->speeds_enabled);
    show_best(row, PORT_WIDTH_SUPPORTED, facts->widths_supported);
    show_best(row, PORT_SPEED_SUPPORTED, facts->speeds_supported);
}

static void announce_totals(const struct topology_changes *changes)
{
    struct model *model = changes->ingest->model;

    if (changes->new_links > EVENTS_OF_A_KIND)
        update_event(model, EVENT_STATE, SEVERITY_OK, NULL, "%u more new links",
                     changes->new_links - EVENTS_OF_A_KIND);
    if (changes->recabled > EVENTS_OF_A_KIND)
        update_event(model, EVENT_STATE, SEVERITY_WATCH, NULL, "%u more ports recabled",
                     changes->recabled - EVENTS_OF_A_KIND);
    if (changes->new_lids)
        update_event(model, EVENT_STATE, SEVERITY_OK, NULL, "the LID of %u port%s has changed",
                     changes->new_lids, changes->new_lids == 1 ? "" : "s");
}

static void show_topology(struct fabric_ingest *ingest, bool everything, int64_t now_ms)
{
    struct topology *topology = &ingest->topology;
    struct topology_changes changes = {.ingest = ingest, .now_ms = now_ms};

    struct row *subnet = fabric_ingest_subnet(ingest);

    topology_rank(topology);
    /* A change anywhere can move a switch to another level. */
    vec_each (struct fabric_device *, device, &topology->devices) {
        if (everything || device->changed || device->type == DEVICE_IS_SWITCH)
            show_device(ingest, device);
    }
    short_names_assign(ingest->model);
    vec_each (struct fabric_device *, device, &topology->devices) {
        device_each_port(port, device)
        {
            if (port->changed || (everything && topology_cabled(port)))
                show_port(&changes, port);
        }
    }
    announce_totals(&changes);
    update_uint(subnet, SUBNET_FIELD(subnet, LOCAL_GUID), topology->root->device->guid);
    update_uint(subnet, SUBNET_FIELD(subnet, LOCAL_PORT), topology->root->number);
    topology_clear_changes(topology);
    ingest->join_stale = true;
}

static void drop_strays(struct fabric_ingest *ingest)
{
    model_each (row, ingest->model, KIND_PORT) {
        const struct fabric_port *port =
            topology_port(&ingest->topology, row_uint(row, PORT_GUID), (unsigned)row_uint(row, PORT_NUMBER));

        if (row_is(row, PORT_ORIGIN, ORIGIN_SWEEP) && !is_foreign(ingest, row) &&
            (!port || !topology_cabled(port)))
            update_remove(row);
    }
    model_each (row, ingest->model, KIND_DEVICE) {
        if (!row_first_child(row, KIND_PORT))
            update_remove(row);
    }
}

/* The subnet that is already sweeping the switch that this one sends from. */
static const struct row *find_twin(const struct fabric_ingest *ingest)
{
    const struct fabric_port *root = ingest->topology.root, *port = root->peer ? root->peer : root;
    const struct row *row = model_port(ingest->model, port->device->guid, port->number);

    return is_foreign(ingest, row) && row_known(row, PORT_STATE) && row_is(row, PORT_ORIGIN, ORIGIN_SWEEP)
               ? port_subnet(row)
               : NULL;
}

bool fabric_ingest_take_topology(struct fabric_ingest *ingest, struct cursor *in, int64_t now_ms,
                                 struct error *error)
{
    bool whole = ingest->expects_whole;

    if (whole)
        topology_free(&ingest->topology);

    bool decoded = topology_decode(&ingest->topology, in, error);

    ingest->twin = decoded && whole ? find_twin(ingest) : NULL;
    if (ingest->twin)
        error_set(error, "a topology that another helper has");
    if (!decoded || ingest->twin) {
        topology_free(&ingest->topology);
        ingest->expects_whole = true;
        return false;
    }
    ingest->expects_whole = false;
    ingest->cache_stale = true;
    show_topology(ingest, whole, now_ms);
    if (whole)
        drop_strays(ingest);
    return true;
}

void fabric_ingest_restore(struct fabric_ingest *ingest, int64_t now_ms)
{
    if (ingest->topology.root)
        show_topology(ingest, true, now_ms);
}

void fabric_ingest_outdate(struct fabric_ingest *ingest)
{
    struct row *subnet = fabric_ingest_subnet(ingest);
    const enum field totals[] = {SUBNET_FIELD(subnet, SWEEP_SECONDS), SUBNET_FIELD(subnet, SWEEP_MADS),
                                 SUBNET_FIELD(subnet, SURVEYED), SUBNET_FIELD(subnet, SM_NAME),
                                 SUBNET_FIELD(subnet, SM_MASTERS)};

    for (size_t i = 0; i < COUNT_OF(totals); i++)
        update_state(subnet, totals[i], VALUE_STALE);
    model_each (manager, ingest->model, KIND_MANAGER)
        if (text_equal(row_text(manager, MANAGER_SUBNET), ingest->subnet))
            update_stale(manager);
    model_each (device, ingest->model, KIND_DEVICE)
        if (!has_foreign_port(ingest, device))
            update_state(device, DEVICE_MISSED, VALUE_STALE);
    model_each (port, ingest->model, KIND_PORT) {
        if (row_is(port, PORT_ORIGIN, ORIGIN_SWEEP) && !is_foreign(ingest, port)) {
            update_stale(port);
            update_int(port, PORT_ANSWERED, false);
        }
    }
}
