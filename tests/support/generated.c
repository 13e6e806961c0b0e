#include "support/generated.h"

#include "base/map.h"
#include "model/update.h"

enum {
    HOSTS_PER_LEAF = 18,
    SPINE_PORTS = 36,
    FAULT_EVERY = 100,
    HCA_GUIDS = 1 << 24,
    LEAF_GUIDS = 2 << 24,
    SPINE_GUIDS = 3 << 24,
    CORE_GUIDS = 4 << 24,
};

struct end {
    uint64_t guid, port;
};

static struct row *add_device(struct model *model, uint64_t guid, const char *kind, uint64_t number,
                              int level)
{
    struct row *device = update_row(model, KIND_DEVICE, KEY(.number = {guid}));

    update_printf(device, DEVICE_NAME, "%s%05u", kind, (unsigned)number);
    update_int(device, DEVICE_TYPE, level > 0 ? DEVICE_IS_SWITCH : DEVICE_IS_HCA);
    update_int(device, DEVICE_LEVEL, level);
    return device;
}

static void add_port(struct model *model, struct end near, struct end far)
{
    struct row *port = update_row(model, KIND_PORT, KEY(.number = {near.guid, near.port}));

    update_int(port, PORT_STATE, LINK_ACTIVE);
    update_int(port, PORT_ORIGIN, ORIGIN_SWEEP);
    update_int(port, PORT_WIDTH, WIDTH_4X);
    update_int(port, PORT_SPEED, SPEED_HDR);
    update_int(port, PORT_ANSWERED, true);
    update_uint(port, PORT_PEER_GUID, far.guid);
    update_uint(port, PORT_PEER_PORT, far.port);
}

static void add_link(struct model *model, struct end one, struct end other)
{
    add_port(model, one, other);
    add_port(model, other, one);
}

static void add_hca(struct model *model, const char *node, uint64_t guid)
{
    struct row *port = update_row(model, KIND_HCA_PORT, KEY(.text = {node, "mlx5_0"}, .number = {1}));

    update_uint(row_parent(port), HCA_GUID, guid);
    update_text(row_parent(port), HCA_BOARD, "MT_0000000223");
    update_text(row_parent(port), HCA_FIRMWARE, "20.39.1002");
    update_text(port, HCA_PORT_LINK_LAYER, "InfiniBand");
    update_int(port, HCA_PORT_STATE, LINK_ACTIVE);
    update_int(port, HCA_PORT_WIDTH, WIDTH_4X);
    update_int(port, HCA_PORT_SPEED, SPEED_HDR);
}

static void add_node(struct model *model, const char *name)
{
    static const enum field facts[] = {
        NODE_MODEL,        NODE_CPU_MODEL,      NODE_KERNEL,     NODE_KERNEL_OPTIONS, NODE_OS,
        NODE_BIOS,         NODE_MICROCODE,      NODE_RDMA_STACK, NODE_TURBO,          NODE_SMT,
        NODE_CSTATES,      NODE_ASPM,           NODE_HUGE_PAGES, NODE_NUMA_NODES,     NODE_NUMA_BALANCING,
        NODE_CLOCK_SOURCE, NODE_SCHED_FEATURES, NODE_SELINUX};
    struct row *node = update_row(model, KIND_NODE, KEY(.text = {name}));

    update_int(node, NODE_REACH, REACH_OK);
    update_int(node, NODE_BATCH_STATE, BATCH_BUSY);
    update_int(node, NODE_CPUS, 64);
    update_int(node, NODE_MEMORY_TOTAL, 256LL << 30);
    update_int(node, NODE_AGENT, AGENT_IS_BINARY);
    for (size_t at = 0; at < COUNT_OF(facts); at++)
        update_printf(node, facts[at], "the usual %s", field_table[facts[at]].name);
    for (uint64_t id = 0; id < 2; id++) {
        struct row *socket = update_row(model, KIND_SOCKET, KEY(.text = {name}, .number = {id}));

        update_int(socket, SOCKET_CPUS, 32);
        update_int(socket, SOCKET_BUSY_CPUS, 32);
        update_int(socket, SOCKET_MHZ_NOMINAL, 2500);
        update_int(socket, SOCKET_BUSY_NOMINAL, 2500);
        update_text(socket, SOCKET_GOVERNOR, "performance");
    }
}

/* Each host brings its own link, one uplink of its leaf and one of a spine: six ports, as in a fat tree. */
static void add_host(struct model *model, uint64_t number, uint64_t hosts)
{
    uint64_t leaf = number / HOSTS_PER_LEAF, slot = number % HOSTS_PER_LEAF + 1;
    uint64_t spines = (hosts + HOSTS_PER_LEAF - 1) / HOSTS_PER_LEAF, spine = number % spines;
    uint64_t cores = (hosts + SPINE_PORTS - 1) / SPINE_PORTS, core = number % cores;
    struct row *hca = add_device(model, HCA_GUIDS + number, "node", number, 0);

    add_device(model, LEAF_GUIDS + leaf, "leaf", leaf, 1);
    add_device(model, SPINE_GUIDS + spine, "spine", spine, 2);
    add_device(model, CORE_GUIDS + core, "core", core, 3);
    update_text(hca, DEVICE_NODE, row_text(hca, DEVICE_NAME));
    update_text(hca, DEVICE_HCA, "mlx5_0");
    update_int(hca, DEVICE_VERIFIED, true);
    add_node(model, row_text(hca, DEVICE_NAME));
    add_hca(model, row_text(hca, DEVICE_NAME), HCA_GUIDS + number);
    add_link(model, (struct end){HCA_GUIDS + number, 1}, (struct end){LEAF_GUIDS + leaf, slot});
    add_link(model, (struct end){LEAF_GUIDS + leaf, HOSTS_PER_LEAF + slot},
             (struct end){SPINE_GUIDS + spine, number / spines + 1});
    add_link(model, (struct end){SPINE_GUIDS + spine, HOSTS_PER_LEAF + number / spines + 1},
             (struct end){CORE_GUIDS + core, number / cores + 1});
}

/* A busy port's gains are drawn anew each time, up to a full HDR link: the worst case for a recording. */
static void sample_port(struct row *port, uint64_t sample)
{
    static const struct {
        enum field field;
        uint64_t most;
    } moving[] = {{PORT_XMIT_DATA, 12500000000},
                  {PORT_RCV_DATA, 12500000000},
                  {PORT_XMIT_PACKETS, 12500000},
                  {PORT_RCV_PACKETS, 12500000},
                  {PORT_XMIT_WAIT, 1000000}};
    uint64_t guid = row_uint(port, PORT_GUID), number = row_uint(port, PORT_NUMBER);
    uint64_t noise = map_hash_number(map_hash_number(map_hash_number(0, guid), number), sample);
    bool bad = guid < LEAF_GUIDS && guid % FAULT_EVERY == 0, busy = (guid + number) % 2;

    for (enum field field = PORT_SYMBOL_ERRORS; field < PORT_XMIT_WAIT; field += 2)
        update_counter(port, field, bad && field == PORT_SYMBOL_ERRORS ? sample * 50 : 0, UINT64_MAX);
    update_counter(port, PORT_ERROR_CLOCK, sample * GENERATED_DELAY_MS * 1000, UINT64_MAX);
    update_counter(port, PORT_DATA_CLOCK, sample * GENERATED_DELAY_MS * 1000 + noise % 3 * 100, UINT64_MAX);
    for (size_t i = 0; i < COUNT_OF(moving); i++) {
        noise = noise * 6364136223846793005 + 1442695040888963407;
        update_counter(port, moving[i].field,
                       row_uint(port, moving[i].field) + (busy ? (noise >> 20) % moving[i].most : 0),
                       UINT64_MAX);
    }
}

static void sample_socket(struct row *socket, uint64_t number, uint64_t sample)
{
    static const enum field speeds[] = {SOCKET_MHZ_MIN, SOCKET_MHZ_MEAN, SOCKET_MHZ_MAX, SOCKET_BUSY_MHZ};
    uint64_t noise = map_hash_number(number, sample) % 50;
    uint64_t mhz = number / 2 % FAULT_EVERY == 1 ? 1200 : 2500 + noise;

    for (size_t at = 0; at < COUNT_OF(speeds); at++)
        update_uint(socket, speeds[at], mhz);
    update_uint(row_parent(socket), NODE_MHZ, mhz);
    update_uint(socket, SOCKET_LOAD, 950 + noise);
    update_uint(row_parent(socket), NODE_LOAD, 950 + noise);
}

void generated_sample(struct model *model, uint64_t sample)
{
    uint64_t number = 0;

    model_each (port, model, KIND_PORT)
        sample_port(port, sample);
    model_each (socket, model, KIND_SOCKET)
        sample_socket(socket, number++, sample);
}

struct model *generated_cluster(uint64_t hosts)
{
    struct model *model = model_new();

    for (uint64_t number = 0; number < hosts; number++)
        add_host(model, number, hosts);
    return model;
}
