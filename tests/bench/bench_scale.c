/* bench_scale NODES RECORDING: feeds a generated cluster to the model and the rules, records it, and prints
 * the CPU seconds of one sample in each stage as JSON. One node in a hundred has a bad cable and a slow
 * socket. After the recording it judges two disasters: errors on every link, and a power cut. */
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "model/update.h"
#include "rules/rules.h"
#include "sources/history/history.h"
#include "support/film.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    SAMPLES = 30,
    DISASTER_SAMPLES = 5,
    DELAY_MS = 2000,
    HOSTS_PER_LEAF = 18,
    SPINE_PORTS = 36,
    FAULT_EVERY = 100,
    HCA_GUIDS = 1 << 24,
    LEAF_GUIDS = 2 << 24,
    SPINE_GUIDS = 3 << 24,
};

static const int64_t start_ms = 1800000000000;

struct end {
    uint64_t guid, port;
};

static double cpu_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Not getrusage, whose peak includes the program that started this one. */
static double peak_mb(void)
{
    struct buf status = {0};
    struct error error;

    file_read("/proc/self/status", 1 << 16, &status, &error);
    const char *line = strstr(buf_text(&status), "VmHWM:");
    double kib = line ? strtod(line + strlen("VmHWM:"), NULL) : 0;
    buf_free(&status);
    return kib * 1024 / 1e6;
}

/* The time since the last call. */
static double lap(double *mark)
{
    double before = *mark;

    *mark = cpu_seconds();
    return *mark - before;
}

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

/* Each host brings its own link and one uplink of its leaf. */
static void add_host(struct model *model, uint64_t number, uint64_t hosts)
{
    uint64_t leaf = number / HOSTS_PER_LEAF, slot = number % HOSTS_PER_LEAF + 1;
    uint64_t spines = (hosts + SPINE_PORTS - 1) / SPINE_PORTS, spine = number % spines;
    struct row *hca = add_device(model, HCA_GUIDS + number, "node", number, 0);

    add_device(model, LEAF_GUIDS + leaf, "leaf", leaf, 1);
    add_device(model, SPINE_GUIDS + spine, "spine", spine, 2);
    update_text(hca, DEVICE_NODE, row_text(hca, DEVICE_NAME));
    update_text(hca, DEVICE_HCA, "mlx5_0");
    update_int(hca, DEVICE_VERIFIED, true);
    add_node(model, row_text(hca, DEVICE_NAME));
    add_hca(model, row_text(hca, DEVICE_NAME), HCA_GUIDS + number);
    add_link(model, (struct end){HCA_GUIDS + number, 1}, (struct end){LEAF_GUIDS + leaf, slot});
    add_link(model, (struct end){LEAF_GUIDS + leaf, HOSTS_PER_LEAF + slot},
             (struct end){SPINE_GUIDS + spine, number / spines + 1});
}

static void sample_port(struct row *port, uint64_t sample)
{
    uint64_t guid = row_uint(port, PORT_GUID), noise = map_hash_number(guid, sample) % 1000000;
    bool bad = guid < LEAF_GUIDS && guid % FAULT_EVERY == 0;

    for (const enum field *field = schema_fields(KIND_PORT); *field != FIELD_NONE; field++)
        if (field_table[*field].clock == PORT_ERROR_CLOCK)
            update_counter(port, *field, bad && *field == PORT_SYMBOL_ERRORS ? sample * 50 : 0, UINT16_MAX);
    update_counter(port, PORT_ERROR_CLOCK, sample * DELAY_MS * 1000, UINT64_MAX);
    update_counter(port, PORT_DATA_CLOCK, sample * DELAY_MS * 1000, UINT64_MAX);
    update_counter(port, PORT_XMIT_DATA, sample * 1000000000 + noise * 500, UINT64_MAX);
    update_counter(port, PORT_RCV_DATA, sample * 1000000000 + noise * 300, UINT64_MAX);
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

static void sample_cluster(struct model *model, uint64_t sample)
{
    uint64_t number = 0;

    model_each (port, model, KIND_PORT)
        sample_port(port, sample);
    model_each (socket, model, KIND_SOCKET)
        sample_socket(socket, number++, sample);
}

static void spoil_every_link(struct model *model, uint64_t sample)
{
    model_each (port, model, KIND_PORT) {
        update_counter(port, PORT_ERROR_CLOCK, sample * DELAY_MS * 1000, UINT64_MAX);
        update_counter(port, PORT_SYMBOL_ERRORS, sample * 100, UINT16_MAX);
    }
}

static void cut_power(struct model *model, uint64_t sample UNUSED)
{
    update_int(model_cluster(model), CLUSTER_SURVEYED, true);
    update_int(model_cluster(model), CLUSTER_SM_MASTERS, 1);
    model_each (device, model, KIND_DEVICE)
        update_int(device, DEVICE_MISSED, MISSED_LIMIT);
    model_each (port, model, KIND_PORT)
        update_int(port, PORT_STATE, LINK_DOWN);
    model_each (node, model, KIND_NODE) {
        update_stale(node);
        update_int(node, NODE_REACH, REACH_TIMEOUT);
    }
}

static struct model *make_cluster(uint64_t hosts)
{
    struct model *model = model_new();

    for (uint64_t number = 0; number < hosts; number++)
        add_host(model, number, hosts);
    return model;
}

/* A cluster that is being watched, and the CPU seconds that each stage has taken. */
struct watch {
    struct model *model;
    struct rules *rules;
    struct history *history;
    struct film film;
    int64_t samples;
    double in_model, in_rules, in_recording;
};

static void take_samples(struct watch *watch, int count, void (*change)(struct model *, uint64_t sample))
{
    double mark = cpu_seconds();

    watch->in_model = watch->in_rules = watch->in_recording = 0;
    for (int i = 0; i < count; i++) {
        int64_t elapsed_ms = ++watch->samples * DELAY_MS;

        change(watch->model, (uint64_t)watch->samples);
        update_clock(watch->model, start_ms + elapsed_ms, elapsed_ms);
        watch->in_model += lap(&mark) / count;
        history_observe(watch->history, watch->model);
        rules_run(watch->rules, watch->model, watch->history);
        watch->in_rules += lap(&mark) / count;
        film_add(&watch->film, watch->model, start_ms + elapsed_ms, elapsed_ms);
        watch->in_recording += lap(&mark) / count;
    }
}

static void watch_start(struct watch *watch, const struct config *config, uint64_t hosts)
{
    struct error error;

    *watch = (struct watch){
        .model = make_cluster(hosts), .rules = rules_new(config, 0, &error), .history = history_new(config)};
}

static void watch_free(struct watch *watch)
{
    film_free(&watch->film);
    history_free(watch->history);
    rules_free(watch->rules);
    model_free(watch->model);
}

static double judge_disaster(const struct config *config, uint64_t hosts,
                             void (*strike)(struct model *, uint64_t sample))
{
    struct watch watch;

    watch_start(&watch, config, hosts);
    take_samples(&watch, 1, sample_cluster);
    take_samples(&watch, DISASTER_SAMPLES, strike);
    watch_free(&watch);
    return watch.in_rules;
}

static bool measure(uint64_t hosts, const char *path, struct error *error)
{
    struct config *config = config_new();
    struct watch watch;

    watch_start(&watch, config, hosts);
    take_samples(&watch, SAMPLES, sample_cluster);
    printf("{\"model\": %g, \"rules\": %g, \"recording\": %g, \"mb\": %g, \"findings\": %zu", watch.in_model,
           watch.in_rules, watch.in_recording, peak_mb(), model_count(watch.model, KIND_FINDING));
    bool saved = file_replace(path, watch.film.bytes.data, watch.film.bytes.length, 0600, error);

    watch_free(&watch);
    printf(", \"power cut\": %g", judge_disaster(config, hosts, cut_power));
    printf(", \"errors everywhere\": %g}\n", judge_disaster(config, hosts, spoil_every_link));
    config_free(config);
    return saved;
}

int main(int argc, char **argv)
{
    struct error error = {"usage: bench_scale NODES RECORDING"};
    uint64_t hosts;

    if (argc == 3 && text_to_uint(argv[1], 10, &hosts) && measure(hosts, argv[2], &error))
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", error.text);
    return EXIT_FAILURE;
}
