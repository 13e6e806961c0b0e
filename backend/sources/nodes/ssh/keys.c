#include "sources/nodes/ssh/keys.h"

#include <openssl/evp.h>
#include <string.h>

uint32_t keys_read_u32(struct cursor *cursor)
{
    return __builtin_bswap32(cursor_u32(cursor));
}

struct cursor keys_read_string(struct cursor *cursor)
{
    uint32_t length = keys_read_u32(cursor);
    const void *bytes = cursor_bytes(cursor, length);
    return cursor->failed ? (struct cursor){.failed = true} : cursor_over(bytes, length);
}

bool keys_string_is(struct cursor string, const char *text)
{
    return !string.failed && string.left == strlen(text) && memcmp(string.at, text, string.left) == 0;
}

void keys_add_u32(struct buf *out, uint32_t value)
{
    buf_add_u32(out, __builtin_bswap32(value));
}

void keys_add_string(struct buf *out, const void *bytes, size_t length)
{
    keys_add_u32(out, (uint32_t)length);
    buf_add(out, bytes, length);
}

bool keys_decode_base64(const char *text, size_t length, struct buf *out)
{
    struct buf digits = {0};
    for (size_t i = 0; i < length; i++) {
        if (text[i] != '\n' && text[i] != '\r')
            buf_add(&digits, text + i, 1);
    }
    /* OpenSSL takes padding anywhere, and counts it as bytes. */
    size_t padding = digits.length - strcspn(buf_text(&digits), "=");
    bool valid = digits.length >= 4 && digits.length < INT32_MAX && padding <= 2 &&
                 (padding == 0 || digits.data[digits.length - 1] == '=');
    int decoded = valid ? EVP_DecodeBlock((unsigned char *)buf_reserve(out, digits.length),
                                          (const unsigned char *)digits.data, (int)digits.length)
                        : -1;
    if (decoded >= 3)
        buf_extend(out, (size_t)decoded - padding);
    buf_free(&digits);
    return decoded >= 3;
}

bool keys_blob_is(const struct buf *blob, const char *type)
{
    struct cursor cursor = cursor_over(buf_text(blob), blob->length);
    return keys_string_is(keys_read_string(&cursor), type);
}

bool keys_blob_equal(const struct buf *left, const struct buf *right)
{
    return left->length == right->length && memcmp(buf_text(left), buf_text(right), left->length) == 0;
}

size_t keys_rsa_bits(const struct buf *blob)
{
    struct cursor cursor = cursor_over(buf_text(blob), blob->length);
    keys_read_string(&cursor);
    keys_read_string(&cursor);
    struct cursor modulus = keys_read_string(&cursor);
    /* The first byte is the sign, or is only partly used. */
    return modulus.left > 0 ? (modulus.left - 1) * 8 : 0;
}

const char *keys_type_of_algorithm(const char *algorithm)
{
    static const char *const types[] = {"ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384",
                                        "ecdsa-sha2-nistp521", "ssh-rsa"};
    if (strcmp(algorithm, "rsa-sha2-256") == 0 || strcmp(algorithm, "rsa-sha2-512") == 0)
        return "ssh-rsa";
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strcmp(algorithm, types[i]) == 0)
            return types[i];
    }
    return NULL;
}
