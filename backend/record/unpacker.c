#include "record/unpacker.h"

#include "record/codec.h"

#include <stdlib.h>
#include <zstd.h>

struct unpacker {
    struct frame_index *frames;
    ZSTD_DCtx *zstd;
    struct sample_tables sample;
    /* The frame that the sample holds, if it is whole. */
    struct place held;
    bool whole;
    /* Since the key frame. */
    struct codec_budget budget;
    size_t stored_bytes;
    bool refused_size, only_summary;
    /* Enough for the last summary. */
    size_t summary_bytes;
};

struct unpacker *unpacker_new(struct frame_index *frames)
{
    struct unpacker *unpacker = mem_new(1, sizeof(*unpacker));

    unpacker->frames = frames;
    unpacker->zstd = ZSTD_createDCtx();
    if (!unpacker->zstd)
        abort();
    return unpacker;
}

struct unpacker *unpacker_of_summaries(struct frame_index *frames)
{
    struct unpacker *unpacker = unpacker_new(frames);
    unpacker->only_summary = true;
    return unpacker;
}

void unpacker_free(struct unpacker *unpacker)
{
    if (!unpacker)
        return;
    ZSTD_freeDCtx(unpacker->zstd);
    sample_tables_free(&unpacker->sample);
    free(unpacker);
}

static size_t justified_memory(size_t stored_bytes)
{
    size_t memory = MEMORY_ALLOWANCE + MEMORY_PER_STORED_BYTE * stored_bytes;

    return memory < MEMORY_LIMIT ? memory : MEMORY_LIMIT;
}

/* Reads as much of the payload as is wanted, and returns its length, or 0. */
static size_t read_stored(struct unpacker *unpacker, const struct place *place, struct buf *stored)
{
    enum {
        LEAST_READ = 4096
    };
    struct segment *segment = frame_index_segment(unpacker->frames, place->segment);
    size_t all = place->frame.stored_size;

    for (size_t wanted = unpacker->only_summary ? unpacker->summary_bytes + LEAST_READ : all;
         stored->length < all; wanted *= 2) {
        size_t more = (wanted < all ? wanted : all) - stored->length;
        if (segment_read(segment, place->frame.offset + FRAME_HEADER_SIZE + stored->length,
                         buf_reserve(stored, more), more) != more)
            return 0;
        buf_extend(stored, more);

        size_t first =
            unpacker->only_summary ? ZSTD_findFrameCompressedSize(stored->data, stored->length) : all;
        if (!ZSTD_isError(first))
            return unpacker->summary_bytes = first;
    }
    return 0;
}

/* The payload, for the caller to free, or NULL if it fails its checks. */
static char *read_payload(struct unpacker *unpacker, const struct place *place, size_t *size)
{
    const struct frame *frame = &place->frame;
    struct buf stored = {0};
    char *raw = NULL;

    if (frame->raw_size > justified_memory(frame->stored_size)) {
        unpacker->refused_size = true;
        return NULL;
    }

    size_t length = read_stored(unpacker, place, &stored);
    unsigned long long first_size = ZSTD_getFrameContentSize(buf_text(&stored), length);
    *size = unpacker->only_summary ? (size_t)first_size : frame->raw_size;
    if (length && first_size <= frame->raw_size) {
        raw = mem_resize(NULL, *size, 1);
        if (ZSTD_decompressDCtx(unpacker->zstd, raw, *size, stored.data, length) != *size)
            mem_replace(&raw, NULL);
    }
    buf_free(&stored);
    return raw;
}

bool unpacker_is_intact(struct unpacker *unpacker, const struct place *place)
{
    char *raw = read_payload(unpacker, place, &(size_t){0});
    bool intact = raw != NULL;

    free(raw);
    return intact;
}

static bool apply(struct unpacker *unpacker, const struct place *place)
{
    size_t size = 0;
    char *raw = read_payload(unpacker, place, &size);
    bool key = frame_is_key(&place->frame);

    unpacker->held = *place;
    unpacker->stored_bytes = (key ? 0 : unpacker->stored_bytes) + place->frame.stored_size;
    unpacker->budget = (struct codec_budget){justified_memory(unpacker->stored_bytes),
                                             .text_bytes = key ? 0 : unpacker->budget.text_bytes};
    unpacker->whole =
        raw && codec_decode(&unpacker->sample, key,
                            unpacker->only_summary || (!key && place->frame.marks & MARK_THINNED), raw, size,
                            &unpacker->budget);
    unpacker->refused_size |= unpacker->budget.exceeded;
    free(raw);
    return unpacker->whole;
}

static bool can_go_on_to(const struct unpacker *unpacker, const struct place *place)
{
    const struct place *held = &unpacker->held;

    return unpacker->whole && held->segment == place->segment && held->frame.offset <= place->frame.offset &&
           held->frame.key_sequence == place->frame.key_sequence;
}

/* On failure, moves the place back to the first frame on the way that could not be used. */
static bool load(struct unpacker *unpacker, struct place *place)
{
    struct segment *segment = frame_index_segment(unpacker->frames, place->segment);
    struct place at = unpacker->held;
    bool good = can_go_on_to(unpacker, place);

    if (!good) {
        at = *place;
        good = segment_key_of(segment, &at.frame) && apply(unpacker, &at);
    }
    while (good && at.frame.offset < place->frame.offset) {
        uint32_t expected = at.frame.sequence + 1;

        if (!segment_next(segment, &at.frame) || at.frame.offset > place->frame.offset)
            return false;
        good = at.frame.sequence == expected && at.frame.key_sequence == place->frame.key_sequence &&
               apply(unpacker, &at);
    }
    *place = at;
    return good;
}

const struct sample_tables *unpacker_load(struct unpacker *unpacker, struct place *place, int direction)
{
    for (struct place at = *place;;) {
        struct place reached = at;

        if (load(unpacker, &reached)) {
            *place = at;
            return &unpacker->sample;
        }
        if (direction < 0)
            at = reached;
        /* Forwards, nothing can be used before the next key frame. */
        do {
            if (!frame_index_step(unpacker->frames, &at, direction))
                return NULL;
        } while (direction > 0 && !frame_is_key(&at.frame));
    }
}

const char *unpacker_complaint(const struct unpacker *unpacker)
{
    return unpacker->refused_size ? "asks for more memory than its size justifies, or than the limit of 1 GiB"
                                  : "is damaged";
}
