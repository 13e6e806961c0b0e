/* Which device stands below which, and what lies below each switch. A total is worked out when it is first
 * asked for, since a screen shows few of them, and is kept for the sample. */
#pragma once

#include "views/device_list.h"

struct total;

/* Starts as {0}. */
struct roll_up {
    struct device_list list;
    /* One for each device of the list. */
    struct total *totals;
    int64_t top_level;
    uint64_t visits;
};

struct contents {
    /* Directly below. */
    size_t switches, hosts, aggregation_nodes;
    /* Of its own links. One to a switch below counts as a warning at most: it is that switch's first. */
    int64_t severity;
    /* Switches directly below that have a warning or worse, there or further down. */
    size_t troubled;
};

/* Replaces what it held. */
void roll_up_read(struct roll_up *roll_up, const struct model *model);
void roll_up_free(struct roll_up *roll_up);

bool roll_up_is_below(const struct listed_device *device, const struct listed_device *above);
bool roll_up_is_top(const struct roll_up *roll_up, const struct listed_device *device);
struct contents roll_up_contents(struct roll_up *roll_up, const struct listed_device *device);
/* The percent of the busiest of its links and those below; NAN if none is known. */
double roll_up_load(struct roll_up *roll_up, const struct listed_device *device);
