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
    bool refused_size;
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

/* The payload, for the caller to free, or NULL if it fails its checks. */
static char *read_payload(struct unpacker *unpacker, const struct place *place)
{
    const struct frame *frame = &place->frame;

    if (frame->raw_size > justified_memory(frame->stored_size)) {
        unpacker->refused_size = true;
        return NULL;
    }
    char *stored = mem_resize(NULL, frame->stored_size, 1), *raw = NULL;
    struct segment *segment = frame_index_segment(unpacker->frames, place->segment);
    bool good = segment_read(segment, frame->offset + FRAME_HEADER_SIZE, stored, frame->stored_size) ==
                    frame->stored_size &&
                ZSTD_getFrameContentSize(stored, frame->stored_size) == frame->raw_size;

    if (good) {
        raw = mem_resize(NULL, frame->raw_size, 1);
        good = ZSTD_decompressDCtx(unpacker->zstd, raw, frame->raw_size, stored, frame->stored_size) ==
               frame->raw_size;
    }
    free(stored);
    if (good)
        return raw;
    free(raw);
    return NULL;
}

bool unpacker_is_intact(struct unpacker *unpacker, const struct place *place)
{
    char *raw = read_payload(unpacker, place);
    bool intact = raw != NULL;

    free(raw);
    return intact;
}

static bool apply(struct unpacker *unpacker, const struct place *place)
{
    char *raw = read_payload(unpacker, place);
    bool key = frame_is_key(&place->frame);

    unpacker->held = *place;
    unpacker->stored_bytes = (key ? 0 : unpacker->stored_bytes) + place->frame.stored_size;
    unpacker->budget = (struct codec_budget){justified_memory(unpacker->stored_bytes),
                                             .text_bytes = key ? 0 : unpacker->budget.text_bytes};
    unpacker->whole =
        raw && codec_decode(&unpacker->sample, key, raw, place->frame.raw_size, &unpacker->budget);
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
