/* The file header and the frame header of a recording, and its limits. docs/recording-format.md is the
 * promise. */
#pragma once

#include "base/buf.h"
#include "model/schema.h"

enum {
    FORMAT_VERSION = 2,
    FILE_HEADER_SIZE = 16,
    FRAME_HEADER_SIZE = 72,
    FRAME_SYNC_SIZE = 4,
    SAMPLES_PER_KEY_FRAME = 30,

    FRAME_BYTES_LIMIT = 256 << 20,
    TABLES_LIMIT = 256,
    COLUMNS_LIMIT = 1024,
    NAME_BYTES_LIMIT = 127,
    ROWS_LIMIT = 2000000,
    CELLS_IN_SAMPLE_LIMIT = 64000000,
    /* The memory that a reader gives a sample: this much, and so much more for each byte that has been stored
     * since the key frame, up to the limit. */
    MEMORY_ALLOWANCE = 256 << 20,
    MEMORY_PER_STORED_BYTE = 1000,
    MEMORY_LIMIT = 1 << 30,
};

/* About 8,900 years: sums of times and positions cannot overflow. */
#define TIME_LIMIT_MS (INT64_C(1) << 48)

extern const char frame_sync[FRAME_SYNC_SIZE];

/* What happened in a sample. Each is a bit of a frame's marks, and has a running count. */
enum tally {
    TALLY_EVENT,
    TALLY_WATCH,
    TALLY_WARNING,
    TALLY_CRITICAL,
    TALLY_ACTION,
    TALLY_GAP,
    TALLY_COUNT,
};

enum {
    /* A mark with no count: the frame is of a thinned file. Unless it is a key frame, it has only a summary.
     */
    MARK_THINNED = 1 << TALLY_COUNT,
    /* The most time between two frames of such a file that is no gap. */
    THINNED_STEP_MS = 30000,
};

struct frame {
    uint8_t marks;
    uint32_t stored_size, raw_size;
    int64_t time_ms;
    /* By a clock that never steps. */
    int64_t position_ms;
    uint32_t sequence;
    /* The sequence of the key frame that it builds on, and of the first frame since the wall clock stepped
     * back. */
    uint32_t key_sequence, epoch_sequence;
    /* Frames up to and including this one that have each mark. */
    uint32_t tallies[TALLY_COUNT];
    /* Where it was found; not stored. */
    uint64_t offset;
};

enum file_kind {
    FILE_RECORDING,
    FILE_FROM_NEWER_FORMAT,
    FILE_OTHER,
    FILE_UNREADABLE,
};

void format_write_file_header(struct buf *out);
enum file_kind format_read_file_header(const void *bytes, size_t length, uint32_t *version);
void format_write_frame_header(const struct frame *frame, struct buf *out);
/* Reads FRAME_HEADER_SIZE bytes; false unless they are whole and within the limits. */
bool format_read_frame_header(const void *bytes, struct frame *frame);

static inline bool frame_is_key(const struct frame *frame)
{
    return frame->sequence == frame->key_sequence;
}

static inline uint64_t frame_end_offset(const struct frame *frame)
{
    return frame->offset + FRAME_HEADER_SIZE + frame->stored_size;
}
