/* Encodes each sample of a live run once, for a recording on disk and for the console's rewind. The disk is
 * written off the loop. It reports itself as the source "recorder" while it has a path. */
#pragma once

#include "config/config.h"
#include "model/update.h"

#include <uv.h>

struct recorder;
struct ring;

/* `path` is a new file, a folder, or NULL for none. With `rewind` it keeps the recent samples in memory. */
struct recorder *recorder_new(struct model *model, const struct config *config, const char *path, bool rewind,
                              struct error *error);
/* From now on a large sample is packed on a thread, and reaches the ring a moment after recorder_take. */
void recorder_use_thread(struct recorder *recorder, uv_loop_t *loop, void (*on_late_frame)(void *context),
                         void *context);
/* Records the sample that the model has just committed. */
void recorder_take(struct recorder *recorder);
/* Waits for the queued writes, unless the disk hangs; false if the last samples
 * could not be written. */
bool recorder_free(struct recorder *recorder, struct error *error);
/* The file being written, or NULL if there is none or the recording has stopped for now. */
const char *recorder_file(const struct recorder *recorder);
/* NULL without `rewind`. */
const struct ring *recorder_ring(const struct recorder *recorder);
