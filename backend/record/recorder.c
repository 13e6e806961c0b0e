#include "record/recorder.h"

#include "base/disk_work.h"
#include "base/units.h"
#include "model/phrase.h"
#include "record/packer.h"
#include "record/ring.h"
#include "record/writer.h"

#include <stdlib.h>

enum {
    /* Long enough for a busy disk to sync, and well short of the 90 s after which systemd kills. */
    CLOSING_PATIENCE_MS = 10000,
    /* With more ports, nodes and jobs than this, a key frame would hold the loop. */
    THREAD_ABOVE_ROWS = 20000,
};

struct recorder {
    struct model *model;
    struct packer *packer;
    struct ring *ring;
    struct writer *writer;
    bool stopped;
    struct error failure;
    /* NULL unless large samples are packed on a thread. */
    uv_loop_t *loop;
    void (*on_late_frame)(void *context);
    void *context;
    /* While `packing` is set, that thread has the packer and the copy. */
    struct packing *packing;
    struct sample_tables copy;
};

/* One sample on its way to a frame. */
struct packing {
    /* NULL once the frame has been passed on. */
    struct recorder *recorder;
    const struct sample_tables *sample;
    bool key, good;
    struct frame frame;
    struct buf bytes;
    struct error error;
    uv_sem_t packed;
};

static void stop_recording(struct recorder *recorder, const struct error *error)
{
    char *problem = mem_printf("the recording has stopped: " P_PRIVATE, error->text);

    recorder->stopped = true;
    recorder->failure = *error;
    update_source(recorder->model, "recorder", STATUS_FAILED, problem,
                  "What was recorded is intact. It goes on by itself once the cause is mended");
    free(problem);
}

static void log_removals(struct recorder *recorder)
{
    struct vec removals = {0};

    writer_take_removals(recorder->writer, &removals);
    vec_each (const char *, removal, &removals)
        update_text(update_event(recorder->model, EVENT_STATE, SEVERITY_OK, NULL, "recorder: %s", removal),
                    EVENT_SOURCE, "recorder");
    vec_free_all(&removals);
}

static void write_frame(struct recorder *recorder, const struct frame *frame, const struct buf *bytes)
{
    struct error error;
    bool queued = writer_add(recorder->writer, frame, bytes);

    log_removals(recorder);
    recorder->stopped = writer_failed(recorder->writer, &error);
    if (recorder->stopped)
        stop_recording(recorder, &error);
    else if (queued)
        update_source(recorder->model, "recorder", STATUS_OK, NULL, NULL);
    else
        update_source(recorder->model, "recorder", STATUS_DEGRADED,
                      "the disk is not keeping up, so samples are left out of the recording",
                      "Check the file system that holds it");
}

static void pack(void *context)
{
    struct packing *packing = context;

    packing->good = packer_add(packing->recorder->packer, packing->sample, packing->key, &packing->frame,
                               &packing->bytes, &packing->error);
    uv_sem_post(&packing->packed);
}

/* It waits for the thread, if there is one and it is not done. */
static void pass_on_frame(struct recorder *recorder)
{
    struct packing *packing = recorder->packing;

    if (!packing)
        return;
    uv_sem_wait(&packing->packed);
    if (packing->good && recorder->ring)
        ring_add(recorder->ring, &packing->frame, &packing->bytes);
    if (packing->good && recorder->writer)
        write_frame(recorder, &packing->frame, &packing->bytes);
    else if (recorder->writer)
        stop_recording(recorder, &packing->error);
    buf_free(&packing->bytes);
    packing->recorder = NULL;
    recorder->packing = NULL;
}

static void on_packed(void *context)
{
    struct packing *packing = context;
    struct recorder *recorder = packing->recorder;

    if (recorder)
        pass_on_frame(recorder);
    uv_sem_destroy(&packing->packed);
    if (recorder && packing->sample == &recorder->copy)
        recorder->on_late_frame(recorder->context);
    free(packing);
}

void recorder_take(struct recorder *recorder)
{
    const struct model *model = recorder->model;

    if (!recorder->writer && !recorder->ring)
        return;
    pass_on_frame(recorder);

    struct packing *packing = recorder->packing = mem_new(1, sizeof(*packing));

    packing->recorder = recorder;
    packing->key = recorder->writer && writer_wants_key(recorder->writer, model_time_ms(model));
    packing->sample = packer_show_model(recorder->packer, model, &packing->frame);
    uv_sem_init(&packing->packed, 0);
    if (recorder->loop &&
        model_count(model, KIND_PORT) + model_count(model, KIND_NODE) + model_count(model, KIND_JOB) >
            THREAD_ABOVE_ROWS) {
        sample_tables_copy(&recorder->copy, packing->sample);
        packing->sample = &recorder->copy;
        disk_work_start(recorder->loop, (struct disk_work){pack, on_packed, .context = packing});
    } else {
        pack(packing);
        on_packed(packing);
    }
}

void recorder_use_thread(struct recorder *recorder, uv_loop_t *loop, void (*on_late_frame)(void *context),
                         void *context)
{
    recorder->loop = loop;
    recorder->on_late_frame = on_late_frame;
    recorder->context = context;
}

struct recorder *recorder_new(struct model *model, const struct config *config, const char *path, bool rewind,
                              struct error *error)
{
    struct writer *writer = path ? writer_new(path, config, wall_clock_ms(), error) : NULL;

    if (path && !writer)
        return NULL;
    struct recorder *recorder = mem_new(1, sizeof(*recorder));

    recorder->model = model;
    recorder->packer = packer_new();
    recorder->writer = writer;
    if (rewind)
        recorder->ring = ring_new((int64_t)(1000 * config->rewind_span), (size_t)config->rewind_max_size);
    if (writer) {
        update_source(model, "recorder", STATUS_OK, NULL, NULL);
        log_removals(recorder);
    }
    return recorder;
}

bool recorder_free(struct recorder *recorder, struct error *error)
{
    if (!recorder)
        return true;
    pass_on_frame(recorder);

    bool good = writer_free(recorder->writer, CLOSING_PATIENCE_MS, error) && !recorder->stopped;

    if (recorder->stopped)
        *error = recorder->failure;
    sample_tables_free(&recorder->copy);
    ring_free(recorder->ring);
    packer_free(recorder->packer);
    free(recorder);
    return good || error_prefix(error, "the recording stopped early");
}

const char *recorder_file(const struct recorder *recorder)
{
    return recorder->writer && !recorder->stopped ? writer_file(recorder->writer) : NULL;
}

const struct ring *recorder_ring(const struct recorder *recorder)
{
    return recorder->ring;
}
