/* Messages on a byte stream: a 32-bit little-endian payload length, a type byte, then the payload. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Write the payload to `out` between the two calls, and pass frame_end what frame_begin returned. */
size_t frame_begin(struct buf *out, uint8_t type);
void frame_end(struct buf *out, size_t start);

/* Returns false, with the error set, to reject the message. The payload is valid during the call only. */
typedef bool frame_handler(void *context, uint8_t type, struct cursor *payload, struct error *error);

/* Adds bytes to `pending` and handles each whole message. After a failure the stream cannot be trusted. */
bool frame_feed(struct buf *pending, const void *bytes, size_t length, size_t payload_limit,
                frame_handler *handle, void *context, struct error *error);
