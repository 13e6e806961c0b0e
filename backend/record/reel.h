/* The frames of a file, a folder or a ring on one timeline. It reads frame headers only. */
#pragma once

#include "record/volume.h"

enum {
    REEL_DAY_MS = 86400000
};

struct reel;

struct place {
    size_t volume;
    struct frame frame;
};

/* A reel may be empty. A ring must outlive its reel. */
struct reel *reel_open(const char *path, struct error *error);
struct reel *reel_of_ring(const struct ring *ring);
void reel_free(struct reel *reel);
/* Takes in frames and files that were added, and lets go of those that were dropped. */
void reel_refresh(struct reel *reel);
/* Good until the next call. */
struct volume *reel_volume(struct reel *reel, size_t index);

int64_t reel_position(const struct reel *reel, const struct place *place);
/* Whether samples are missing between two places that follow one another. */
bool reel_gap_between(const struct reel *reel, const struct place *before, const struct place *after);
/* Adds the marks of the frames up to and including the place, so that two sums give those between. */
void reel_tally(const struct reel *reel, const struct place *place, int64_t tallies[TALLY_COUNT]);

/* Each leaves the place alone and returns false if there is no such frame. `direction` is 1 or -1. */
bool reel_first(const struct reel *reel, struct place *place);
bool reel_last(const struct reel *reel, struct place *place);
bool reel_step(struct reel *reel, struct place *place, int direction);
bool reel_step_event(struct reel *reel, struct place *place, int direction);
bool reel_at_position(struct reel *reel, int64_t position_ms, struct place *place);
/* The frame with the latest time that is not after this one, however the clock stepped. */
bool reel_at_time(struct reel *reel, int64_t unix_ms, struct place *place);
/* A TIME as users write it. A time of day is its last occurrence in the reel, or else the nearest one. */
bool reel_parse_time(const struct reel *reel, const char *text, int64_t *unix_ms, struct error *error);

static inline bool place_equal(const struct place *left, const struct place *right)
{
    return left->volume == right->volume && left->frame.offset == right->frame.offset;
}
