#include "term/tty_queue.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum {
    DRAIN_WAIT_MS = 1000
};

void tty_queue_start(struct tty_queue *queue, uv_loop_t *loop, void (*on_empty)(void *context), void *context)
{
    int flags = fcntl(STDOUT_FILENO, F_GETFL);

    *queue = (struct tty_queue){.on_empty = on_empty, .context = context};
    uv_poll_init(loop, &queue->room, STDOUT_FILENO);
    queue->room.data = queue;
    /* libuv has just made it non-blocking. */
    fcntl(STDOUT_FILENO, F_SETFL, flags & ~O_NONBLOCK);
}

void tty_queue_close(struct tty_queue *queue)
{
    uv_close((uv_handle_t *)&queue->room, NULL);
    buf_free(&queue->waiting);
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
    struct tty_queue *queue = handle->data;

    tty_queue_send(queue);
    if (!queue->waiting.length)
        queue->on_empty(queue->context);
}

void tty_queue_send(struct tty_queue *queue)
{
    write_what_fits(&queue->waiting);
    if (queue->waiting.length)
        uv_poll_start(&queue->room, UV_WRITABLE, on_room);
    else if (uv_is_active((uv_handle_t *)&queue->room))
        uv_poll_stop(&queue->room);
}

static int64_t now_ms(void)
{
    return (int64_t)(uv_hrtime() / 1000000);
}

bool tty_queue_drain(struct tty_queue *queue)
{
    int64_t deadline_ms = now_ms() + DRAIN_WAIT_MS, left_ms;

    uv_poll_stop(&queue->room);
    write_what_fits(&queue->waiting);
    while (queue->waiting.length && (left_ms = deadline_ms - now_ms()) > 0) {
        poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, (int)left_ms);
        write_what_fits(&queue->waiting);
    }
    bool drained = !queue->waiting.length;
    buf_truncate(&queue->waiting, 0);
    return drained;
}
