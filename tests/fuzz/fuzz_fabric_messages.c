/* Both directions of the helper's protocol, and the rules on whatever the console makes of it. */
#include "support/fuzz.h"

#include "base/frame.h"
#include "model/update.h"
#include "programs/fabric/helper/helper.h"
#include "rules/rules.h"
#include "sources/fabric/hosts.h"
#include "sources/fabric/ingest.h"
#include "sources/fabric/totals.h"
#include "sources/history/history.h"

struct console {
    struct fabric_ingest ingest;
    struct history *history;
    struct rules *rules;
};

static bool on_message(void *context, uint8_t type, struct cursor *payload, struct error *error)
{
    struct console *console = context;
    struct model *model = console->ingest.model;
    int64_t now_ms = model_time_ms(model) + 2000;

    if (type == FABRIC_TOPOLOGY)
        return fabric_ingest_take_topology(&console->ingest, payload, now_ms, error);
    if (type != FABRIC_SWEEP)
        return true;
    if (!fabric_ingest_take_sweep(&console->ingest, payload, now_ms, error))
        return false;
    update_clock(model, now_ms, now_ms);
    hosts_join(model);
    totals_update(model);
    history_observe(console->history, model);
    rules_run(console->rules, model, console->history);
    update_commit(model);
    return fuzz_decoded(true);
}

static void feed(const uint8_t *data, size_t size, frame_handler *handle, void *context)
{
    struct buf pending = {0};
    struct error error;

    frame_feed(&pending, data, size, FABRIC_MESSAGE_LIMIT, handle, context, &error);
    buf_free(&pending);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct config *config;
    struct helper helper = {0};
    struct error error;

    if (!config)
        config = config_new();

    struct console console = {
        {.model = model_new(), .expects_whole = true}, history_new(config), rules_new(config, 0, &error)};

    feed(data, size, on_message, &console);
    rules_free(console.rules);
    history_free(console.history);
    model_free(console.ingest.model);
    fabric_ingest_free(&console.ingest);

    feed(data, size, helper_receive, &helper);
    fuzz_decoded(helper.topology.devices.count > 0);
    topology_route(&helper.topology);
    helper_free(&helper);
    return 0;
}
