/* The latest frames in memory, read as if they were a file whose start is cut away as it grows. */
#pragma once

#include "record/format.h"

struct ring;

/* It keeps at least `span_ms`, unless that would take more than `size_limit` bytes. */
struct ring *ring_new(int64_t span_ms, size_t size_limit);
/* For a reader on another thread. Make and free it on the thread of the original. */
struct ring *ring_copy(const struct ring *ring);
void ring_free(struct ring *ring);
/* Copies the frame. Offsets of the frames that stay never change. */
void ring_add(struct ring *ring, const struct frame *frame, const struct buf *bytes);
uint64_t ring_begin(const struct ring *ring);
uint64_t ring_end(const struct ring *ring);
/* Where the newest key frame starts. */
uint64_t ring_last_key(const struct ring *ring);
/* Like pread, with nothing before ring_begin. */
size_t ring_read(const struct ring *ring, uint64_t offset, void *out, size_t length);
