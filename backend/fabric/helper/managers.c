/* Asks each subnet manager for its state: every port that says it runs one, and the one that the local port
 * obeys. It asks by directed route, which works with no LIDs assigned. */
#include "fabric/helper/helper.h"

#include <infiniband/mad.h>
#include <stdlib.h>

enum {
    MANAGER_LIMIT = 64,
    SHORTEST_PERIOD_US = SECOND_US / 2,
    /* A manager is a busy process, not firmware. */
    MANAGER_TIMEOUT_MS = 500,
    MANAGER_TRIES = 2,
    MISSES_FORGIVEN = 1,
};

static struct manager *find_manager(const struct poll *poll, const struct fabric_port *port)
{
    vec_each (struct manager *, manager, &poll->managers) {
        if (manager->port == port)
            return manager;
    }
    return NULL;
}

static void on_manager_info(const struct query *query, enum answer answer, uint8_t *data)
{
    struct helper *helper = query->context;
    struct manager *manager = find_manager(&helper->poll, query->port);
    unsigned state = answer == ANSWER_OK ? mad_get_field(data, 0, IB_SMINFO_STATE_F) : MANAGER_SILENT;

    if (state < MANAGER_SILENT) {
        manager->state = (uint8_t)state;
        manager->priority = (uint8_t)mad_get_field(data, 0, IB_SMINFO_PRIO_F);
        manager->misses = 0;
    } else if (++manager->misses > MISSES_FORGIVEN) {
        manager->state = MANAGER_SILENT;
    }
    if (!--helper->poll.pending)
        helper->poll.asked = true;
}

static void consider(struct helper *helper, struct fabric_port *port, uint16_t obeyed_lid)
{
    struct poll *poll = &helper->poll;
    struct query query = {.attribute = IB_ATTR_SMINFO,
                          .timeout_ms = MANAGER_TIMEOUT_MS,
                          .tries = MANAGER_TRIES,
                          .done = on_manager_info,
                          .context = helper,
                          .port = port};

    if (!port_state(port)->abilities.runs_manager && (!obeyed_lid || port->facts.lid != obeyed_lid))
        return;

    struct manager *manager = find_manager(poll, port);

    if (!manager && poll->managers.count >= MANAGER_LIMIT)
        return;
    /* A host whose directed route has just failed may be there all the same. */
    if (!route_to(&helper->topology, port, &query.route)) {
        if (!port->facts.lid || (port->number && port->facts.state != LINK_ACTIVE) || silent_has(port))
            return;
        query.lid = port->facts.lid;
    }
    if (!manager) {
        manager = mem_new(1, sizeof *manager);
        *manager = (struct manager){.port = port, .state = MANAGER_SILENT};
        vec_push(&poll->managers, manager);
    }
    manager->listed = true;
    poll->pending++;
    pipeline_add(&helper->pipeline, &query);
}

static void ask_all(struct helper *helper)
{
    struct poll *poll = &helper->poll;
    uint16_t obeyed_lid = port_state(management_port(helper->topology.root))->abilities.manager_lid;

    patrol_reroute(helper);
    vec_each (struct manager *, manager, &poll->managers)
        manager->listed = false;
    vec_each (struct fabric_device *, device, &helper->topology.devices) {
        if (device->type == DEVICE_IS_SWITCH) {
            consider(helper, &device->ports[0], obeyed_lid);
            continue;
        }
        device_each_port(port, device) consider(helper, port, obeyed_lid);
    }
    for (size_t i = poll->managers.count; i-- > 0;) {
        if (!((struct manager *)poll->managers.items[i])->listed)
            free(vec_remove_at(&poll->managers, i));
    }
    poll->asked |= !poll->pending;
}

uint64_t poll_step(struct helper *helper)
{
    struct poll *poll = &helper->poll;
    uint64_t period_us = helper->settings.delay_ms * UINT64_C(500);

    if (!helper->patrol.surveyed || poll->pending)
        return UINT64_MAX;
    if (helper->pipeline.now_us >= poll->next_us) {
        poll->next_us =
            helper->pipeline.now_us + (period_us > SHORTEST_PERIOD_US ? period_us : SHORTEST_PERIOD_US);
        ask_all(helper);
    }
    return poll->next_us;
}
