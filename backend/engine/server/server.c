#include "engine/server/client.h"

#include "base/file.h"
#include "engine/server/withhold.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    BACKLOG = 128,
    /* How often the progress of plans is sent. */
    PROGRESS_MS = 100,
    GREETING_MS = 10000,
};

/* The lock says whether a socket that is there is another server's, or was left behind. */
static bool claim_path(struct server *server, struct error *error)
{
    const char *path = server->path;
    char *copy = mem_strdup(path), *lock = mem_printf("%s.lock", path);
    struct stat status;
    bool good = strlen(path) < sizeof(((struct sockaddr_un *)0)->sun_path) ||
                error_set(error, "the path is too long for a socket");

    good = good &&
           (lstat(path, &status) != 0 || S_ISSOCK(status.st_mode) ||
            error_set(error, "it exists, and is no socket")) &&
           file_make_folders(dirname(copy), 0755, error);
    if (good && (server->lock_fd = open(lock, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)) < 0)
        good = error_set(error, "%s: %s", lock, strerror(errno));
    if (good && flock(server->lock_fd, LOCK_EX | LOCK_NB) != 0)
        good = error_set(error, "another fabtop serves there");
    if (good)
        unlink(path);
    free(copy);
    free(lock);
    return good;
}

static void on_connection(uv_stream_t *listener, int status)
{
    if (status == 0)
        client_accept(listener->data);
}

/* Anyone may connect, so that those who may not attach are told why. */
static bool listen_at_path(struct server *server, struct error *error)
{
    int result = uv_pipe_bind(&server->listener, server->path);

    result = result ? result : uv_pipe_chmod(&server->listener, UV_READABLE | UV_WRITABLE);
    result = result ? result : uv_listen((uv_stream_t *)&server->listener, BACKLOG, on_connection);
    return !result || error_set(error, "%s", uv_strerror(result));
}

/* From the end, since a client that is dropped leaves the list. */
static void attend(struct server *server)
{
    for (size_t i = server->clients.count; i-- > 0;) {
        struct server_client *client = server->clients.items[i];

        if (!client->greeted && uv_now(server->live->loop) - client->connected_ms > GREETING_MS)
            client_drop(client, client->caller.access ? "it did not say hello"
                                                      : "the server cannot look up this account");
        else
            client_feed(client);
    }
}

static void on_timer(uv_timer_t *timer)
{
    attend(timer->data);
}

struct server *server_new(struct live *live, const char *path, struct error *error)
{
    struct server *server = mem_new(1, sizeof(*server));

    *server = (struct server){.live = live, .path = mem_strdup(path), .lock_fd = -1};
    uv_pipe_init(live->loop, &server->listener, 0);
    uv_timer_init(live->loop, &server->timer);
    server->listener.data = server->timer.data = server;
    if (!access_groups_find(&server->groups, live->config, error) ||
        !((claim_path(server, error) && listen_at_path(server, error)) || error_prefix(error, "%s", path))) {
        server_stop(server);
        uv_run(live->loop, UV_RUN_NOWAIT);
        server_free(server);
        return NULL;
    }
    uv_timer_start(&server->timer, on_timer, PROGRESS_MS, PROGRESS_MS);
    return server;
}

void server_set_recorder(struct server *server, struct recorder *recorder, const char *path)
{
    server->recorder = recorder;
    server->recording = path;
}

static void take_support_sample(struct server *server)
{
    withhold_logins(server->live->model, server->support_model);
    recorder_take(server->support_recorder);
}

static void end_support_samples(struct server *server)
{
    recorder_free(server->support_recorder, &(struct error){0});
    model_free(server->support_model);
    server->support_recorder = NULL;
    server->support_model = NULL;
}

/* Between samples the live model is half made, so the first for support staff is the next. */
const struct ring *server_ring(struct server *server, enum access access)
{
    static const struct config only_the_latest;

    if (access != ACCESS_SUPPORT)
        return recorder_ring(server->recorder);
    if (!server->support_model) {
        server->support_model = model_new();
        server->support_recorder = recorder_new(server->support_model, &only_the_latest, NULL, true, NULL);
    }
    return recorder_ring(server->support_recorder);
}

void server_take(struct server *server, bool full)
{
    bool any_support = false;

    server->full = full;
    vec_each (const struct server_client *, client, &server->clients)
        any_support |= client->greeted && client->caller.access == ACCESS_SUPPORT;
    if (any_support)
        take_support_sample(server);
    else
        end_support_samples(server);
    attend(server);
}

void server_send_frames(struct server *server)
{
    if (!server->stopped)
        attend(server);
}

void server_stop(struct server *server)
{
    if (!server || server->stopped)
        return;
    server->stopped = true;
    while (server->clients.count)
        client_drop(server->clients.items[0], NULL);
    uv_close((uv_handle_t *)&server->listener, NULL);
    uv_close((uv_handle_t *)&server->timer, NULL);
}

void server_free(struct server *server)
{
    if (!server)
        return;
    if (server->lock_fd >= 0)
        close(server->lock_fd);
    end_support_samples(server);
    vec_free(&server->clients);
    free(server->path);
    free(server);
}
