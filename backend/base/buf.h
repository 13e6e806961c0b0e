/* A growing buffer of bytes or text, and a bounds-checked cursor to read one. Numbers are little-endian. */
#pragma once

#include "base/mem.h"

#include <stdbool.h>
#include <stdint.h>

/* Starts as {0}. Once anything is added, data[length] is a NUL. */
struct buf {
    char *data;
    size_t length, capacity;
};

void buf_free(struct buf *buf);
void buf_truncate(struct buf *buf, size_t length);
/* Drops the first bytes. */
void buf_consume(struct buf *buf, size_t length);
/* Makes room and returns where to write; buf_extend then counts what was written. */
char *buf_reserve(struct buf *buf, size_t length);
void buf_extend(struct buf *buf, size_t length);

void buf_add(struct buf *buf, const void *bytes, size_t length);
void buf_puts(struct buf *buf, const char *text);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds the separator unless the buffer is empty. */
void buf_separate(struct buf *buf, const char *separator);
/* Never NULL; valid until the buffer changes. */
const char *buf_text(const struct buf *buf);
/* Hands the text to the caller to free, and leaves the buffer empty. Never NULL. */
char *buf_take(struct buf *buf);

void buf_add_u8(struct buf *buf, uint8_t value);
void buf_add_u32(struct buf *buf, uint32_t value);
void buf_add_u64(struct buf *buf, uint64_t value);
void buf_add_varint(struct buf *buf, uint64_t value);
void buf_add_zigzag(struct buf *buf, int64_t value);
/* A varint length, then the bytes. */
void buf_add_string(struct buf *buf, const char *text);

/* Reading past the end sets `failed` and gives zeros, so one check after a run of reads is enough. */
struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

struct cursor cursor_over(const void *bytes, size_t length);
/* NULL past the end. */
const void *cursor_bytes(struct cursor *cursor, size_t length);
uint8_t cursor_u8(struct cursor *cursor);
uint32_t cursor_u32(struct cursor *cursor);
uint64_t cursor_u64(struct cursor *cursor);
uint64_t cursor_varint(struct cursor *cursor);
int64_t cursor_zigzag(struct cursor *cursor);
/* Copies a string into `out`, terminated. One that does not fit fails the cursor. Returns `out`. */
char *cursor_string(struct cursor *cursor, char *out, size_t size);
