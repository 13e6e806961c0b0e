#include "record/frame_index.h"

#include "base/text.h"
#include "base/units.h"
#include "record/folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct indexed_segment {
    struct segment segment;
    /* What turns a frame's own position and tallies into the index's. Set once, when it first has a frame. */
    bool placed, after_gap;
    int64_t position_shift, tally_shift[TALLY_COUNT];
};

struct frame_index {
    char *folder;
    struct vec parts;
    /* Only one file is open at a time: a folder may hold thousands. */
    struct segment *awake;
};

static struct indexed_segment *part_at(const struct frame_index *frames, size_t index)
{
    return frames->parts.items[index];
}

struct segment *frame_index_segment(struct frame_index *frames, size_t index)
{
    struct segment *segment = &part_at(frames, index)->segment;

    if (frames->awake && frames->awake != segment)
        segment_rest(frames->awake);
    frames->awake = segment;
    return segment;
}

static struct segment *add_part(struct frame_index *frames, const char *path, const struct ring *ring)
{
    struct indexed_segment *part = mem_new(1, sizeof(*part));

    part->segment = (struct segment){.path = mem_strdup(path), .ring = ring, .fd = -1};
    vec_push(&frames->parts, part);
    return frame_index_segment(frames, frames->parts.count - 1);
}

/* Files of one run carry on each other's numbers. Between runs only the wall clock tells how long passed. */
static void place_part(struct indexed_segment *part, const struct indexed_segment *before)
{
    const struct frame *first = &part->segment.first, *last = before ? &before->segment.last : NULL;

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

static void refresh_from(struct frame_index *frames, size_t start)
{
    const struct indexed_segment *before = NULL;

    for (size_t i = 0; i < frames->parts.count; i++) {
        struct indexed_segment *part = part_at(frames, i);

        if (i >= start)
            segment_refresh(frame_index_segment(frames, i));
        if (part->segment.filled && !part->placed)
            place_part(part, before);
        before = part->placed ? part : before;
    }
}

/* A file that is no recording is passed over, but one that cannot be read would be a silent hole. */
static bool add_new_files(struct frame_index *frames, struct error *error)
{
    struct vec paths = {0};
    const char *newest = frames->parts.count ? part_at(frames, frames->parts.count - 1)->segment.path : "";
    bool good = folder_list(frames->folder, &paths, error);

    vec_each (const char *, path, &paths) {
        if (good && text_compare_natural(path, newest) > 0) {
            enum file_kind kind = segment_identify(add_part(frames, path, NULL), error);

            /* One that was pruned a moment ago is no hole. */
            good =
                kind == FILE_RECORDING || kind == FILE_OTHER || (access(path, F_OK) != 0 && errno == ENOENT);
        }
    }
    for (size_t i = 0; good && i < frames->parts.count; i++) {
        struct segment *segment = &part_at(frames, i)->segment;

        if (segment->filled && paths.count && text_compare_natural(segment->path, paths.items[0]) < 0)
            segment->filled = false;
    }
    vec_free_all(&paths);
    return good;
}

struct frame_index *frame_index_open(const char *path, struct error *error)
{
    struct frame_index *frames = mem_new(1, sizeof(*frames));
    struct stat status;

    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        frames->folder = mem_strdup(path);
    if (frames->folder ? !add_new_files(frames, error)
                       : segment_identify(add_part(frames, path, NULL), error) != FILE_RECORDING) {
        frame_index_free(frames);
        return NULL;
    }
    refresh_from(frames, 0);
    return frames;
}

struct frame_index *frame_index_of_ring(const struct ring *ring)
{
    struct frame_index *frames = mem_new(1, sizeof(*frames));

    add_part(frames, NULL, ring);
    refresh_from(frames, 0);
    return frames;
}

void frame_index_free(struct frame_index *frames)
{
    if (!frames)
        return;
    vec_each (struct indexed_segment *, part, &frames->parts) {
        segment_rest(&part->segment);
        free(part->segment.path);
    }
    vec_free_all(&frames->parts);
    free(frames->folder);
    free(frames);
}

void frame_index_refresh(struct frame_index *frames)
{
    size_t growing = frames->parts.count ? frames->parts.count - 1 : 0;
    struct error error;

    /* Listed first: a file that has a successor is then known to be complete. */
    if (frames->folder)
        add_new_files(frames, &error);
    refresh_from(frames, growing);
}

int64_t frame_index_position(const struct frame_index *frames, const struct place *place)
{
    return place->frame.position_ms + part_at(frames, place->segment)->position_shift;
}

bool frame_index_gap_between(const struct frame_index *frames, const struct place *before,
                             const struct place *after)
{
    bool skips_on_purpose = after->frame.marks & MARK_THINNED && frame_is_key(&after->frame) &&
                            after->segment == before->segment &&
                            after->frame.offset == frame_end_offset(&before->frame);

    return after->frame.marks >> TALLY_GAP & 1 ||
           (after->frame.sequence != before->frame.sequence + 1 && !skips_on_purpose) ||
           (after->segment != before->segment && part_at(frames, after->segment)->after_gap);
}

void frame_index_tally(const struct frame_index *frames, const struct place *place,
                       int64_t tallies[TALLY_COUNT])
{
    for (size_t i = 0; i < TALLY_COUNT; i++)
        tallies[i] += place->frame.tallies[i] + part_at(frames, place->segment)->tally_shift[i];
}

/* The near end of the first filled segment from `index` on, in a direction. Going below 0 wraps and ends it.
 */
static bool enter_segment(const struct frame_index *frames, size_t index, int direction, struct place *place)
{
    for (; index < frames->parts.count; index += (size_t)direction) {
        const struct segment *segment = &part_at(frames, index)->segment;

        if (segment->filled) {
            *place = (struct place){index, direction > 0 ? segment->first : segment->last};
            return true;
        }
    }
    return false;
}

bool frame_index_first(const struct frame_index *frames, struct place *place)
{
    return enter_segment(frames, 0, 1, place);
}

bool frame_index_last(const struct frame_index *frames, struct place *place)
{
    return enter_segment(frames, frames->parts.count - 1, -1, place);
}

bool frame_index_step(struct frame_index *frames, struct place *place, int direction)
{
    struct segment *segment = frame_index_segment(frames, place->segment);

    return (segment->filled && (direction > 0 ? segment_next : segment_previous)(segment, &place->frame)) ||
           enter_segment(frames, place->segment + (size_t)direction, direction, place);
}

static bool events_at_most(const struct frame *frame, int64_t bound)
{
    return frame->tallies[TALLY_EVENT] <= bound;
}

/* Moves to the far end of the frames around the place that have no event between them. */
static void skip_quiet(struct frame_index *frames, struct place *place, int direction)
{
    struct segment *segment = frame_index_segment(frames, place->segment);
    int64_t events = place->frame.tallies[TALLY_EVENT];
    struct frame found = segment->first;

    if (segment_search(segment, events_at_most, direction > 0 ? events : events - 1, &found) && direction < 0)
        segment_next(segment, &found);
    if (direction > 0 ? found.offset > place->frame.offset : found.offset < place->frame.offset)
        place->frame = found;
}

bool frame_index_step_event(struct frame_index *frames, struct place *place, int direction)
{
    for (struct place at = *place; frame_index_step(frames, &at, direction);) {
        if (!(at.frame.marks >> TALLY_EVENT & 1))
            skip_quiet(frames, &at, direction);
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

bool frame_index_at_position(struct frame_index *frames, int64_t position_ms, struct place *place)
{
    for (size_t i = frames->parts.count; i-- > 0;) {
        int64_t own_ms = position_ms - part_at(frames, i)->position_shift;

        if (segment_search(frame_index_segment(frames, i), position_at_most, own_ms, &place->frame)) {
            place->segment = i;
            return true;
        }
    }
    return false;
}

bool frame_index_at_time(struct frame_index *frames, int64_t unix_ms, struct place *place)
{
    bool found = false;

    for (size_t i = 0; i < frames->parts.count; i++) {
        struct frame frame;

        if (segment_at_time(frame_index_segment(frames, i), unix_ms, &frame) &&
            (!found || frame.time_ms >= place->frame.time_ms)) {
            *place = (struct place){i, frame};
            found = true;
        }
    }
    return found;
}

/* True only up to the next step back of the clock. */
static bool in_epoch_at_most(const struct frame *frame, int64_t bound)
{
    return frame->epoch_sequence <= bound;
}

bool frame_index_find_between(struct frame_index *frames, int64_t since_ms, int64_t until_ms,
                              struct place *place)
{
    struct place at = *place;

    while (at.frame.time_ms < since_ms || at.frame.time_ms > until_ms) {
        struct frame end = at.frame;

        /* Within one epoch the time only rises. */
        segment_search(frame_index_segment(frames, at.segment), in_epoch_at_most, at.frame.epoch_sequence,
                       &end);
        bool misses_epoch =
            end.offset > at.frame.offset && (at.frame.time_ms > until_ms || end.time_ms < since_ms);

        if (misses_epoch || (segment_at_time(frame_index_segment(frames, at.segment), since_ms - 1, &end) &&
                             end.offset > at.frame.offset && end.epoch_sequence == at.frame.epoch_sequence))
            at.frame = end;
        if (!frame_index_step(frames, &at, 1))
            return false;
    }
    *place = at;
    return true;
}

bool frame_index_parse_time_between(int64_t first_ms, int64_t last_ms, const char *text, int64_t *unix_ms,
                                    struct error *error)
{
    int64_t next_day_ms;

    if (!units_parse_time(text, *text == '+' ? first_ms : last_ms, unix_ms, error))
        return false;
    if (!strpbrk(text, "+-") && *unix_ms < first_ms &&
        units_parse_time(text, last_ms + FRAME_INDEX_DAY_MS, &next_day_ms, error) &&
        next_day_ms - last_ms < first_ms - *unix_ms)
        *unix_ms = next_day_ms;
    return true;
}

bool frame_index_parse_time(const struct frame_index *frames, const char *text, int64_t *unix_ms,
                            struct error *error)
{
    struct place first = {0}, last = {0};

    frame_index_first(frames, &first);
    frame_index_last(frames, &last);
    return frame_index_parse_time_between(first.frame.time_ms, last.frame.time_ms, text, unix_ms, error);
}
