/* A client's place in the past. The server does the playing, so a client needs no right to its files, and a
 * move costs one round trip. Files are read on a thread; with none, the ring is read on the loop. */
#include "engine/server/client.h"

#include "base/disk_work.h"
#include "base/frame.h"
#include "engine/server/withhold.h"
#include "record/packer.h"

#include <stdlib.h>

enum {
    /* Each holds a model or two. */
    REWINDING_LIMIT = 8
};

struct past {
    struct server_client *client;
    /* One of the two. */
    char *path;
    const struct ring *ring;
    struct player *player;
    struct packer *packer;
    /* For support staff. */
    struct model *withheld;
    /* The thread has all of it while `busy`. */
    bool busy, closed;
    uint64_t number;
    enum player_verb verb;
    int64_t amount;
    size_t parts;
    struct buf answer;
};

static void past_free(struct past *past)
{
    player_free(past->player);
    packer_free(past->packer);
    model_free(past->withheld);
    buf_free(&past->answer);
    free(past->path);
    free(past);
}

static void add_frame(struct past *past)
{
    const struct model *model = player_model(past->player);

    if (past->withheld)
        withhold_logins(model, past->withheld);
    packer_add_model(past->packer, past->withheld ? past->withheld : model, false, &(struct frame){0},
                     &past->answer, &(struct error){0});
}

static void move(void *context)
{
    struct past *past = context;
    struct error error;
    bool opens = !past->player;

    if (opens)
        past->player = past->path ? player_open(past->path, &error) : player_of_ring(past->ring, &error);
    size_t start = client_begin_answer(&past->answer, past->number, past->player ? NULL : error.text);
    if (past->player) {
        struct player_mark *parts = mem_new(past->parts, sizeof(*parts));
        struct player_state state;
        bool done = past->player->ops->move(past->player, past->verb, past->amount);

        player_timeline(past->player, parts, past->parts);
        past->player->ops->tell(past->player, &state);
        buf_add_u8(&past->answer, done);
        protocol_add_player(&past->answer, &state, parts, past->parts);
        if (opens || (done && past->verb != PLAYER_REFRESH))
            add_frame(past);
        free(parts);
    }
    frame_end(&past->answer, start);
}

static void on_moved(void *context)
{
    struct past *past = context;
    struct server_client *client = past->client;

    past->busy = false;
    client_queue(client, &past->answer);
    if (past->closed)
        past_free(past);
    client_release(client);
}

static void leave_stuck(void *context UNUSED)
{
}

static bool open_past(struct server_client *client)
{
    const struct server *server = client->server;
    size_t rewinding = 0;

    vec_each (const struct server_client *, other, &server->clients)
        rewinding += other->past != NULL;
    if (rewinding >= REWINDING_LIMIT)
        return false;
    client->past = mem_new(1, sizeof(*client->past));
    *client->past =
        (struct past){client, recorder_file(server->recorder) ? mem_strdup(server->recording) : NULL,
                      recorder_ring(server->recorder), .packer = packer_new(),
                      .withheld = client->caller.access == ACCESS_SUPPORT ? model_new() : NULL};
    return true;
}

bool past_move(struct server_client *client, uint64_t number, enum player_verb verb, int64_t amount,
               size_t parts)
{
    /* Its pipe is one holder, and any other is a thread. */
    if (client->holders > 1)
        return false;
    if (!client->past && !open_past(client)) {
        struct buf out = {0};

        frame_end(&out, client_begin_answer(&out, number, "too many of the server's clients are rewinding"));
        client_queue(client, &out);
        return true;
    }
    struct past *past = client->past;
    past->number = number;
    past->verb = verb;
    past->amount = amount;
    past->parts = parts;
    past->busy = true;
    client->holders++;
    if (past->path) {
        disk_work_start(client->pipe.loop, (struct disk_work){move, on_moved, leave_stuck, past});
    } else {
        move(past);
        on_moved(past);
    }
    return true;
}

void past_close(struct server_client *client)
{
    if (client->past && client->past->busy)
        client->past->closed = true;
    else if (client->past)
        past_free(client->past);
    client->past = NULL;
}
