/* Bytes on their way to the terminal. What it cannot take now waits here, so that a slow or stalled terminal
 * never holds up the loop. */
#pragma once

#include "base/buf.h"

#include <uv.h>

struct tty_queue {
    /* Append to it, then call tty_queue_send. */
    struct buf waiting;
    uv_poll_t room;
    void (*on_empty)(void *context);
    void *context;
};

/* `on_empty` is called when bytes that had to wait have all gone. */
void tty_queue_start(struct tty_queue *queue, uv_loop_t *loop, void (*on_empty)(void *context),
                     void *context);
/* Let the loop run out before the queue's memory goes. */
void tty_queue_close(struct tty_queue *queue);
void tty_queue_send(struct tty_queue *queue);
/* Blocks, for a second at most. Then it drops what is left, and returns false. */
bool tty_queue_drain(struct tty_queue *queue);
