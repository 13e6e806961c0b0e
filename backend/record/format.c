#include "record/format.h"

#include <string.h>

static const char file_magic[8] = "\211FTR\r\n\032\n";
const char frame_sync[FRAME_SYNC_SIZE] = "\367FRM";

/* CRC-32 as in zlib. It covers headers only; zstd checks the payloads. */
static uint32_t checksum(const void *bytes, size_t length)
{
    uint32_t crc = UINT32_MAX;

    for (size_t i = 0; i < length; i++) {
        crc ^= ((const uint8_t *)bytes)[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320U : 0);
    }
    return ~crc;
}

static void seal(struct buf *out, size_t header_size)
{
    buf_add_u32(out, checksum(out->data + out->length - (header_size - 4), header_size - 4));
}

static bool is_sealed(const void *bytes, size_t header_size)
{
    struct cursor stored = cursor_over((const char *)bytes + header_size - 4, 4);

    return cursor_u32(&stored) == checksum(bytes, header_size - 4);
}

void format_write_file_header(struct buf *out)
{
    buf_add(out, file_magic, sizeof(file_magic));
    buf_add_u32(out, FORMAT_VERSION);
    seal(out, FILE_HEADER_SIZE);
}

enum file_kind format_read_file_header(const void *bytes, size_t length, uint32_t *version)
{
    struct cursor in = cursor_over(bytes, length);

    if (length < FILE_HEADER_SIZE || memcmp(bytes, file_magic, sizeof(file_magic)) != 0)
        return FILE_OTHER;
    cursor_bytes(&in, sizeof(file_magic));
    *version = cursor_u32(&in);
    return *version > FORMAT_VERSION && is_sealed(bytes, FILE_HEADER_SIZE) ? FILE_FROM_NEWER_FORMAT
                                                                           : FILE_RECORDING;
}

void format_write_frame_header(const struct frame *frame, struct buf *out)
{
    buf_add(out, frame_sync, sizeof(frame_sync));
    buf_add(out, (uint8_t[]){FORMAT_VERSION, frame->marks, 0, 0}, 4);
    buf_add_u32(out, frame->stored_size);
    buf_add_u32(out, frame->raw_size);
    buf_add_u64(out, (uint64_t)frame->time_ms);
    buf_add_u64(out, (uint64_t)frame->position_ms);
    buf_add_u32(out, frame->sequence);
    buf_add_u32(out, frame->key_sequence);
    buf_add_u32(out, frame->epoch_sequence);
    for (size_t i = 0; i < TALLY_COUNT; i++)
        buf_add_u32(out, frame->tallies[i]);
    seal(out, FRAME_HEADER_SIZE);
}

bool format_read_frame_header(const void *bytes, struct frame *frame)
{
    struct cursor in = cursor_over(bytes, FRAME_HEADER_SIZE);

    if (memcmp(bytes, frame_sync, sizeof(frame_sync)) != 0 || !is_sealed(bytes, FRAME_HEADER_SIZE))
        return false;
    cursor_bytes(&in, sizeof(frame_sync));
    uint8_t version = cursor_u8(&in);

    frame->marks = cursor_u8(&in);
    cursor_bytes(&in, 2);
    frame->stored_size = cursor_u32(&in);
    frame->raw_size = cursor_u32(&in);
    frame->time_ms = (int64_t)cursor_u64(&in);
    frame->position_ms = (int64_t)cursor_u64(&in);
    frame->sequence = cursor_u32(&in);
    frame->key_sequence = cursor_u32(&in);
    frame->epoch_sequence = cursor_u32(&in);
    for (size_t i = 0; i < TALLY_COUNT; i++)
        frame->tallies[i] = cursor_u32(&in);
    return version >= 1 && version <= FORMAT_VERSION && frame->stored_size <= FRAME_BYTES_LIMIT &&
           frame->raw_size <= FRAME_BYTES_LIMIT && frame->time_ms >= 0 && frame->time_ms < TIME_LIMIT_MS &&
           frame->position_ms >= 0 && frame->position_ms < TIME_LIMIT_MS &&
           frame->key_sequence <= frame->sequence && frame->epoch_sequence <= frame->sequence;
}
