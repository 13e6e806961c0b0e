/* Work on a file system that may hang. libuv's pool will not do: a thread that is stuck there keeps the loop
 * and the process from ending. */
#pragma once

#include <stdbool.h>
#include <uv.h>

enum {
    DISK_WORK_PATIENCE_MS = 5000
};

struct disk_work {
    /* On a thread of its own. */
    void (*work)(void *context);
    /* On the loop, afterwards. */
    void (*done)(void *context);
    /* Optional: it has taken too long. From then on it does not keep the loop alive, so `done` may never
     * come. */
    void (*stuck)(void *context);
    void *context;
};

void disk_work_start(uv_loop_t *loop, struct disk_work work);

/* Looks at a folder and its files from a child process, which may stay stuck there. Returns 0 if that ended
 * within a moment, and otherwise the child, for disk_look_has_ended. */
pid_t disk_look_at(const char *folder);
bool disk_look_has_ended(pid_t child);
