/* Decides which switch to visit when. Counters do not show every change of a link, and the subnet manager
 * clears a switch's own change flag, so the patrol goes round all switches at an even pace. Whatever looks
 * wrong meanwhile is visited first.
 *
 * Each pass reads one end of every link between switches. Links to hosts, whose loss a sweep shows, have
 * their turn more rarely. What is left of the budget of SMPs pays for thorough visits. */
#include "fabric/helper/helper.h"

enum {
    HOST_LINKS_EVERY = 4,
    THOROUGH_EVERY_AT_MOST = 300,
    /* What a hint may add to each pass. */
    HINTED_SMPS = 2000,
    /* In one pass: two devices with one GUID would otherwise be chased for ever. */
    URGENT_VISIT_LIMIT = 8,
};

/* For each link of an idle fabric. */
static const double SMPS_PER_SECOND = 0.27;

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
        if (topology_cabled(port))
            patrol_suspect(helper, port);
    }
}

bool patrol_has_urgent_work(const struct helper *helper)
{
    return helper->patrol.has_urgent ||
           (helper->patrol.prompt && helper->patrol.prompt->depth == VISIT_URGENT);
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

        if (state->urgent && !state->identifying && state->urgent_visits < URGENT_VISIT_LIMIT) {
            state->urgent_visits++;
            return device;
        }
    }
    helper->patrol.has_urgent = false;
    return NULL;
}

/* A manager looks over the whole fabric when a link comes up or is moved, which no quick visit might show. */
void patrol_note_activity(struct helper *helper, uint32_t smps)
{
    struct patrol *patrol = &helper->patrol;

    if (smps >= patrol->heavy_sweep_smps)
        patrol->hinted_until = patrol->pass + patrol->hinted_every;
}

static void budget_passes(struct helper *helper)
{
    struct patrol *patrol = &helper->patrol;
    double links = 0, each_pass = (double)helper->poll.managers.count, thorough = 0;

    vec_each (struct fabric_device *, device, &helper->topology.devices) {
        bool on_duty = false;

        if (!is_visited(helper, device))
            continue;
        thorough += 3 + device->port_count;
        device_each_port(port, device)
        {
            bool quick = visit_reads(helper, port, VISIT_QUICK),
                 of_link = visit_reads(helper, port, VISIT_LINKS);

            on_duty |= of_link;
            links += of_link;
            each_pass += quick ? 1 : of_link ? 1.0 / HOST_LINKS_EVERY : 0;
            thorough += quick ? 1 : of_link ? 3 : 0;
        }
        each_pass += on_duty;
    }

    double spare = SMPS_PER_SECOND * links * CHECK_PERIOD_US / SECOND_US - each_pass;

    patrol->thorough_every =
        spare * THOROUGH_EVERY_AT_MOST > thorough ? 1 + (unsigned)(thorough / spare) : THOROUGH_EVERY_AT_MOST;
    patrol->hinted_every = 1 + (unsigned)(thorough / HINTED_SMPS);
    patrol->heavy_sweep_smps = (uint64_t)links + helper->topology.devices.count;
}

static void begin_pass(struct helper *helper)
{
    struct patrol *patrol = &helper->patrol;

    patrol->cursor = patrol->visited = patrol->visit_count = 0;
    vec_each (struct fabric_device *, device, &helper->topology.devices) {
        device_state(device)->urgent_visits = 0;
        patrol->visit_count += is_visited(helper, device);
    }
    patrol->pass++;
    budget_passes(helper);
    patrol->period_us = patrol->surveyed ? CHECK_PERIOD_US : 0;
    patrol->pass_start_us = helper->pipeline.now_us;
}

/* Devices have their turns in different passes, which keeps the load even. */
static void visit_in_turn(struct helper *helper, struct fabric_device *device)
{
    const struct patrol *patrol = &helper->patrol;
    size_t turn = patrol->pass + patrol->visited;
    bool hinted = patrol->pass <= patrol->hinted_until && turn % patrol->hinted_every == 0;
    enum visit_depth depth = !patrol->surveyed || hinted || turn % patrol->thorough_every == 0
                                 ? VISIT_THOROUGH
                             : turn % HOST_LINKS_EVERY == 0 ? VISIT_LINKS
                                                            : VISIT_QUICK;
    bool has_work = depth == VISIT_THOROUGH;

    device_each_port(port, device) has_work = has_work || visit_reads(helper, port, depth);
    if (has_work && device->reachable && !device_state(device)->identifying)
        visit_start(helper, device, depth);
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

    while (!patrol->prompt) {
        patrol_reroute(helper);
        if (!patrol->pass)
            begin_pass(helper);

        struct fabric_device *device = next_urgent(helper);

        if (device) {
            visit_start(helper, device, VISIT_URGENT);
            continue;
        }
        if (!(device = next_in_pass(helper))) {
            if (!patrol->surveyed && patrol->visits.count)
                break;
            forget_strangers(helper);
            patrol->surveyed = true;
            begin_pass(helper);
            continue;
        }

        uint64_t due_us =
            patrol->pass_start_us + patrol->period_us * (patrol->visited + 1) / patrol->visit_count;

        if (helper->pipeline.now_us < due_us)
            return due_us;
        visit_in_turn(helper, device);
        patrol->cursor++;
        patrol->visited += patrol->visited + 1 < patrol->visit_count;
    }
    return UINT64_MAX;
}
