/* Compares hosts whose HCAs are the same, by name, board and link layer, as their agents report them. */
#pragma once

#include "base/guid_table.h"
#include "base/vec.h"
#include "model/model.h"

/* One port of one HCA, over all such hosts. */
struct twin_slot {
    unsigned hosts, active;
    unsigned rates[WIDTH_12X + 1][SPEED_XDR + 1];
};

/* Starts as {.model = model}. The hosts are counted at the first question, which a healthy cluster never
 * asks. */
struct twins {
    const struct model *model;
    bool counted;
    struct guid_table index;
    struct vec tallies;
};

void twins_free(struct twins *twins);
/* NULL for a host whose data is out of date. */
const struct twin_slot *twins_slot(struct twins *twins, const struct row *hca_port);
/* How many ports are active on most hosts like this one; a tie goes to the higher number. */
unsigned twins_usual_active(struct twins *twins, const struct row *node);
/* The row of KIND_PORT for a row of KIND_HCA_PORT, or NULL, and the other way round. */
struct row *twins_fabric_port(const struct row *hca_port);
struct row *twins_hca_port(const struct row *port);

#define node_each_hca_port(port, node)          \
    row_each_child (port##_hca, node, KIND_HCA) \
        row_each_child (port, port##_hca, KIND_HCA_PORT)
