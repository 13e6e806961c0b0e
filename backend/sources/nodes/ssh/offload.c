#include "sources/nodes/ssh/offload.h"

#include "base/mem.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

enum {
    THREAD_LIMIT = 2048,
    STACK_BYTES = 512 * 1024,
};

struct offload {
    struct offload_job job;
    uv_async_t finished;
    /* Keeps the thread from signalling a handle that is being closed. */
    pthread_mutex_t lock;
    bool abandoned;
    /* The thread and the handle. */
    atomic_int holders;
};

static atomic_int thread_count;

static void release(struct offload *offload)
{
    if (atomic_fetch_sub(&offload->holders, 1) > 1)
        return;
    if (offload->abandoned)
        offload->job.discard(offload->job.data);
    pthread_mutex_destroy(&offload->lock);
    free(offload);
}

static void *run(void *argument)
{
    struct offload *offload = argument;
    offload->job.work(offload->job.data);
    pthread_mutex_lock(&offload->lock);
    if (!offload->abandoned)
        uv_async_send(&offload->finished);
    pthread_mutex_unlock(&offload->lock);
    release(offload);
    atomic_fetch_sub(&thread_count, 1);
    return NULL;
}

static void on_closed(uv_handle_t *handle)
{
    release(handle->data);
}

static void on_finished(uv_async_t *handle)
{
    struct offload *offload = handle->data;
    /* Waits for the thread to leave uv_async_send, and makes what it wrote visible here. */
    pthread_mutex_lock(&offload->lock);
    pthread_mutex_unlock(&offload->lock);
    uv_close((uv_handle_t *)handle, on_closed);
    offload->job.on_done(offload->job.context, offload->job.data);
}

/* Signals stay with the loop's thread. */
static bool start_thread(struct offload *offload)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, run, offload) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

struct offload *offload_start(uv_loop_t *loop, const struct offload_job *job)
{
    struct offload *offload = mem_new(1, sizeof(*offload));
    offload->job = *job;
    atomic_init(&offload->holders, 2);
    pthread_mutex_init(&offload->lock, NULL);
    uv_async_init(loop, &offload->finished, on_finished);
    offload->finished.data = offload;
    if (atomic_fetch_add(&thread_count, 1) < THREAD_LIMIT && start_thread(offload))
        return offload;
    atomic_fetch_sub(&thread_count, 1);
    atomic_store(&offload->holders, 1);
    offload_abandon(offload);
    return NULL;
}

void offload_abandon(struct offload *offload)
{
    pthread_mutex_lock(&offload->lock);
    offload->abandoned = true;
    pthread_mutex_unlock(&offload->lock);
    uv_close((uv_handle_t *)&offload->finished, on_closed);
}
