/* From the names in a plan to the ports of the fabric. Letter case never counts. */
#pragma once

#include "model/model.h"
#include "sources/cabling/plan.h"

/* It holds rows, so it lasts no longer than the sample. */
struct plan_names {
    /* From each name of a device, and from a host's short name, to a list of devices. */
    struct map devices, hosts;
};

struct found_end {
    /* NULL if the fabric has none of that name, or several. */
    const struct row *device;
    /* 0 if the device has no such port. */
    unsigned port;
    bool ambiguous;
    /* The host that the plan means, if the fabric has any card of it. */
    const char *host;
};

void plan_names_index(struct plan_names *names, const struct model *model);
void plan_names_free(struct plan_names *names);
struct found_end plan_names_find(const struct plan_names *names, const struct planned_end *end);
