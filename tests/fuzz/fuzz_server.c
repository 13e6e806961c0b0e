/* Whatever an admin's client sends, the server answers or refuses, and goes on. */
#include "engine/attached/line.h"
#include "engine/server/protocol.h"
#include "engine/session.h"
#include "support/fuzz.h"
#include "support/unit.h"

#include "base/frame.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static struct config *config;
static struct session *session;
static const char *socket_path;

static void stop_server(void)
{
    session_free(session, NULL);
    config_free(config);
}

static void start_server(void)
{
    struct error error;
    char *text =
        mem_printf("nodes = n[1-2]\nno_nodes = yes\nno_fabric = yes\nscheduler = none\ndelay = 0.01\n"
                   "rewind_span = 1\nstate_dir = %s\n",
                   unit_path("state"));
    config = config_new();
    socket_path = unit_path("socket");
    bool started = config_read_text(config, "config", text, &error) &&
                   (session = session_new(uv_default_loop(), config, false, &error)) &&
                   session_open_outputs(
                       session, &(struct session_outputs){.rewind = true, .socket = socket_path}, &error);
    assert(started);
    while (!session_full_samples(session))
        uv_run(uv_default_loop(), UV_RUN_ONCE);
    atexit(stop_server);
    free(text);
}

static bool note_type(void *context, uint8_t type, struct cursor *payload UNUSED, struct error *error UNUSED)
{
    *(unsigned *)context |= 1u << type;
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buf pending = {0};
    struct error error;
    unsigned heard = 0;
    char bytes[65536];

    if (!session)
        start_server();
    int fd = line_connect(socket_path, &error);
    assert(fd >= 0);
    send(fd, data, size, MSG_NOSIGNAL);
    shutdown(fd, SHUT_WR);
    for (ssize_t got; (got = read(fd, bytes, sizeof(bytes))) > 0 || (got < 0 && errno == EAGAIN);) {
        bool whole = got < 0 || frame_feed(&pending, bytes, (size_t)got, SERVER_MESSAGE_LIMIT, note_type,
                                           &heard, &error);
        assert(whole);
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    }
    fuzz_decoded(heard & 1u << SERVER_WELCOME && !(heard & 1u << SERVER_REFUSAL));
    buf_free(&pending);
    close(fd);
    return 0;
}
