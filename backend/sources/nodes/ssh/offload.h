/* Runs a call that may block, such as a name lookup, on a thread of its own. libuv's pool will not do: four
 * hung lookups would stall the recorder, and would hold up the exit. */
#pragma once

#include <uv.h>

struct offload;

struct offload_job {
    /* On the thread, where it may touch only `data`. */
    void (*work)(void *data);
    /* Frees `data` if the job is abandoned, on either thread. */
    void (*discard)(void *data);
    void *data;
    /* On the loop. It takes over `data`. */
    void (*on_done)(void *context, void *data);
    void *context;
};

/* NULL, with the data discarded, if no thread can be had. The offload is gone after on_done or abandoning. */
struct offload *offload_start(uv_loop_t *loop, const struct offload_job *job);
void offload_abandon(struct offload *offload);
