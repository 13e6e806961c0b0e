/* bench_scale NODES RECORDING: feeds a generated cluster to the model and the rules, records it, and prints
 * the CPU seconds of one sample in each stage as JSON.
 * After the recording it judges two disasters: errors on every link, and a power cut. */
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "model/update.h"
#include "rules/rules.h"
#include "sources/history/history.h"
#include "support/film.h"
#include "support/generated.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    SAMPLES = 30,
    DISASTER_SAMPLES = 5,
};

static const int64_t start_ms = 1800000000000;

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

static void spoil_every_link(struct model *model, uint64_t sample)
{
    model_each (port, model, KIND_PORT) {
        update_counter(port, PORT_ERROR_CLOCK, sample * GENERATED_DELAY_MS * 1000, UINT64_MAX);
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
        int64_t elapsed_ms = ++watch->samples * GENERATED_DELAY_MS;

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

    *watch = (struct watch){.model = generated_cluster(hosts),
                            .rules = rules_new(config, 0, &error),
                            .history = history_new(config)};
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
    take_samples(&watch, 1, generated_sample);
    take_samples(&watch, DISASTER_SAMPLES, strike);
    watch_free(&watch);
    return watch.in_rules;
}

static bool measure(uint64_t hosts, const char *path, struct error *error)
{
    struct config *config = config_new();
    struct watch watch;

    watch_start(&watch, config, hosts);
    take_samples(&watch, SAMPLES, generated_sample);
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
