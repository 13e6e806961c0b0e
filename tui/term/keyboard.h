/* Reads the terminal's bytes and hands them on as bursts: presses that came with no pause between them, as
 * pasted text does. */
#pragma once

#include "base/buf.h"
#include "term/input.h"

#include <uv.h>

struct keyboard_client {
    void (*on_presses)(void *context, const struct press *presses, size_t count);
    /* The terminal has hung up. */
    void (*on_gone)(void *context);
    void *context;
};

struct keyboard {
    struct keyboard_client client;
    uv_poll_t poll;
    uv_timer_t timer;
    struct input input;
    struct buf unread;
    uint64_t last_input_ms;
};

void keyboard_init(struct keyboard *keyboard, uv_loop_t *loop, const struct keyboard_client *client);
void keyboard_start(struct keyboard *keyboard);
/* Drops what it has read and not handed on. A callback may call this, and keyboard_close. */
void keyboard_stop(struct keyboard *keyboard);
/* Let the loop run out before the keyboard's memory goes. */
void keyboard_close(struct keyboard *keyboard);
