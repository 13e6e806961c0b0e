/* Decides which switch to visit when. Counters do not show every change of a link, and the subnet manager
 * clears a switch's own change flag, so the patrol goes round all switches at an even pace. Whatever looks
 * wrong meanwhile is visited first. */
#include "fabric/helper/helper.h"

enum {
    /* With the default delay, a change shows within ten seconds. */
    LONGEST_PERIOD_US = 6 * SECOND_US,
    SMP_SPACING_US = 1000,
    /* Where checking every cable's far end would not fit the period, only one pass in so many does. */
    THOROUGH_EVERY = 5,
    THOROUGH_SMP_LIMIT = 7200,
    /* In one pass: two devices with one GUID would otherwise be chased for ever. */
    URGENT_VISIT_LIMIT = 8,
};

static bool is_visited(const struct helper *helper, const struct fabric_device *device)
{
    return device->type == DEVICE_IS_SWITCH || device == helper->topology.root->device;
}

void patrol_hurry(struct helper *helper, struct fabric_port *port)
{
    if (!port->number || !topology_forwards(&helper->topology, port))
        return;
    port_state(port)->urgent = true;
    device_state(port->device)->urgent = true;
    helper->patrol.has_urgent = true;
}

void patrol_suspect(struct helper *helper, struct fabric_port *port)
{
    port_state(port)->suspect = true;
    patrol_hurry(helper, port);
    if (topology_linked(port)) {
        port_state(port->peer)->suspect = true;
        patrol_hurry(helper, port->peer);
    }
}

void patrol_suspect_links(struct helper *helper, struct fabric_port *holder)
{
    holder_each_port(port, holder)
    {
        if (port->peer)
            patrol_suspect(helper, port);
    }
}

bool patrol_has_urgent_work(const struct helper *helper)
{
    return helper->patrol.has_urgent || (helper->patrol.device && !helper->patrol.whole);
}

void patrol_reroute(struct helper *helper)
{
    if (!helper->patrol.routes_stale)
        return;
    helper->patrol.routes_stale = false;
    topology_route(&helper->topology);
    vec_each (struct fabric_device *, device, &helper->topology.devices) {
        struct device_state *state = device_state(device);

        if (device->reachable && !state->was_reachable && device->type == DEVICE_IS_SWITCH) {
            device_each_port(port, device)
            {
                port_state(port)->checked = false;
                patrol_hurry(helper, port);
            }
            silent_expect_returns(helper);
        }
        helper->patrol.has_urgent |= device->reachable && state->urgent;
        state->was_reachable = device->reachable;
    }
}

/* The nearest first, since the routes to the others may pass through it. */
static struct fabric_device *next_urgent(struct helper *helper)
{
    if (!helper->patrol.has_urgent)
        return NULL;
    vec_each (struct fabric_device *, device, &helper->topology.reached) {
        struct device_state *state = device_state(device);

        if (state->urgent && state->urgent_visits < URGENT_VISIT_LIMIT) {
            state->urgent_visits++;
            return device;
        }
    }
    helper->patrol.has_urgent = false;
    return NULL;
}

static uint64_t period_for(const struct helper *helper, uint64_t smps)
{
    uint64_t delay_us = helper->settings.delay_ms * UINT64_C(1000), period_us = smps * SMP_SPACING_US;

    if (period_us < delay_us)
        period_us = delay_us;
    if (period_us > LONGEST_PERIOD_US)
        period_us = LONGEST_PERIOD_US;
    return period_us > delay_us / 2 ? period_us : delay_us / 2;
}

static void begin_pass(struct helper *helper)
{
    struct patrol *patrol = &helper->patrol;
    uint64_t smps = 0;

    patrol->cursor = patrol->visited = patrol->visit_count = 0;
    vec_each (struct fabric_device *, device, &helper->topology.devices) {
        bool visited = is_visited(helper, device);

        device_state(device)->urgent_visits = 0;
        patrol->visit_count += visited;
        smps += visited ? 3 + device->port_count * 3 / 2 : 3;
    }
    patrol->pass++;
    patrol->thorough = !patrol->surveyed || smps <= THOROUGH_SMP_LIMIT || patrol->pass % THOROUGH_EVERY == 0;
    patrol->period_us = patrol->surveyed ? period_for(helper, smps) : 0;
    patrol->pass_start_us = helper->pipeline.now_us;
}

/* NULL at the end of the pass. */
static struct fabric_device *next_in_pass(struct helper *helper)
{
    struct patrol *patrol = &helper->patrol;

    for (; patrol->cursor < helper->topology.devices.count; patrol->cursor++) {
        struct fabric_device *device = helper->topology.devices.items[patrol->cursor];

        if (is_visited(helper, device))
            return device;
    }
    return NULL;
}

uint64_t patrol_step(struct helper *helper)
{
    struct patrol *patrol = &helper->patrol;

    while (!patrol->device) {
        patrol_reroute(helper);
        if (!patrol->pass)
            begin_pass(helper);

        struct fabric_device *device = next_urgent(helper);

        if (device) {
            visit_start(helper, device, false);
            break;
        }
        if (!(device = next_in_pass(helper))) {
            forget_strangers(helper);
            patrol->surveyed = true;
            begin_pass(helper);
            continue;
        }

        uint64_t due_us =
            patrol->pass_start_us + patrol->period_us * (patrol->visited + 1) / patrol->visit_count;

        if (helper->pipeline.now_us < due_us)
            return due_us;
        patrol->cursor++;
        patrol->visited += patrol->visited + 1 < patrol->visit_count;
        if (device->reachable)
            visit_start(helper, device, true);
    }
    return UINT64_MAX;
}
