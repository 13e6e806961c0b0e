/* bench_night NODES HOURS FOLDER STEP: records a generated cluster with its jobs, a file an hour. Job 1 runs
 * throughout on a quarter of the nodes, and the others come and go. Ports and sockets are read in every
 * STEP-th sample: a report reads none of them between key frames, so a night can be made quickly. With a STEP
 * of 1 it then thins the last file, and prints both sizes as JSON. */
#include "support/film.h"
#include "support/generated.h"

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "model/update.h"
#include "record/folder.h"
#include "record/thin.h"
#include "rules/rules.h"
#include "sources/history/history.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SAMPLES_AN_HOUR = 3600000 / GENERATED_DELAY_MS,
    SAMPLES_A_POLL = 5,
    NODES_A_JOB = 4,
};

static const int64_t start_ms = 1800000000000;

static void add_job(struct model *model, uint64_t id, uint64_t first, uint64_t last, int64_t now_ms)
{
    char *text = mem_printf("%u", (unsigned)id);
    struct row *job = update_row(model, KIND_JOB, KEY(.text = {text}));

    update_printf(job, JOB_NAME, "run-%u", (unsigned)(id % 97));
    update_printf(job, JOB_USER, "user%u", (unsigned)(id % 41));
    update_text(job, JOB_QUEUE, "batch");
    update_text(job, JOB_STATE, "running");
    update_printf(job, JOB_NODES, "node[%05u-%05u]", (unsigned)first, (unsigned)last);
    update_int(job, JOB_STARTED, now_ms);
    free(text);
}

/* The oldest of the small jobs ends, and another takes its nodes. */
static void replace_job(struct model *model, uint64_t id, int64_t now_ms)
{
    struct row *job = row_next(model_first(model, KIND_JOB));
    struct row *ended = update_row(
        model, KIND_ENDED, KEY(.text = {row_text(job, JOB_ID)}, .number = {row_uint(job, JOB_STARTED)}));
    uint64_t first = strtoull(row_text(job, JOB_NODES) + strlen("node["), NULL, 10);

    update_text(ended, ENDED_NAME, row_text(job, JOB_NAME));
    update_text(ended, ENDED_USER, row_text(job, JOB_USER));
    update_text(ended, ENDED_NODES, row_text(job, JOB_NODES));
    update_text(ended, ENDED_STATE, "completed");
    update_int(ended, ENDED_TIME, now_ms);
    update_int(ended, ENDED_NOTICED, now_ms);
    update_remove(job);
    if (model_count(model, KIND_ENDED) > ENDED_JOBS_KEPT)
        update_remove(model_first(model, KIND_ENDED));
    add_job(model, id, first, first + NODES_A_JOB - 1, now_ms);
}

static void sample_jobs(struct model *model, uint64_t sample, uint64_t *last_id, int64_t now_ms)
{
    if (sample % SAMPLES_A_POLL == 0)
        replace_job(model, ++*last_id, now_ms);
    model_each (job, model, KIND_JOB) {
        uint64_t noise = map_hash_number(map_hash_text(0, row_text(job, JOB_ID)), sample);

        update_real(job, JOB_TRAFFIC, 1e10 + (double)(noise % 1000) * 1e7);
        if (sample % SAMPLES_A_POLL == 0)
            update_int(job, JOB_ELAPSED, (now_ms - row_int(job, JOB_STARTED)) / 1000);
    }
}

static bool record(uint64_t nodes, uint64_t hours, const char *folder, uint64_t step, struct error *error)
{
    struct config *config = config_new();
    struct model *model = generated_cluster(nodes);
    struct rules *rules = rules_new(config, 0, error);
    struct history *history = history_new(config);
    struct film film = {0};
    uint64_t last_id = 1;
    bool good = true;

    update_real(model_cluster(model), CLUSTER_DELAY, GENERATED_DELAY_MS / 1e3);
    update_source(model, "fabric", STATUS_OK, NULL, NULL);
    update_source(model, "nodes", STATUS_OK, NULL, NULL);
    add_job(model, 1, 0, nodes / 4 - 1, start_ms);
    for (uint64_t first = nodes / 4; first + NODES_A_JOB <= nodes; first += NODES_A_JOB)
        add_job(model, ++last_id, first, first + NODES_A_JOB - 1, start_ms);
    for (uint64_t sample = 0; good && sample < hours * SAMPLES_AN_HOUR; sample++) {
        int64_t elapsed_ms = (int64_t)sample * GENERATED_DELAY_MS;

        update_clock(model, start_ms + elapsed_ms, elapsed_ms);
        if (sample % step == 0) {
            generated_sample(model, sample + 1);
            history_observe(history, model);
            rules_run(rules, model, history);
        }
        sample_jobs(model, sample + 1, &last_id, start_ms + elapsed_ms);
        film_add(&film, model, start_ms + elapsed_ms, elapsed_ms);
        if ((sample + 1) % SAMPLES_AN_HOUR)
            continue;

        char *path = folder_file_path(folder, (sample + 1) / SAMPLES_AN_HOUR, start_ms + elapsed_ms);

        good = file_replace(path, film.bytes.data, film.bytes.length, 0600, error);
        if (good && step == 1 && sample + 1 == hours * SAMPLES_AN_HOUR)
            printf("{\"whole\": %zu, \"thinned\": %lld}\n", film.bytes.length, (long long)thin_file(path));
        buf_truncate(&film.bytes, FILE_HEADER_SIZE);
        free(path);
    }
    film_free(&film);
    history_free(history);
    rules_free(rules);
    model_free(model);
    config_free(config);
    return good;
}

int main(int argc, char **argv)
{
    struct error error = {"usage: bench_night NODES HOURS FOLDER STEP"};
    uint64_t nodes, hours, step;

    if (argc == 5 && text_to_uint(argv[1], 10, &nodes) && text_to_uint(argv[2], 10, &hours) &&
        text_to_uint(argv[4], 10, &step) && step && record(nodes, hours, argv[3], step, &error))
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", error.text);
    return EXIT_FAILURE;
}
