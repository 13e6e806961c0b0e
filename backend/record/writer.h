/* Appends frames to a recording from a thread of its own, so that a slow disk holds up nothing else. All
 * calls come from one other thread. */
#pragma once

#include "config/config.h"
#include "record/format.h"

struct writer;

/* Creates the file, or the folder's next one, before it returns. */
struct writer *writer_new(const char *path, const struct config *config, int64_t unix_ms,
                          struct error *error);
/* Waits for the queue, but gives up on a disk that takes no frame for `patience_ms`, and then leaves the
 * thread behind for the process's exit to end. False if the last frames could not be written. */
bool writer_free(struct writer *writer, unsigned patience_ms, struct error *error);

/* Whether the next frame must be a key frame: it will start a file, or follow frames that were dropped. */
bool writer_wants_key(const struct writer *writer, int64_t unix_ms);
/* Queues a copy. False if the disk is so far behind that the frame is dropped. */
bool writer_add(struct writer *writer, const struct frame *frame, const struct buf *bytes);
/* Whether the last write failed, or any has since the last call. After a failure frames are left out, and
 * each key frame is tried until one is written. */
bool writer_failed(struct writer *writer, struct error *error);
/* The file that the last frame went to. */
const char *writer_file(const struct writer *writer);
/* Appends a phrase for each file that has been pruned since the last call. The list owns them. */
void writer_take_removals(struct writer *writer, struct vec *removals);
