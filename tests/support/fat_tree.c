#include "support/fat_tree.h"

#include "model/update.h"
#include "support/film.h"
#include "support/unit.h"

#include <stdio.h>

enum {
    HOSTS_TO_A_LEAF = 18,
    UPLINKS = 38,
    SPINE_PORTS = 64,
    LEAF_GUIDS = 1 << 20,
    SPINE_GUIDS = 2 << 20
};

static uint64_t seed = 1;

static void add_end(struct model *model, uint64_t guid, uint64_t number, uint64_t peer, uint64_t peer_number)
{
    struct row *port = update_row(model, KIND_PORT, KEY(.number = {guid, number}));

    update_uint(port, PORT_PEER_GUID, peer);
    update_uint(port, PORT_PEER_PORT, peer_number);
    update_int(port, PORT_STATE, LINK_ACTIVE);
    update_int(port, PORT_WIDTH, WIDTH_4X);
    update_int(port, PORT_SPEED, SPEED_HDR);
    update_counter(port, PORT_DATA_CLOCK, row_uint(port, PORT_DATA_CLOCK) + 2000000, UINT64_MAX);
    update_counter(port, PORT_XMIT_DATA, row_uint(port, PORT_XMIT_DATA) + unit_random(&seed) % 9000000000,
                   UINT64_MAX);
    update_counter(port, PORT_RCV_DATA, row_uint(port, PORT_RCV_DATA) + unit_random(&seed) % 9000000000,
                   UINT64_MAX);
}

static void add_link(struct model *model, uint64_t guid, uint64_t number, uint64_t peer, uint64_t peer_number)
{
    add_end(model, guid, number, peer, peer_number);
    add_end(model, peer, peer_number, guid, number);
}

static struct row *add_device(struct model *model, uint64_t guid, int level, const char *name,
                              uint64_t number)
{
    struct row *device = update_row(model, KIND_DEVICE, KEY(.number = {guid}));

    update_printf(device, DEVICE_NAME, "%s%d%s", name, (int)number, level ? "" : " mlx5_0");
    update_int(device, DEVICE_TYPE, level ? DEVICE_IS_SWITCH : DEVICE_IS_HCA);
    update_int(device, DEVICE_LEVEL, level);
    return device;
}

static void add_host(struct model *model, uint64_t host, uint64_t guid)
{
    char name[32];

    snprintf(name, sizeof(name), "node%d", (int)host);
    struct row *node = update_row(model, KIND_NODE, KEY(.text = {name}));
    update_int(node, NODE_REACH, REACH_OK);
    update_uint(node, NODE_MHZ, 1200 + unit_random(&seed) % 2000);
    update_uint(node, NODE_DEVICE, guid);
    for (uint64_t id = 0; id < 2; id++)
        update_uint(update_row(model, KIND_SOCKET, KEY(.text = {name}, .number = {id})), SOCKET_MHZ_MEAN,
                    1200 + unit_random(&seed) % 2000);
    update_text(add_device(model, guid, 0, "node", host), DEVICE_NODE, name);
    add_link(model, guid, 1, LEAF_GUIDS + host / HOSTS_TO_A_LEAF, 1 + host % HOSTS_TO_A_LEAF);
}

/* The GUIDs of hosts are in no order of their names, as in a real fabric. */
static void fill(struct model *model, uint64_t hosts)
{
    uint64_t leaves = (hosts + HOSTS_TO_A_LEAF - 1) / HOSTS_TO_A_LEAF,
             spines = leaves * UPLINKS / SPINE_PORTS + 1;

    for (uint64_t host = 0; host < hosts; host++)
        add_host(model, host, 1 + host * 7919 % (LEAF_GUIDS - 3));
    for (uint64_t link = 0; link < leaves * UPLINKS; link++) {
        uint64_t leaf = link / UPLINKS, spine = link % spines;

        add_device(model, LEAF_GUIDS + leaf, 1, "leaf", leaf);
        add_device(model, SPINE_GUIDS + spine, 2, "spine", spine);
        add_link(model, LEAF_GUIDS + leaf, HOSTS_TO_A_LEAF + 1 + link % UPLINKS, SPINE_GUIDS + spine,
                 1 + link / spines);
    }
}

const char *fat_tree_record(uint64_t hosts)
{
    struct model *model = model_new();
    struct film film = {0};

    for (int64_t ms = 2000; ms <= 4000; ms += 2000) {
        fill(model, hosts);
        film_add(&film, model, 1800000000000 + ms, ms);
    }
    model_free(model);
    const char *path = unit_file("fat-tree.ftr", film.bytes.data, film.bytes.length);
    film_free(&film);
    return path;
}
