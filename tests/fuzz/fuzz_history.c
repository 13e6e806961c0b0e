/* Whatever decodes must survive a merge with itself, and decode again once encoded. */
#include "support/fuzz.h"

#include "history/history.h"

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

    struct history *later = history_copy(history);

    vec_each (struct ledger *, ledger, &later->ledgers) {
        ledger->writer = 0;
        ledger->read_ms /= 2;
        ledger_count_downs(ledger, ledger->read_ms, 3600);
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
