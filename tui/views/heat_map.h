/* Every node in a few lines. When they do not fit, a cell stands for several and shows the one that matters
 * most. */
#pragma once

#include "model/model.h"
#include "term/canvas.h"

enum heat {
    HEAT_HEALTH,
    HEAT_MHZ,
    HEAT_LOAD,
    HEAT_TRAFFIC,
    HEAT_COUNT
};

/* Cuts at most `lines` off the bottom of the area, with a legend. The hosts of the finding, if any, stand
 * out. */
void heat_map_draw(const struct model *model, enum heat heat, const struct row *finding,
                   struct canvas *canvas, struct area *area, int lines);
/* One character that differs in shape for each severity. */
const char *heat_severity_mark(enum severity severity);
