#include "programs/agent/requests/probe.h"

#include "base/text.h"
#include "programs/agent/collect/run.h"

#include <string.h>
#include <time.h>

enum {
    RUN_LIMIT_SECONDS = 60,
    CONNECT_LIMIT_SECONDS = 10,
    RETRY_NS = 200000000,
};

static void send_lines(struct request *request, struct buf *text)
{
    char *rest = text->data;
    for (char *line; rest && (line = text_next_line(&rest));)
        request_progress(request, (const char *[]){"line", line, NULL});
}

/* The server prints nothing until it ends, so a client that comes too early can only try again. */
static bool run_until_connected(const char *const *argv, bool client, struct run_result *result,
                                struct error *error)
{
    double deadline = monotonic_seconds() + CONNECT_LIMIT_SECONDS;
    while (!run_command(argv, NULL, RUN_LIMIT_SECONDS, result, error)) {
        if (!client || !strstr(buf_text(&result->errors), "Couldn't connect to") ||
            monotonic_seconds() > deadline)
            return false;
        run_result_free(result);
        nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
    }
    return true;
}

bool probe_perftest(struct request *request, struct error *error)
{
    const struct message *arguments = request->arguments;
    const char *argv[PROTOCOL_WORD_LIMIT + 1] = {NULL};
    for (size_t i = 0, count = 0; i < arguments->count; i++) {
        if (text_equal(arguments->words[i].key, "word"))
            argv[count++] = arguments->words[i].value;
    }
    if (!text_equal(argv[0], "ib_write_lat") && !text_equal(argv[0], "ib_write_bw"))
        return error_set(error, "only ib_write_lat and ib_write_bw are run");

    struct run_result result;
    bool ran = run_until_connected(argv, message_int(arguments, "client", 0), &result, error);
    if (!result.started)
        error_set(error, "%s cannot be run; it is in the package perftest", argv[0]);
    send_lines(request, &result.output);
    send_lines(request, &result.errors);
    run_result_free(&result);
    return ran;
}
