#include "base/disk_work.h"

#include "base/mem.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LOOK_PATIENCE_MS = 2000,
    MOST_FILES_LOOKED_AT = 16,
};

struct disk_job {
    struct disk_work work;
    uv_async_t ended;
    uv_timer_t patience;
    pthread_t thread;
    bool threaded;
};

static void *run_job(void *context)
{
    struct disk_job *job = context;

    job->work.work(job->work.context);
    uv_async_send(&job->ended);
    return NULL;
}

static void on_timer_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void on_async_closed(uv_handle_t *ended)
{
    uv_close((uv_handle_t *)&((struct disk_job *)ended->data)->patience, on_timer_closed);
}

static void on_ended(uv_async_t *ended)
{
    struct disk_job *job = ended->data;

    if (job->threaded)
        pthread_join(job->thread, NULL);
    uv_timer_stop(&job->patience);
    uv_close((uv_handle_t *)ended, on_async_closed);
    job->work.done(job->work.context);
}

static void on_stuck(uv_timer_t *timer)
{
    struct disk_job *job = timer->data;

    uv_unref((uv_handle_t *)&job->ended);
    if (job->work.stuck)
        job->work.stuck(job->work.context);
}

void disk_work_start(uv_loop_t *loop, struct disk_work work)
{
    struct disk_job *job = mem_new(1, sizeof(*job));
    sigset_t all, old;

    job->work = work;
    uv_async_init(loop, &job->ended, on_ended);
    uv_timer_init(loop, &job->patience);
    job->ended.data = job->patience.data = job;
    uv_timer_start(&job->patience, on_stuck, DISK_WORK_PATIENCE_MS, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    job->threaded = pthread_create(&job->thread, NULL, run_job, job) == 0;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (!job->threaded)
        run_job(job);
}

/* A folder's attributes may be cached while its server is gone, so the files are read too. */
static void look(const char *folder)
{
    struct statvfs disk;
    DIR *stream = statvfs(folder, &disk) == 0 ? opendir(folder) : NULL;
    const struct dirent *entry;
    char byte;

    for (int i = 0; stream && i < MOST_FILES_LOOKED_AT && (entry = readdir(stream)); i++) {
        int fd = entry->d_type == DT_REG
                     ? openat(dirfd(stream), entry->d_name, O_RDONLY | O_NONBLOCK | O_NOFOLLOW)
                     : -1;

        if (fd >= 0 && read(fd, &byte, 1) >= -1)
            close(fd);
    }
    _exit(0);
}

pid_t disk_look_at(const char *folder)
{
    pid_t child = fork();

    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* Whoever reads our output waits until every copy of it is closed. */
        for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
            close(fd);
        look(folder);
    }
    for (int waited_ms = 0; child > 0 && waited_ms < LOOK_PATIENCE_MS; waited_ms++) {
        if (disk_look_has_ended(child))
            return 0;
        uv_sleep(1);
    }
    return child > 0 ? child : 0;
}

bool disk_look_has_ended(pid_t child)
{
    return waitpid(child, NULL, WNOHANG) != 0;
}
