#include "term/outlet.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum {
    DRAIN_WAIT_MS = 1000
};

void outlet_start(struct outlet *outlet, uv_loop_t *loop, void (*on_empty)(void *context), void *context)
{
    int flags = fcntl(STDOUT_FILENO, F_GETFL);

    *outlet = (struct outlet){.on_empty = on_empty, .context = context};
    uv_poll_init(loop, &outlet->room, STDOUT_FILENO);
    outlet->room.data = outlet;
    /* libuv has just made it non-blocking. */
    fcntl(STDOUT_FILENO, F_SETFL, flags & ~O_NONBLOCK);
}

void outlet_close(struct outlet *outlet)
{
    uv_close((uv_handle_t *)&outlet->room, NULL);
    buf_free(&outlet->waiting);
}

/* The user's shell shares the descriptor's flags, so it is non-blocking only for the write. A terminal that
 * has gone takes everything; the keyboard reports that. */
static void write_what_fits(struct buf *bytes)
{
    if (!bytes->length)
        return;

    int flags = fcntl(STDOUT_FILENO, F_GETFL);
    fcntl(STDOUT_FILENO, F_SETFL, flags | O_NONBLOCK);
    ssize_t written = write(STDOUT_FILENO, bytes->data, bytes->length);
    bool gone = written < 0 && errno != EAGAIN && errno != EINTR;
    fcntl(STDOUT_FILENO, F_SETFL, flags);
    if (written > 0 || gone)
        buf_consume(bytes, gone ? bytes->length : (size_t)written);
}

static void on_room(uv_poll_t *handle, int status UNUSED, int events UNUSED)
{
    struct outlet *outlet = handle->data;

    outlet_send(outlet);
    if (!outlet->waiting.length)
        outlet->on_empty(outlet->context);
}

void outlet_send(struct outlet *outlet)
{
    write_what_fits(&outlet->waiting);
    if (outlet->waiting.length)
        uv_poll_start(&outlet->room, UV_WRITABLE, on_room);
    else if (uv_is_active((uv_handle_t *)&outlet->room))
        uv_poll_stop(&outlet->room);
}

static int64_t now_ms(void)
{
    return (int64_t)(uv_hrtime() / 1000000);
}

bool outlet_drain(struct outlet *outlet)
{
    int64_t deadline_ms = now_ms() + DRAIN_WAIT_MS, left_ms;

    uv_poll_stop(&outlet->room);
    write_what_fits(&outlet->waiting);
    while (outlet->waiting.length && (left_ms = deadline_ms - now_ms()) > 0) {
        poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, (int)left_ms);
        write_what_fits(&outlet->waiting);
    }
    bool drained = !outlet->waiting.length;
    buf_truncate(&outlet->waiting, 0);
    return drained;
}
