/* One client's connection: letting it in, reading it, feeding it, and hanging up. */
#include "engine/server/client.h"

#include "base/disk_work.h"
#include "base/frame.h"
#include "base/units.h"
#include "model/update.h"
#include "record/ring.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Far more than keys can make. */
    MESSAGES_A_SECOND = 1000,
    /* Of answers that it has asked for and does not read. */
    UNREAD_LIMIT = 64 << 20,
    /* Connections that have not been looked up yet, of one user. */
    UNKNOWN_LIMIT = 32,
    READ_BYTES = 65536,
};

struct client_write {
    uv_write_t request;
    struct buf bytes;
};

/* A look that is stuck outlives the server. */
struct look_up {
    struct server_client *client;
    struct caller caller;
    struct access_groups groups;
};

static uv_stream_t *stream_of(struct server_client *client)
{
    return (uv_stream_t *)&client->pipe;
}

void client_release(struct server_client *client)
{
    if (--client->holders)
        return;
    caller_free(&client->caller);
    buf_free(&client->pending);
    free(client);
}

static void on_closed(uv_handle_t *pipe)
{
    client_release(pipe->data);
}

static struct row *row_of(const struct server_client *client)
{
    return model_find(client->server->live->model, KIND_CLIENT, KEY(.number = {client->id}));
}

void client_drop(struct server_client *client, const char *why)
{
    struct buf out = {0};

    if (client->dropped)
        return;
    if (why) {
        size_t start = frame_begin(&out, SERVER_REFUSAL);

        buf_add_string(&out, why);
        frame_end(&out, start);
        uv_try_write(stream_of(client), &(uv_buf_t){out.data, out.length}, 1);
        buf_free(&out);
    }
    client->dropped = true;
    vec_remove(&client->server->clients, client);
    requests_end(client);
    update_remove(row_of(client));
    uv_close((uv_handle_t *)&client->pipe, on_closed);
}

/* A client that has gone may have left a last message, so only reading ends it. */
static void on_written(uv_write_t *request, int status UNUSED)
{
    buf_free(&((struct client_write *)request)->bytes);
    free(request);
}

void client_queue(struct server_client *client, struct buf *messages)
{
    struct client_write *write = mem_new(1, sizeof(*write));

    write->bytes = *messages;
    *messages = (struct buf){0};
    if (client->dropped || !write->bytes.length ||
        uv_write(&write->request, stream_of(client), &(uv_buf_t){write->bytes.data, write->bytes.length}, 1,
                 on_written) != 0)
        on_written(&write->request, 0);
}

size_t client_begin_answer(struct buf *out, uint64_t number, const char *failure)
{
    size_t start = frame_begin(out, SERVER_ANSWER);

    buf_add_varint(out, number);
    buf_add_u8(out, !failure);
    buf_add_string(out, failure ? failure : "");
    return start;
}

/* One that has fallen behind goes on from the newest key frame. */
static void add_samples(struct server_client *client, struct buf *out)
{
    struct server *server = client->server;
    const struct ring *ring = server_ring(server, client->caller.access);
    uint64_t from = client->offset > ring_last_key(ring) ? client->offset : ring_last_key(ring);
    size_t length = ring_end(ring) - from;

    if (!length)
        return;
    size_t start = frame_begin(out, SERVER_SAMPLES);
    buf_add_u8(out, server->full);
    buf_add_string(out, recorder_file(server->recorder) ? recorder_file(server->recorder) : "");
    buf_extend(out, ring_read(ring, from, buf_reserve(out, length), length));
    frame_end(out, start);
    client->offset = ring_end(ring);
}

void client_feed(struct server_client *client)
{
    struct buf out = {0};

    if (!client->greeted || uv_stream_get_write_queue_size(stream_of(client)))
        return;
    requests_add_progress(client, &out);
    add_samples(client, &out);
    if (out.length)
        client_queue(client, &out);
}

static void welcome(struct server_client *client)
{
    struct live *live = client->server->live;
    struct row *row = update_row(live->model, KIND_CLIENT, KEY(.number = {client->id}));
    struct buf out = {0};
    size_t start = frame_begin(&out, SERVER_WELCOME);

    update_text(row, CLIENT_USER, client->caller.name);
    update_int(row, CLIENT_ACCESS, client->caller.access);
    update_int(row, CLIENT_SINCE, wall_clock_ms());
    buf_add_varint(&out, client->id);
    buf_add_varint(&out, client->caller.access);
    buf_add_u8(&out, live->config->read_only);
    frame_end(&out, start);
    add_samples(client, &out);
    client_queue(client, &out);
    client->greeted = true;
}

static bool take_greeting(struct server_client *client, uint8_t type, struct cursor *in, struct error *error)
{
    char greeting[sizeof(SERVER_GREETING)];

    if (type != CLIENT_HELLO || strcmp(cursor_string(in, greeting, sizeof(greeting)), SERVER_GREETING) != 0)
        return error_set(error, "this is not how a fabtop begins");
    uint64_t version = cursor_varint(in);
    if (version != SERVER_PROTOCOL_VERSION)
        return error_set(
            error,
            "it speaks version %d of the protocol, and this client version %llu. Use fabtop " FABTOP_VERSION
            ", as the server does, or restart the server after an upgrade",
            SERVER_PROTOCOL_VERSION, (unsigned long long)version);
    welcome(client);
    return true;
}

static bool take_message(void *context, uint8_t type, struct cursor *payload, struct error *error)
{
    struct server_client *client = context;
    uint64_t now_ms = uv_now(client->pipe.loop);

    if (now_ms - client->second_began_ms >= 1000) {
        client->second_began_ms = now_ms;
        client->messages_this_second = 0;
    }
    if (++client->messages_this_second > MESSAGES_A_SECOND)
        return error_set(error, "it sent more than %d messages in a second", MESSAGES_A_SECOND);
    if (uv_stream_get_write_queue_size(stream_of(client)) > UNREAD_LIMIT)
        return error_set(error, "it does not read its answers");
    return client->greeted ? requests_take(client, type, payload, error)
                           : take_greeting(client, type, payload, error);
}

static void on_allocate(uv_handle_t *pipe UNUSED, size_t wanted UNUSED, uv_buf_t *buffer)
{
    static char bytes[READ_BYTES];

    *buffer = uv_buf_init(bytes, sizeof(bytes));
}

static void on_read(uv_stream_t *stream, ssize_t length, const uv_buf_t *buffer)
{
    struct server_client *client = stream->data;
    size_t limit =
        client->greeted && client->caller.access == ACCESS_ADMIN ? ADMIN_MESSAGE_LIMIT : OTHER_MESSAGE_LIMIT;
    struct error error;

    if (length < 0)
        client_drop(client, NULL);
    else if (!frame_feed(&client->pending, buffer->base, (size_t)length, limit, take_message, client, &error))
        client_drop(client, error.text);
}

/* Those who only look cannot keep an admin out. */
static bool has_room(const struct server_client *client, struct error *error)
{
    size_t limit = (size_t)client->server->live->config->server_max_clients, all = 0, others = 0;

    vec_each (const struct server_client *, other, &client->server->clients) {
        all += other->caller.access != ACCESS_NONE;
        others += other->caller.access != ACCESS_NONE && other->caller.access != ACCESS_ADMIN;
    }
    return (all <= limit && (client->caller.access == ACCESS_ADMIN || others <= limit - limit / 4)) ||
           error_set(error, "it has as many clients as server_max_clients allows");
}

static void look_up(void *context)
{
    struct look_up *look = context;

    caller_look_up(&look->caller, &look->groups);
}

static void admit(void *context)
{
    struct look_up *look = context;
    struct server_client *client = look->client;
    struct error error;

    client->caller = look->caller;
    free(look);
    error_set(&error, "%s is not in its admin_group, viewer_group or support_group", client->caller.account);
    if (!client->dropped && client->caller.access && has_room(client, &error))
        uv_read_start(stream_of(client), on_allocate, on_read);
    else
        client_drop(client, error.text);
    client_release(client);
}

static void leave_stuck(void *context UNUSED)
{
}

static size_t count_unknown(const struct server *server, uid_t uid)
{
    size_t count = 0;

    vec_each (const struct server_client *, client, &server->clients)
        count += !client->caller.access && client->caller.uid == uid;
    return count;
}

void client_accept(struct server *server)
{
    struct server_client *client = mem_new(1, sizeof(*client));
    struct caller caller = {0};
    uv_os_fd_t fd;

    *client = (struct server_client){server, .id = ++server->last_id, .holders = 1,
                                     .connected_ms = uv_now(server->live->loop)};
    uv_pipe_init(server->live->loop, &client->pipe, 0);
    client->pipe.data = client;
    bool known = uv_accept((uv_stream_t *)&server->listener, stream_of(client)) == 0 &&
                 uv_fileno((uv_handle_t *)&client->pipe, &fd) == 0 && caller_read(&caller, fd);
    if (!known || count_unknown(server, caller.uid) >= UNKNOWN_LIMIT) {
        caller_free(&caller);
        client_drop(client, known ? "this account is connecting too often" : NULL);
        return;
    }
    struct look_up *look = mem_new(1, sizeof(*look));
    *look = (struct look_up){client, caller, server->groups};
    client->caller.uid = caller.uid;
    client->holders++;
    vec_push(&server->clients, client);
    disk_work_start(server->live->loop, (struct disk_work){look_up, admit, leave_stuck, look});
}
