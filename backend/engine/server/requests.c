/* What a client may ask for, and who may. */
#include "engine/server/client.h"

#include "actions/action.h"
#include "base/frame.h"
#include "base/text.h"
#include "engine/inquiry.h"
#include "export/json.h"

#include <stdlib.h>
#include <string.h>

enum {
    PLAN_LIMIT = 16,
    INPUT_BYTES_LIMIT = 65536,
};

struct client_request {
    struct server_client *client;
    struct live *live;
    uint64_t number;
    struct cursor *in;
    /* What follows in the answer, even if it fails. */
    struct buf result;
    struct error error;
    /* The answer is sent by other means. */
    bool deferred;
};

static bool has_focus(const struct server *server, const char *node)
{
    vec_each (const struct server_client *, client, &server->clients)
        if (text_equal(client->focus, node))
            return true;
    return false;
}

static void set_focus(struct server_client *client, const char *node)
{
    struct server *server = client->server;
    char *before = client->focus;

    if (node && !has_focus(server, node))
        LIVE_CALL(server->live, focus, node, true);
    client->focus = mem_strdup(node);
    if (before && !has_focus(server, before))
        LIVE_CALL(server->live, focus, before, false);
    free(before);
}

static bool focus(struct client_request *request)
{
    char *node = protocol_read_string(request->in);

    set_focus(request->client, model_node(request->live->model, node) || strchr(node, '\t') ? node : NULL);
    free(node);
    return true;
}

static bool know_action(struct client_request *request)
{
    char *action = protocol_read_string(request->in);
    bool known = actions_find(request->live, action) || error_set(&request->error, "there is no such action");

    free(action);
    return known;
}

static bool list_offers(struct client_request *request)
{
    struct vec rows = {0}, offers = {0};

    protocol_read_rows(request->in, request->live->model, &rows);
    actions_offer(request->live, &rows, &offers);
    vec_each (const struct action_offer *, offer, &offers) {
        buf_add_string(&request->result, offer->name);
        buf_add_string(&request->result, offer->title);
    }
    vec_free(&rows);
    vec_free_all(&offers);
    return true;
}

static bool make_plan(struct client_request *request)
{
    struct server_client *client = request->client;
    char *action = protocol_read_string(request->in);
    struct vec rows = {0};
    struct plan *plan = NULL;

    protocol_read_rows(request->in, request->live->model, &rows);
    if (client->plans.count >= PLAN_LIMIT)
        error_set(&request->error, "a client may have %d actions at one time", PLAN_LIMIT);
    else if (!rows.count || request->in->failed)
        error_set(&request->error, "this has gone, so nothing was done");
    else
        plan = plan_new(request->live, actions_find(request->live, action), client->caller.name, &rows,
                        &request->error);
    if (plan) {
        struct held_plan *held = mem_new(1, sizeof(*held));

        plan->peer_name = mem_strdup(client->caller.account);
        plan->peer_uid = client->caller.uid;
        *held = (struct held_plan){client, request->number, .plan = plan};
        vec_push(&client->plans, held);
        protocol_add_plan(&request->result, plan);
    }
    vec_free(&rows);
    free(action);
    return plan != NULL;
}

static struct held_plan *find_plan(struct client_request *request)
{
    uint64_t number = cursor_varint(request->in);

    vec_each (struct held_plan *, held, &request->client->plans)
        if (held->number == number && !request->in->failed)
            return held;
    error_set(&request->error, "the server has no such plan");
    return NULL;
}

static bool set_input(struct client_request *request)
{
    const struct held_plan *held = find_plan(request);
    char *name = protocol_read_string(request->in), *value = protocol_read_string(request->in);
    bool good = held && !request->in->failed &&
                (strlen(value) <= INPUT_BYTES_LIMIT ||
                 error_set(&request->error, "it has more than %d bytes", INPUT_BYTES_LIMIT)) &&
                plan_set_input(held->plan, name, value, &request->error);

    if (held)
        protocol_add_plan(&request->result, held->plan);
    free(name);
    free(value);
    return good;
}

static void note_change(void *context, const struct plan *plan UNUSED)
{
    ((struct held_plan *)context)->changed = true;
}

static bool run_plan(struct client_request *request)
{
    struct held_plan *held = find_plan(request);

    return held && plan_run(held->plan, note_change, held, &request->error);
}

static bool cancel_plan(struct client_request *request)
{
    const struct held_plan *held = find_plan(request);

    if (held)
        plan_cancel(held->plan);
    return held != NULL;
}

/* One that runs goes on to its end. */
static void release(struct held_plan *held)
{
    vec_remove(&held->client->plans, held);
    plan_release(held->plan);
    free(held);
}

static bool release_plan(struct client_request *request)
{
    struct held_plan *held = find_plan(request);

    if (held)
        release(held);
    return true;
}

static bool move_in_past(struct client_request *request)
{
    uint64_t verb = cursor_varint(request->in);
    int64_t amount = cursor_zigzag(request->in) % (INT64_C(1) << 58);
    uint64_t parts = cursor_varint(request->in);

    request->in->failed |= verb > PLAYER_SEEK_TIME || parts > TIMELINE_PARTS_LIMIT;
    request->deferred = !request->in->failed &&
                        past_move(request->client, request->number, (enum player_verb)verb, amount, parts);
    return request->deferred || error_set(&request->error, "the server is still reading its recordings");
}

static bool return_to_present(struct client_request *request)
{
    past_close(request->client);
    return true;
}

static void send_report(void *context, json_t *report, const char *failure)
{
    struct server_client *client = context;
    struct buf out = {0};
    size_t start = client_begin_answer(&out, client->inquiry_number, failure);

    if (report)
        json_add(report, &out);
    frame_end(&out, start);
    client->inquiry = NULL;
    client_queue(client, &out);
}

static bool make_report(struct client_request *request)
{
    struct server_client *client = request->client;
    const struct server *server = client->server;
    struct report_request asked = {.live = true, .hides_logins = client->caller.access == ACCESS_SUPPORT};
    const char **fields[] = {&asked.job, &asked.since, &asked.until, &asked.at};
    struct vec texts = {0};

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        vec_push(&texts, protocol_read_string(request->in));
        *fields[i] = *(const char *)texts.items[i] ? texts.items[i] : NULL;
    }
    inquiry_cancel(client->inquiry);
    client->inquiry_number = request->number;
    client->inquiry = inquiry_start(request->live->loop, request->live->config, &asked,
                                    recorder_file(server->recorder) ? server->recording : NULL,
                                    recorder_ring(server->recorder), send_report, client);
    vec_free_all(&texts);
    return request->deferred = true;
}

static const struct {
    bool (*answer)(struct client_request *request);
    enum access least;
} HANDLERS[] = {
    [CLIENT_FOCUS] = {focus, ACCESS_SUPPORT},        [CLIENT_KNOWS] = {know_action, ACCESS_ADMIN},
    [CLIENT_OFFERS] = {list_offers, ACCESS_ADMIN},   [CLIENT_PLAN] = {make_plan, ACCESS_ADMIN},
    [CLIENT_INPUT] = {set_input, ACCESS_ADMIN},      [CLIENT_RUN] = {run_plan, ACCESS_ADMIN},
    [CLIENT_CANCEL] = {cancel_plan, ACCESS_ADMIN},   [CLIENT_RELEASE] = {release_plan, ACCESS_ADMIN},
    [CLIENT_PAST] = {move_in_past, ACCESS_SUPPORT},  [CLIENT_PRESENT] = {return_to_present, ACCESS_SUPPORT},
    [CLIENT_REPORT] = {make_report, ACCESS_SUPPORT},
};

bool requests_take(void *context, uint8_t type, struct cursor *payload, struct error *error)
{
    struct server_client *client = context;
    struct client_request request = {client, client->server->live, cursor_varint(payload), .in = payload};
    struct buf out = {0};

    if (type >= COUNT_OF(HANDLERS) || !HANDLERS[type].answer)
        return error_set(error, "there is no message of type %u", type);
    bool good = client->caller.access >= HANDLERS[type].least
                    ? HANDLERS[type].answer(&request)
                    : error_set(&request.error, "only the server's admin_group may act");
    if (!request.deferred) {
        size_t start = client_begin_answer(&out, request.number, good ? NULL : request.error.text);

        buf_add(&out, buf_text(&request.result), request.result.length);
        frame_end(&out, start);
        client_queue(client, &out);
    }
    buf_free(&request.result);
    return true;
}

void requests_add_progress(struct server_client *client, struct buf *out)
{
    vec_each (struct held_plan *, held, &client->plans) {
        if (!held->changed)
            continue;
        size_t start = frame_begin(out, SERVER_PROGRESS);
        buf_add_varint(out, held->number);
        protocol_add_plan(out, held->plan);
        frame_end(out, start);
        held->changed = false;
    }
}

void requests_end(struct server_client *client)
{
    for (size_t i = client->plans.count; i-- > 0;)
        release(client->plans.items[i]);
    vec_free(&client->plans);
    set_focus(client, NULL);
    inquiry_cancel(client->inquiry);
    client->inquiry = NULL;
    past_close(client);
}
