/* Asks each subnet manager for its state: every port that says it runs one, and the one that the local port
 * obeys. It asks by directed route, which works with no LIDs assigned. */
#include "programs/fabric/helper/helper.h"

#include <infiniband/mad.h>
#include <stdlib.h>

enum {
    MANAGER_LIMIT = 64,
    /* A manager is a busy process, not firmware. */
    MANAGER_TIMEOUT_MS = 500,
    MANAGER_TRIES = 2,
};

static struct manager *find_manager(const struct poll *poll, const struct fabric_port *port)
{
    vec_each (struct manager *, manager, &poll->managers) {
        if (manager->port == port)
            return manager;
    }
    return NULL;
}

static bool is_obeyed(const struct helper *helper, const struct fabric_port *port)
{
    uint16_t lid = port_state(management_port(helper->topology.root))->abilities.manager_lid;

    return lid && port->facts.lid == lid;
}

/* A master may be too busy routing to answer. One that has ended no longer says in PortInfo that it runs. */
static void judge_silence(struct helper *helper)
{
    bool master_answers = false;

    vec_each (const struct manager *, manager, &helper->poll.managers)
        master_answers |= manager->state == MANAGER_MASTER && !manager->silent_since_us;
    vec_each (struct manager *, manager, &helper->poll.managers) {
        if (!manager->silent_since_us)
            continue;

        bool excused =
            !master_answers && port_state(manager->port)->abilities.runs_manager &&
            (manager->state == MANAGER_MASTER || is_obeyed(helper, manager->port)) &&
            helper->pipeline.now_us < manager->silent_since_us + MASTER_SILENCE_SECONDS * (uint64_t)SECOND_US;

        manager->state = excused ? MANAGER_MASTER : MANAGER_SILENT;
        manager->priority = PRIORITY_UNKNOWN;
    }
    /* A manager that has just started shows only in its port's PortInfo. */
    if (!master_answers)
        link_check_note_activity(helper, UINT32_MAX);
}

static void answered(struct helper *helper)
{
    if (--helper->poll.pending)
        return;
    judge_silence(helper);
    helper->poll.asked = true;
}

static void on_port_info(const struct query *query, enum answer answer, uint8_t *data)
{
    if (answer == ANSWER_OK)
        port_state(query->port)->abilities = decode_port_abilities(data);
    answered(query->context);
}

static void ask(struct helper *helper, struct query query)
{
    query.urgent = true;
    query.context = helper;
    address_smp(helper, &query, query.port, false);
    /* The manager's silence says nothing of its device. */
    if (query.attribute == IB_ATTR_SMINFO)
        query.pace = NULL;
    helper->poll.pending++;
    pipeline_add(&helper->pipeline, &query);
}

static void on_manager_info(const struct query *query, enum answer answer, uint8_t *data)
{
    struct helper *helper = query->context;
    struct manager *manager = find_manager(&helper->poll, query->port);
    unsigned state = answer == ANSWER_OK ? mad_get_field(data, 0, IB_SMINFO_STATE_F) : MANAGER_SILENT;

    if (state < MANAGER_SILENT) {
        uint32_t activity = mad_get_field(data, 0, IB_SMINFO_ACT_F);

        if (manager->counted)
            link_check_note_activity(helper, activity - manager->activity);
        manager->state = (uint8_t)state;
        manager->priority = (uint8_t)mad_get_field(data, 0, IB_SMINFO_PRIO_F);
        manager->activity = activity;
        manager->counted = true;
        manager->silent_since_us = 0;
    } else {
        if (!manager->silent_since_us)
            manager->silent_since_us = helper->pipeline.now_us;
        ask(helper, (struct query){.lid = query->lid,
                                   .route = query->route,
                                   .attribute = IB_ATTR_PORT_INFO,
                                   .select = query->port->number,
                                   .done = on_port_info,
                                   .port = query->port});
    }
    answered(helper);
}

static void consider(struct helper *helper, struct fabric_port *port)
{
    struct poll *poll = &helper->poll;
    struct query query = {.attribute = IB_ATTR_SMINFO,
                          .timeout_ms = MANAGER_TIMEOUT_MS,
                          .tries = MANAGER_TRIES,
                          .done = on_manager_info,
                          .port = port};

    if (!port_state(port)->abilities.runs_manager && !is_obeyed(helper, port))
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
    ask(helper, query);
}

static void ask_all(struct helper *helper)
{
    struct poll *poll = &helper->poll;

    link_check_reroute(helper);
    vec_each (struct manager *, manager, &poll->managers)
        manager->listed = false;
    vec_each (struct fabric_device *, device, &helper->topology.devices) {
        if (device->type == DEVICE_IS_SWITCH) {
            consider(helper, &device->ports[0]);
            continue;
        }
        device_each_port(port, device) consider(helper, port);
    }
    for (size_t i = poll->managers.count; i-- > 0;) {
        if (!((struct manager *)poll->managers.items[i])->listed)
            free(vec_remove_at(&poll->managers, i));
    }
    poll->pending++;
    answered(helper);
}

uint64_t poll_step(struct helper *helper)
{
    struct poll *poll = &helper->poll;

    if (!helper->checks.surveyed || poll->pending)
        return UINT64_MAX;
    if (helper->pipeline.now_us >= poll->next_us) {
        poll->next_us = helper->pipeline.now_us + CHECK_PERIOD_US;
        ask_all(helper);
    }
    return poll->next_us;
}
