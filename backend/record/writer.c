#include "record/writer.h"

#include "base/file.h"
#include "record/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

enum {
    QUEUE_BYTES_LIMIT = 64 << 20,
    /* A folder's file also ends at this share of the size cap, so that pruning has something to remove. */
    FILES_IN_SIZE_CAP = 8,
};

struct write_job {
    /* Set if the frame starts a new file. */
    char *path;
    bool key;
    size_t length;
    char bytes[];
};

struct writer {
    /* Copies, since a thread that is left behind outlives the config. */
    struct folder_caps caps;
    int64_t file_span_ms;
    gid_t group;
    /* NULL for a single file. The descriptor holds the lock that keeps a second recorder out. */
    char *folder;
    int folder_fd;

    /* The caller's. */
    char *path;
    uint64_t number;
    int64_t period, file_bytes;
    bool dropped, has_room;

    /* The thread's, once it runs. */
    pthread_t thread;
    char *open_path;
    int fd;
    /* Where the last frame that was written whole ends. */
    off_t whole_bytes;
    /* The start has left the thinning to it. */
    bool running, unpruned;

    /* Shared, under the mutex. */
    uv_mutex_t mutex;
    uv_cond_t work;
    struct vec queue, removals;
    size_t queued_bytes;
    bool closing, closed, failed;
    /* There has been a failure since the caller last asked, though it may be over. */
    bool untold;
    struct error failure;
};

static int64_t file_bytes_limit(const struct writer *writer)
{
    return writer->caps.max_bytes / FILES_IN_SIZE_CAP;
}

static bool close_file(struct writer *writer, struct error *error)
{
    if (writer->fd < 0)
        return true;
    bool done = fdatasync(writer->fd) == 0 || error_set(error, "%s: %s", writer->open_path, strerror(errno));

    close(writer->fd);
    writer->fd = -1;
    return done;
}

static bool lock_folder(struct writer *writer, const char *path, struct error *error)
{
    if (writer->folder_fd >= 0)
        close(writer->folder_fd);
    writer->folder_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (writer->folder_fd < 0 || flock(writer->folder_fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return true;
    return error_set(error, "%s: another fabtop is recording there; watch it with replay --follow", path);
}

/* Someone may have removed it, to make room. */
static bool remake_folder(struct writer *writer, struct error *error)
{
    char *copy = mem_strdup(writer->open_path);
    const char *folder = dirname(copy);
    bool good = access(folder, F_OK) == 0 || (file_make_folders(folder, 0755, error) &&
                                              (!writer->folder || lock_folder(writer, folder, error)));

    free(copy);
    return good;
}

static void prune(struct writer *writer)
{
    struct vec removals = {0};

    /* Twice the limit, since a file ends with the frame that passes it. */
    writer->unpruned = !folder_prune(writer->folder, writer->open_path, &writer->caps,
                                     2 * file_bytes_limit(writer), !writer->running, &removals);
    uv_mutex_lock(&writer->mutex);
    vec_each (char *, removal, &removals)
        vec_push(&writer->removals, removal);
    uv_mutex_unlock(&writer->mutex);
    vec_free(&removals);
}

/* Creates `open_path`. */
static bool open_file(struct writer *writer, struct error *error)
{
    const char *path = writer->open_path;

    if (writer->folder)
        prune(writer);
    writer->fd = folder_create_file(path, writer->group, error);
    writer->whole_bytes = FILE_HEADER_SIZE;
    return writer->fd >= 0;
}

/* A reader would take the next frames for the rest of a torn one. */
static void cut_torn_frame(struct writer *writer)
{
    if (ftruncate(writer->fd, writer->whole_bytes) == 0)
        lseek(writer->fd, writer->whole_bytes, SEEK_SET);
}

static bool rewrite_header(struct writer *writer, struct error *error)
{
    writer->whole_bytes = FILE_HEADER_SIZE;
    return (lseek(writer->fd, 0, SEEK_SET) == 0 && folder_write_header(writer->fd)) ||
           error_set(error, "%s: %s", writer->open_path, strerror(errno));
}

/* To make room, someone may have removed or emptied this very file. A removed one keeps its room for as long
 * as it is open. */
static bool check_file(struct writer *writer, struct error *error)
{
    struct stat status;

    if (writer->fd < 0 || fstat(writer->fd, &status) != 0)
        return true;
    if (status.st_nlink)
        return status.st_size >= FILE_HEADER_SIZE || rewrite_header(writer, error);
    close(writer->fd);
    writer->fd = -1;
    return true;
}

/* The kernel keeps what was written through any end of ours; a key frame's sync bounds what a power cut
 * costs. */
static bool write_job(struct writer *writer, const struct write_job *job, struct error *error)
{
    if (job->path) {
        bool closed = close_file(writer, error);

        mem_replace(&writer->open_path, job->path);
        if (!closed)
            return false;
    }
    if ((job->key && !check_file(writer, error)) ||
        (writer->fd < 0 && !(remake_folder(writer, error) && open_file(writer, error))))
        return false;
    if (file_write_all(writer->fd, job->bytes, job->length) && (!job->key || fdatasync(writer->fd) == 0)) {
        writer->whole_bytes = lseek(writer->fd, 0, SEEK_CUR);
        return true;
    }
    error_set(error, "%s: %s", writer->open_path, strerror(errno));
    cut_torn_frame(writer);
    return false;
}

static struct write_job *wait_for_job(struct writer *writer)
{
    uv_mutex_lock(&writer->mutex);
    while (!writer->queue.count && !writer->closing)
        uv_cond_wait(&writer->work, &writer->mutex);
    struct write_job *job = writer->queue.count ? vec_remove_at(&writer->queue, 0) : NULL;

    writer->queued_bytes -= job ? job->length : 0;
    uv_mutex_unlock(&writer->mutex);
    return job;
}

static void note_outcome(struct writer *writer, bool good, const struct error *error)
{
    uv_mutex_lock(&writer->mutex);
    writer->failed = !good;
    writer->untold |= !good;
    if (!good)
        writer->failure = *error;
    uv_mutex_unlock(&writer->mutex);
}

static void *run_thread(void *context)
{
    struct writer *writer = context;
    struct error error;
    bool good = true;

    writer->running = true;
    if (writer->unpruned)
        prune(writer);
    for (struct write_job *job; (job = wait_for_job(writer));) {
        /* The frames after a lost one are of no use, up to the next key frame. */
        if (good || job->key) {
            good = write_job(writer, job, &error);
            note_outcome(writer, good, &error);
        }
        free(job->path);
        free(job);
    }
    /* Closing can hang too, so it is done here. */
    if (!close_file(writer, &error) && good)
        note_outcome(writer, false, &error);
    uv_mutex_lock(&writer->mutex);
    writer->closed = true;
    uv_mutex_unlock(&writer->mutex);
    return NULL;
}

static bool start_thread(struct writer *writer, struct error *error)
{
    sigset_t all, old;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    int result = pthread_create(&writer->thread, NULL, run_thread, writer);

    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return result == 0 || error_set(error, "cannot start the recorder's thread: %s", strerror(result));
}

static int64_t period_of(const struct writer *writer, int64_t unix_ms)
{
    return unix_ms / writer->file_span_ms;
}

static void name_next_file(struct writer *writer, int64_t unix_ms)
{
    free(writer->path);
    writer->path = folder_file_path(writer->folder, writer->number++, unix_ms);
    writer->file_bytes = 0;
}

/* A path that ends in a slash is a folder even before it exists. */
static bool take_path(struct writer *writer, const char *path, int64_t unix_ms, struct error *error)
{
    size_t length = strlen(path);

    if (length && path[length - 1] == '/' && !file_make_folders(path, 0755, error))
        return false;
    if (!lock_folder(writer, path, error))
        return false;
    if (writer->folder_fd < 0) {
        writer->path = mem_strdup(path);
        return true;
    }
    writer->folder = mem_strndup(path, length - (length > 1 && path[length - 1] == '/'));
    writer->number = folder_next_number(writer->folder);
    name_next_file(writer, unix_ms);
    return true;
}

static void destroy(struct writer *writer)
{
    if (writer->fd >= 0)
        close(writer->fd);
    if (writer->folder_fd >= 0)
        close(writer->folder_fd);
    uv_mutex_destroy(&writer->mutex);
    uv_cond_destroy(&writer->work);
    vec_free(&writer->queue);
    vec_free_all(&writer->removals);
    free(writer->folder);
    free(writer->path);
    free(writer->open_path);
    free(writer);
}

struct writer *writer_new(const char *path, const struct config *config, int64_t unix_ms, struct error *error)
{
    struct writer *writer = mem_new(1, sizeof(*writer));

    writer->caps =
        (struct folder_caps){config->record_max_size, config->record_max_age, config->record_whole_span};
    writer->file_span_ms = (int64_t)(1000 * config->record_file_span);
    writer->fd = writer->folder_fd = -1;
    if (uv_mutex_init(&writer->mutex) || uv_cond_init(&writer->work))
        abort();
    if (folder_find_group(config, &writer->group, error) && take_path(writer, path, unix_ms, error)) {
        writer->open_path = mem_strdup(writer->path);
        if (open_file(writer, error) && start_thread(writer, error))
            return writer;
    }
    destroy(writer);
    return NULL;
}

/* Closing the file counts as one. */
static size_t jobs_left(struct writer *writer)
{
    uv_mutex_lock(&writer->mutex);
    size_t left = writer->queue.count + !writer->closed;

    uv_mutex_unlock(&writer->mutex);
    return left;
}

static bool wait_until_closed(struct writer *writer, unsigned patience_ms)
{
    uint64_t progress_ns = 0;

    for (size_t left, before = 0; (left = jobs_left(writer)); before = left) {
        if (left != before)
            progress_ns = uv_hrtime();
        if ((uv_hrtime() - progress_ns) / 1000000 > patience_ms)
            return false;
        uv_sleep(1);
    }
    return true;
}

bool writer_free(struct writer *writer, unsigned patience_ms, struct error *error)
{
    if (!writer)
        return true;
    uv_mutex_lock(&writer->mutex);
    writer->closing = true;
    uv_cond_signal(&writer->work);
    uv_mutex_unlock(&writer->mutex);
    if (!wait_until_closed(writer, patience_ms)) {
        pthread_detach(writer->thread);
        return error_set(error, "%s: the disk has not answered for %g s, so the last samples may be missing",
                         writer->path, patience_ms / 1000.0);
    }
    pthread_join(writer->thread, NULL);
    bool good = !writer_failed(writer, error);

    destroy(writer);
    return good;
}

static bool is_file_due(const struct writer *writer, int64_t unix_ms)
{
    return writer->folder && writer->file_bytes > 0 &&
           (period_of(writer, unix_ms) != writer->period || writer->file_bytes >= file_bytes_limit(writer));
}

bool writer_wants_key(const struct writer *writer, int64_t unix_ms)
{
    return (writer->dropped && writer->has_room) || is_file_due(writer, unix_ms);
}

static struct write_job *make_job(struct writer *writer, const struct frame *frame, const struct buf *bytes)
{
    struct write_job *job = mem_new(1, sizeof(*job) + bytes->length);

    if (frame_is_key(frame) && is_file_due(writer, frame->time_ms)) {
        name_next_file(writer, frame->time_ms);
        job->path = mem_strdup(writer->path);
    }
    job->key = frame_is_key(frame);
    job->length = bytes->length;
    memcpy(job->bytes, bytes->data, bytes->length);
    writer->period = period_of(writer, frame->time_ms);
    writer->file_bytes += (int64_t)bytes->length;
    return job;
}

bool writer_add(struct writer *writer, const struct frame *frame, const struct buf *bytes)
{
    uv_mutex_lock(&writer->mutex);
    writer->has_room = writer->queued_bytes < QUEUE_BYTES_LIMIT;
    writer->dropped = !writer->has_room || (writer->dropped && !frame_is_key(frame));
    if (!writer->dropped) {
        vec_push(&writer->queue, make_job(writer, frame, bytes));
        writer->queued_bytes += bytes->length;
        uv_cond_signal(&writer->work);
    }
    uv_mutex_unlock(&writer->mutex);
    return !writer->dropped;
}

bool writer_failed(struct writer *writer, struct error *error)
{
    uv_mutex_lock(&writer->mutex);
    bool failed = writer->failed || writer->untold;

    writer->untold = false;
    if (failed)
        *error = writer->failure;
    uv_mutex_unlock(&writer->mutex);
    return failed;
}

void writer_take_removals(struct writer *writer, struct vec *removals)
{
    uv_mutex_lock(&writer->mutex);
    while (writer->removals.count)
        vec_push(removals, vec_remove_at(&writer->removals, writer->removals.count - 1));
    uv_mutex_unlock(&writer->mutex);
}

const char *writer_file(const struct writer *writer)
{
    return writer->path;
}
