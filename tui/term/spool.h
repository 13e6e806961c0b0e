/* The stream that curses writes to, and the way to get its bytes back. It is a file in memory. `ulimit -f`
 * would cut that short, so under such a limit a pipe stands in for it, with a thread to keep it empty. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

#include <pthread.h>
#include <stdio.h>

/* Starts as {0}. */
struct spool {
    /* Its descriptor is a copy of `memory_fd`, or of the pipe's end. */
    FILE *stream;
    int memory_fd;

    /* From spool_begin to spool_end. */
    struct buf *out;
    bool piped;
    int pipe_fd;
    pthread_t reader;
};

bool spool_open(struct spool *spool, struct error *error);
/* Safe for one that did not open. */
void spool_close(struct spool *spool);
/* What is written to the stream between these two is appended to `out`. Leave `out` alone meanwhile. */
void spool_begin(struct spool *spool, struct buf *out);
void spool_end(struct spool *spool);
