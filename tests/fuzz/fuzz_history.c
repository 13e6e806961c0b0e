/* Whatever decodes must survive a merge with itself, and decode again once encoded. */
#include "support/fuzz.h"

#include "sources/history/history.h"

#include <assert.h>

static struct history *decode(const void *data, size_t size, uint32_t version)
{
    static struct config *config;
    struct cursor in = cursor_over(data, size);

    if (!config)
        config = config_new();

    struct history *history = history_new(config);

    if (history_decode(history, &in, version))
        return history;
    history_free(history);
    return NULL;
}

/* The first byte is the version. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct history *history = size ? decode(data + 1, size - 1, data[0]) : NULL;
    struct buf bytes = {0};

    if (!history)
        return 0;
    fuzz_decoded(history->ports.count > 0);

    struct history *later = history_copy(history);

    vec_each (struct port_history *, past, &later->ports) {
        past->writer = 0;
        past->read_ms /= 2;
        port_history_count_downs(past, past->read_ms, 3600);
    }
    history_merge(history, later);
    history_free(later);
    history_encode(history, &bytes);
    later = decode(bytes.data, bytes.length, HISTORY_VERSION);
    assert(later);
    history_free(later);
    history_free(history);
    buf_free(&bytes);
    return 0;
}
