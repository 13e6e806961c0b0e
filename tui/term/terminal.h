/* The terminal as the loop sees it: key presses, signals and its size come in, and frames go out. */
#pragma once

#include "base/vec.h"
#include "term/canvas.h"
#include "term/input.h"

#include <uv.h>

struct terminal;

struct terminal_client {
    /* As in struct keyboard_client. */
    void (*on_presses)(void *context, const struct press *presses, size_t count);
    void (*on_draw)(void *context, struct canvas *canvas);
    /* A signal or a hang-up asks the program to end. */
    void (*on_end)(void *context);
    /* The program of terminal_run has ended: NULL if all went well, else why not. */
    void (*on_return)(void *context, const char *failure);
    void *context;
};

/* Fails if there is no usable terminal. Changes nothing until terminal_start. */
struct terminal *terminal_new(const struct theme *theme, bool mouse, struct error *error);
void terminal_start(struct terminal *terminal, uv_loop_t *loop, const struct terminal_client *client);
/* Restores the terminal, and returns false if it is stalled, so that a message would block. No callback
 * follows. Let the loop run out before terminal_free. */
bool terminal_stop(struct terminal *terminal);
void terminal_free(struct terminal *terminal);

/* Asks for on_draw before the loop next sleeps, or else once the terminal has taken the last frame. */
void terminal_redraw(struct terminal *terminal);
/* Paints every cell again, over whatever else wrote to the terminal. */
void terminal_repaint(struct terminal *terminal);
/* Stops the job, as Ctrl-Z does. */
void terminal_suspend(struct terminal *terminal);
/* Lends the terminal to a program. The loop goes on meanwhile. */
void terminal_run(struct terminal *terminal, const struct vec *argv);
/* Offers the text to the terminal's clipboard. */
void terminal_copy(struct terminal *terminal, const char *text);
