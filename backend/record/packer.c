#include "record/packer.h"

#include "record/codec.h"

#include <stdlib.h>
#include <zstd.h>

enum {
    COMPRESSION_LEVEL = 3
};

struct packer {
    ZSTD_CCtx *zstd;
    struct sample_tables shown, previous;
    struct frame last;
    /* Whether `previous` is what a reader holds after the last frame. */
    bool in_step;
    uint64_t last_event_id;
};

struct packer *packer_new(void)
{
    struct packer *packer = mem_new(1, sizeof(*packer));

    packer->zstd = ZSTD_createCCtx();
    if (!packer->zstd)
        abort();
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(packer->zstd, ZSTD_c_checksumFlag, 1);
    return packer;
}

void packer_free(struct packer *packer)
{
    if (!packer)
        return;
    ZSTD_freeCCtx(packer->zstd);
    sample_tables_free(&packer->shown);
    sample_tables_free(&packer->previous);
    free(packer);
}

static void number_frame(const struct frame *last, bool key, struct frame *frame)
{
    frame->sequence = last->sequence + 1;
    frame->key_sequence = key ? frame->sequence : last->key_sequence;
    frame->epoch_sequence = frame->time_ms <= last->time_ms ? frame->sequence : last->epoch_sequence;
    for (unsigned i = 0; i < TALLY_COUNT; i++)
        frame->tallies[i] = last->tallies[i] + (frame->marks >> i & 1);
}

/* The summary and the rest are a zstd frame each. */
static bool compress_frame(struct packer *packer, const struct buf *raw, size_t summary, struct frame *frame,
                           struct buf *out)
{
    size_t rest = raw->length - summary, bound = ZSTD_compressBound(summary) + ZSTD_compressBound(rest);

    if (bound > FRAME_BYTES_LIMIT)
        return false;

    char *stored = mem_resize(NULL, bound, 1);
    size_t first = ZSTD_compress2(packer->zstd, stored, bound, raw->data, summary);
    size_t second = ZSTD_isError(first) || !rest ? 0
                                                 : ZSTD_compress2(packer->zstd, stored + first, bound - first,
                                                                  raw->data + summary, rest);
    bool good = !ZSTD_isError(first) && !ZSTD_isError(second);

    if (good) {
        frame->raw_size = (uint32_t)raw->length;
        frame->stored_size = (uint32_t)(first + second);
        format_write_frame_header(frame, out);
        buf_add(out, stored, first + second);
    }
    free(stored);
    return good;
}

bool packer_add_numbered(struct packer *packer, const struct sample_tables *sample, struct frame *frame,
                         struct buf *out)
{
    struct buf raw = {0};
    size_t summary = codec_encode(&packer->previous, sample, frame_is_key(frame), &raw);
    bool good = compress_frame(packer, &raw, summary, frame, out);

    buf_free(&raw);
    return good;
}

bool packer_add(struct packer *packer, const struct sample_tables *sample, bool key, struct frame *frame,
                struct buf *out, struct error *error)
{
    /* A sample that could not be packed leaves a gap in the numbers, for readers to see. */
    packer->last.sequence += packer->last.sequence && !packer->in_step;
    key = key || !packer->in_step ||
          packer->last.sequence + 1 - packer->last.key_sequence >= SAMPLES_PER_KEY_FRAME;
    packer->in_step = false;
    if (!codec_fits(sample))
        return error_set(error, "a sample is past the limit of %d rows or %d values", ROWS_LIMIT,
                         CELLS_IN_SAMPLE_LIMIT);
    number_frame(&packer->last, key, frame);
    packer->in_step = packer_add_numbered(packer, sample, frame, out);
    if (!packer->in_step)
        return error_set(error, "a sample is past the limit of %d MiB", FRAME_BYTES_LIMIT >> 20);
    packer->last = *frame;
    return true;
}

static uint8_t mark_new_events(struct packer *packer, const struct model *model)
{
    unsigned marks = 0;

    model_each (event, model, KIND_EVENT) {
        int64_t type = row_int(event, EVENT_TYPE), severity = row_int(event, EVENT_SEVERITY);

        if (row_uint(event, EVENT_ID) <= packer->last_event_id)
            continue;
        packer->last_event_id = row_uint(event, EVENT_ID);
        marks |= 1U << TALLY_EVENT;
        if (type == EVENT_ACTION || type == EVENT_PROBE)
            marks |= 1U << TALLY_ACTION;
        if ((type == EVENT_OPENED || type == EVENT_CHANGED) && severity >= SEVERITY_WATCH &&
            severity <= SEVERITY_CRITICAL)
            marks |= 1U << (TALLY_WATCH + severity - SEVERITY_WATCH);
    }
    return (uint8_t)marks;
}

const struct sample_tables *packer_show_model(struct packer *packer, const struct model *model,
                                              struct frame *frame)
{
    *frame = (struct frame){.marks = mark_new_events(packer, model),
                            .time_ms = model_time_ms(model),
                            .position_ms = row_int(model_cluster(model), CLUSTER_ELAPSED_MS)};
    sample_tables_from_model(&packer->shown, model);
    return &packer->shown;
}

bool packer_add_model(struct packer *packer, const struct model *model, bool key, struct frame *frame,
                      struct buf *out, struct error *error)
{
    return packer_add(packer, packer_show_model(packer, model, frame), key, frame, out, error);
}
