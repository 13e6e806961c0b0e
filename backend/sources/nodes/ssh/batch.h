/* Reads quiet sockets together. Waking for each node's report costs several times what the report does, and
 * nothing looks at a report before the next sample. So they are read just before each sample and, where there
 * are many, in even slices between samples, which keeps every pause short. */
#pragma once

#include <stdbool.h>
#include <uv.h>

struct batch;

/* A member's memory must outlast the loop's turn in which it leaves. */
struct batch_member {
    void (*on_readable)(void *context);
    void *context;
    /* Set while it is a member. */
    struct batch *batch;
    int fd;
};

struct batch *batch_new(uv_loop_t *loop, double delay_seconds);
/* After every member has left. The memory goes on the loop's next turn. */
void batch_free(struct batch *batch);

/* Leaves member->batch NULL if the kernel has no room for it. */
void batch_join(struct batch *batch, struct batch_member *member, int fd);
/* Before the socket is closed. Safe for one that is no member. */
void batch_leave(struct batch_member *member);
/* Reads all that are ready, unless it has paused, and ends the pause. Call it just before each sample. */
void batch_read(struct batch *batch);
/* With many members, it reads those that are ready, a part in each turn of the loop, and then no more. */
void batch_pause(struct batch *batch);
