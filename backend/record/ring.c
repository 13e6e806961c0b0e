#include "record/ring.h"

#include "base/vec.h"

#include <stdlib.h>
#include <string.h>

/* A key frame and the frames that build on it: they can only be dropped together. */
struct stretch {
    uint64_t offset;
    int64_t position_ms;
    char *bytes;
    size_t length;
    /* The rings that have it. Only the loop's thread counts them. */
    size_t holders;
};

struct ring {
    struct vec stretches;
    int64_t span_ms;
    size_t size_limit;
    uint64_t end;
};

struct ring *ring_new(int64_t span_ms, size_t size_limit)
{
    struct ring *ring = mem_new(1, sizeof(*ring));

    ring->span_ms = span_ms;
    ring->size_limit = size_limit;
    return ring;
}

/* Only the newest stretch still changes, so the others are shared. */
struct ring *ring_copy(const struct ring *ring)
{
    struct ring *copy = ring_new(ring->span_ms, ring->size_limit);

    vec_each (struct stretch *, stretch, &ring->stretches) {
        if (stretch_at + 1 == ring->stretches.count) {
            const char *bytes = stretch->bytes;
            stretch = memcpy(mem_new(1, sizeof(*stretch)), stretch, sizeof(*stretch));
            stretch->bytes = memcpy(mem_resize(NULL, stretch->length, 1), bytes, stretch->length);
            stretch->holders = 0;
        }
        stretch->holders++;
        vec_push(&copy->stretches, stretch);
    }
    copy->end = ring->end;
    return copy;
}

static void drop_oldest(struct ring *ring)
{
    struct stretch *oldest = vec_remove_at(&ring->stretches, 0);

    if (--oldest->holders)
        return;
    free(oldest->bytes);
    free(oldest);
}

void ring_free(struct ring *ring)
{
    if (!ring)
        return;
    while (ring->stretches.count)
        drop_oldest(ring);
    vec_free(&ring->stretches);
    free(ring);
}

void ring_add(struct ring *ring, const struct frame *frame, const struct buf *bytes)
{
    if (frame_is_key(frame)) {
        struct stretch *fresh = mem_new(1, sizeof(*fresh));

        *fresh = (struct stretch){.offset = ring->end, .position_ms = frame->position_ms, .holders = 1};
        vec_push(&ring->stretches, fresh);
    }
    struct stretch *newest = ring->stretches.items[ring->stretches.count - 1];

    newest->bytes = mem_resize(newest->bytes, newest->length + bytes->length, 1);
    memcpy(newest->bytes + newest->length, bytes->data, bytes->length);
    newest->length += bytes->length;
    ring->end += bytes->length;
    while (ring->stretches.count > 1) {
        const struct stretch *second = ring->stretches.items[1];

        if (frame->position_ms - second->position_ms < ring->span_ms &&
            ring->end - ring_begin(ring) <= ring->size_limit)
            break;
        drop_oldest(ring);
    }
}

uint64_t ring_begin(const struct ring *ring)
{
    return ring->stretches.count ? ((const struct stretch *)ring->stretches.items[0])->offset : 0;
}

uint64_t ring_end(const struct ring *ring)
{
    return ring->end;
}

uint64_t ring_last_key(const struct ring *ring)
{
    size_t count = ring->stretches.count;

    return count ? ((const struct stretch *)ring->stretches.items[count - 1])->offset : 0;
}

size_t ring_read(const struct ring *ring, uint64_t offset, void *out, size_t length)
{
    size_t done = 0;

    vec_each (const struct stretch *, stretch, &ring->stretches) {
        uint64_t at = offset + done;

        if (done == length)
            break;
        if (at < stretch->offset || at >= stretch->offset + stretch->length)
            continue;
        size_t skipped = (size_t)(at - stretch->offset), left = stretch->length - skipped;
        size_t part = left < length - done ? left : length - done;

        memcpy((char *)out + done, stretch->bytes + skipped, part);
        done += part;
    }
    return done;
}
