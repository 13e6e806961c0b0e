#include "sources/nodes/ssh/batch.h"

#include "base/mem.h"

#include <math.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    /* There is a slice in each interval for so many members. */
    SLICE_MEMBERS = 256,
    /* Reports bunch, so a slice is read in parts of a millisecond or two, with a turn of the loop between. */
    PART_MEMBERS = 64,
    /* However long the delay, sshd's keep-alive questions need an answer. */
    LONGEST_SLICE_MS = 2000,
};

struct batch {
    int epoll_fd;
    size_t members;
    double delay_ms;
    /* It is to stop once all that are ready have been read; it has. */
    bool pausing, paused;
    uv_timer_t timer;
};

struct batch *batch_new(uv_loop_t *loop, double delay_seconds)
{
    struct batch *batch = mem_new(1, sizeof(*batch));
    batch->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    batch->delay_ms = 1000 * delay_seconds;
    uv_timer_init(loop, &batch->timer);
    batch->timer.data = batch;
    return batch;
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void batch_free(struct batch *batch)
{
    if (batch->epoll_fd >= 0)
        close(batch->epoll_fd);
    uv_close((uv_handle_t *)&batch->timer, on_closed);
}

void batch_join(struct batch *batch, struct batch_member *member, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = member};
    if (epoll_ctl(batch->epoll_fd, EPOLL_CTL_ADD, fd, &event) != 0)
        return;
    member->batch = batch;
    member->fd = fd;
    batch->members++;
}

void batch_leave(struct batch_member *member)
{
    if (!member->batch)
        return;
    epoll_ctl(member->batch->epoll_fd, EPOLL_CTL_DEL, member->fd, NULL);
    member->batch->members--;
    member->batch = NULL;
}

/* True if there may be more. The kernel gives the ready members in turn. */
static bool read_part(struct batch *batch)
{
    struct epoll_event events[PART_MEMBERS];
    int count = batch->members > 0 ? epoll_wait(batch->epoll_fd, events, PART_MEMBERS, 0) : 0;
    for (int i = 0; i < count; i++) {
        struct batch_member *member = events[i].data.ptr;
        if (member->batch)
            member->on_readable(member->context);
    }
    return count == PART_MEMBERS;
}

static uint64_t slice_ms(const struct batch *batch)
{
    double slices = ceil(fmax((double)batch->members / SLICE_MEMBERS, batch->delay_ms / LONGEST_SLICE_MS));
    /* A little late, so that the next sample comes before the last slice ends, and takes its place. */
    return (uint64_t)(batch->delay_ms / slices) + 5;
}

static void on_slice(uv_timer_t *timer)
{
    struct batch *batch = timer->data;
    bool more = read_part(batch);

    batch->paused = batch->pausing && !more;
    if (!batch->paused)
        uv_timer_start(timer, on_slice, more ? 1 : slice_ms(batch), 0);
}

void batch_read(struct batch *batch)
{
    /* Members that keep sending would never run out. */
    for (size_t parts = batch->members / PART_MEMBERS + 1; !batch->paused && parts > 0 && read_part(batch);
         parts--)
        continue;
    batch->pausing = batch->paused = false;
    uv_timer_start(&batch->timer, on_slice, slice_ms(batch), 0);
}

void batch_pause(struct batch *batch)
{
    batch->pausing = batch->members > SLICE_MEMBERS && batch->delay_ms <= 2 * LONGEST_SLICE_MS;
    if (batch->pausing)
        uv_timer_start(&batch->timer, on_slice, 0, 0);
}
