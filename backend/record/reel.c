#include "record/reel.h"

#include "base/text.h"
#include "base/units.h"
#include "record/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct part {
    struct volume volume;
    /* What turns a frame's own position and tallies into the reel's. Set once, when it first has a frame. */
    bool placed, after_gap;
    int64_t position_shift, tally_shift[TALLY_COUNT];
};

struct reel {
    char *folder;
    struct vec parts;
    /* Only one file is open at a time: a folder may hold thousands. */
    struct volume *awake;
};

static struct part *part_at(const struct reel *reel, size_t index)
{
    return reel->parts.items[index];
}

struct volume *reel_volume(struct reel *reel, size_t index)
{
    struct volume *volume = &part_at(reel, index)->volume;

    if (reel->awake && reel->awake != volume)
        volume_rest(reel->awake);
    reel->awake = volume;
    return volume;
}

static struct volume *add_part(struct reel *reel, const char *path, const struct ring *ring)
{
    struct part *part = mem_new(1, sizeof(*part));

    part->volume = (struct volume){.path = mem_strdup(path), .ring = ring, .fd = -1};
    vec_push(&reel->parts, part);
    return reel_volume(reel, reel->parts.count - 1);
}

/* Files of one run carry on each other's numbers. Between runs only the wall clock tells how long passed. */
static void place_part(struct part *part, const struct part *before)
{
    const struct frame *first = &part->volume.first, *last = before ? &before->volume.last : NULL;

    part->placed = true;
    if (!last)
        return;
    int64_t by_position = first->position_ms - last->position_ms, by_clock = first->time_ms - last->time_ms;

    part->after_gap = first->sequence != last->sequence + 1 || by_position <= 0;
    int64_t passed = !part->after_gap ? by_position : by_clock > 0 ? by_clock : 1;
    int64_t start = last->position_ms + before->position_shift + passed;

    part->position_shift = (start < 1024 * TIME_LIMIT_MS ? start : 1024 * TIME_LIMIT_MS) - first->position_ms;
    for (unsigned i = 0; i < TALLY_COUNT; i++)
        part->tally_shift[i] =
            before->tally_shift[i] + last->tallies[i] - first->tallies[i] + (first->marks >> i & 1);
    part->tally_shift[TALLY_GAP] += part->after_gap;
}

static void refresh_from(struct reel *reel, size_t start)
{
    const struct part *before = NULL;

    for (size_t i = 0; i < reel->parts.count; i++) {
        struct part *part = part_at(reel, i);

        if (i >= start)
            volume_refresh(reel_volume(reel, i));
        if (part->volume.filled && !part->placed)
            place_part(part, before);
        before = part->placed ? part : before;
    }
}

/* A file that is no recording is passed over, but one that cannot be read would be a silent hole. */
static bool add_new_files(struct reel *reel, struct error *error)
{
    struct vec paths = {0};
    const char *newest = reel->parts.count ? part_at(reel, reel->parts.count - 1)->volume.path : "";
    bool good = folder_list(reel->folder, &paths, error);

    vec_each (const char *, path, &paths) {
        if (good && text_compare_natural(path, newest) > 0) {
            enum file_kind kind = volume_identify(add_part(reel, path, NULL), error);

            /* One that was pruned a moment ago is no hole. */
            good =
                kind == FILE_RECORDING || kind == FILE_OTHER || (access(path, F_OK) != 0 && errno == ENOENT);
        }
    }
    for (size_t i = 0; good && i < reel->parts.count; i++) {
        struct volume *volume = &part_at(reel, i)->volume;

        if (volume->filled && paths.count && text_compare_natural(volume->path, paths.items[0]) < 0)
            volume->filled = false;
    }
    vec_free_all(&paths);
    return good;
}

struct reel *reel_open(const char *path, struct error *error)
{
    struct reel *reel = mem_new(1, sizeof(*reel));
    struct stat status;

    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        reel->folder = mem_strdup(path);
    if (reel->folder ? !add_new_files(reel, error)
                     : volume_identify(add_part(reel, path, NULL), error) != FILE_RECORDING) {
        reel_free(reel);
        return NULL;
    }
    refresh_from(reel, 0);
    return reel;
}

struct reel *reel_of_ring(const struct ring *ring)
{
    struct reel *reel = mem_new(1, sizeof(*reel));

    add_part(reel, NULL, ring);
    refresh_from(reel, 0);
    return reel;
}

void reel_free(struct reel *reel)
{
    if (!reel)
        return;
    vec_each (struct part *, part, &reel->parts) {
        volume_rest(&part->volume);
        free(part->volume.path);
    }
    vec_free_all(&reel->parts);
    free(reel->folder);
    free(reel);
}

void reel_refresh(struct reel *reel)
{
    size_t growing = reel->parts.count ? reel->parts.count - 1 : 0;
    struct error error;

    /* Listed first: a file that has a successor is then known to be complete. */
    if (reel->folder)
        add_new_files(reel, &error);
    refresh_from(reel, growing);
}

int64_t reel_position(const struct reel *reel, const struct place *place)
{
    return place->frame.position_ms + part_at(reel, place->volume)->position_shift;
}

bool reel_gap_between(const struct reel *reel, const struct place *before, const struct place *after)
{
    return after->frame.marks >> TALLY_GAP & 1 || after->frame.sequence != before->frame.sequence + 1 ||
           (after->volume != before->volume && part_at(reel, after->volume)->after_gap);
}

void reel_tally(const struct reel *reel, const struct place *place, int64_t tallies[TALLY_COUNT])
{
    for (size_t i = 0; i < TALLY_COUNT; i++)
        tallies[i] += place->frame.tallies[i] + part_at(reel, place->volume)->tally_shift[i];
}

/* The near end of the first filled volume from `index` on, in a direction. Going below 0 wraps and ends it.
 */
static bool enter_volume(const struct reel *reel, size_t index, int direction, struct place *place)
{
    for (; index < reel->parts.count; index += (size_t)direction) {
        const struct volume *volume = &part_at(reel, index)->volume;

        if (volume->filled) {
            *place = (struct place){index, direction > 0 ? volume->first : volume->last};
            return true;
        }
    }
    return false;
}

bool reel_first(const struct reel *reel, struct place *place)
{
    return enter_volume(reel, 0, 1, place);
}

bool reel_last(const struct reel *reel, struct place *place)
{
    return enter_volume(reel, reel->parts.count - 1, -1, place);
}

bool reel_step(struct reel *reel, struct place *place, int direction)
{
    struct volume *volume = reel_volume(reel, place->volume);

    return (volume->filled && (direction > 0 ? volume_next : volume_previous)(volume, &place->frame)) ||
           enter_volume(reel, place->volume + (size_t)direction, direction, place);
}

static bool events_at_most(const struct frame *frame, int64_t bound)
{
    return frame->tallies[TALLY_EVENT] <= bound;
}

/* Moves to the far end of the frames around the place that have no event between them. */
static void skip_quiet(struct reel *reel, struct place *place, int direction)
{
    struct volume *volume = reel_volume(reel, place->volume);
    int64_t events = place->frame.tallies[TALLY_EVENT];
    struct frame found = volume->first;

    if (volume_search(volume, events_at_most, direction > 0 ? events : events - 1, &found) && direction < 0)
        volume_next(volume, &found);
    if (direction > 0 ? found.offset > place->frame.offset : found.offset < place->frame.offset)
        place->frame = found;
}

bool reel_step_event(struct reel *reel, struct place *place, int direction)
{
    for (struct place at = *place; reel_step(reel, &at, direction);) {
        if (!(at.frame.marks >> TALLY_EVENT & 1))
            skip_quiet(reel, &at, direction);
        if (at.frame.marks >> TALLY_EVENT & 1) {
            *place = at;
            return true;
        }
    }
    return false;
}

static bool position_at_most(const struct frame *frame, int64_t bound)
{
    return frame->position_ms <= bound;
}

bool reel_at_position(struct reel *reel, int64_t position_ms, struct place *place)
{
    for (size_t i = reel->parts.count; i-- > 0;) {
        int64_t own_ms = position_ms - part_at(reel, i)->position_shift;

        if (volume_search(reel_volume(reel, i), position_at_most, own_ms, &place->frame)) {
            place->volume = i;
            return true;
        }
    }
    return false;
}

bool reel_at_time(struct reel *reel, int64_t unix_ms, struct place *place)
{
    bool found = false;

    for (size_t i = 0; i < reel->parts.count; i++) {
        struct frame frame;

        if (volume_at_time(reel_volume(reel, i), unix_ms, &frame) &&
            (!found || frame.time_ms >= place->frame.time_ms)) {
            *place = (struct place){i, frame};
            found = true;
        }
    }
    return found;
}

bool reel_parse_time(const struct reel *reel, const char *text, int64_t *unix_ms, struct error *error)
{
    struct place first = {0}, last = {0};
    int64_t next_day_ms;

    reel_first(reel, &first);
    reel_last(reel, &last);
    if (!units_parse_time(text, last.frame.time_ms, unix_ms, error))
        return false;
    if (!strpbrk(text, "+-") && *unix_ms < first.frame.time_ms &&
        units_parse_time(text, last.frame.time_ms + REEL_DAY_MS, &next_day_ms, error) &&
        next_day_ms - last.frame.time_ms < first.frame.time_ms - *unix_ms)
        *unix_ms = next_day_ms;
    return true;
}
