#include "rules/fabric/twins.h"

#include "base/map.h"
#include "base/mem.h"
#include "fabric/sysfs.h"

enum {
    ACTIVE_LIMIT = 255
};

/* Under a signature, number 0 is this, and the slots count from 1. */
struct twin_group {
    unsigned hosts_with_active[ACTIVE_LIMIT + 1];
};

/* Zero unless every port's state is known. */
static uint64_t signature(const struct row *node)
{
    uint64_t hash = 0;

    node_each_hca_port (port, node) {
        if (!row_known(port, HCA_PORT_STATE))
            return 0;
        hash = map_hash_text(hash, row_string(port, HCA_PORT_HCA));
        hash = map_hash_text(hash, row_string(row_parent(port), HCA_BOARD));
        hash = map_hash_text(hash, row_string(port, HCA_PORT_LINK_LAYER));
    }
    return hash;
}

static void *tally(struct twins *twins, uint64_t hash, unsigned number, size_t size)
{
    void *found = guid_table_get(&twins->index, hash, number);

    if (!found) {
        vec_push(&twins->tallies, found = mem_new(1, size));
        guid_table_add(&twins->index, hash, number, found);
    }
    return found;
}

struct row *twins_fabric_port(const struct row *hca_port)
{
    struct row *port = model_port(row_model(hca_port), sysfs_device_guid(row_parent(hca_port)),
                                  row_uint(hca_port, HCA_PORT_NUMBER));

    return port && twins_hca_port(port) == hca_port ? port : NULL;
}

struct row *twins_hca_port(const struct row *port)
{
    const struct row *device = row_parent(port);

    if (!row_known(device, DEVICE_HCA))
        return NULL;
    return model_find(row_model(port), KIND_HCA_PORT,
                      KEY(.text = {row_string(device, DEVICE_NODE), row_string(device, DEVICE_HCA)},
                          .number = {row_uint(port, PORT_NUMBER)}));
}

static void count_node(struct twins *twins, const struct row *node, uint64_t hash)
{
    unsigned number = 0, active = 0;

    node_each_hca_port (port, node) {
        struct twin_slot *slot = tally(twins, hash, ++number, sizeof *slot);
        uint64_t width = row_uint(port, HCA_PORT_WIDTH), speed = row_uint(port, HCA_PORT_SPEED);

        slot->hosts++;
        if (!row_is(port, HCA_PORT_STATE, LINK_ACTIVE))
            continue;
        slot->active++;
        active += active < ACTIVE_LIMIT;
        if (row_known(port, HCA_PORT_WIDTH) && row_known(port, HCA_PORT_SPEED) && width <= WIDTH_12X &&
            speed <= SPEED_XDR)
            slot->rates[width][speed]++;
    }
    ((struct twin_group *)tally(twins, hash, 0, sizeof(struct twin_group)))->hosts_with_active[active]++;
}

static const void *find_tally(struct twins *twins, const struct row *of_node, unsigned number)
{
    if (!twins->counted) {
        model_each (node, twins->model, KIND_NODE) {
            uint64_t hash = signature(node);

            if (hash)
                count_node(twins, node, hash);
        }
    }
    twins->counted = true;
    return guid_table_get(&twins->index, signature(of_node), number);
}

void twins_free(struct twins *twins)
{
    guid_table_free(&twins->index);
    vec_free_all(&twins->tallies);
}

const struct twin_slot *twins_slot(struct twins *twins, const struct row *hca_port)
{
    const struct row *node = row_parent(row_parent(hca_port));
    unsigned number = 0;

    node_each_hca_port (port, node) {
        number++;
        if (port == hca_port)
            return find_tally(twins, node, number);
    }
    return NULL;
}

unsigned twins_usual_active(struct twins *twins, const struct row *node)
{
    const struct twin_group *group = find_tally(twins, node, 0);
    unsigned usual = 0, ports = 0;

    node_each_hca_port (port, node)
        ports += ports < ACTIVE_LIMIT;
    for (unsigned active = 0; group && active <= ports; active++) {
        if (group->hosts_with_active[active] >= group->hosts_with_active[usual])
            usual = active;
    }
    return usual;
}
