/* Bytes on their way to the terminal. What it cannot take now waits here, so that a slow or stalled terminal
 * never holds up the loop. */
#pragma once

#include "base/buf.h"

#include <uv.h>

struct outlet {
    /* Append to it, then call outlet_send. */
    struct buf waiting;
    uv_poll_t room;
    void (*on_empty)(void *context);
    void *context;
};

/* `on_empty` is called when bytes that had to wait have all gone. */
void outlet_start(struct outlet *outlet, uv_loop_t *loop, void (*on_empty)(void *context), void *context);
/* Let the loop run out before the outlet's memory goes. */
void outlet_close(struct outlet *outlet);
void outlet_send(struct outlet *outlet);
/* Blocks, for a second at most. Then it drops what is left, and returns false. */
bool outlet_drain(struct outlet *outlet);
