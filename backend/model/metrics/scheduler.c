#include "model/model.h"

bool node_planned_absence(const struct row *node)
{
    /* The last word of a controller that has gone quiet still holds. */
    int64_t state = row_int(node, NODE_BATCH_STATE);

    return state == BATCH_OFF || state == BATCH_BOOTING || state == BATCH_MAINTENANCE;
}
