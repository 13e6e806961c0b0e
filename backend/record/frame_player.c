/* The player of frames that this process can read: a file, a folder or a ring. */
#include "record/player_ops.h"

#include "base/units.h"
#include "record/unpacker.h"

#include <stdlib.h>
#include <string.h>

enum {
    DAMAGE_REMEMBERED = 1024,
    LATE_SAMPLE_SECONDS = 5,
    /* Damage is found only by reading. So that a long recording opens as fast as a short one, each timeline
     * checks this many more bytes, uncompressed: a few milliseconds' worth. */
    SURVEY_BYTES = 4 << 20,
    /* What finding and reading a frame costs, in the same unit. */
    SURVEY_BYTES_FOR_FRAME = 4096,
};

struct frame_player {
    struct player base;
    struct frame_index *frames;
    struct unpacker *unpacker;
    struct place current;
    bool after_gap, before_gap;
    /* The time that the last move asked for, or 0. */
    int64_t wanted_ms;
    int64_t damage_ms[DAMAGE_REMEMBERED];
    size_t damage_count;
    /* The last frame that was checked for damage, if any was. */
    struct place surveyed;
    bool surveying;
    /* The last timeline, which holds until the index or the damage grows. */
    struct player_mark *parts;
    size_t part_count;
};

static void remember_damage(struct frame_player *player, int64_t position_ms)
{
    for (size_t i = 0; i < player->damage_count; i++) {
        if (player->damage_ms[i] == position_ms)
            return;
    }
    if (player->damage_count < DAMAGE_REMEMBERED)
        player->damage_ms[player->damage_count++] = position_ms;
    player->part_count = 0;
}

/* A key frame that follows a frame is after a gap if that frame is missing; damage in between is seen only
 * when a move passes over it. */
static bool follows_missing_frames(struct frame_player *player, const struct place *place)
{
    struct place before = *place;

    return frame_is_key(&place->frame) && frame_index_step(player->frames, &before, -1) &&
           frame_index_gap_between(player->frames, &before, place);
}

/* Goes to the place or, past damage, to the nearest whole sample in a direction. */
static bool go_to(struct frame_player *player, const struct place *wanted, int direction)
{
    struct place place = *wanted;
    const struct sample_tables *sample = unpacker_load(player->unpacker, &place, direction);
    bool passed_damage = !sample || !place_equal(&place, wanted);

    if (passed_damage)
        remember_damage(player, frame_index_position(player->frames, wanted));
    if (!sample)
        return false;
    sample_tables_to_model(sample, player->base.model);
    player->current = place;
    player->wanted_ms = 0;
    player->after_gap = (passed_damage && direction > 0) || follows_missing_frames(player, &place);
    player->before_gap = passed_damage && direction < 0;
    return true;
}

bool player_awaits_sample(const char *path)
{
    struct frame_index *frames = frame_index_open(path, &(struct error){0});
    bool awaits = frames && !frame_index_last(frames, &(struct place){0});

    frame_index_free(frames);
    return awaits;
}

static void destroy(struct player *base)
{
    struct frame_player *player = (struct frame_player *)base;

    unpacker_free(player->unpacker);
    frame_index_free(player->frames);
    free(player->parts);
}

static struct player_span span_of(const struct frame_player *player)
{
    struct place first = player->current, last = player->current;

    frame_index_first(player->frames, &first);
    frame_index_last(player->frames, &last);
    return (struct player_span){.first_ms = frame_index_position(player->frames, &first),
                                .last_ms = frame_index_position(player->frames, &last),
                                .current_ms = frame_index_position(player->frames, &player->current),
                                .first_time_ms = first.frame.time_ms,
                                .last_time_ms = last.frame.time_ms};
}

static bool fell_short(const struct frame_player *player, struct error *why)
{
    double delay = 0, short_seconds = (double)(player->wanted_ms - player->current.frame.time_ms) / 1000;

    row_real(model_cluster(player->base.model), CLUSTER_DELAY, &delay);
    if (player->before_gap)
        error_set(why, "That part %s; this is the last whole sample before the gap",
                  unpacker_complaint(player->unpacker));
    else if (short_seconds > 2 * delay + LATE_SAMPLE_SECONDS +
                                 (player->current.frame.marks & MARK_THINNED ? THINNED_STEP_MS / 1e3 : 0))
        error_set(why, "Nothing was recorded then; this is the last sample before the gap, %s earlier",
                  units_age(short_seconds).text);
    else
        return false;
    return true;
}

static bool refresh(struct frame_player *player)
{
    struct player_span before = span_of(player);

    frame_index_refresh(player->frames);
    struct player_span after = span_of(player);

    if (after.first_ms != before.first_ms || after.last_ms != before.last_ms)
        player->part_count = 0;
    return after.last_ms != before.last_ms;
}

/* A ring moves on by itself, so what is known of it may be gone. */
static struct frame_index *current_frames(struct frame_player *player)
{
    if (frame_index_segment(player->frames, player->current.segment)->ring)
        refresh(player);
    return player->frames;
}

/* `counts` are those of the part's frames. */
static void mark_part(const struct frame_player *player, const int64_t *counts, int64_t end_ms,
                      struct player_mark *part)
{
    for (enum severity severity = SEVERITY_WATCH; severity <= SEVERITY_CRITICAL; severity++) {
        if (counts[TALLY_WATCH + severity - SEVERITY_WATCH] > 0)
            part->severity = severity;
    }
    part->action = counts[TALLY_ACTION] > 0;
    part->gap = counts[TALLY_GAP] > 0;
    for (size_t i = 0; i < player->damage_count; i++)
        part->gap |= player->damage_ms[i] >= part->position_ms && player->damage_ms[i] <= end_ms;
}

static void draw_timeline(struct frame_player *player, struct player_mark *parts, size_t count)
{
    struct player_span span = span_of(player);
    struct place last = player->current;
    double width_ms = (double)(span.last_ms - span.first_ms + 1) / (double)count;
    int64_t before[TALLY_COUNT] = {0};

    frame_index_first(player->frames, &last);
    frame_index_tally(player->frames, &last, before);
    for (unsigned i = 0; i < TALLY_COUNT; i++)
        before[i] -= last.frame.marks >> i & 1;
    for (size_t index = 0; index < count; index++) {
        int64_t end_ms =
            index + 1 == count ? span.last_ms : span.first_ms + (int64_t)(width_ms * (double)(index + 1));
        int64_t totals[TALLY_COUNT] = {0}, counts[TALLY_COUNT];

        frame_index_at_position(player->frames, end_ms, &last);
        frame_index_tally(player->frames, &last, totals);
        for (size_t i = 0; i < TALLY_COUNT; i++) {
            counts[i] = totals[i] - before[i];
            before[i] = totals[i];
        }
        parts[index] =
            (struct player_mark){.position_ms = span.first_ms + (int64_t)(width_ms * (double)index)};
        mark_part(player, counts, end_ms, &parts[index]);
    }
}

static void survey(struct frame_player *player)
{
    struct frame_index *frames = player->frames;

    for (size_t bytes = 0; bytes < SURVEY_BYTES;) {
        struct place place = player->surveyed;

        if (!(player->surveying ? frame_index_step(frames, &place, 1) : frame_index_first(frames, &place)))
            return;
        bool follows_loss = player->surveying ? frame_index_gap_between(frames, &player->surveyed, &place)
                                              : !frame_is_key(&place.frame);

        if (follows_loss || !unpacker_is_intact(player->unpacker, &place))
            remember_damage(player, frame_index_position(frames, &place));
        player->surveyed = place;
        player->surveying = true;
        bytes += SURVEY_BYTES_FOR_FRAME + (size_t)place.frame.raw_size + place.frame.stored_size;
    }
}

static void timeline(struct player *base, struct player_mark *parts, size_t count)
{
    struct frame_player *player = (struct frame_player *)base;

    if (!frame_index_segment(current_frames(player), player->current.segment)->ring)
        survey(player);
    if (!count)
        return;
    if (count != player->part_count) {
        player->parts = mem_resize(player->parts, count, sizeof(*parts));
        player->part_count = count;
        draw_timeline(player, player->parts, count);
    }
    memcpy(parts, player->parts, count * sizeof(*parts));
}

static bool find_place(struct frame_index *frames, enum player_verb verb, int64_t amount, struct place *place)
{
    switch (verb) {
    case PLAYER_STEP:
        return frame_index_step(frames, place, amount > 0 ? 1 : -1);
    case PLAYER_STEP_EVENT:
        return frame_index_step_event(frames, place, amount > 0 ? 1 : -1);
    case PLAYER_SEEK:
        return frame_index_at_position(frames, amount, place);
    default:
        return frame_index_at_time(frames, amount, place);
    }
}

static bool move(struct player *base, enum player_verb verb, int64_t amount)
{
    struct frame_player *player = (struct frame_player *)base;
    struct place place = player->current;

    if (verb == PLAYER_REFRESH)
        return refresh(player);
    if (!find_place(current_frames(player), verb, amount, &place) ||
        !go_to(player, &place, verb < PLAYER_SEEK && amount > 0 ? 1 : -1))
        return false;
    player->wanted_ms = verb == PLAYER_SEEK_TIME ? amount : 0;
    return true;
}

static void tell(const struct player *base, struct player_state *state)
{
    const struct frame_player *player = (const struct frame_player *)base;

    state->span = span_of(player);
    state->after_gap = player->after_gap;
    state->thinned = player->current.frame.marks & MARK_THINNED;
    state->fell_short = fell_short(player, &state->why);
}

static const struct player_ops ops = {move, tell, timeline, destroy};

static bool go_to_start(struct frame_player *player, const char *name, const char *time, struct error *error)
{
    if (!frame_index_last(player->frames, &player->current))
        return error_set(error, "%s holds no finished sample yet", name);
    if (time)
        return player_seek_text(&player->base, time, error);
    struct place last = player->current;

    return go_to(player, &last, -1) ||
           error_set(error, "%s %s, and holds no whole sample", name, unpacker_complaint(player->unpacker));
}

static struct player *player_new(struct frame_index *frames, const char *name, const char *time,
                                 struct error *error)
{
    struct frame_player *player = mem_new(1, sizeof(*player));

    player->base.ops = &ops;
    player->frames = frames;
    player->unpacker = unpacker_new(frames);
    player->base.model = model_new();
    if (go_to_start(player, name, time, error))
        return &player->base;
    player_free(&player->base);
    return NULL;
}

struct player *player_open_at(const char *path, const char *time, struct error *error)
{
    struct frame_index *frames = frame_index_open(path, error);

    return frames ? player_new(frames, path, time, error) : NULL;
}

struct player *player_of_ring(const struct ring *ring, struct error *error)
{
    return player_new(frame_index_of_ring(ring), "the console", NULL, error);
}
