#include "term/curses_buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    CHUNK = 65536,
    /* What Linux lets any user have. */
    PIPE_BYTES = 1 << 20,
    /* A move, a change of attributes and of both colours, and a character with an accent, with room to spare.
     */
    MOST_BYTES_A_CELL = 80,
};

bool curses_buffer_open(struct curses_buffer *buffer, struct error *error)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0 || !(buffer->stream = fdopen(ends[1], "w")))
        return error_set(error, "cannot make a pipe: %s", strerror(errno));
    buffer->read_fd = ends[0];
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
    buffer->cell_limit = fcntl(ends[0], F_GETPIPE_SZ) / MOST_BYTES_A_CELL;
    return true;
}

void curses_buffer_close(struct curses_buffer *buffer)
{
    if (!buffer->stream)
        return;
    fclose(buffer->stream);
    close(buffer->read_fd);
}

void curses_buffer_take(struct curses_buffer *buffer, struct buf *out)
{
    fflush(buffer->stream);
    for (ssize_t length; (length = read(buffer->read_fd, buf_reserve(out, CHUNK), CHUNK)) > 0;)
        buf_extend(out, (size_t)length);
}
