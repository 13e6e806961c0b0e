/* Encodes each sample of a live run once, for a recording on disk and for the console's rewind. The disk is
 * written off the loop. It reports itself as the source "recorder" while it has a path. */
#pragma once

#include "live/live.h"

struct recorder;
struct ring;

/* `path` is a new file, a folder, or NULL for none. With `rewind` it keeps the recent samples in memory. Make
 * it before adding other listeners, so that they find the current sample recorded. */
struct recorder *recorder_new(struct live *live, const char *path, bool rewind, struct error *error);
/* Leaves out the samples before the first that counts towards -n. */
void recorder_skip_settling(struct recorder *recorder);
/* Call it after live_stop. Waits for the queued writes, unless the disk hangs; false if the last samples
 * could not be written. */
bool recorder_free(struct recorder *recorder, struct error *error);
/* The file being written, or NULL if there is none or the recording has stopped for now. */
const char *recorder_file(const struct recorder *recorder);
/* NULL without `rewind`. */
const struct ring *recorder_ring(const struct recorder *recorder);
