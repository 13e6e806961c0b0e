/* The agent's end of its protocol: a line that parses reads the same once written again, and the collectors
 * take any settings. Requests and site checks are read and not run, since they would act on this machine. */
#include "support/fuzz.h"

#include "base/text.h"
#include "programs/agent/collect/collector.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static void check_rewritten(const struct message *message)
{
    struct buf line = {0};
    struct message again;

    buf_puts(&line, message->type);
    for (size_t i = 0; i < message->count; i++)
        message_add(&line, message->words[i].key, message->words[i].value);
    bool parsed = message_parse(line.data, &again);

    assert(parsed && again.count == message->count);
    for (size_t i = 0; i < message->count; i++)
        assert(strlen(message->words[i].value) > PROTOCOL_VALUE_LIMIT / 4 ||
               text_equal(again.words[i].value, message->words[i].value));
    buf_free(&line);
}

static bool obey(void *context, char *line)
{
    struct message message;

    if (!message_parse(line, &message))
        return true;
    check_rewritten(&message);
    free(protocol_expand_sysroot(message_get(&message, "sysroot"), "node01"));
    if (fuzz_decoded(collector_obey(context, &message)))
        collector_sample(context);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Only the first settings choose the files, so the input cannot. */
    char first[] = "settings node=node01 sysroot=/nonexistent";
    struct collector *collector = collector_new();
    const char *bytes = (const char *)data;
    struct buf pending = {0};

    collector_work_in_place(collector);
    obey(collector, first);
    fuzz_take_decoded();
    if (message_feed(&pending, bytes, size / 2, obey, collector) == FEED_OK)
        message_feed(&pending, bytes + size / 2, size - size / 2, obey, collector);
    buf_free(&pending);
    collector_free(collector);
    return 0;
}
