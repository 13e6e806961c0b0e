#include "rules/fabric/like_hosts.h"

#include "base/map.h"
#include "base/mem.h"

#include <math.h>

enum {
    ACTIVE_LIMIT = 255
};

/* What the index holds under a hash. */
enum tally {
    TALLY_GROUP,
    TALLY_BOARD,
    TALLY_SLOT,
};

struct host_group {
    bool has_infiniband;
    double fastest_ethernet_gbps;
    unsigned most_active;
    unsigned hosts_with_active[CLASS_COUNT][ACTIVE_LIMIT + 1];
};

struct board {
    double fastest_ethernet_gbps;
};

bool like_hosts_can_judge(const struct row *node)
{
    bool any = false;

    node_each_hca_port (port, node) {
        if (!row_known(port, HCA_PORT_STATE))
            return false;
        any = true;
    }
    /* An agent reports the machine after its cards, so a node that has none so far has none at all. */
    return any || row_known(node, NODE_MODEL) || row_known(node, NODE_CPU_MODEL);
}

static uint64_t group_hash(const struct row *node)
{
    uint64_t hash = map_hash_number(0, row_text(node, NODE_BATCH_STATE) != NULL);

    if (row_text(node, NODE_MODEL) || row_text(node, NODE_CPU_MODEL))
        return map_hash_text(map_hash_text(hash, row_string(node, NODE_MODEL)),
                             row_string(node, NODE_CPU_MODEL));
    node_each_hca_port (port, node) {
        hash = map_hash_text(hash, row_string(port, HCA_PORT_HCA));
        hash = map_hash_text(hash, row_string(row_parent(port), HCA_BOARD));
    }
    return hash;
}

static uint64_t board_hash(uint64_t group, const struct row *hca_port)
{
    return map_hash_text(group, row_string(row_parent(hca_port), HCA_BOARD));
}

/* A card's name changes when one before it goes, but its place on the bus does not. */
static uint64_t slot_hash(uint64_t group, const struct row *hca_port)
{
    const struct row *hca = row_parent(hca_port);
    uint64_t hash =
        map_hash_text(board_hash(group, hca_port),
                      row_string(hca, row_text(hca, HCA_PCI_ADDRESS) ? HCA_PCI_ADDRESS : HCA_NAME));

    return map_hash_number(map_hash_number(hash, row_uint(hca_port, HCA_PORT_NUMBER)),
                           hca_port_layer(hca_port));
}

static void *tally(struct like_hosts *like, uint64_t hash, enum tally kind)
{
    static const size_t sizes[] = {sizeof(struct host_group), sizeof(struct board), sizeof(struct like_slot)};
    void *found = guid_table_get(&like->index, hash, kind);

    if (!found) {
        vec_push(&like->tallies, found = mem_new(1, sizes[kind]));
        guid_table_add(&like->index, hash, kind, found);
    }
    return found;
}

static void survey_node(struct like_hosts *like, const struct row *node, uint64_t hash)
{
    struct host_group *group = tally(like, hash, TALLY_GROUP);

    node_each_hca_port (port, node) {
        enum link_layer layer = hca_port_layer(port);

        group->has_infiniband |= layer == LAYER_INFINIBAND && !row_is(port, HCA_PORT_STATE, LINK_DOWN);
        if (layer != LAYER_ETHERNET)
            continue;
        like->any_ethernet = true;

        struct board *board = tally(like, board_hash(hash, port), TALLY_BOARD);

        board->fastest_ethernet_gbps = fmax(board->fastest_ethernet_gbps, hca_port_gbps(port));
        group->fastest_ethernet_gbps = fmax(group->fastest_ethernet_gbps, hca_port_gbps(port));
    }
}

static bool in_class(struct like_hosts *like, uint64_t hash, const struct row *hca_port,
                     enum port_class which)
{
    if (hca_port_layer(hca_port) != (which == CLASS_INFINIBAND ? LAYER_INFINIBAND : LAYER_ETHERNET))
        return false;
    if (which != CLASS_ROCE)
        return true;

    const struct host_group *group = tally(like, hash, TALLY_GROUP);
    const struct board *board = tally(like, board_hash(hash, hca_port), TALLY_BOARD);

    return !group->has_infiniband && board->fastest_ethernet_gbps >= group->fastest_ethernet_gbps;
}

static void count_node(struct like_hosts *like, const struct row *node, uint64_t hash)
{
    struct host_group *group = tally(like, hash, TALLY_GROUP);

    for (enum port_class which = 0; which < like_hosts_classes(like); which++) {
        unsigned active = 0;

        node_each_hca_port (port, node)
            active += active < ACTIVE_LIMIT && row_is(port, HCA_PORT_STATE, LINK_ACTIVE) &&
                      in_class(like, hash, port, which);
        group->hosts_with_active[which][active]++;
        if (active > group->most_active)
            group->most_active = active;
    }
}

static void count_slots(struct like_hosts *like, const struct row *node, uint64_t hash)
{
    node_each_hca_port (port, node) {
        struct like_slot *slot = tally(like, slot_hash(hash, port), TALLY_SLOT);

        slot->hosts++;
        slot->active += row_is(port, HCA_PORT_STATE, LINK_ACTIVE);
        if (hca_port_gbps(port) > 0)
            slot->rates[row_uint(port, HCA_PORT_WIDTH)][row_uint(port, HCA_PORT_SPEED)]++;
    }
}

static void each_node(struct like_hosts *like,
                      void (*visit)(struct like_hosts *, const struct row *, uint64_t))
{
    model_each (node, like->model, KIND_NODE) {
        if (like_hosts_can_judge(node))
            visit(like, node, group_hash(node));
    }
}

static void count_hosts(struct like_hosts *like)
{
    if (like->counted)
        return;
    like->counted = true;
    each_node(like, survey_node);
    each_node(like, count_node);
}

enum port_class like_hosts_classes(struct like_hosts *like)
{
    count_hosts(like);
    return like->any_ethernet ? CLASS_COUNT : CLASS_INFINIBAND + 1;
}

void like_hosts_free(struct like_hosts *like)
{
    guid_table_free(&like->index);
    vec_free_all(&like->tallies);
}

static const struct row *node_of(const struct row *hca_port)
{
    return row_parent(row_parent(hca_port));
}

bool like_hosts_in_class(struct like_hosts *like, const struct row *hca_port, enum port_class which)
{
    count_hosts(like);
    return in_class(like, which == CLASS_ROCE ? group_hash(node_of(hca_port)) : 0, hca_port, which);
}

struct like_count like_hosts_count(struct like_hosts *like, const struct row *node, enum port_class which,
                                   unsigned own_active)
{
    count_hosts(like);

    const struct host_group *group = tally(like, group_hash(node), TALLY_GROUP);
    const unsigned *hosts = group->hosts_with_active[which];
    unsigned usual = 0;

    for (unsigned active = 1; active <= group->most_active; active++) {
        if (hosts[active] >= hosts[usual])
            usual = active;
    }
    return (struct like_count){usual, hosts[usual],
                               hosts[own_active < ACTIVE_LIMIT ? own_active : ACTIVE_LIMIT]};
}

const struct like_slot *like_hosts_slot(struct like_hosts *like, const struct row *hca_port)
{
    if (!like->slots_counted)
        each_node(like, count_slots);
    like->slots_counted = true;
    if (!like_hosts_can_judge(node_of(hca_port)))
        return NULL;
    return guid_table_get(&like->index, slot_hash(group_hash(node_of(hca_port)), hca_port), TALLY_SLOT);
}
