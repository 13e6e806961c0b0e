/* Decides which switch to visit when. Counters do not show every change of a link, and the subnet manager
 * clears a switch's own change flag, so the link check goes round all switches at an even pace. Whatever
 * looks wrong meanwhile is visited first.
 *
 * Each pass reads one end of every link between switches. Links to hosts, whose loss a sweep shows, have
 * their turn more rarely. What is left of the budget of SMPs pays for thorough visits. */
#include "programs/fabric/helper/helper.h"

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

void link_check_hurry(struct helper *helper, struct fabric_port *port)
{
    if (!port->number || !topology_forwards(&helper->topology, port))
        return;
    port_state(port)->urgent = true;
    device_state(port->device)->urgent = true;
    helper->checks.has_urgent = true;
}

void link_check_suspect(struct helper *helper, struct fabric_port *port)
{
    port_state(port)->suspect = true;
    link_check_hurry(helper, port);
    if (topology_linked(port)) {
        port_state(port->peer)->suspect = true;
        link_check_hurry(helper, port->peer);
    }
}

void link_check_suspect_links(struct helper *helper, struct fabric_port *holder)
{
    holder_each_port(port, holder)
    {
        if (topology_cabled(port))
            link_check_suspect(helper, port);
    }
}

bool link_check_has_urgent_work(const struct helper *helper)
{
    return helper->checks.has_urgent ||
           (helper->checks.prompt && helper->checks.prompt->depth == VISIT_URGENT);
}

void link_check_reroute(struct helper *helper)
{
    if (!helper->checks.routes_stale)
        return;
    helper->checks.routes_stale = false;
    topology_route(&helper->topology);
    vec_each (struct fabric_device *, device, &helper->topology.devices) {
        struct device_state *state = device_state(device);

        if (device->reachable && !state->was_reachable && device->type == DEVICE_IS_SWITCH) {
            device_each_port(port, device)
            {
                port_state(port)->checked = false;
                link_check_hurry(helper, port);
            }
            silent_expect_returns(helper);
        }
        helper->checks.has_urgent |= device->reachable && state->urgent;
        state->was_reachable = device->reachable;
    }
}

/* The nearest first, since the routes to the others may pass through it. */
static struct fabric_device *next_urgent(struct helper *helper)
{
    if (!helper->checks.has_urgent)
        return NULL;
    vec_each (struct fabric_device *, device, &helper->topology.reached) {
        struct device_state *state = device_state(device);

        if (state->urgent && !state->identifying && state->urgent_visits < URGENT_VISIT_LIMIT) {
            state->urgent_visits++;
            return device;
        }
    }
    helper->checks.has_urgent = false;
    return NULL;
}

/* A manager looks over the whole fabric when a link comes up or is moved, which no quick visit might show. */
void link_check_note_activity(struct helper *helper, uint32_t smps)
{
    struct link_check *checks = &helper->checks;

    if (smps < checks->heavy_sweep_smps)
        return;
    checks->hinted_until = checks->pass + checks->hinted_every;
    if (helper->tables.ever_asked && smps != UINT32_MAX)
        report_signal(helper, FABRIC_TABLES);
}

static void budget_passes(struct helper *helper)
{
    struct link_check *checks = &helper->checks;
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

    checks->thorough_every =
        spare * THOROUGH_EVERY_AT_MOST > thorough ? 1 + (unsigned)(thorough / spare) : THOROUGH_EVERY_AT_MOST;
    checks->hinted_every = 1 + (unsigned)(thorough / HINTED_SMPS);
    checks->heavy_sweep_smps = (uint64_t)links + helper->topology.devices.count;
}

static void begin_pass(struct helper *helper)
{
    struct link_check *checks = &helper->checks;

    checks->cursor = checks->visited = checks->visit_count = 0;
    vec_each (struct fabric_device *, device, &helper->topology.devices) {
        device_state(device)->urgent_visits = 0;
        checks->visit_count += is_visited(helper, device);
    }
    checks->pass++;
    budget_passes(helper);
    checks->period_us = checks->surveyed ? CHECK_PERIOD_US : 0;
    checks->pass_start_us = helper->pipeline.now_us;
}

/* Devices have their turns in different passes, which keeps the load even. */
static void visit_in_turn(struct helper *helper, struct fabric_device *device)
{
    const struct link_check *checks = &helper->checks;
    size_t turn = checks->pass + checks->visited;
    bool hinted = checks->pass <= checks->hinted_until && turn % checks->hinted_every == 0;
    enum visit_depth depth = !checks->surveyed || hinted || turn % checks->thorough_every == 0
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
    struct link_check *checks = &helper->checks;

    for (; checks->cursor < helper->topology.devices.count; checks->cursor++) {
        struct fabric_device *device = helper->topology.devices.items[checks->cursor];

        if (is_visited(helper, device))
            return device;
    }
    return NULL;
}

uint64_t link_check_step(struct helper *helper)
{
    struct link_check *checks = &helper->checks;

    while (!checks->prompt) {
        link_check_reroute(helper);
        if (!checks->pass)
            begin_pass(helper);

        struct fabric_device *device = next_urgent(helper);

        if (device) {
            visit_start(helper, device, VISIT_URGENT);
            continue;
        }
        if (!(device = next_in_pass(helper))) {
            if (!checks->surveyed && checks->visits.count)
                break;
            forget_strangers(helper);
            checks->surveyed = true;
            begin_pass(helper);
            continue;
        }

        uint64_t due_us =
            checks->pass_start_us + checks->period_us * (checks->visited + 1) / checks->visit_count;

        if (helper->pipeline.now_us < due_us)
            return due_us;
        visit_in_turn(helper, device);
        checks->cursor++;
        checks->visited += checks->visited + 1 < checks->visit_count;
    }
    return UINT64_MAX;
}
