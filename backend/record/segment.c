#include "record/segment.h"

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

static bool wake(struct segment *segment)
{
    struct stat status;
    uint64_t known = segment->inode;

    if (segment->fd >= 0 || segment->ring)
        return true;
    segment->fd = open(segment->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (segment->fd >= 0 && fstat(segment->fd, &status) == 0)
        segment->inode = status.st_ino;
    if (known && known != segment->inode)
        segment_refresh(segment);
    return segment->fd >= 0;
}

void segment_rest(struct segment *segment)
{
    if (segment->fd >= 0)
        close(segment->fd);
    segment->fd = -1;
}

size_t segment_read(struct segment *segment, uint64_t offset, void *out, size_t length)
{
    size_t done = 0;

    if (segment->ring)
        return ring_read(segment->ring, offset, out, length);
    while (done < length && wake(segment)) {
        ssize_t got = pread(segment->fd, (char *)out + done, length - done, (off_t)(offset + done));

        if (got == 0 || (got < 0 && errno != EINTR))
            break;
        done += got > 0 ? (size_t)got : 0;
    }
    return done;
}

/* A frame counts once all of it is there. */
static bool parse_at(const struct segment *segment, const char *bytes, uint64_t offset, struct frame *frame)
{
    struct frame found = {.offset = offset};

    if (!format_read_frame_header(bytes, &found) || frame_end_offset(&found) > segment->end)
        return false;
    *frame = found;
    return true;
}

/* Finds the first or the last frame that starts in a window of at most SCAN_WINDOW bytes. */
static bool scan_window(struct segment *segment, uint64_t from, uint64_t to, bool last, struct frame *frame)
{
    char window[SCAN_WINDOW + FRAME_HEADER_SIZE];
    size_t length = segment_read(segment, from, window, (size_t)(to - from) + FRAME_HEADER_SIZE - 1);
    /* A whole header could start from `low` up to, but not at, `high`. */
    const char *low = window,
               *high = window + (length < FRAME_HEADER_SIZE ? 0 : length - FRAME_HEADER_SIZE + 1);

    for (const char *at; (at = (last ? memrchr : memchr)(low, frame_sync[0], (size_t)(high - low)));) {
        if (parse_at(segment, at, from + (size_t)(at - window), frame))
            return true;
        if (last)
            high = at;
        else
            low = at + 1;
    }
    return false;
}

static bool first_between(struct segment *segment, uint64_t from, uint64_t to, struct frame *frame)
{
    if (from < segment->begin)
        from = segment->begin;
    if (from < to && scan_window(segment, from, from + 1, false, frame))
        return true;
    for (; from < to; from += SCAN_WINDOW) {
        if (scan_window(segment, from, to - from > SCAN_WINDOW ? from + SCAN_WINDOW : to, false, frame))
            return true;
    }
    return false;
}

static bool last_before(struct segment *segment, uint64_t to, struct frame *frame)
{
    while (to > segment->begin) {
        uint64_t from = to - segment->begin > SCAN_WINDOW ? to - SCAN_WINDOW : segment->begin;

        if (scan_window(segment, from, to, true, frame))
            return true;
        to = from;
    }
    return false;
}

static bool measure(struct segment *segment)
{
    struct stat status;

    if (segment->ring) {
        segment->begin = ring_begin(segment->ring);
        segment->end = ring_end(segment->ring);
        return true;
    }
    bool readable = wake(segment) && fstat(segment->fd, &status) == 0;

    segment->end = readable && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    return readable;
}

enum file_kind segment_identify(struct segment *segment, struct error *error)
{
    char header[FILE_HEADER_SIZE];
    uint32_t version = 0;
    struct frame frame;

    if (!measure(segment)) {
        error_set(error, "%s: %s", segment->path, strerror(errno));
        return FILE_UNREADABLE;
    }
    enum file_kind kind =
        format_read_file_header(header, segment_read(segment, 0, header, sizeof(header)), &version);

    if (kind == FILE_OTHER &&
        first_between(segment, 0, segment->end < IDENTIFY_LIMIT ? segment->end : IDENTIFY_LIMIT, &frame))
        return FILE_RECORDING;
    if (kind == FILE_OTHER)
        error_set(error, "%s is not a fabtop recording", segment->path);
    if (kind == FILE_FROM_NEWER_FORMAT)
        error_set(error, "%s is a recording of format %u, newer than this fabtop's %d: upgrade fabtop",
                  segment->path, version, FORMAT_VERSION);
    return kind;
}

void segment_refresh(struct segment *segment)
{
    uint64_t old_begin = segment->begin, old_end = segment->end;

    measure(segment);
    if (!segment->filled || segment->begin != old_begin || segment->end != old_end)
        segment->filled = first_between(segment, 0, segment->end, &segment->first) &&
                          last_before(segment, segment->end, &segment->last);
}

bool segment_next(struct segment *segment, struct frame *frame)
{
    struct frame next;
    uint64_t expected = frame_end_offset(frame);

    if (expected >= segment->begin && scan_window(segment, expected, expected + 1, false, frame))
        return true;
    /* Where bytes were lost, the next frame starts sooner than this one says. */
    if (frame->offset >= segment->last.offset ||
        !first_between(segment, frame->offset + 1, segment->end, &next))
        return false;
    *frame = next;
    return true;
}

bool segment_previous(struct segment *segment, struct frame *frame)
{
    return last_before(segment, frame->offset, frame);
}

/* The last frame from `low` to `last` that passes the test. */
static bool search_between(struct segment *segment, struct frame low, const struct frame *last,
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

        if (first_between(segment, middle, high, &probe) && test(&probe, bound))
            low = probe;
        else
            high = middle;
    }
    for (probe = low;
         low.offset < high && segment_next(segment, &probe) && probe.offset < high && test(&probe, bound);)
        low = probe;
    *frame = low;
    return true;
}

bool segment_search(struct segment *segment, frame_test *test, int64_t bound, struct frame *frame)
{
    if (segment->filled && test(&segment->first, bound))
        wake(segment);
    return segment->filled && search_between(segment, segment->first, &segment->last, test, bound, frame);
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
bool segment_at_time(struct segment *segment, int64_t unix_ms, struct frame *frame)
{
    if (segment->filled && segment->first.time_ms <= unix_ms && unix_ms <= segment->last.time_ms)
        wake(segment);

    struct frame end = segment->last;
    bool found = false;

    for (bool more = segment->filled; more;) {
        struct frame before = end, start = segment->first, candidate;

        more = search_between(segment, start, &end, sequence_at_most, (int64_t)end.epoch_sequence - 1,
                              &before) &&
               before.offset < end.offset;
        if (more) {
            start = before;
            segment_next(segment, &start);
        }
        if (search_between(segment, start, &end, time_at_most, unix_ms, &candidate) &&
            (!found || candidate.time_ms > frame->time_ms)) {
            *frame = candidate;
            found = true;
        }
        end = before;
    }
    return found;
}

bool segment_key_of(struct segment *segment, struct frame *frame)
{
    struct frame key;

    if (!segment->filled || frame->offset < segment->first.offset ||
        !search_between(segment, segment->first, frame, sequence_at_most, frame->key_sequence, &key) ||
        key.sequence != frame->key_sequence || !frame_is_key(&key))
        return false;
    *frame = key;
    return true;
}
