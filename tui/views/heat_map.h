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
    HEAT_GPUS,
    HEAT_COUNT
};

/* Starts as {0}. It reads the nodes once a sample, so clear `ready` whenever the model moves on. */
struct heat_map {
    enum heat heat;
    bool ready;
    /* In the model's order. */
    struct heat_node *nodes;
    size_t count;
    int name_width;
    /* The top of the scale; NAN if no node has a value. */
    double highest;
};

void heat_map_free(struct heat_map *map);
/* Goes on to the next thing that it can show. */
void heat_map_next(struct heat_map *map, const struct model *model);
/* Cuts at most `lines` off the bottom of the area, with a legend. The hosts of the finding, if any, stand
 * out. */
void heat_map_draw(struct heat_map *map, const struct model *model, const struct row *finding,
                   struct canvas *canvas, struct area *area, int lines);
/* One character that differs in shape for each severity. */
const char *heat_severity_mark(enum severity severity);
