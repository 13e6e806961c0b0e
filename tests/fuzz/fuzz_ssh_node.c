/* What a node can say outside the agent's protocol: in the launch, on ssh's stderr, and in a probe's results.
 */
#include "support/fuzz.h"

#include "actions/probe/perftest_output.h"
#include "actions/probe/tally.h"
#include "base/text.h"
#include "model/phrase.h"
#include "sources/nodes/ssh/launch.h"
#include "sources/nodes/ssh/refusal.h"

#include <stdlib.h>
#include <string.h>

static void check_phrase(const char *phrase)
{
    struct buf clean = {0};
    phrase_add_clean(&clean, phrase);
    if (strcmp(buf_text(&clean), phrase) != 0)
        abort();
    buf_free(&clean);
}

static void read_launch(struct cursor input)
{
    struct launch launch = {0};
    struct buf reply = {0};
    struct error error;
    launch_feed(&launch, &input, &reply, &error);
    fuzz_decoded(reply.length > 0);
    buf_free(&reply);
}

static void read_errors(const char *text)
{
    struct buf detail = {0};
    struct stream_end end = {0};
    refusal_from_openssh(text, false, &end, &detail);
    fuzz_decoded(end.reach == REACH_AUTH || end.reach == REACH_HOST_KEY);
    refusal_from_exit(&detail, 1, text);
    check_phrase(buf_text(&detail));
    buf_free(&detail);
}

static void read_results(char *text)
{
    char *names[] = {"n1", "n2", "n3", "n4", "n5", "n6"};
    struct perftest_output output = {0};
    struct tally *tally = tally_new(COUNT_OF(names));
    size_t number = 0;
    for (char *line; (line = text_next_line(&text));) {
        perftest_read_line(&output, line);
        const char *path = strsep(&line, " ");
        tally_add(tally, number++ % COUNT_OF(names), path, line ? line : "", "644");
    }
    struct tally_result result = tally_compare(tally, names, SIZE_MAX);
    vec_each (const char *, difference, &result.differences)
        check_phrase(difference);
    fuzz_decoded(result.differences.count > 0 || output.has_result);
    tally_result_free(&result);
    tally_free(tally);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buf text = {0};
    buf_add(&text, data, size);
    read_launch(cursor_over(data, size));
    read_errors(text.data);
    read_results(text.data);
    buf_free(&text);
    return 0;
}
