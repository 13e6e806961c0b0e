/* The frames of a file, a folder or a ring on one timeline. It reads frame headers only. */
#pragma once

#include "record/segment.h"

enum {
    FRAME_INDEX_DAY_MS = 86400000
};

struct frame_index;

struct place {
    size_t segment;
    struct frame frame;
};

/* An index may be empty. A ring must outlive its index. */
struct frame_index *frame_index_open(const char *path, struct error *error);
struct frame_index *frame_index_of_ring(const struct ring *ring);
void frame_index_free(struct frame_index *frames);
/* Takes in frames and files that were added, and lets go of those that were dropped. */
void frame_index_refresh(struct frame_index *frames);
/* Good until the next call. */
struct segment *frame_index_segment(struct frame_index *frames, size_t index);

int64_t frame_index_position(const struct frame_index *frames, const struct place *place);
/* Whether samples are missing between two places that follow one another. */
bool frame_index_gap_between(const struct frame_index *frames, const struct place *before,
                             const struct place *after);
/* Adds the marks of the frames up to and including the place, so that two sums give those between. */
void frame_index_tally(const struct frame_index *frames, const struct place *place,
                       int64_t tallies[TALLY_COUNT]);

/* Each leaves the place alone and returns false if there is no such frame. `direction` is 1 or -1. */
bool frame_index_first(const struct frame_index *frames, struct place *place);
bool frame_index_last(const struct frame_index *frames, struct place *place);
bool frame_index_step(struct frame_index *frames, struct place *place, int direction);
bool frame_index_step_event(struct frame_index *frames, struct place *place, int direction);
bool frame_index_at_position(struct frame_index *frames, int64_t position_ms, struct place *place);
/* Moves on to the first frame, from the place on, whose time is within these two. */
bool frame_index_find_between(struct frame_index *frames, int64_t since_ms, int64_t until_ms,
                              struct place *place);
/* The frame with the latest time that is not after this one, however the clock stepped. */
bool frame_index_at_time(struct frame_index *frames, int64_t unix_ms, struct place *place);
/* A TIME as users write it. A time of day is its last occurrence in the index, or else the nearest one. -10m
 * counts back from the last sample, and +10m on from the first. */
bool frame_index_parse_time(const struct frame_index *frames, const char *text, int64_t *unix_ms,
                            struct error *error);

/* The same for samples between these two times. */
bool frame_index_parse_time_between(int64_t first_ms, int64_t last_ms, const char *text, int64_t *unix_ms,
                                    struct error *error);

static inline bool place_equal(const struct place *left, const struct place *right)
{
    return left->segment == right->segment && left->frame.offset == right->frame.offset;
}
