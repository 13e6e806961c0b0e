#include "base/buf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

void buf_truncate(struct buf *buf, size_t length)
{
    if (length >= buf->length)
        return;
    buf->length = length;
    buf->data[length] = '\0';
}

void buf_consume(struct buf *buf, size_t length)
{
    if (length >= buf->length) {
        buf_truncate(buf, 0);
    } else if (length) {
        buf->length -= length;
        memmove(buf->data, buf->data + length, buf->length + 1);
    }
}

char *buf_reserve(struct buf *buf, size_t length)
{
    size_t needed = buf->length + length + 1;

    if (!buf->data || needed > buf->capacity) {
        buf->capacity = needed > 2 * buf->capacity ? needed + 32 : 2 * buf->capacity;
        buf->data = mem_resize(buf->data, buf->capacity, 1);
        buf->data[buf->length] = '\0';
    }
    return buf->data + buf->length;
}

void buf_extend(struct buf *buf, size_t length)
{
    buf->length += length;
    buf->data[buf->length] = '\0';
}

void buf_add(struct buf *buf, const void *bytes, size_t length)
{
    char *end = buf_reserve(buf, length);

    if (length)
        memcpy(end, bytes, length);
    buf_extend(buf, length);
}

void buf_puts(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    char small[256];
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(small, sizeof(small), format, arguments);
    va_end(arguments);
    if (length >= 0 && (size_t)length < sizeof(small)) {
        buf_add(buf, small, (size_t)length);
        return;
    }
    va_start(arguments, format);
    char *large = mem_vprintf(format, arguments);
    va_end(arguments);
    buf_puts(buf, large);
    free(large);
}

void buf_separate(struct buf *buf, const char *separator)
{
    if (buf->length)
        buf_puts(buf, separator);
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    buf_reserve(buf, 0);
    char *text = buf->data;

    *buf = (struct buf){0};
    return text;
}

static void add_little_endian(struct buf *buf, uint64_t value, size_t size)
{
    char *end = buf_reserve(buf, size);

    for (size_t i = 0; i < size; i++)
        end[i] = (char)(value >> (8 * i));
    buf_extend(buf, size);
}

void buf_add_u8(struct buf *buf, uint8_t value)
{
    add_little_endian(buf, value, 1);
}

void buf_add_u32(struct buf *buf, uint32_t value)
{
    add_little_endian(buf, value, 4);
}

void buf_add_u64(struct buf *buf, uint64_t value)
{
    add_little_endian(buf, value, 8);
}

void buf_add_varint(struct buf *buf, uint64_t value)
{
    char *end = buf_reserve(buf, 10);
    size_t length = 0;

    for (; value >= 0x80; value >>= 7)
        end[length++] = (char)(value | 0x80);
    end[length++] = (char)value;
    buf_extend(buf, length);
}

void buf_add_zigzag(struct buf *buf, int64_t value)
{
    uint64_t doubled = (uint64_t)value << 1;

    buf_add_varint(buf, value < 0 ? ~doubled : doubled);
}

void buf_add_string(struct buf *buf, const char *text)
{
    size_t length = strlen(text);

    buf_add_varint(buf, length);
    buf_add(buf, text, length);
}

struct cursor cursor_over(const void *bytes, size_t length)
{
    return (struct cursor){.at = bytes ? bytes : "", .left = length};
}

const void *cursor_bytes(struct cursor *cursor, size_t length)
{
    const uint8_t *bytes = cursor->at;

    if (cursor->failed || length > cursor->left) {
        cursor->failed = true;
        cursor->left = 0;
        return NULL;
    }
    cursor->at += length;
    cursor->left -= length;
    return bytes;
}

static uint64_t read_little_endian(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = cursor_bytes(cursor, size);
    uint64_t value = 0;

    for (size_t i = 0; bytes && i < size; i++)
        value |= (uint64_t)bytes[i] << (8 * i);
    return value;
}

uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)read_little_endian(cursor, 1);
}

uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)read_little_endian(cursor, 4);
}

uint64_t cursor_u64(struct cursor *cursor)
{
    return read_little_endian(cursor, 8);
}

uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;

    for (size_t i = 0; !cursor->failed && i < 10 && i < cursor->left; i++) {
        uint8_t byte = cursor->at[i];

        value |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            cursor->at += i + 1;
            cursor->left -= i + 1;
            return value;
        }
    }
    cursor->failed = true;
    cursor->left = 0;
    return 0;
}

int64_t cursor_zigzag(struct cursor *cursor)
{
    uint64_t value = cursor_varint(cursor);

    return (int64_t)(value & 1 ? ~(value >> 1) : value >> 1);
}

char *cursor_string(struct cursor *cursor, char *out, size_t size)
{
    uint64_t length = cursor_varint(cursor);
    const void *bytes = cursor_bytes(cursor, length < size ? (size_t)length : SIZE_MAX);

    if (bytes)
        memcpy(out, bytes, (size_t)length);
    out[bytes ? length : 0] = '\0';
    return out;
}
