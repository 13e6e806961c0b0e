#include "export/textfile.h"

#include "base/file.h"
#include "export/prometheus.h"
#include "model/phrase.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct textfile {
    uv_loop_t *loop;
    struct model *model;
    char *path;
    /* A sample came while the disk was busy. */
    bool behind;
    /* The worker alone may touch the members below while this is set. */
    bool writing;
    uv_work_t work;
    struct prometheus_sample *sample;
    struct buf text;
    bool failed;
    struct error error;
};

static void write_text(uv_work_t *work)
{
    struct textfile *self = work->data;

    buf_truncate(&self->text, 0);
    prometheus_format(self->sample, &self->text);
    /* node_exporter runs as a user of its own. */
    self->failed = !file_replace(self->path, self->text.data, self->text.length, 0644, &self->error);
}

static void on_written(uv_work_t *work, int status UNUSED)
{
    struct textfile *self = work->data;

    self->writing = false;
}

static void report(const struct textfile *self)
{
    if (!self->failed) {
        update_source(self->model, "textfile", STATUS_OK, NULL, NULL);
        return;
    }
    char *problem = mem_printf(P_PRIVATE, self->error.text);
    update_source(
        self->model, "textfile", STATUS_FAILED, problem,
        "Check that the folder exists, is writable and has room. It is tried again at each sample.");
    free(problem);
}

void textfile_take(struct textfile *self)
{
    self->behind = self->writing;
    if (self->writing)
        return;
    prometheus_take(self->sample, self->model);
    report(self);
    self->writing = true;
    uv_queue_work(self->loop, &self->work, write_text, on_written);
}

/* The path with its folder resolved, for the caller to free. The file need not exist. */
static char *resolve_folder(const char *path)
{
    char *copy = mem_strdup(path), *folder = realpath(dirname(copy), NULL);
    const char *slash = strrchr(path, '/');
    char *resolved = folder ? mem_printf("%s/%s", folder, slash ? slash + 1 : path) : mem_strdup(path);

    free(folder);
    free(copy);
    return resolved;
}

static bool check_target(const char *path, const char *recording, struct error *error)
{
    char *target = resolve_folder(path), *recorded = resolve_folder(recording);
    bool same = strcmp(target, recorded) == 0;
    struct stat status;

    free(target);
    free(recorded);
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(error, "--textfile %s: not a regular file; name one that ends in .prom", path);
    return !same || error_set(error, "--textfile %s: that is the recording", path);
}

static bool check_folder(const char *path, struct error *error)
{
    char *copy = mem_strdup(path);
    const char *folder = dirname(copy);
    bool writable = access(folder, W_OK | X_OK) == 0;

    if (!writable)
        error_set(error, "--textfile %s: cannot write in %s: %s", path, folder, strerror(errno));
    free(copy);
    return writable;
}

struct textfile *textfile_new(uv_loop_t *loop, struct model *model, const char *path, const char *recording,
                              struct error *error)
{
    if (!check_target(path, recording, error) || !check_folder(path, error))
        return NULL;

    struct textfile *self = mem_new(1, sizeof *self);
    self->loop = loop;
    self->model = model;
    self->path = mem_strdup(path);
    self->sample = prometheus_sample_new();
    self->work.data = self;
    return self;
}

bool textfile_free(struct textfile *self, struct error *error)
{
    if (!self)
        return true;
    while (self->writing)
        uv_run(self->loop, UV_RUN_ONCE);
    if (self->behind) {
        prometheus_take(self->sample, self->model);
        write_text(&self->work);
    }

    bool written = !self->failed;
    if (!written)
        *error = self->error;
    prometheus_sample_free(self->sample);
    buf_free(&self->text);
    free(self->path);
    free(self);
    return written;
}
