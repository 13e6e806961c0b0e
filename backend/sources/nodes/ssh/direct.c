#include "sources/nodes/ssh/direct.h"

#include "sources/nodes/ssh/offload.h"
#include "sources/nodes/ssh/session.h"
#include "sources/nodes/ssh/tcp.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    UNANSWERED_MS = 1000
};

struct direct {
    struct stream stream;
    struct stream_events events;
    const struct target *target;
    struct batch *batch;
    uint64_t timeout_ms;
    uv_timer_t timer;
    /* Written before the session exists. */
    struct buf early;
    struct route *route;
    /* One of these three at a time. */
    struct offload *routing;
    struct tcp *tcp;
    struct ssh_session *session;
};

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void direct_close(struct stream *stream)
{
    struct direct *direct = (struct direct *)stream;
    if (direct->routing)
        offload_abandon(direct->routing);
    if (direct->tcp)
        tcp_cancel(direct->tcp);
    if (direct->session)
        session_close(direct->session);
    if (direct->route)
        route_free(direct->route);
    buf_free(&direct->early);
    uv_close((uv_handle_t *)&direct->timer, on_closed);
}

static void on_end(void *context, const struct stream_end *end)
{
    struct direct *direct = context;
    direct_close(&direct->stream);
    direct->events.on_end(direct->events.context, end);
}

static void fail(struct direct *direct, enum reach reach, const char *what, const char *cause)
{
    char *detail = cause ? mem_printf("%s: %s", what, cause) : mem_strdup(what);
    on_end(direct, &(struct stream_end){.reach = reach, .detail = detail});
    free(detail);
}

static void hand_over(struct direct *direct, const char *reason)
{
    on_end(direct, &(struct stream_end){.reach = REACH_REFUSED, .detail = reason, .hand_over = true});
}

static void on_data(void *context, const char *bytes, size_t length)
{
    struct direct *direct = context;
    direct->events.on_data(direct->events.context, bytes, length);
}

static void direct_write(struct stream *stream, const void *bytes, size_t length)
{
    struct direct *direct = (struct direct *)stream;
    if (direct->session)
        session_write(direct->session, bytes, length);
    else
        buf_add(&direct->early, bytes, length);
}

static bool direct_admitted(const struct stream *stream)
{
    const struct direct *direct = (const struct direct *)stream;
    return direct->session && session_admitted(direct->session);
}

static void on_greeting_overdue(uv_timer_t *timer)
{
    struct direct *direct = timer->data;
    if (!session_heard(direct->session))
        fail(direct, REACH_TIMEOUT, "it accepts the connection, but its sshd does not answer", NULL);
}

static void start_session(struct direct *direct, int fd)
{
    struct stream_events events = {
        .on_data = on_data, .on_end = on_end, .context = direct, .trial = direct->events.trial};
    direct->session =
        session_open(direct->timer.loop, direct->batch, fd, direct->target->settings, direct->route, &events);
    direct->route = NULL;
    if (!direct->session) {
        hand_over(direct, "libssh2 has none of the algorithms that ssh_config allows");
        return;
    }
    session_write(direct->session, buf_text(&direct->early), direct->early.length);
    buf_free(&direct->early);
    uv_timer_start(&direct->timer, on_greeting_overdue, direct->timeout_ms, 0);
}

static bool is_own_fault(int error)
{
    return error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS;
}

static void on_connected(void *context, int fd)
{
    struct direct *direct = context;
    direct->tcp = NULL;
    if (fd >= 0)
        start_session(direct, fd);
    else if (fd == -ECONNREFUSED)
        fail(direct, REACH_REFUSED, "it refuses the connection", NULL);
    else if (fd == -ETIMEDOUT)
        fail(direct, REACH_TIMEOUT, "it does not answer", NULL);
    else if (is_own_fault(-fd))
        fail(direct, STREAM_OWN_FAULT, "this host cannot open a connection", strerror(-fd));
    else
        fail(direct, REACH_TIMEOUT, "no connection can be made", strerror(-fd));
}

static void on_unanswered(uv_timer_t *timer)
{
    struct direct *direct = timer->data;
    direct->events.on_unanswered(direct->events.context);
}

static void on_routed(void *context, void *data)
{
    struct direct *direct = context;
    struct route *route = direct->route = data;
    direct->routing = NULL;
    if (route->lookup_status != 0 && is_own_fault(route->lookup_errno)) {
        fail(direct, STREAM_OWN_FAULT, "this host cannot look names up", strerror(route->lookup_errno));
    } else if (route->lookup_status != 0) {
        fail(direct, REACH_UNRESOLVED, "its name does not resolve", gai_strerror(route->lookup_status));
    } else if (route->obstacle) {
        hand_over(direct, route->obstacle);
    } else {
        direct->tcp =
            tcp_connect(direct->timer.loop, route->addresses, direct->timeout_ms, on_connected, direct);
        uv_timer_start(&direct->timer, on_unanswered, UNANSWERED_MS, 0);
    }
}

static void on_no_thread(uv_timer_t *timer)
{
    hand_over(timer->data, "no thread was free to look the node up");
}

struct stream *direct_open(uv_loop_t *loop, struct batch *batch, const struct target *target,
                           double connect_seconds, const struct stream_events *events)
{
    struct direct *direct = mem_new(1, sizeof(*direct));
    *direct = (struct direct){.stream = {direct_write, direct_admitted, direct_close},
                              .events = *events,
                              .target = target,
                              .batch = batch,
                              .timeout_ms = (uint64_t)(connect_seconds * 1000)};
    uv_timer_init(loop, &direct->timer);
    direct->timer.data = direct;
    direct->routing = offload_start(
        loop, &(struct offload_job){route_fill, route_free, route_new(target), on_routed, direct});
    if (!direct->routing)
        uv_timer_start(&direct->timer, on_no_thread, 0, 0);
    return &direct->stream;
}
