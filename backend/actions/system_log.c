#include "actions/system_log.h"

#include "base/mem.h"

#include <pthread.h>
#include <stdlib.h>
#include <syslog.h>
#include <uv.h>

enum {
    PATIENCE_NS = 1000000000,
    /* Beyond these, lines for a daemon that does not read are dropped. */
    MOST_WAITING_LINES = 100000,
};

/* There is one syslog connection to a process, so there is one of these. */
static struct {
    uv_mutex_t mutex;
    uv_cond_t progress;
    struct vec waiting, sending;
    bool has_thread, stalled;
} queue;

static void init_queue(void)
{
    if (uv_mutex_init(&queue.mutex) != 0 || uv_cond_init(&queue.progress) != 0)
        abort();
}

static void *send_waiting(UNUSED void *unused)
{
    openlog("fabtop", LOG_PID, LOG_USER);
    uv_mutex_lock(&queue.mutex);
    while (queue.waiting.count) {
        queue.sending = queue.waiting;
        queue.waiting = (struct vec){0};
        vec_each (const char *, line, &queue.sending) {
            uv_mutex_unlock(&queue.mutex);
            syslog(LOG_NOTICE, "%s", line);
            uv_mutex_lock(&queue.mutex);
            queue.stalled = false;
            uv_cond_broadcast(&queue.progress);
        }
        vec_free_all(&queue.sending);
    }
    closelog();
    queue.has_thread = false;
    uv_cond_broadcast(&queue.progress);
    uv_mutex_unlock(&queue.mutex);
    return NULL;
}

void system_log_send(struct vec *lines)
{
    static uv_once_t once = UV_ONCE_INIT;
    pthread_t thread;

    uv_once(&once, init_queue);
    uv_mutex_lock(&queue.mutex);
    vec_each (char *, line, lines) {
        if (queue.waiting.count < MOST_WAITING_LINES)
            vec_push(&queue.waiting, line);
        else
            free(line);
    }
    vec_free(lines);
    if (!queue.has_thread && pthread_create(&thread, NULL, send_waiting, NULL) == 0) {
        pthread_detach(thread);
        queue.has_thread = true;
    }
    while (queue.has_thread && !queue.stalled)
        queue.stalled =
            uv_cond_timedwait(&queue.progress, &queue.mutex, PATIENCE_NS) == UV_ETIMEDOUT && queue.has_thread;
    uv_mutex_unlock(&queue.mutex);
}
