#include "record/recorder.h"

#include "base/units.h"
#include "model/phrase.h"
#include "record/packer.h"
#include "record/ring.h"
#include "record/writer.h"

#include <stdlib.h>

enum {
    /* Long enough for a busy disk to sync, and well short of the 90 s after which systemd kills. */
    CLOSING_PATIENCE_MS = 10000
};

struct recorder {
    struct model *model;
    struct packer *packer;
    struct ring *ring;
    struct writer *writer;
    bool stopped;
    struct error failure;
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

void recorder_take(struct recorder *recorder)
{
    const struct model *model = recorder->model;
    bool writing = recorder->writer != NULL;
    struct buf bytes = {0};
    struct frame frame;
    struct error error;

    if (!writing && !recorder->ring)
        return;
    bool key = writing && writer_wants_key(recorder->writer, model_time_ms(model));

    if (packer_add_model(recorder->packer, model, key, &frame, &bytes, &error)) {
        if (recorder->ring)
            ring_add(recorder->ring, &frame, &bytes);
        if (writing)
            write_frame(recorder, &frame, &bytes);
    } else if (writing) {
        stop_recording(recorder, &error);
    }
    buf_free(&bytes);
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
    bool good = writer_free(recorder->writer, CLOSING_PATIENCE_MS, error) && !recorder->stopped;

    if (recorder->stopped)
        *error = recorder->failure;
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
