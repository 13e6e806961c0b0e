#include "programs/agent/requests/probe.h"

#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    DEPTH_LIMIT = 128,
    PROC_MAGIC = 0x9fa0,
    SYSFS_MAGIC = 0x62656572,
};

/* FNV-1a. It tells accidents apart, and is no guard against forgery. */
static const uint64_t hash_start = 0xcbf29ce484222325, hash_prime = 0x100000001b3;

struct file_walk {
    struct request *request;
    struct buf path;
    dev_t device;
    unsigned depth;
};

static uint64_t hash_bytes(uint64_t hash, const char *bytes, ssize_t length)
{
    for (ssize_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)bytes[i]) * hash_prime;
    return hash;
}

static bool hash_file(int folder, const char *name, bool follow, uint64_t *hash)
{
    /* O_NONBLOCK, in case it has just become a pipe. O_NOATIME is only for the owner. */
    int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | (follow ? 0 : O_NOFOLLOW);
    int fd = openat(folder, name, flags | O_NOATIME);
    if (fd < 0 && (errno != EPERM || (fd = openat(folder, name, flags)) < 0))
        return false;
    static char bytes[65536];
    ssize_t length;
    while ((length = read(fd, bytes, sizeof(bytes))) > 0)
        *hash = hash_bytes(*hash, bytes, length);
    close(fd);
    return length == 0;
}

static bool hash_link(int folder, const char *name, uint64_t *hash)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(folder, name, target, sizeof(target));
    *hash = hash_bytes(*hash, target, length);
    return length >= 0;
}

/* NULL content means that it could not be read. */
static void send_entry(const struct file_walk *walk, const char *content, const struct stat *status)
{
    char owner[48];
    snprintf(owner, sizeof(owner), "%o:%u:%u", status->st_mode & 07777, status->st_uid, status->st_gid);
    request_progress(walk->request, (const char *[]){"path", buf_text(&walk->path), "content",
                                                     content ? content : "", "owner", owner, NULL});
}

static bool is_excluded(const struct file_walk *walk, const char *name)
{
    const struct message *arguments = walk->request->arguments;
    for (size_t i = 0; i < arguments->count; i++) {
        const char *pattern = arguments->words[i].value;
        if (text_equal(arguments->words[i].key, "exclude") &&
            fnmatch(pattern, strchr(pattern, '/') ? buf_text(&walk->path) : name, 0) == 0)
            return true;
    }
    return false;
}

static void visit(struct file_walk *walk, int folder, const char *name, const struct stat *status);

static void visit_child(struct file_walk *walk, int folder, const char *name)
{
    struct stat status = {0};
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) == 0)
        visit(walk, folder, name, &status);
    else if (errno != ENOENT)
        send_entry(walk, NULL, &status);
}

static void visit_children(struct file_walk *walk, DIR *listing)
{
    size_t length = walk->path.length;
    walk->depth++;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;
        buf_printf(&walk->path, "%s%s", length > 1 ? "/" : "", name);
        if (!is_excluded(walk, name))
            visit_child(walk, dirfd(listing), name);
        buf_truncate(&walk->path, length);
    }
    walk->depth--;
}

/* Another file system is left unread: it may be shared storage, which every node would read at once. */
static void visit_folder(struct file_walk *walk, int folder, const char *name, const struct stat *status)
{
    bool wanted = status->st_dev == walk->device && walk->depth < DEPTH_LIMIT &&
                  walk->path.length + NAME_MAX + 1 < PROTOCOL_VALUE_LIMIT;
    int fd = wanted ? openat(folder, name, O_RDONLY | O_DIRECTORY | (walk->depth ? O_NOFOLLOW : 0)) : -1;
    DIR *listing = fd >= 0 ? fdopendir(fd) : NULL;
    send_entry(walk, listing ? "folder" : NULL, status);
    if (!listing)
        return;
    visit_children(walk, listing);
    closedir(listing);
}

static void visit(struct file_walk *walk, int folder, const char *name, const struct stat *status)
{
    if (S_ISDIR(status->st_mode)) {
        visit_folder(walk, folder, name, status);
        return;
    }
    uint64_t hash = hash_start ^ (status->st_mode & S_IFMT);
    bool hashed = S_ISREG(status->st_mode)   ? hash_file(folder, name, walk->depth == 0, &hash)
                  : S_ISLNK(status->st_mode) ? hash_link(folder, name, &hash)
                                             : true;
    char content[17];
    snprintf(content, sizeof(content), "%016" PRIx64, hash);
    send_entry(walk, hashed ? content : NULL, status);
}

static bool walk_tree(struct request *request, const char *root, struct error *error)
{
    struct statfs system;
    if (statfs(root, &system) == 0 && (system.f_type == PROC_MAGIC || system.f_type == SYSFS_MAGIC))
        return error_set(error, "%s is in /proc or /sys, whose files are not safe to read in bulk", root);
    /* A link that is named is followed, as /lib is to /usr/lib. */
    struct stat status = {0};
    bool found = stat(root, &status) == 0 || lstat(root, &status) == 0;
    if (!found && errno != ENOENT && errno != ENOTDIR)
        return error_set(error, "%s: %s", root, strerror(errno));
    struct file_walk walk = {.request = request, .device = status.st_dev};
    buf_puts(&walk.path, root);
    if (found)
        visit(&walk, AT_FDCWD, root, &status);
    buf_free(&walk.path);
    return true;
}

bool probe_files(struct request *request, struct error *error)
{
    const struct message *arguments = request->arguments;
    for (size_t i = 0; i < arguments->count; i++) {
        if (text_equal(arguments->words[i].key, "path") &&
            !walk_tree(request, arguments->words[i].value, error))
            return false;
    }
    return true;
}
