#include "sources/fabric/client.h"

#include "base/child.h"
#include "base/text.h"
#include "model/phrase.h"

#include <stdlib.h>

enum {
    /* Silence is counted in beats, not by the clock, so that a suspended console does not blame the helper.
     */
    BEAT_MS = 250,
    GREETING_LIMIT = 64,
    GRACE_SECONDS = 1,
};

struct client {
    struct client_options options;
    struct child *child;
    uv_timer_t timer;
    struct buf pending;
    /* What the helper gave as its reason to exit. */
    struct buf problem, fix;
    unsigned silent_beats;
    bool greeted, discovering, expected, offers_tables;
};

static void on_closed(uv_handle_t *timer)
{
    struct client *client = timer->data;

    buf_free(&client->pending);
    buf_free(&client->problem);
    buf_free(&client->fix);
    free(client);
}

void client_stop(struct client *client)
{
    if (client->child)
        child_stop(client->child, GRACE_SECONDS);
    uv_close((uv_handle_t *)&client->timer, on_closed);
}

static PRINTF_LIKE(3, 4) void end(struct client *client, const char *fix, const char *format, ...)
{
    char *problem = mem_format_arguments(format);
    client_stop(client);
    if (client->problem.length)
        client->options.on_end(client->options.context, buf_text(&client->problem), buf_text(&client->fix));
    else
        client->options.on_end(client->options.context, problem, fix);
    free(problem);
}

static void take_text(struct cursor *payload, struct buf *out)
{
    size_t length = cursor_varint(payload);
    const char *text = length <= sizeof(struct error) ? cursor_bytes(payload, length) : NULL;

    buf_truncate(out, 0);
    if (text)
        text_add_clean(out, text, length);
}

static bool on_frame(void *context, uint8_t type, struct cursor *payload, struct error *error)
{
    struct client *client = context;

    client->silent_beats = 0;
    client->discovering = type == FABRIC_DISCOVERING;
    if (!client->greeted) {
        client->greeted = true;
        bool good =
            type == FABRIC_HELLO ? protocol_read_hello(payload, error) : error_set(error, "no greeting");
        client->offers_tables = payload->left && cursor_u8(payload) & OFFERS_TABLES;
        return good;
    }
    if (type == FABRIC_FAILURE) {
        take_text(payload, &client->problem);
        take_text(payload, &client->fix);
        return true;
    }
    return type == FABRIC_ALIVE || type == FABRIC_DISCOVERING ||
           client->options.on_message(client->options.context, type, payload, error);
}

static void on_output(void *context, const char *bytes, size_t length)
{
    struct client *client = context;
    struct error error;

    /* Until the greeting is in, text from a login script must not pass for the length of a long message. */
    while (length) {
        size_t part = client->greeted ? length : 1;

        if (!frame_feed(&client->pending, bytes, part,
                        client->greeted ? FABRIC_MESSAGE_LIMIT : GREETING_LIMIT, on_frame, client, &error)) {
            end(client,
                "Install fabtop and fabtop-fabric from the same release, and see that --fabric-via prints "
                "nothing.",
                "the helper cannot be understood: %s", error.text);
            return;
        }
        bytes += part;
        length -= part;
    }
}

static void on_child_exit(void *context, const struct child_exit *exit)
{
    struct client *client = context;
    const char *cause = exit->failure ? exit->failure : "it exited";

    client->child = NULL;
    if (client->greeted)
        end(client, "It is started again. If that keeps happening, check the HCA with ibstat and dmesg.",
            "the helper has ended (" P_PRIVATE ")", cause);
    else
        end(client, "Check --fabric-via, which must ask for no password, and the path in --fabric-helper.",
            "the helper did not start (" P_PRIVATE ")", cause);
}

static void on_beat(uv_timer_t *timer)
{
    struct client *client = timer->data;
    unsigned seconds =
        client->options.settings->watchdog_seconds * (client->discovering ? DISCOVERY_PATIENCE : 1);

    client->silent_beats = client->expected ? client->silent_beats + 1 : 0;
    if (client->silent_beats > seconds * (1000 / BEAT_MS))
        end(client,
            "It is started again. If that keeps happening, check --fabric-via, and the HCA with ibstat.",
            "the helper hung for %u seconds", seconds);
}

struct client *client_start(uv_loop_t *loop, const struct client_options *options)
{
    struct client *client = mem_new(1, sizeof *client);
    struct buf frames = {0};

    client->options = *options;
    client->child = child_start(loop, &(struct child_options){.argv = options->argv,
                                                              .writable = true,
                                                              .on_output = on_output,
                                                              .on_exit = on_child_exit,
                                                              .context = client});
    uv_timer_init(loop, &client->timer);
    client->timer.data = client;
    uv_timer_start(&client->timer, on_beat, BEAT_MS, BEAT_MS);

    protocol_add_hello(&frames);
    protocol_add_settings(&frames, options->settings);
    client_send(client, &frames);
    buf_free(&frames);
    return client;
}

void client_send(struct client *client, const struct buf *frames)
{
    child_write(client->child, frames->data, frames->length);
}

void client_expect(struct client *client, bool expected)
{
    client->expected = expected;
}

bool client_offers_tables(const struct client *client)
{
    return client->offers_tables;
}
