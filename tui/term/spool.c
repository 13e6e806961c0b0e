#include "term/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    CHUNK = 65536
};

bool spool_open(struct spool *spool, struct error *error)
{
    spool->memory_fd = memfd_create("screen", MFD_CLOEXEC);

    int fd = spool->memory_fd < 0 ? -1 : fcntl(spool->memory_fd, F_DUPFD_CLOEXEC, 0);
    spool->stream = fd < 0 ? NULL : fdopen(fd, "w");
    if (spool->stream)
        return true;
    error_set(error, "cannot make a file in memory: %s", strerror(errno));
    if (fd >= 0)
        close(fd);
    if (spool->memory_fd >= 0)
        close(spool->memory_fd);
    return false;
}

void spool_close(struct spool *spool)
{
    if (!spool->stream)
        return;
    fclose(spool->stream);
    close(spool->memory_fd);
}

static void *read_pipe(void *context)
{
    const struct spool *spool = context;

    for (;;) {
        ssize_t length = read(spool->pipe_fd, buf_reserve(spool->out, CHUNK), CHUNK);

        if (length > 0)
            buf_extend(spool->out, (size_t)length);
        else if (length == 0 || errno != EINTR)
            return NULL;
    }
}

static bool start_pipe(struct spool *spool)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    spool->pipe_fd = ends[0];
    bool started = pthread_create(&spool->reader, NULL, read_pipe, spool) == 0;
    if (started)
        dup3(ends[1], fileno(spool->stream), O_CLOEXEC);
    else
        close(ends[0]);
    close(ends[1]);
    return started;
}

/* The limit is asked for each time, since prlimit can set it on a running process. */
void spool_begin(struct spool *spool, struct buf *out)
{
    struct rlimit limit;

    spool->out = out;
    spool->piped =
        getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY && start_pipe(spool);
}

static void end_pipe(struct spool *spool)
{
    int fd = fileno(spool->stream);

    /* Either closes the pipe's last writing end, which ends the reader. */
    if (dup3(spool->memory_fd, fd, O_CLOEXEC) < 0)
        close(fd);
    pthread_join(spool->reader, NULL);
    close(spool->pipe_fd);
}

void spool_end(struct spool *spool)
{
    fflush(spool->stream);
    if (spool->piped)
        end_pipe(spool);

    off_t size = lseek(spool->memory_fd, 0, SEEK_CUR);
    ssize_t length =
        size > 0 ? pread(spool->memory_fd, buf_reserve(spool->out, (size_t)size), (size_t)size, 0) : 0;
    if (length > 0)
        buf_extend(spool->out, (size_t)length);
    lseek(spool->memory_fd, 0, SEEK_SET);
}
