/* Finding frames in one file, or in a ring. There is no index to build or to lose: headers can be recognised
 * anywhere, so a search bisects the bytes, and steps over damage the same way. */
#pragma once

#include "base/error.h"
#include "record/format.h"
#include "record/ring.h"

/* Starts as {.fd = -1} with a path, which it owns, or a ring, which it does not. */
struct segment {
    char *path;
    const struct ring *ring;
    int fd;
    uint64_t begin, end;
    /* Thinning puts another file in its place. 0 until it has been opened. */
    uint64_t inode;
    /* Whether it holds a whole frame, and so whether the next two are set. */
    bool filled;
    struct frame first, last;
};

/* A test that is true of the frames up to some point, and false of those after it. */
typedef bool frame_test(const struct frame *frame, int64_t bound);

/* Reads the file's header. A damaged one is forgiven if frames follow it. */
enum file_kind segment_identify(struct segment *segment, struct error *error);
/* Looks again at how far it reaches. */
void segment_refresh(struct segment *segment);
/* Gives the descriptor back; the next read opens it again. */
void segment_rest(struct segment *segment);
size_t segment_read(struct segment *segment, uint64_t offset, void *out, size_t length);

/* Each leaves `frame` alone if there is none to move it to. */
bool segment_next(struct segment *segment, struct frame *frame);
bool segment_previous(struct segment *segment, struct frame *frame);
/* The last frame that passes the test. */
bool segment_search(struct segment *segment, frame_test *test, int64_t bound, struct frame *frame);
/* The frame with the latest time that is not after this one. */
bool segment_at_time(struct segment *segment, int64_t unix_ms, struct frame *frame);
/* The key frame that this one builds on. */
bool segment_key_of(struct segment *segment, struct frame *frame);
