#include "programs/agent/protocol.h"

#include "base/text.h"

#include <string.h>

static int hex_digit(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    if (digit >= 'A' && digit <= 'F')
        return digit - 'A' + 10;
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

static bool decode_value(char *value)
{
    char *to = value;
    for (const char *from = value; *from; from++) {
        if (*from != '%') {
            *to++ = *from;
            continue;
        }
        int high = hex_digit(from[1]);
        int low = high < 0 ? -1 : hex_digit(from[2]);
        if (low < 0 || high + low == 0)
            return false;
        *to++ = (char)(high * 16 + low);
        from += 2;
    }
    *to = '\0';
    return true;
}

bool message_parse(char *line, struct message *message)
{
    message->type = strsep(&line, " ");
    message->count = 0;
    for (char *word; (word = strsep(&line, " "));) {
        if (!*word)
            continue;
        char *equals = strchr(word, '=');
        if (!equals || message->count == PROTOCOL_WORD_LIMIT || !decode_value(equals + 1))
            return false;
        *equals = '\0';
        message->words[message->count].key = word;
        message->words[message->count++].value = equals + 1;
    }
    return true;
}

const char *message_get(const struct message *message, const char *key)
{
    for (size_t i = 0; i < message->count; i++)
        if (strcmp(message->words[i].key, key) == 0)
            return message->words[i].value;
    return NULL;
}

int64_t message_int(const struct message *message, const char *key, int64_t fallback)
{
    const char *text = message_get(message, key);
    int64_t value;
    return text && text_to_int(text, &value) ? value : fallback;
}

double message_real(const struct message *message, const char *key, double fallback)
{
    const char *text = message_get(message, key);
    double value;
    return text && text_to_real(text, &value) ? value : fallback;
}

static bool is_plain(char byte)
{
    return (unsigned char)byte > ' ' && byte != '%' && byte != 0x7f;
}

void message_add(struct buf *out, const char *key, const char *value)
{
    buf_add(out, " ", 1);
    buf_puts(out, key);
    buf_add(out, "=", 1);
    size_t left = value ? text_cut_length(value, PROTOCOL_VALUE_LIMIT) : 0;
    while (left) {
        size_t plain = 0;
        while (plain < left && is_plain(value[plain]))
            plain++;
        buf_add(out, value, plain);
        if (plain < left)
            buf_printf(out, "%%%02X", (unsigned char)value[plain++]);
        value += plain;
        left -= plain;
    }
}

void message_add_int(struct buf *out, const char *key, int64_t value)
{
    buf_printf(out, " %s=%lld", key, (long long)value);
}

/* By hand, because the console's locale may write a decimal comma. */
void message_add_seconds(struct buf *out, const char *key, double seconds)
{
    long long milliseconds = (long long)(seconds * 1000 + 0.5);
    buf_printf(out, " %s=%lld.%03lld", key, milliseconds / 1000, milliseconds % 1000);
}

void message_add_pairs(struct buf *out, const char *const *pairs)
{
    for (; pairs && pairs[0]; pairs += 2)
        message_add(out, pairs[0], pairs[1]);
}

enum feed_result message_feed(struct buf *pending, const char *bytes, size_t length, line_handler *handle,
                              void *context)
{
    while (length) {
        const char *end = memchr(bytes, '\n', length);
        size_t part = end ? (size_t)(end - bytes) : length;
        if (pending->length + part > PROTOCOL_LINE_LIMIT || memchr(bytes, '\0', part))
            return FEED_NOT_TEXT;
        buf_add(pending, bytes, part);
        if (!end)
            break;
        bool go_on = !pending->length || handle(context, pending->data);
        buf_truncate(pending, 0);
        if (!go_on)
            return FEED_STOPPED;
        bytes += part + 1;
        length -= part + 1;
    }
    return FEED_OK;
}

char *protocol_expand_sysroot(const char *pattern, const char *node)
{
    struct buf path = {0};
    for (const char *at = pattern; at && *at; at++) {
        if (text_starts_with(at, "%h")) {
            buf_puts(&path, node);
            at++;
        } else {
            buf_add(&path, at, 1);
        }
    }
    return path.data;
}
