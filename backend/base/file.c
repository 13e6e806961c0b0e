#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool read_all(int fd, size_t limit, struct buf *out)
{
    enum {
        CHUNK = 16384
    };

    for (size_t total = 0; total <= limit;) {
        ssize_t got = read(fd, buf_reserve(out, CHUNK), CHUNK);

        if (got == 0)
            return true;
        if (got < 0 && errno != EINTR)
            return false;
        if (got > 0) {
            buf_extend(out, (size_t)got);
            total += (size_t)got;
        }
    }
    errno = EFBIG;
    return false;
}

bool file_read(const char *path, size_t limit, struct buf *out, struct error *error)
{
    size_t start = out->length;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    bool done = fd >= 0 && read_all(fd, limit, out);
    int cause = errno;

    if (fd >= 0)
        close(fd);
    if (done)
        return true;
    buf_truncate(out, start);
    errno = cause;
    if (cause == EFBIG)
        return error_set(error, "%s: larger than the limit of %zu bytes", path, limit);
    return error_set(error, "%s: %s", path, strerror(cause));
}

bool file_read_text(const char *path, size_t limit, struct buf *out, struct error *error)
{
    struct buf content = {0};
    bool done = file_read(path, limit, &content, error);
    const char *text = buf_text(&content);

    if (done && strlen(text) != content.length) {
        errno = EILSEQ;
        done = error_set(error, "%s: holds UTF-16 or binary data; save it as UTF-8 text", path);
    }
    if (done)
        buf_puts(out, strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text);
    int cause = errno;

    buf_free(&content);
    errno = cause;
    return done;
}

bool file_write_all(int fd, const void *bytes, size_t length)
{
    for (size_t at = 0; at < length;) {
        ssize_t wrote = write(fd, (const char *)bytes + at, length - at);

        if (wrote < 0 && errno != EINTR)
            return false;
        if (wrote > 0)
            at += (size_t)wrote;
    }
    return true;
}

bool file_replace(const char *path, const void *bytes, size_t length, mode_t mode, struct error *error)
{
    char *temporary = mem_printf("%s.XXXXXX", path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    bool done = fd >= 0 && fchmod(fd, mode) == 0 && file_write_all(fd, bytes, length) && fsync(fd) == 0 &&
                rename(temporary, path) == 0;

    if (!done)
        error_set(error, "%s: %s", path, strerror(errno));
    if (fd >= 0) {
        close(fd);
        if (!done)
            unlink(temporary);
    }
    free(temporary);
    return done;
}

static bool make_folder(const char *path, mode_t mode, struct error *error)
{
    struct stat status;
    int cause = mkdir(path, mode) == 0 ? 0 : errno;

    if (!cause || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
        return true;
    errno = cause == EEXIST ? ENOTDIR : cause;
    return error_set(error, "%s: %s", path, strerror(errno));
}

bool file_make_folders(const char *path, mode_t mode, struct error *error)
{
    bool done = true;

    for (size_t end = 1; done && *path && path[end]; end++) {
        if (path[end] != '/' || !path[end + 1])
            continue;
        char *parent = mem_strndup(path, end);

        done = make_folder(parent, 0755, error);
        free(parent);
    }
    return done && make_folder(path, mode, error);
}

static bool is_program(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *file_find_program(const char *name)
{
    const char *at = getenv("PATH");

    if (strchr(name, '/'))
        return is_program(name) ? mem_strdup(name) : NULL;
    for (at = at ? at : "/usr/local/bin:/usr/bin:/bin"; *at; at += *at == ':') {
        int length = (int)strcspn(at, ":");
        char *path = mem_printf("%.*s/%s", length, at, name);

        if (length && is_program(path))
            return path;
        free(path);
        at += length;
    }
    return NULL;
}

char *file_beside_program(const char *relative)
{
    char self[PATH_MAX] = "";
    char *slash = readlink("/proc/self/exe", self, sizeof(self) - 1) > 0 ? strrchr(self, '/') : NULL;

    return mem_printf("%.*s%s", slash ? (int)(slash + 1 - self) : 0, self, relative);
}
