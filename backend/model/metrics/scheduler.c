#include "model/model.h"

bool node_planned_absence(const struct row *node)
{
    /* The last word of a controller that has gone quiet still holds. */
    int64_t state = row_int(node, NODE_BATCH_STATE);

    return state == BATCH_OFF || state == BATCH_BOOTING || state == BATCH_MAINTENANCE;
}

bool node_may_have_jobs(const struct model *model, const char *name)
{
    const struct row *node = model_node(model, name),
                     *source = model_find(model, KIND_SOURCE, KEY(.text = {"scheduler"}));

    if (!source || row_is(source, SOURCE_STATUS, STATUS_OFF))
        return false;

    /* The state of a host outside the scheduler is unsupported, which is neither of these. */
    enum value_state state = row_state(node, NODE_BATCH_STATE);

    return state == VALUE_UNKNOWN || state == VALUE_STALE || row_is(node, NODE_BATCH_STATE, BATCH_BUSY) ||
           row_is(node, NODE_BATCH_STATE, BATCH_DRAINING) || *row_string(node, NODE_JOBS);
}
