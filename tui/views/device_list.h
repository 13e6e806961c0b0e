/* A sample's devices in the natural order of their names, for the views that pass over every port. A link's
 * far end is found here several times faster than in the model. The list owns copies of its texts, since a
 * source may change the model's between two samples; its rows are good for one sample. */
#pragma once

#include "base/buf.h"
#include "model/model.h"

struct listed_device {
    const struct device_list *list;
    const struct row *row;
    uint64_t guid;
    /* Either may be NULL. */
    const char *name, *node;
    int64_t level;
    bool is_switch, is_aggregation;
};

/* Starts as {0}. */
struct device_list {
    struct listed_device *devices;
    size_t count;

    /* For each device in the model's order, its place in `devices`. It mostly holds for the next sample. */
    uint32_t *places;
    /* A hash table by GUID of places plus 1, with 0 for none. */
    uint32_t *slots;
    size_t slot_count;
    struct buf texts;
};

/* Replaces what the list held. */
void device_list_read(struct device_list *list, const struct model *model);
void device_list_free(struct device_list *list);
/* The device that the port's link leads to, or last led to. NULL if the sample has none. */
const struct listed_device *device_list_peer(const struct device_list *list, const struct row *port);
/* Its place in the order of names. */
size_t device_list_place(const struct listed_device *device);
