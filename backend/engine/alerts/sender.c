#include "engine/alerts/sender.h"

#include "base/text.h"
#include "base/units.h"
#include "engine/session.h"
#include "export/json.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    FIRST_RETRY_MS = 2000,
    /* To about four minutes. */
    MOST_DOUBLINGS = 7,
    /* Further messages join the last. */
    QUEUE_LIMIT = 100,
    ERRORS_LIMIT = 1 << 20,
};

void alert_sender_add(struct alert_sender *sender, json_t *message, int64_t unix_ms, const char *cluster)
{
    sender->queue = sender->queue ? sender->queue : json_array();
    json_t *last = json_array_get(sender->queue, QUEUE_LIMIT - 1);

    json_object_set_new(message, "time", json_string(units_time(unix_ms).text));
    json_object_set_new(message, "cluster", json_string(cluster));
    if (last) {
        json_array_extend(json_object_get(last, "opened"), json_object_get(message, "opened"));
        json_array_extend(json_object_get(last, "closed"), json_object_get(message, "closed"));
    } else {
        json_array_append(sender->queue, message);
    }
    json_decref(message);
}

static void on_ended(void *context, const struct child_exit *exit)
{
    struct alert_sender *sender = context;

    sender->running = false;
    mem_replace(&sender->failure, exit->failure);
    if (exit->failure)
        sender->due_ms = uv_now(sender->loop) +
                         ((uint64_t)FIRST_RETRY_MS
                          << (sender->failures < MOST_DOUBLINGS ? sender->failures : MOST_DOUBLINGS));
    else
        json_array_remove(sender->queue, 0);
    sender->failures = exit->failure ? sender->failures + 1 : 0;
    if (sender->on_tried)
        sender->on_tried(sender->context);
}

static void ignore_output(void *context UNUSED, const char *bytes UNUSED, size_t length UNUSED)
{
}

void alert_sender_try(struct alert_sender *sender)
{
    const json_t *message = json_array_get(sender->queue, 0);
    struct vec argv = {0};
    struct buf input = {0};
    struct error checked;
    struct child_options options = {&argv,
                                    .errors_limit_bytes = ERRORS_LIMIT,
                                    .writable = true,
                                    .on_output = ignore_output,
                                    .on_exit = on_ended,
                                    .context = sender};

    if (!message || sender->running || uv_now(sender->loop) < sender->due_ms)
        return;
    text_split_words(config_section_get(sender->section, "command"), &argv, &checked);
    units_parse_duration(config_section_get(sender->section, "timeout"), &options.timeout_seconds, &checked);
    (text_equal(config_section_get(sender->section, "format"), "text") ? alert_write_text : json_add)(message,
                                                                                                      &input);
    struct child *child = child_start(sender->loop, &options);
    child_write(child, input.data, input.length);
    child_end_input(child);
    sender->running = true;
    vec_free_all(&argv);
    buf_free(&input);
}

void alert_sender_free(struct alert_sender *sender)
{
    json_decref(sender->queue);
    free(sender->failure);
}

bool session_test_alert(uv_loop_t *loop, const struct config_section *alert, struct error *error)
{
    struct alert_sender sender = {loop, .section = alert};
    char host[256] = "";

    gethostname(host, sizeof(host) - 1);
    alert_sender_add(&sender,
                     json_pack("{s[{ss ss ss sn s[] sn ss ss ss ss s[]}] s[] sb}", "opened", "rule", "test",
                               "change", "opened", "severity", config_section_get(alert, "severity"), "node",
                               "nodes", "port", "where", "fabtop doctor", "message",
                               "this is a test; nothing is wrong", "next_step", "None. Alerts reach you.",
                               "since", units_time(wall_clock_ms()).text, "job_ids", "closed", "test", true),
                     wall_clock_ms(), host);
    alert_sender_try(&sender);
    uv_run(loop, UV_RUN_DEFAULT);
    bool taken = !sender.failure || error_set(error, "%s", sender.failure);
    alert_sender_free(&sender);
    return taken;
}
