#include "base/frame.h"

enum {
    HEADER_SIZE = 5
};

size_t frame_begin(struct buf *out, uint8_t type)
{
    size_t start = out->length;

    buf_add_u32(out, 0);
    buf_add_u8(out, type);
    return start;
}

void frame_end(struct buf *out, size_t start)
{
    size_t length = out->length - start - HEADER_SIZE;

    for (size_t i = 0; i < 4; i++)
        out->data[start + i] = (char)(length >> (8 * i));
}

bool frame_feed(struct buf *pending, const void *bytes, size_t length, size_t payload_limit,
                frame_handler *handle, void *context, struct error *error)
{
    size_t used = 0;

    buf_add(pending, bytes, length);
    while (pending->length - used >= HEADER_SIZE) {
        struct cursor stream = cursor_over(pending->data + used, pending->length - used);
        size_t size = cursor_u32(&stream);
        uint8_t type = cursor_u8(&stream);

        if (size > payload_limit)
            return error_set(error, "a message of %zu bytes is past the limit of %zu", size, payload_limit);
        if (size > stream.left)
            break;
        struct cursor payload = cursor_over(stream.at, size);

        if (!handle(context, type, &payload, error))
            return false;
        if (payload.failed)
            return error_set(error, "a message of type %u is malformed", type);
        used += HEADER_SIZE + size;
    }
    buf_consume(pending, used);
    return true;
}
