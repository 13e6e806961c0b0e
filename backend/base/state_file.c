#include "base/state_file.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    MAGIC_BYTES = 8,
    STATE_FILE_LIMIT = 256 << 20,
    LOCK_TRIES = 300,
    LOCK_PAUSE_NS = 10000000,
};

uint64_t state_checksum(const void *bytes, size_t length)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static enum state_result check_header(const char *path, const struct state_format *format, struct buf *bytes,
                                      uint32_t *found_version, struct error *error)
{
    struct cursor in = cursor_over(bytes->data, bytes->length);
    const void *magic = cursor_bytes(&in, MAGIC_BYTES);
    uint32_t version = cursor_u32(&in);
    uint64_t checksum = cursor_u64(&in);

    if (in.failed || memcmp(magic, format->magic, MAGIC_BYTES) != 0 ||
        checksum != state_checksum(in.at, in.left) || !version || version > UINT8_MAX) {
        error_set(error, "%s is damaged", path);
        return STATE_DAMAGED;
    }
    if (version > format->version) {
        error_set(error, "%s is of format %u, from a later release", path, version);
        return STATE_FAILED;
    }
    if (found_version)
        *found_version = version;
    buf_consume(bytes, bytes->length - in.left);
    return STATE_READ;
}

enum state_result state_file_read(const char *path, const struct state_format *format, struct buf *payload,
                                  uint32_t *version, struct error *error)
{
    struct stat status;

    if (lstat(path, &status) != 0) {
        if (errno == ENOENT)
            return STATE_MISSING;
    } else if (!S_ISREG(status.st_mode) || status.st_size > STATE_FILE_LIMIT) {
        error_set(error, "%s is not a plain file of at most %d MiB", path, STATE_FILE_LIMIT >> 20);
        return STATE_DAMAGED;
    }
    return file_read(path, STATE_FILE_LIMIT, payload, error)
               ? check_header(path, format, payload, version, error)
               : STATE_FAILED;
}

struct sharing {
    mode_t mode;
    gid_t group;
};

static bool prepare_folder(const char *path, struct sharing *sharing, struct error *error)
{
    char *copy = mem_strdup(path);
    const char *folder = dirname(copy);
    struct stat status;
    bool good = file_make_folders(folder, 0750, error);

    *sharing = (struct sharing){0600, (gid_t)-1};
    if (good && stat(folder, &status) == 0 && status.st_mode & S_IWGRP)
        *sharing = (struct sharing){0660, status.st_gid};
    free(copy);
    return good;
}

bool state_file_write(const char *path, const struct state_format *format, const struct buf *payload,
                      struct error *error)
{
    struct buf bytes = {0};
    struct sharing sharing;

    buf_add(&bytes, format->magic, MAGIC_BYTES);
    buf_add_u32(&bytes, format->version);
    buf_add_u64(&bytes, state_checksum(payload->data, payload->length));
    buf_add(&bytes, payload->data, payload->length);

    bool good = prepare_folder(path, &sharing, error) &&
                file_replace(path, bytes.data, bytes.length, sharing.mode, error);

    buf_free(&bytes);
    /* Where the folder is not setgid. It fails harmlessly for a user outside the group. */
    if (good && lchown(path, (uid_t)-1, sharing.group) != 0)
        errno = 0;
    return good;
}

/* Only a file that this call made is given to the group: another member may have put a link in its place. */
static int open_lock(const char *path, const struct sharing *sharing)
{
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, sharing->mode);

    if (fd < 0)
        return errno == EEXIST ? open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    if (fchmod(fd, sharing->mode) != 0 || fchown(fd, (uid_t)-1, sharing->group) != 0)
        errno = 0;
    return fd;
}

static bool wait_for_lock(int fd)
{
    const struct flock whole = {.l_type = F_WRLCK};

    for (int i = 0; i < LOCK_TRIES; i++) {
        if (fcntl(fd, F_OFD_SETLK, &whole) == 0)
            return true;
        if (errno != EAGAIN && errno != EACCES && errno != EINTR)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = LOCK_PAUSE_NS}, NULL);
    }
    errno = EBUSY;
    return false;
}

int state_file_lock(const char *path, struct error *error)
{
    struct sharing sharing;

    if (!prepare_folder(path, &sharing, error))
        return -1;

    char *lock_path = mem_printf("%s.lock", path);
    int fd = open_lock(lock_path, &sharing);

    if (fd < 0 || !wait_for_lock(fd)) {
        error_set(error, "cannot lock %s: %s", lock_path, strerror(errno));
        if (fd >= 0)
            close(fd);
        fd = -1;
    }
    free(lock_path);
    return fd;
}
