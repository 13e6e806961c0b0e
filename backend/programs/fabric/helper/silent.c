/* Targets that have stopped answering. They are left out of sweeps, and asked ever more rarely whether they
 * are back. No sweep waits for these probes, and they leave it most of the pipeline. */
#include "programs/fabric/helper/helper.h"

#include <infiniband/mad.h>

enum {
    LONGEST_BACKOFF_US = 4 * SECOND_US,
    SCAN_US = 100000,
    PATIENT_EVERY = 4,
};

void silent_add(struct helper *helper, struct fabric_port *holder)
{
    struct sweep_target *target = target_of(holder);

    target->silent = helper->silent.any = true;
    /* A plane that keeps no counters of its own would answer the probe, and fall silent again. */
    target->next_probe_us =
        first_plane(holder) != holder ? UINT64_MAX : helper->pipeline.now_us + target->backoff_us;
}

bool silent_has(const struct fabric_port *port)
{
    const struct sweep_target *target = target_of(port);

    return target && target->silent;
}

void silent_expect_returns(struct helper *helper)
{
    vec_each (struct fabric_port *, holder, &helper->sweep.holders)
        target_of(holder)->next_probe_us = 0;
}

static void on_probe(const struct query *query, enum answer answer, uint8_t *data UNUSED)
{
    struct helper *helper = query->context;
    struct sweep_target *target = target_of(query->port);
    uint64_t now_us = helper->pipeline.now_us, first_us = helper->settings.delay_ms * UINT64_C(500);

    helper->silent.probes--;
    target->probing = false;
    target->backoff_us = target->backoff_us ? target->backoff_us * 2 : first_us;
    if (target->backoff_us > LONGEST_BACKOFF_US)
        target->backoff_us = LONGEST_BACKOFF_US;
    target->next_probe_us = now_us + target->backoff_us;
    if (answer == ANSWER_NONE || !target->silent)
        return;
    target_start_afresh(target, target->lid);
    link_check_suspect_links(helper, query->port);
    if (!query->port->number)
        silent_expect_returns(helper);
}

static void probe(struct helper *helper, struct fabric_port *holder)
{
    struct sweep_target *target = target_of(holder);

    helper->silent.probes++;
    target->probing = true;
    endpoint_aim(&target->endpoint, target->lid);
    /* Some wait long, in case it comes back slow. The rest are short, as there may be a crowd. */
    pipeline_add(&helper->pipeline,
                 &(struct query){.endpoint = &target->endpoint,
                                 .attribute = CLASS_PORT_INFO,
                                 .tries = 1,
                                 .timeout_ms = ++target->probes % PATIENT_EVERY ? 0 : PATIENT_TIMEOUT_MS,
                                 .done = on_probe,
                                 .context = helper,
                                 .port = holder});
}

/* Notes on the way whether any is still silent. */
static struct fabric_port *longest_due(struct helper *helper)
{
    struct fabric_port *oldest = NULL;

    helper->silent.any = false;
    vec_each (struct fabric_port *, holder, &helper->sweep.holders) {
        const struct sweep_target *target = target_of(holder);

        helper->silent.any |= target->silent;
        if (target->silent && !target->probing && target->next_probe_us <= helper->pipeline.now_us &&
            (!oldest || target->next_probe_us < target_of(oldest)->next_probe_us))
            oldest = holder;
    }
    return oldest;
}

uint64_t silent_step(struct helper *helper)
{
    struct silent *silent = &helper->silent;
    struct fabric_port *holder;

    if (!silent->any)
        return UINT64_MAX;
    if (helper->pipeline.now_us >= silent->next_scan_us) {
        silent->next_scan_us = helper->pipeline.now_us + SCAN_US;
        while (silent->probes < helper->settings.in_flight / 4 && (holder = longest_due(helper)))
            probe(helper, holder);
    }
    return silent->next_scan_us;
}
