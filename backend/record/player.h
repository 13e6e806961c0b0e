/* Moves through recorded samples, from a file, a folder or the live console's memory, and holds the model of
 * the current one. It runs no rules. Its reads block, but each is bounded by one stretch between key frames.
 *
 * Samples lie on a timeline whose position, in milliseconds, never steps back even where the wall clock did.
 */
#pragma once

#include "base/error.h"
#include "model/model.h"

struct player;
struct ring;

/* A sample with events, or one that follows damage or a pause in the recording. */
struct player_mark {
    int64_t position_ms;
    /* Of the worst finding that opened or changed. */
    enum severity severity;
    bool action, gap;
};

struct player_span {
    int64_t first_ms, last_ms, current_ms;
    /* The wall clock at the first and last samples. */
    int64_t first_time_ms, last_time_ms;
};

/* Both start at the last sample. A ring must outlive its player. */
struct player *player_open(const char *path, struct error *error);
struct player *player_of_ring(const struct ring *ring, struct error *error);
/* Starts at a TIME, as player_seek_text takes it; NULL means the last sample. */
struct player *player_open_at(const char *path, const char *time, struct error *error);
/* Whether the path is a recording that has no finished sample yet. */
bool player_awaits_sample(const char *path);
void player_free(struct player *player);

/* Any move may replace the model and its rows. */
const struct model *player_model(const struct player *player);
struct player_span player_span(const struct player *player);
/* Whether samples are missing just before the current one. */
bool player_after_gap(const struct player *player);
/* Whether it is from a thinned file, so that its readings may be some minutes older than its findings. */
bool player_thinned(const struct player *player);
/* Whether the last move ended short of what it asked for, at damage or where nothing was recorded. If so the
 * error says that. */
bool player_fell_short(const struct player *player, struct error *why);
/* Takes in samples added since. Returns whether there were any. */
bool player_refresh(struct player *player);

/* Each returns false, and stays where it is, if there is no such sample. `direction` is 1 or -1. */
bool player_step(struct player *player, int direction);
bool player_step_event(struct player *player, int direction);
/* The last sample at or before a position, or a wall-clock time. */
bool player_seek(struct player *player, int64_t position_ms);
bool player_seek_time(struct player *player, int64_t unix_ms);
/* The same for a TIME as users write it. -10m and times of day count back from the last sample, +10m on from
 * the first. */
bool player_seek_text(struct player *player, const char *time, struct error *error);

/* Sums the marks up into `count` equal parts of the span, for a timeline. Each call looks a little further
 * for damage. */
void player_timeline(struct player *player, struct player_mark *parts, size_t count);
