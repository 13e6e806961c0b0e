#include "programs/agent/collect/tree.h"

#include "base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    FILE_LIMIT = 8 << 20,
    USUAL_FD_LIMIT = 1024,
    SYSFS_TYPE = 0x62656572,
    PROCFS_TYPE = 0x9fa0,
};

#define FORMAT_PATH(path, format)                     \
    char path[PATH_MAX];                              \
    va_list arguments;                                \
    va_start(arguments, format);                      \
    vsnprintf(path, sizeof(path), format, arguments); \
    va_end(arguments)

bool tree_open(struct tree *tree, const char *root)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur > USUAL_FD_LIMIT)
        files.rlim_cur = USUAL_FD_LIMIT;
    *tree = (struct tree){.held_fd_limit = (int)files.rlim_cur / 4 * 3,
                          .root_fd = open(root ? root : "/", O_PATH | O_DIRECTORY | O_CLOEXEC),
                          .is_copy = root != NULL};
    return tree->root_fd >= 0;
}

void tree_close(struct tree *tree)
{
    if (tree->root_fd >= 0)
        close(tree->root_fd);
    buf_free(&tree->text);
    peeker_free(&tree->peeker);
}

static int open_file(const struct tree *tree, const char *path)
{
    return openat(tree->root_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

static char *read_whole(struct tree *tree, int fd)
{
    buf_truncate(&tree->text, 0);
    ssize_t got;
    do {
        got = read(fd, buf_reserve(&tree->text, 4 * PAGE_BYTES), 4 * PAGE_BYTES);
        buf_extend(&tree->text, got > 0 ? (size_t)got : 0);
    } while (got > 0 && tree->text.length < FILE_LIMIT);
    return got < 0 ? NULL : tree->text.data;
}

char *tree_read(struct tree *tree, const char *format, ...)
{
    FORMAT_PATH(path, format);
    int fd = open_file(tree, path);
    if (fd < 0)
        return NULL;
    char *text = read_whole(tree, fd);
    close(fd);
    return text;
}

static char *read_page(struct tree *tree, int fd)
{
    buf_truncate(&tree->text, 0);
    ssize_t got = pread(fd, buf_reserve(&tree->text, PAGE_BYTES), PAGE_BYTES, 0);
    if (got < 0)
        return NULL;
    buf_extend(&tree->text, (size_t)got);
    return text_trim(tree->text.data);
}

static char *read_value(struct tree *tree, const char *path)
{
    int fd = open_file(tree, path);
    if (fd < 0)
        return NULL;
    char *value = read_page(tree, fd);
    close(fd);
    return value;
}

char *tree_value(struct tree *tree, const char *format, ...)
{
    FORMAT_PATH(path, format);
    return read_value(tree, path);
}

char *tree_peek(struct tree *tree, int pid, const char *file, size_t limit)
{
    if (tree->is_copy)
        return tree_read(tree, "proc/%d/%s", pid, file);
    return peeker_read(&tree->peeker, tree->root_fd, pid, file, limit, &tree->text) ? tree->text.data : NULL;
}

int64_t tree_number(struct tree *tree, const char *format, ...)
{
    FORMAT_PATH(path, format);
    return leading_number(read_value(tree, path));
}

char *tree_link_name(struct tree *tree, const char *format, ...)
{
    FORMAT_PATH(path, format);
    buf_truncate(&tree->text, 0);
    ssize_t got = readlinkat(tree->root_fd, path, buf_reserve(&tree->text, PATH_MAX), PATH_MAX);
    if (got <= 0)
        return NULL;
    buf_extend(&tree->text, (size_t)got);
    char *slash = strrchr(tree->text.data, '/');
    return slash ? slash + 1 : tree->text.data;
}

bool tree_stat(struct tree *tree, struct stat *status, const char *format, ...)
{
    FORMAT_PATH(path, format);
    return fstatat(tree->root_fd, path, status, 0) == 0;
}

bool tree_has(struct tree *tree, const char *format, ...)
{
    FORMAT_PATH(path, format);
    struct stat status;
    return fstatat(tree->root_fd, path, &status, 0) == 0;
}

bool tree_list(struct tree *tree, struct vec *names, const char *format, ...)
{
    FORMAT_PATH(path, format);
    int fd = openat(tree->root_fd, path, O_RDONLY | O_CLOEXEC | O_DIRECTORY);
    if (fd < 0)
        return false;
    /* Not opendir: musl maps and unmaps its buffer each time, which costs more than the listing. */
    _Alignas(struct dirent) char entries[PAGE_BYTES];
    const struct dirent *entry;

    for (long size; (size = syscall(SYS_getdents64, fd, entries, sizeof(entries))) > 0;)
        for (long at = 0; at < size; at += entry->d_reclen)
            if ((entry = (const void *)(entries + at))->d_name[0] != '.')
                vec_push_copy(names, entry->d_name);
    close(fd);
    vec_sort_unique(names);
    return true;
}

void held_file_close(struct held_file *file)
{
    if (file->open)
        close(file->fd);
    file->open = false;
}

static bool hold(const struct tree *tree, struct held_file *file, const char *path)
{
    file->fd = open_file(tree, path);
    file->open = file->fd >= 0;
    file->missing = !file->open && errno == ENOENT;
    struct statfs system;
    file->replaceable = file->open && fstatfs(file->fd, &system) == 0 && system.f_type != SYSFS_TYPE &&
                        system.f_type != PROCFS_TYPE;
    return file->open;
}

static bool is_held(struct held_file *file)
{
    struct stat status;
    if (file->open && file->replaceable && (fstat(file->fd, &status) != 0 || status.st_nlink == 0))
        held_file_close(file);
    return file->open;
}

static char *end_read(const struct tree *tree, struct held_file *file, char *text)
{
    if (!text || file->fd >= tree->held_fd_limit)
        held_file_close(file);
    return text;
}

char *tree_held_value(struct tree *tree, struct held_file *file, const char *format, ...)
{
    if (!is_held(file)) {
        FORMAT_PATH(path, format);
        if (!hold(tree, file, path))
            return NULL;
    }
    return end_read(tree, file, read_page(tree, file->fd));
}

char *tree_held_read(struct tree *tree, struct held_file *file, const char *path)
{
    if (is_held(file) && lseek(file->fd, 0, SEEK_SET) != 0)
        held_file_close(file);
    if (!file->open && !hold(tree, file, path))
        return NULL;
    return end_read(tree, file, read_whole(tree, file->fd));
}

const char *label_find(const char *text, const char *label)
{
    size_t length = strlen(label);
    for (const char *line = text; line; line = (line = strchr(line, '\n')) ? line + 1 : NULL) {
        if (strncmp(line, label, length) != 0 || !strchr(" \t:=", line[length]))
            continue;
        line += length + strspn(line + length, " \t");
        line += *line == ':' || *line == '=';
        return line + strspn(line, " \t");
    }
    return NULL;
}

int64_t label_number(const char *text, const char *label)
{
    return leading_number(label_find(text, label));
}

char *label_copy(const char *text, const char *label)
{
    const char *value = label_find(text, label);
    return value ? mem_strndup(value, strcspn(value, "\n")) : NULL;
}

int64_t leading_number(const char *text)
{
    if (!text || !isdigit((unsigned char)*text))
        return -1;
    return strtoll(text, NULL, text_starts_with(text, "0x") ? 16 : 10);
}
