/* The stream that curses writes to, and the way to get its bytes back. It is a pipe, since `ulimit -f` would
 * cut a file short, even one in memory. Curses waits for a full pipe, so take from it before it fills. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <stdio.h>

/* Starts as {0}. */
struct curses_buffer {
    FILE *stream;
    int read_fd;
    /* How many cells curses can be given between two takes. */
    int cell_limit;
};

bool curses_buffer_open(struct curses_buffer *buffer, struct error *error);
/* Safe for one that did not open. */
void curses_buffer_close(struct curses_buffer *buffer);
/* Appends what has been written to the stream. */
void curses_buffer_take(struct curses_buffer *buffer, struct buf *out);
