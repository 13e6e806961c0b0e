/* What the helper tells the console. */
#include "programs/fabric/helper/helper.h"

#include "base/frame.h"

#include <string.h>

/* Whether something that answers can vouch for the port: its own switch, or the one that it hangs on. */
static bool is_seen(const struct topology *topology, const struct fabric_port *port)
{
    const struct fabric_port *peer = port->peer;

    if (topology_forwards(topology, port) && port->device->reachable)
        return port_state(port)->checked;
    if (!topology_linked(port))
        return port->device->type != DEVICE_IS_SWITCH && port->facts.state == LINK_DOWN;
    if (!topology_forwards(topology, peer) || !peer->device->reachable || !port_state(peer)->checked)
        return false;
    if (peer->facts.state == LINK_DOWN)
        return true;
    return !peer->mute && port_state(port)->checked;
}

static bool mark_changes(struct helper *helper)
{
    bool any = false;

    vec_each (struct fabric_device *, device, &helper->topology.devices) {
        device_each_port(port, device)
        {
            struct port_state *state = port_state(port);

            port->seen = topology_cabled(port) && is_seen(&helper->topology, port);
            port->changed = port->peer != state->told_peer || port->mute != state->told_mute ||
                            (topology_cabled(port) &&
                             (port->seen != state->told_seen ||
                              memcmp(&port->facts, &state->told_facts, sizeof port->facts) != 0));
            state->told_facts = port->facts;
            state->told_peer = port->peer;
            state->told_seen = port->seen;
            state->told_mute = port->mute;
            device->changed |= port->changed || !helper->told_all;
        }
        any |= device->changed;
    }
    return any;
}

static void report_topology(struct helper *helper)
{
    link_check_reroute(helper);
    if (!mark_changes(helper))
        return;

    size_t start = frame_begin(&helper->out, FABRIC_TOPOLOGY);

    topology_encode(&helper->topology, false, &helper->out);
    frame_end(&helper->out, start);
    topology_clear_changes(&helper->topology);
    helper->told_all = true;
}

static void add_readings(struct helper *helper, struct fabric_port *holder)
{
    const struct sweep_target *target = target_of(holder);
    bool awaited = target->stage != TARGET_RESTING;
    bool excused = awaited || helper->limited_member || first_plane(holder) != holder;

    holder_each_port(port, holder)
    {
        const struct port_state *state = port_state(port);
        struct port_report report = {.guid = port->device->guid, .port = port->number};

        if (!topology_cabled(port))
            continue;
        if (!awaited && state->fresh.present & CTRS_ERRORS)
            report.reading = state->fresh;
        if (report.reading.present & CTRS_DATA)
            report.data_after_us = state->data_us - helper->sweep.start_us;
        if (report.reading.present || excused)
            protocol_add_report(&helper->out, &report);
    }
}

void report_sweep(struct helper *helper)
{
    struct buf *out = &helper->out;

    if (*helper->failure.problem.text)
        return;
    report_topology(helper);

    size_t start = frame_begin(out, FABRIC_SWEEP);

    protocol_add_header(out, &(struct sweep_header){.clock_us = helper->sweep.start_us,
                                                    .mads = helper->sweep.mads,
                                                    .surveyed = helper->checks.surveyed && helper->poll.asked,
                                                    .limited_member = helper->limited_member,
                                                    .manager_count = (unsigned)helper->poll.managers.count});
    vec_each (const struct manager *, manager, &helper->poll.managers) {
        protocol_add_manager(out, &(struct manager_report){.guid = manager->port->device->guid,
                                                           .port = manager->port->number,
                                                           .state = manager->state,
                                                           .priority = manager->priority,
                                                           .lid = manager->port->facts.lid});
    }
    vec_each (struct fabric_port *, holder, &helper->sweep.holders)
        add_readings(helper, holder);
    frame_end(out, start);
}

void report_result(struct helper *helper, uint32_t id, bool done, const char *phrase)
{
    size_t start = frame_begin(&helper->out, FABRIC_RESULT);

    buf_add_u32(&helper->out, id);
    buf_add_u8(&helper->out, done);
    buf_add_string(&helper->out, phrase);
    frame_end(&helper->out, start);
}

void report_signal(struct helper *helper, enum fabric_message type)
{
    frame_end(&helper->out, frame_begin(&helper->out, (uint8_t)type));
    helper->last_word_us = helper->pipeline.now_us;
}

void report_failure(struct helper *helper)
{
    size_t start = frame_begin(&helper->out, FABRIC_FAILURE);

    buf_add_string(&helper->out, helper->failure.problem.text);
    buf_add_string(&helper->out, helper->failure.fix);
    frame_end(&helper->out, start);
}
