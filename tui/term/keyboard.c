#include "term/keyboard.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    /* Bytes that follow each other within this time are one burst. */
    BURST_GAP_MS = 3,
    /* How long the rest of an escape sequence may take. */
    SEQUENCE_WAIT_MS = 25,
    /* A paste whose end never comes must not lock the keyboard. */
    PASTE_WAIT_MS = 2000,
    BURST_LIMIT = 65536,
};

static void deliver_presses(struct keyboard *keyboard, bool final)
{
    struct press *presses = mem_new(keyboard->unread.length + 1, sizeof(*presses));
    size_t count;
    size_t used = input_decode(&keyboard->input, buf_text(&keyboard->unread), keyboard->unread.length, final,
                               presses, &count);

    buf_consume(&keyboard->unread, used);
    if (count)
        keyboard->client.on_presses(keyboard->client.context, presses, count);
    free(presses);
}

static bool read_bytes(struct keyboard *keyboard);

/* A busy loop runs its timers before it looks at the keyboard again. Returns whether a byte was waiting. */
static bool read_waiting(struct keyboard *keyboard)
{
    int waiting = 0;

    return ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0 && read_bytes(keyboard);
}

static void on_sequence_overdue(uv_timer_t *timer)
{
    if (!read_waiting(timer->data))
        deliver_presses(timer->data, true);
}

static void on_burst_end(uv_timer_t *timer)
{
    struct keyboard *keyboard = timer->data;

    if (read_waiting(keyboard))
        return;
    deliver_presses(keyboard, false);
    if (keyboard->unread.length)
        uv_timer_start(timer, on_sequence_overdue, keyboard->input.pasting ? PASTE_WAIT_MS : SEQUENCE_WAIT_MS,
                       0);
}

/* False once the terminal has gone. */
static bool read_bytes(struct keyboard *keyboard)
{
    enum {
        CHUNK = 4096
    };
    uv_loop_t *loop = keyboard->poll.loop;
    ssize_t length = read(STDIN_FILENO, buf_reserve(&keyboard->unread, CHUNK), CHUNK);

    if (length <= 0)
        return length < 0 && (errno == EINTR || errno == EAGAIN);
    buf_extend(&keyboard->unread, (size_t)length);
    uv_update_time(loop);
    if (uv_now(loop) - keyboard->last_input_ms > PASTE_WAIT_MS)
        keyboard->input.pasting = false;
    keyboard->last_input_ms = uv_now(loop);
    /* Even a lone key waits: a serial line brings a paste byte by byte. */
    uv_timer_start(&keyboard->timer, on_burst_end, BURST_GAP_MS, 0);
    if (keyboard->unread.length >= BURST_LIMIT)
        deliver_presses(keyboard, true);
    return true;
}

static void on_readable(uv_poll_t *handle, int status, int events UNUSED)
{
    struct keyboard *keyboard = handle->data;

    if (status < 0 || !read_bytes(keyboard))
        keyboard->client.on_gone(keyboard->client.context);
}

void keyboard_init(struct keyboard *keyboard, uv_loop_t *loop, const struct keyboard_client *client)
{
    int flags = fcntl(STDIN_FILENO, F_GETFL);

    *keyboard = (struct keyboard){.client = *client};
    uv_poll_init(loop, &keyboard->poll, STDIN_FILENO);
    /* libuv has just made it non-blocking, which the user's shell would share. */
    fcntl(STDIN_FILENO, F_SETFL, flags & ~O_NONBLOCK);
    uv_timer_init(loop, &keyboard->timer);
    keyboard->poll.data = keyboard->timer.data = keyboard;
}

void keyboard_start(struct keyboard *keyboard)
{
    uv_poll_start(&keyboard->poll, UV_READABLE, on_readable);
}

void keyboard_stop(struct keyboard *keyboard)
{
    uv_poll_stop(&keyboard->poll);
    uv_timer_stop(&keyboard->timer);
    buf_truncate(&keyboard->unread, 0);
}

void keyboard_close(struct keyboard *keyboard)
{
    uv_close((uv_handle_t *)&keyboard->poll, NULL);
    uv_close((uv_handle_t *)&keyboard->timer, NULL);
    buf_free(&keyboard->unread);
}
