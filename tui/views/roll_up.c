#include "views/roll_up.h"

#include "views/view.h"

#include <math.h>
#include <stdlib.h>

/* No subnet is deeper; only a damaged recording could overflow the stack. */
enum {
    DEPTH_LIMIT = 64
};

struct total {
    struct contents contents;
    double load;
    bool has_contents, has_load;
    /* The last visit to a switch above that met this one. */
    uint64_t met_in;
};

void roll_up_read(struct roll_up *roll_up, const struct model *model)
{
    device_list_read(&roll_up->list, model);
    free(roll_up->totals);
    roll_up->totals = mem_new(roll_up->list.count + 1, sizeof(*roll_up->totals));
    roll_up->top_level = INT64_MIN;
    for (size_t i = 0; i < roll_up->list.count; i++)
        if (roll_up->list.devices[i].level > roll_up->top_level)
            roll_up->top_level = roll_up->list.devices[i].level;
}

void roll_up_free(struct roll_up *roll_up)
{
    device_list_free(&roll_up->list);
    free(roll_up->totals);
}

bool roll_up_is_below(const struct listed_device *device, const struct listed_device *above)
{
    return above->is_switch && (!device->is_switch || device->level < above->level);
}

/* Only a link that is not active can have been recabled. */
static const struct listed_device *neighbour(const struct listed_device *device, const struct row *port)
{
    return row_is(port, PORT_STATE, LINK_ACTIVE) || port_peer(port) ? device_list_peer(device->list, port)
                                                                    : NULL;
}

bool roll_up_is_top(const struct roll_up *roll_up, const struct listed_device *device)
{
    if (device->is_switch && device->level == roll_up->top_level)
        return true;
    row_each_child (port, device->row, KIND_PORT) {
        const struct listed_device *other = neighbour(device, port);

        if (other && roll_up_is_below(device, other))
            return false;
    }
    return true;
}

/* Appends each switch directly below, once, and counts what else is there. */
static struct contents list_below(struct roll_up *roll_up, const struct listed_device *device,
                                  struct vec *switches)
{
    uint64_t page = ++roll_up->visits;
    struct contents contents = {0};

    row_each_child (port, device->row, KIND_PORT) {
        const struct listed_device *other = neighbour(device, port);

        if (!other || !roll_up_is_below(other, device))
            continue;
        if (!other->is_switch) {
            ++*(other->is_aggregation ? &contents.aggregation_nodes : &contents.hosts);
        } else if (roll_up->totals[device_list_place(other)].met_in != page) {
            roll_up->totals[device_list_place(other)].met_in = page;
            vec_push(switches, (void *)other);
        }
    }
    contents.switches = switches->count;
    return contents;
}

static int64_t own_severity(const struct listed_device *device)
{
    bool answers = !row_int(device->row, DEVICE_MISSED);
    int64_t worst = SEVERITY_OK;

    row_each_child (port, device->row, KIND_PORT) {
        int64_t severity = row_int(port, PORT_SEVERITY);
        const struct listed_device *other =
            level_rank(severity) > level_rank(worst) ? neighbour(device, port) : NULL;

        if (answers && other && other->is_switch && roll_up_is_below(other, device) &&
            severity == SEVERITY_CRITICAL)
            severity = SEVERITY_WARNING;
        worst = level_rank(severity) > level_rank(worst) ? severity : worst;
    }
    return worst;
}

static struct contents contents_at(struct roll_up *roll_up, const struct listed_device *device, int depth)
{
    struct total *total = &roll_up->totals[device_list_place(device)];
    struct contents *contents = &total->contents;
    struct vec below = {0};

    if (total->has_contents || depth > DEPTH_LIMIT)
        return *contents;
    total->has_contents = true;
    *contents = list_below(roll_up, device, &below);
    contents->severity = own_severity(device);
    vec_each (const struct listed_device *, other, &below) {
        struct contents lower = contents_at(roll_up, other, depth + 1);

        contents->troubled += level_rank(lower.severity) >= SEVERITY_WARNING || lower.troubled;
    }
    vec_free(&below);
    return *contents;
}

struct contents roll_up_contents(struct roll_up *roll_up, const struct listed_device *device)
{
    return contents_at(roll_up, device, 0);
}

static double load_at(struct roll_up *roll_up, const struct listed_device *device, int depth)
{
    struct total *total = &roll_up->totals[device_list_place(device)];
    struct vec below = {0};
    double load;

    if (total->has_load || depth > DEPTH_LIMIT)
        return total->has_load ? total->load : NAN;
    total->has_load = true;
    total->load = NAN;
    row_each_child (port, device->row, KIND_PORT)
        if (value_port_load(port, &load))
            total->load = fmax(total->load, load);
    list_below(roll_up, device, &below);
    vec_each (const struct listed_device *, other, &below)
        total->load = fmax(total->load, load_at(roll_up, other, depth + 1));
    vec_free(&below);
    return total->load;
}

double roll_up_load(struct roll_up *roll_up, const struct listed_device *device)
{
    return load_at(roll_up, device, 0);
}
