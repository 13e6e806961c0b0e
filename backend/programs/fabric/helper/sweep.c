/* One sweep of the counters: which targets take part, and whether their readings can be believed.
 *
 * Counters are read by LID, and a reply does not say whose they are. So a reading that would be news (a first
 * one, an error, a decrease) is kept only after NodeInfo at that LID has given the expected GUID.
 *
 * A target that is slow or dead holds up no sweep. Its reading goes on, and a later sweep reports it. */
#include "programs/fabric/helper/helper.h"

#include <infiniband/mad.h>
#include <stdlib.h>

enum {
    ECONOMY_ABOVE_PORTS = 4096,
    LAST_UNICAST_LID = 0xbfff,
    /* How long a sweep that found something wrong waits for the link check to say what. */
    SETTLE_US = 300000,
    MANAGER_WAIT_US = 4 * SECOND_US,
    /* How long a sweep waits for a target that is late: long enough to ask twice more for a lost packet. */
    LATE_WAIT_US = 400000,
};

struct sweep_target *target_of(const struct fabric_port *port)
{
    return port_state(management_port(port))->target;
}

/* Whatever comes back after an absence may have been rebooted, upgraded or given another LID. */
void target_start_afresh(struct sweep_target *target, uint16_t lid)
{
    target->lid = lid;
    target->lid_proven = target->lid_wrong = target->abilities_known = target->silent = false;
    target->sum.present = 0;
    endpoint_aim(&target->endpoint, lid);
}

static void discard_readings(struct fabric_port *holder)
{
    target_of(holder)->in_sweep = false;
    target_of(holder)->sum.present = 0;
    holder_each_port(port, holder) port_state(port)->fresh.present = 0;
}

static void lose_target(struct helper *helper, struct fabric_port *holder)
{
    discard_readings(holder);
    target_of(holder)->lid_proven = false;
    helper->sweep.doubts = true;
    link_check_suspect_links(helper, holder);
}

static void fall_silent(struct helper *helper, struct fabric_port *holder)
{
    silent_add(helper, holder);
    lose_target(helper, holder);
}

static void begin_work(struct sweep *sweep, struct sweep_target *target)
{
    target->stage = TARGET_PROMPT;
    sweep->prompt++;
}

static bool is_quiet(const struct sweep_target *target)
{
    return !target->answered && !target->endpoint.pace.slow_ms;
}

static void turn_late(struct helper *helper, struct sweep_target *target)
{
    struct sweep *sweep = &helper->sweep;

    /* A single state must be whole, however long that takes, unless the target has gone quiet meanwhile. */
    if (target->stage != TARGET_PROMPT ||
        (helper->settings.thorough && (sweep->number == 1 || !is_quiet(target))))
        return;
    target->stage = TARGET_LATE;
    target->late_in = sweep->number;
    sweep->prompt--;
    sweep->late++;
    sweep->late_us = helper->pipeline.now_us;
}

static void end_work(struct sweep *sweep, struct sweep_target *target)
{
    if (target->stage == TARGET_PROMPT)
        sweep->prompt--;
    else if (target->late_in == sweep->number)
        sweep->late--;
    target->stage = target->in_sweep ? TARGET_READ : TARGET_RESTING;
}

/* The link of a target that has gone quiet is checked at once, and no try is wasted on one that is cut off.
 */
static bool is_wanted(const struct query *query)
{
    struct helper *helper = query->context;
    struct fabric_port *holder = management_port(query->port);
    struct sweep_target *target = target_of(holder);
    bool quiet = is_quiet(target);

    if (!query->misses)
        return true;
    if (quiet && query->misses == 1)
        link_check_suspect_links(helper, holder);
    turn_late(helper, target);
    helper->sweep.doubts |= quiet && query->misses > 1;
    link_check_reroute(helper);
    return holder->device->reachable && (!holder->number || holder->facts.state == LINK_ACTIVE);
}

void sweep_ask(struct helper *helper, struct query query)
{
    struct sweep_target *target = target_of(query.port);

    query.lid = target->lid;
    query.urgent = true;
    query.tally = &helper->sweep.mads;
    query.is_wanted = is_wanted;
    query.context = helper;
    if (!query.endpoint)
        address_smp(helper, &query, query.port, false);
    if (pipeline_is_patient(&helper->pipeline, &query))
        turn_late(helper, target);
    pipeline_add(&helper->pipeline, &query);
}

static void on_identity(const struct query *query, enum answer answer, uint8_t *data)
{
    struct helper *helper = query->context;
    struct fabric_port *holder = query->port;
    struct sweep_target *target = target_of(holder);

    if (answer != ANSWER_OK) {
        fall_silent(helper, holder);
    } else if (holder->facts.lid != target->lid || !is_identity_of(holder, data)) {
        target->lid_wrong = true;
        lose_target(helper, holder);
    } else {
        target->confirmed = target->lid_proven = true;
    }
    end_work(&helper->sweep, target);
}

static void confirm(struct helper *helper, struct fabric_port *holder)
{
    sweep_ask(helper, (struct query){.attribute = IB_ATTR_NODE_INFO, .done = on_identity, .port = holder});
}

static bool is_news(const struct port_state *state)
{
    if (state->fresh.present && !state->last.present)
        return true;
    for (uint32_t set = state->fresh.present & state->last.present; set; set &= set - 1) {
        unsigned counter = (unsigned)__builtin_ctz(set);
        uint64_t now = state->fresh.values[counter], before = state->last.values[counter];

        if (now < before || (now > before && (CTRS_ERRORS | CTR_BIT(CTR_FEC_UNCORRECTED)) & CTR_BIT(counter)))
            return true;
    }
    return false;
}

void sweep_target_read(struct helper *helper, struct fabric_port *holder)
{
    struct sweep_target *target = target_of(holder);
    /* One that missed the end of its sweep has also missed any doubts about LIDs. */
    bool news = !target->lid_proven || (target->stage == TARGET_LATE &&
                                        (target->late_in != helper->sweep.number || helper->sweep.read_us));

    holder_each_port(port, holder)
    {
        if (port_state(port)->half_read)
            port_state(port)->fresh.present = 0;
        news = news || is_news(port_state(port));
    }
    if (target->failed)
        fall_silent(helper, holder);
    if (news && !target->failed)
        confirm(helper, holder);
    else
        end_work(&helper->sweep, target);
}

static bool can_be_asked(const struct helper *helper, const struct fabric_port *holder)
{
    const struct fabric_port *root = helper->topology.root;

    if (root->number && root->facts.state != LINK_ACTIVE)
        return false;
    return holder->facts.lid && holder->facts.lid <= LAST_UNICAST_LID &&
           (!holder->number || holder->facts.state == LINK_ACTIVE);
}

static void enrol(struct helper *helper, struct fabric_port *holder)
{
    struct port_state *state = port_state(holder);
    bool cabled = false;

    if (state->target && state->target->stage != TARGET_RESTING)
        return;
    holder_each_port(port, holder)
    {
        struct port_state *each = port_state(port);

        each->fresh.present = each->fresh.wide = 0;
        each->fresh.offers_wide_errors = each->half_read = false;
        cabled |= topology_cabled(port);
    }
    if (!state->target && !cabled)
        return;
    if (!state->target) {
        state->target = mem_new(1, sizeof *state->target);
        vec_push(&helper->sweep.holders, holder);
    }

    struct sweep_target *target = state->target;
    uint16_t lid = cabled && can_be_asked(helper, holder) ? holder->facts.lid : 0;

    if (lid != target->lid) {
        helper->sweep.doubts |= lid && target->lid;
        target_start_afresh(target, lid);
    }
    target->in_sweep = lid && !target->silent && !target->lid_wrong;
    target->answered = target->failed = target->confirmed = target->incomplete = false;
    target->timeouts_in_a_row = 0;
    target->fresh_sum.present = 0;
}

static void begin(struct helper *helper)
{
    struct sweep *sweep = &helper->sweep;
    size_t ports = 0;

    sweep->wanted = sweep->doubts = false;
    sweep->running = true;
    sweep->number++;
    sweep->mads = sweep->read_us = sweep->late = 0;
    sweep->wanted_us = sweep->start_us = helper->pipeline.now_us;
    vec_each (struct fabric_device *, device, &helper->topology.devices) {
        if (device->type == DEVICE_IS_SWITCH)
            enrol(helper, &device->ports[0]);
        device_each_port(port, device)
        {
            ports += port->peer != NULL;
            if (device->type != DEVICE_IS_SWITCH)
                enrol(helper, port);
        }
    }
    sweep->economy = helper->settings.economy == ECONOMY_ALWAYS ||
                     (helper->settings.economy == ECONOMY_AUTO && ports > ECONOMY_ABOVE_PORTS);
    vec_each (struct fabric_port *, holder, &sweep->holders) {
        if (target_of(holder)->in_sweep && target_of(holder)->stage == TARGET_RESTING) {
            begin_work(sweep, target_of(holder));
            readings_start(helper, holder);
        }
    }
}

static void keep_reading(struct helper *helper, struct fabric_port *port)
{
    struct port_state *state = port_state(port);

    if (!(state->fresh.present & CTRS_ERRORS))
        return;
    if (state->last.present && (state->fresh.values[CTR_LINK_DOWNS] != state->last.values[CTR_LINK_DOWNS] ||
                                state->fresh.values[CTR_RECOVERIES] != state->last.values[CTR_RECOVERIES]))
        link_check_suspect(helper, port);
    for (uint32_t set = state->fresh.present; set; set &= set - 1)
        state->last.values[__builtin_ctz(set)] = state->fresh.values[__builtin_ctz(set)];
    state->last.present |= state->fresh.present;
    state->last.wide = state->fresh.wide;
}

static void keep_readings(struct helper *helper)
{
    vec_each (struct fabric_port *, holder, &helper->sweep.holders) {
        struct sweep_target *target = target_of(holder);

        if (target->stage != TARGET_READ)
            continue;
        target->stage = TARGET_RESTING;
        target->backoff_us = 0;
        target->sum = target->incomplete ? (struct reading){0} : target->fresh_sum;
        holder_each_port(port, holder) keep_reading(helper, port);
    }
}

/* When LIDs change hands, at least one target falls silent or shows a decrease. The others may not. */
static void confirm_the_rest(struct helper *helper)
{
    vec_each (struct fabric_port *, holder, &helper->sweep.holders) {
        if (target_of(holder)->stage == TARGET_READ && !target_of(holder)->confirmed) {
            begin_work(&helper->sweep, target_of(holder));
            confirm(helper, holder);
        }
    }
}

static bool waits_for_targets(const struct helper *helper)
{
    const struct sweep *sweep = &helper->sweep;

    return sweep->prompt || (sweep->late && helper->pipeline.now_us < sweep->late_us + LATE_WAIT_US);
}

static uint64_t try_to_end(struct helper *helper)
{
    struct sweep *sweep = &helper->sweep;
    uint64_t now_us = helper->pipeline.now_us;

    if (!sweep->read_us) {
        if (!waits_for_targets(helper) && sweep->doubts)
            confirm_the_rest(helper);
        if (waits_for_targets(helper))
            return UINT64_MAX;
        sweep->read_us = now_us;
        keep_readings(helper);
    }
    if (sweep->doubts && helper->checks.surveyed && link_check_has_urgent_work(helper) &&
        now_us < sweep->read_us + SETTLE_US)
        return now_us;
    if (helper->checks.surveyed && !helper->poll.asked &&
        (helper->settings.thorough || now_us < sweep->read_us + MANAGER_WAIT_US))
        return now_us;
    sweep->running = false;
    report_sweep(helper);
    return now_us;
}

uint64_t sweep_step(struct helper *helper)
{
    struct sweep *sweep = &helper->sweep;

    if (sweep->wanted && !sweep->running && (helper->checks.surveyed || !helper->settings.thorough))
        begin(helper);
    return sweep->running ? try_to_end(helper) : UINT64_MAX;
}

void sweep_free(struct sweep *sweep)
{
    vec_each (struct fabric_port *, holder, &sweep->holders)
        free(target_of(holder));
    vec_free(&sweep->holders);
}
