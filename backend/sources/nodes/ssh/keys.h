/* SSH's own encoding, as far as keys need it: big-endian numbers, counted strings, and key blobs. */
#pragma once

#include "base/buf.h"

uint32_t keys_read_u32(struct cursor *cursor);
/* A cursor over the next string, which has failed if there is none. */
struct cursor keys_read_string(struct cursor *cursor);
bool keys_string_is(struct cursor string, const char *text);
void keys_add_u32(struct buf *out, uint32_t value);
void keys_add_string(struct buf *out, const void *bytes, size_t length);

/* Appends the bytes. Line ends are skipped; any other stray character fails it. */
bool keys_decode_base64(const char *text, size_t length, struct buf *out);

/* Whether the public key is of this type, such as ssh-ed25519. */
bool keys_blob_is(const struct buf *blob, const char *type);
bool keys_blob_equal(const struct buf *left, const struct buf *right);
/* Of an ssh-rsa key, rounded down to whole bytes. */
size_t keys_rsa_bits(const struct buf *blob);
/* The type of key that signs with the algorithm; NULL for a certificate or any other that libssh2 lacks. */
const char *keys_type_of_algorithm(const char *algorithm);
