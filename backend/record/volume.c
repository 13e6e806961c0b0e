#include "record/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SCAN_WINDOW = 32768,
    /* A search walks from header to header once about this many frames are left. */
    FRAMES_WORTH_WALKING = 16,
    /* How far into a file without a header to look for a frame. */
    IDENTIFY_LIMIT = 16 << 20,
};

static bool wake(struct volume *volume)
{
    if (volume->fd < 0)
        volume->fd = open(volume->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    return volume->fd >= 0;
}

void volume_rest(struct volume *volume)
{
    if (volume->fd >= 0)
        close(volume->fd);
    volume->fd = -1;
}

size_t volume_read(struct volume *volume, uint64_t offset, void *out, size_t length)
{
    size_t done = 0;

    if (volume->ring)
        return ring_read(volume->ring, offset, out, length);
    while (done < length && wake(volume)) {
        ssize_t got = pread(volume->fd, (char *)out + done, length - done, (off_t)(offset + done));

        if (got == 0 || (got < 0 && errno != EINTR))
            break;
        done += got > 0 ? (size_t)got : 0;
    }
    return done;
}

/* A frame counts once all of it is there. */
static bool parse_at(const struct volume *volume, const char *bytes, uint64_t offset, struct frame *frame)
{
    struct frame found = {.offset = offset};

    if (!format_read_frame_header(bytes, &found) || frame_end_offset(&found) > volume->end)
        return false;
    *frame = found;
    return true;
}

/* Finds the first or the last frame that starts in a window of at most SCAN_WINDOW bytes. */
static bool scan_window(struct volume *volume, uint64_t from, uint64_t to, bool last, struct frame *frame)
{
    char window[SCAN_WINDOW + FRAME_HEADER_SIZE];
    size_t length = volume_read(volume, from, window, (size_t)(to - from) + FRAME_HEADER_SIZE - 1);
    /* A whole header could start from `low` up to, but not at, `high`. */
    const char *low = window,
               *high = window + (length < FRAME_HEADER_SIZE ? 0 : length - FRAME_HEADER_SIZE + 1);

    for (const char *at; (at = (last ? memrchr : memchr)(low, frame_sync[0], (size_t)(high - low)));) {
        if (parse_at(volume, at, from + (size_t)(at - window), frame))
            return true;
        if (last)
            high = at;
        else
            low = at + 1;
    }
    return false;
}

static bool first_between(struct volume *volume, uint64_t from, uint64_t to, struct frame *frame)
{
    if (from < volume->begin)
        from = volume->begin;
    if (from < to && scan_window(volume, from, from + 1, false, frame))
        return true;
    for (; from < to; from += SCAN_WINDOW) {
        if (scan_window(volume, from, to - from > SCAN_WINDOW ? from + SCAN_WINDOW : to, false, frame))
            return true;
    }
    return false;
}

static bool last_before(struct volume *volume, uint64_t to, struct frame *frame)
{
    while (to > volume->begin) {
        uint64_t from = to - volume->begin > SCAN_WINDOW ? to - SCAN_WINDOW : volume->begin;

        if (scan_window(volume, from, to, true, frame))
            return true;
        to = from;
    }
    return false;
}

static bool measure(struct volume *volume)
{
    struct stat status;

    if (volume->ring) {
        volume->begin = ring_begin(volume->ring);
        volume->end = ring_end(volume->ring);
        return true;
    }
    bool readable = wake(volume) && fstat(volume->fd, &status) == 0;

    volume->end = readable && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    return readable;
}

enum file_kind volume_identify(struct volume *volume, struct error *error)
{
    char header[FILE_HEADER_SIZE];
    uint32_t version = 0;
    struct frame frame;

    if (!measure(volume)) {
        error_set(error, "%s: %s", volume->path, strerror(errno));
        return FILE_UNREADABLE;
    }
    enum file_kind kind =
        format_read_file_header(header, volume_read(volume, 0, header, sizeof(header)), &version);

    if (kind == FILE_OTHER &&
        first_between(volume, 0, volume->end < IDENTIFY_LIMIT ? volume->end : IDENTIFY_LIMIT, &frame))
        return FILE_RECORDING;
    if (kind == FILE_OTHER)
        error_set(error, "%s is not a fabtop recording", volume->path);
    if (kind == FILE_FROM_NEWER_FORMAT)
        error_set(error, "%s is a recording of format %u, newer than this fabtop's %d: upgrade fabtop",
                  volume->path, version, FORMAT_VERSION);
    return kind;
}

void volume_refresh(struct volume *volume)
{
    uint64_t old_begin = volume->begin, old_end = volume->end;

    measure(volume);
    if (!volume->filled || volume->begin != old_begin || volume->end != old_end)
        volume->filled = first_between(volume, 0, volume->end, &volume->first) &&
                         last_before(volume, volume->end, &volume->last);
}

bool volume_next(struct volume *volume, struct frame *frame)
{
    struct frame next;
    uint64_t expected = frame_end_offset(frame);

    if (expected >= volume->begin && scan_window(volume, expected, expected + 1, false, frame))
        return true;
    /* Where bytes were lost, the next frame starts sooner than this one says. */
    if (frame->offset >= volume->last.offset || !first_between(volume, frame->offset + 1, volume->end, &next))
        return false;
    *frame = next;
    return true;
}

bool volume_previous(struct volume *volume, struct frame *frame)
{
    return last_before(volume, frame->offset, frame);
}

/* The last frame from `low` to `last` that passes the test. */
static bool search_between(struct volume *volume, struct frame low, const struct frame *last,
                           frame_test *test, int64_t bound, struct frame *frame)
{
    /* No frame that starts here or later passes. */
    uint64_t high = last->offset;
    struct frame probe;

    if (!test(&low, bound))
        return false;
    if (test(last, bound))
        low = *last;
    while (high > low.offset + FRAMES_WORTH_WALKING * (frame_end_offset(&low) - low.offset)) {
        uint64_t middle = low.offset + (high - low.offset) / 2;

        if (first_between(volume, middle, high, &probe) && test(&probe, bound))
            low = probe;
        else
            high = middle;
    }
    for (probe = low;
         low.offset < high && volume_next(volume, &probe) && probe.offset < high && test(&probe, bound);)
        low = probe;
    *frame = low;
    return true;
}

bool volume_search(struct volume *volume, frame_test *test, int64_t bound, struct frame *frame)
{
    return volume->filled && search_between(volume, volume->first, &volume->last, test, bound, frame);
}

static bool sequence_at_most(const struct frame *frame, int64_t bound)
{
    return frame->sequence <= bound;
}

static bool time_at_most(const struct frame *frame, int64_t bound)
{
    return frame->time_ms <= bound;
}

/* Time rises within an epoch, so each is searched by itself, from the last to the first. */
bool volume_at_time(struct volume *volume, int64_t unix_ms, struct frame *frame)
{
    struct frame end = volume->last;
    bool found = false;

    for (bool more = volume->filled; more;) {
        struct frame before = end, start = volume->first, candidate;

        more =
            search_between(volume, start, &end, sequence_at_most, (int64_t)end.epoch_sequence - 1, &before) &&
            before.offset < end.offset;
        if (more) {
            start = before;
            volume_next(volume, &start);
        }
        if (search_between(volume, start, &end, time_at_most, unix_ms, &candidate) &&
            (!found || candidate.time_ms > frame->time_ms)) {
            *frame = candidate;
            found = true;
        }
        end = before;
    }
    return found;
}

bool volume_key_of(struct volume *volume, struct frame *frame)
{
    struct frame key;

    if (!volume->filled || frame->offset < volume->first.offset ||
        !search_between(volume, volume->first, frame, sequence_at_most, frame->key_sequence, &key) ||
        key.sequence != frame->key_sequence || !frame_is_key(&key))
        return false;
    *frame = key;
    return true;
}
