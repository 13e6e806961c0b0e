#include "sources/nodes/memos.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MEMO_LIMIT = 1024,
    MEMO_BYTES = 640,
};

void memos_take(struct map *memos, const struct message *message)
{
    const char *key = message_get(message, "key"), *value = message_get(message, "value");
    if (!key || !value || strlen(key) + strlen(value) > MEMO_BYTES)
        return;
    if (text_equal(map_get(memos, key), value))
        return;
    if (text_equal(key, PROTOCOL_BOOT_MEMO))
        map_free(memos, free);
    free(map_remove(memos, key));
    if (*value && memos->count < MEMO_LIMIT)
        map_put(memos, key, mem_strdup(value));
}

void memos_add_lines(const struct map *memos, struct buf *out)
{
    map_each (entry, memos) {
        buf_puts(out, "memo");
        message_add_pairs(out, (const char *[]){"key", entry->key, "value", entry->value, NULL});
        buf_puts(out, "\n");
    }
}
