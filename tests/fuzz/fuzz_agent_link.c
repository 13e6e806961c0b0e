/* Whatever a node sends, the link and then the rules must cope, and no other node may appear. */
#include "support/fuzz.h"

#include "rules/rules.h"
#include "support/agent_rig.h"

#include <assert.h>

static void ignore(UNUSED void *context, UNUSED bool ok, UNUSED const char *text)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct agent_rig *rig = agent_rig_new();
    const char *bytes = (const char *)data;
    if (agent_link_receive(rig->link, bytes, size / 2, &rig->error)) {
        agent_link_request(rig->link, &(struct agent_request_options){.name = "work", .on_done = ignore});
        fuzz_decoded(agent_link_receive(rig->link, bytes + size / 2, size - size / 2, &rig->error));
    }
    struct rules *rules = rules_new(rig->config, NEEDS_SWEEP | NEEDS_SCHEDULER, &rig->error);
    rules_run(rules, rig->live.model, NULL);
    update_commit(rig->live.model);
    assert(model_count(rig->live.model, KIND_NODE) == 1);
    rules_free(rules);
    agent_rig_free(rig);
    return 0;
}
