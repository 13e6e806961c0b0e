/* The size of a recording beside its raw 64-bit values, and the time to open and seek in it at two lengths.
 */
#include "base/units.h"
#include "model/update.h"
#include "record/player.h"
#include "support/film.h"
#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

enum {
    DELAY_MS = 2000,
    SEEKS = 21
};
static const int64_t start_ms = 1798000000000;

static const enum field error_counters[] = {
    PORT_SYMBOL_ERRORS,  PORT_RECOVERIES,       PORT_LINK_DOWNS,    PORT_RCV_ERRORS,
    PORT_REMOTE_ERRORS,  PORT_RELAY_ERRORS,     PORT_XMIT_DISCARDS, PORT_XMIT_CONSTRAINT,
    PORT_RCV_CONSTRAINT, PORT_INTEGRITY_ERRORS, PORT_OVERRUNS,      PORT_VL15_DROPPED,
};
static const enum field traffic_counters[] = {PORT_XMIT_DATA, PORT_RCV_DATA, PORT_XMIT_PACKETS,
                                              PORT_RCV_PACKETS, PORT_XMIT_WAIT};
static const enum field socket_values[] = {SOCKET_MHZ_MIN, SOCKET_MHZ_MEAN, SOCKET_MHZ_MAX, SOCKET_LOAD};

/* A busy port's gains are drawn anew each sample, up to a full HDR link: the worst case for the prediction.
 */
static size_t sample_port(struct row *port, bool busy, uint64_t clock_us, uint64_t *seed)
{
    static const uint64_t most[] = {12500000000, 12500000000, 12500000, 12500000, 1000000};

    update_counter(port, PORT_ERROR_CLOCK, clock_us, UINT64_MAX);
    update_counter(port, PORT_DATA_CLOCK, clock_us + 100 * (unit_random(seed) % 3), UINT64_MAX);
    for (size_t i = 0; i < COUNT_OF(error_counters); i++)
        update_counter(port, error_counters[i],
                       row_uint(port, error_counters[i]) + (unit_random(seed) % 50000 == 0), 65535);
    for (size_t i = 0; i < COUNT_OF(traffic_counters); i++)
        update_counter(port, traffic_counters[i],
                       row_uint(port, traffic_counters[i]) + (busy ? unit_random(seed) % most[i] : 0),
                       UINT64_MAX);
    return COUNT_OF(error_counters) + COUNT_OF(traffic_counters);
}

static size_t sample_node(struct model *model, const char *name, bool busy, uint64_t *seed)
{
    for (uint64_t id = 0; id < 2; id++) {
        struct row *socket = update_row(model, KIND_SOCKET, KEY(.text = {name}, .number = {id}));

        for (size_t i = 0; i < COUNT_OF(socket_values); i++)
            update_uint(socket, socket_values[i], busy ? 900 + unit_random(seed) % 100 : 0);
    }
    update_uint(model_node(model, name), NODE_MEMORY_USED,
                (busy ? 4096 + unit_random(seed) % 64 : 512) << 20);
    return 2 * COUNT_OF(socket_values) + 1;
}

/* Returns how many measured values the sample has. Clocks, names and states are stored but not counted. */
static size_t sample_cluster(struct model *model, size_t nodes, size_t ports, uint64_t index, uint64_t *seed)
{
    uint64_t clock_us = index * DELAY_MS * 1000;
    size_t values = 0;

    for (size_t i = 0; i < ports; i++) {
        uint64_t device = i < nodes ? i : nodes + i / 36, number = i < nodes ? 1 : 1 + i % 36;
        struct row *port = update_row(model, KIND_PORT, KEY(.number = {0x2c90300000000 + device, number}));

        clock_us += unit_random(seed) % 5 ? 0 : 100;
        values += sample_port(port, i % 2, clock_us, seed);
    }
    for (size_t i = 0; i < nodes; i++) {
        char *name = mem_printf("node%04zu", i);

        values += sample_node(model, name, i % 2, seed);
        free(name);
    }
    return values;
}

static int compare_doubles(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

/* Seek `i` lies equally far from its key frame at either length. */
static double time_seek(const char *path, int64_t samples, int64_t i)
{
    int64_t stretch = i * (samples / SAMPLES_PER_KEY_FRAME) / SEEKS;
    int64_t target = stretch * SAMPLES_PER_KEY_FRAME + i * (SAMPLES_PER_KEY_FRAME - 1) / (SEEKS - 1);
    uint64_t started_ns = uv_hrtime();
    struct error error;
    struct player *player = player_open_at(path, units_time(start_ms + target * DELAY_MS).text, &error);
    double taken_ms = (double)(uv_hrtime() - started_ns) / 1e6;

    if (!player || model_time_ms(player_model(player)) != start_ms + target * DELAY_MS)
        abort();
    player_free(player);
    return taken_ms;
}

/* The two recordings take turns, so that the state of the machine favours neither. */
static void time_seeks(const char *const paths[2], const int64_t lengths[2])
{
    double times_ms[2][SEEKS];

    for (int i = 0; i < 2 * SEEKS; i++)
        times_ms[i % 2][i / 2] = time_seek(paths[i % 2], lengths[i % 2], i / 2);
    for (int i = 0; i < 2; i++) {
        qsort(times_ms[i], SEEKS, sizeof(double), compare_doubles);
        printf("recording: open and seek in %lld samples: median %.0f ms, worst %.0f ms (target: under 200 "
               "at any length)\n",
               (long long)lengths[i], times_ms[i][SEEKS / 2], times_ms[i][SEEKS - 1]);
    }
}

int main(int argc, char **argv)
{
    bool small = argc > 1 && strcmp(argv[1], "--small") == 0;
    size_t nodes = small ? 36 : 2000, ports = small ? 144 : 12568, values = 0;
    const int64_t lengths[] = {small ? 30 : 180, small ? 300 : 1800};
    struct model *model = model_new();
    struct film film = {0};
    const char *paths[2] = {0};
    uint64_t seed = 1, packing_ns = 0;

    for (int64_t index = 0; index < lengths[1]; index++) {
        values += sample_cluster(model, nodes, ports, (uint64_t)index, &seed);
        packing_ns -= uv_hrtime();
        film_add(&film, model, start_ms + index * DELAY_MS, index * DELAY_MS);
        packing_ns += uv_hrtime();
        if (index + 1 == lengths[0])
            paths[0] = unit_file("short.ftr", film.bytes.data, film.bytes.length);
    }
    paths[1] = unit_file("long.ftr", film.bytes.data, film.bytes.length);
    time_seeks(paths, lengths);
    printf(
        "recording: %zu nodes, %zu ports, half busy: %s a sample, %.1f times smaller than its 64-bit values "
        "(target: 10); %.1f ms a sample to encode\n",
        nodes, ports, units_bytes((double)film.bytes.length / (double)lengths[1]).text,
        8 * (double)values / (double)film.bytes.length, (double)packing_ns / 1e6 / (double)lengths[1]);
    film_free(&film);
    model_free(model);
    return 0;
}
