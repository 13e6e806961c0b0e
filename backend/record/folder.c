#include "record/folder.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "record/format.h"
#include "record/pauses.h"
#include "record/thin.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define NAME_PREFIX "fabtop-"
#define NAME_TIME "-%Y%m%dT%H%M%SZ.ftr"

enum {
    /* A file server's clock may be a little ahead. */
    CLOCK_SLACK_SECONDS = 3600
};

bool folder_find_group(const struct config *config, gid_t *group, struct error *error)
{
    const struct group *entry = config->record_group ? getgrnam(config->record_group) : NULL;

    *group = entry ? entry->gr_gid : (gid_t)-1;
    return entry || !config->record_group ||
           error_set(error, "record_group: there is no group '%s'", config->record_group);
}

bool folder_write_header(int fd)
{
    struct buf header = {0};

    format_write_file_header(&header);
    bool done = file_write_all(fd, header.data, header.length);

    buf_free(&header);
    return done;
}

int folder_create_file(const char *path, gid_t group, struct error *error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd < 0) {
        error_set(error, "%s: %s", path,
                  errno == EEXIST ? "it exists, and is never overwritten" : strerror(errno));
        return -1;
    }
    bool shared = group == (gid_t)-1 || (fchown(fd, (uid_t)-1, group) == 0 && fchmod(fd, 0640) == 0);

    if (!shared || !folder_write_header(fd)) {
        error_set(error, "%s: %s%s", path, shared ? "" : "cannot give it to record_group: ", strerror(errno));
        close(fd);
        unlink(path);
        fd = -1;
    }
    return fd;
}

static bool list_by_extension(const char *folder, struct vec *paths, struct error *error)
{
    DIR *stream = opendir(folder);

    if (!stream)
        return error_set(error, "%s: %s", folder, strerror(errno));
    for (const struct dirent *entry; (entry = readdir(stream));) {
        if (text_equal(strrchr(entry->d_name, '.'), ".ftr"))
            vec_push(paths, mem_printf("%s/%s", folder, entry->d_name));
    }
    closedir(stream);
    vec_sort_unique(paths);
    return true;
}

/* 0 unless the file is named as a recorder names them. */
static uint64_t number_in_name(const char *path)
{
    const char *name = strrchr(path, '/') + 1;
    struct tm parts = {0};

    if (!text_starts_with(name, NAME_PREFIX))
        return 0;
    const char *number = name + strlen(NAME_PREFIX);
    size_t digits = strspn(number, "0123456789");
    const char *end = digits >= 6 && digits <= 18 ? strptime(number + digits, NAME_TIME, &parts) : NULL;

    return end && !*end ? strtoull(number, NULL, 10) : 0;
}

bool folder_list(const char *folder, struct vec *paths, struct error *error)
{
    bool has_numbered = false;

    if (!list_by_extension(folder, paths, error))
        return false;
    vec_each (const char *, path, paths)
        has_numbered |= number_in_name(path) != 0;
    for (size_t i = paths->count; has_numbered && i-- > 0;) {
        if (!number_in_name(paths->items[i]))
            free(vec_remove_at(paths, i));
    }
    return true;
}

uint64_t folder_next_number(const char *folder)
{
    struct vec paths = {0};
    struct error error;
    uint64_t highest = 0;

    folder_list(folder, &paths, &error);
    vec_each (const char *, path, &paths)
        highest = number_in_name(path) > highest ? number_in_name(path) : highest;
    vec_free_all(&paths);
    return highest + 1;
}

char *folder_file_path(const char *folder, uint64_t number, int64_t unix_ms)
{
    time_t seconds = (time_t)(unix_ms / 1000);
    struct tm parts;
    char stamp[64] = "";

    if (gmtime_r(&seconds, &parts))
        strftime(stamp, sizeof(stamp), NAME_TIME, &parts);
    return mem_printf("%s/" NAME_PREFIX "%06" PRIu64 "%s", folder, number, stamp);
}

/* A recorder's name and a recording's header, on a plain file and not a link to one. */
static bool is_own_file(const char *path, struct stat *status)
{
    char header[FILE_HEADER_SIZE];
    uint32_t version;
    int fd = number_in_name(path) ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;

    if (fd < 0)
        return false;
    bool own = fstat(fd, status) == 0 && S_ISREG(status->st_mode) &&
               read(fd, header, sizeof(header)) == sizeof(header) &&
               format_read_file_header(header, sizeof(header), &version) != FILE_OTHER;

    close(fd);
    return own;
}

struct own_file {
    const char *path;
    int64_t bytes;
    /* When it was last written, but no earlier than the files before it: the clock may have been behind. */
    time_t time;
    /* Past record_whole_span, and past record_max_age. */
    bool old, expired;
};

static size_t list_own_files(const struct vec *paths, const char *current, time_t now, struct own_file *files,
                             time_t *newest)
{
    size_t count = 0;
    struct stat status;

    vec_each (const char *, path, paths) {
        if (strcmp(path, current) == 0 || !is_own_file(path, &status))
            continue;
        files[count++] = (struct own_file){path, status.st_size,
                                           .time = status.st_mtime > *newest ? status.st_mtime : *newest};
        if (status.st_mtime > *newest && status.st_mtime <= now + CLOCK_SLACK_SECONDS)
            *newest = status.st_mtime;
    }
    return count;
}

/* False if it was in too much of a hurry. */
static bool thin_oldest(struct own_file *files, size_t count, int64_t excess, bool hurry,
                        struct vec *removals)
{
    for (struct own_file *file = files; file < files + count; file++)
        excess += file->expired ? 0 : file->bytes;
    for (struct own_file *file = files; file < files + count && excess > 0; file++) {
        if (file->expired || !file->old || !thin_is_possible(file->path))
            continue;
        if (hurry)
            return false;

        int64_t bytes = thin_file(file->path);

        if (bytes < 0)
            continue;
        vec_push(removals, mem_printf("thinned %s from %s to %s, to keep to record_max_size",
                                      strrchr(file->path, '/') + 1, units_bytes((double)file->bytes).text,
                                      units_bytes((double)bytes).text));
        excess -= file->bytes - bytes;
        file->bytes = bytes;
    }
    return true;
}

bool folder_prune(const char *folder, const char *current, const struct folder_caps *caps, int64_t room,
                  bool hurry, struct vec *removals)
{
    struct vec paths = {0};
    struct error error;
    pause_list pauses = {0};
    time_t now = time(NULL), newest = 0, oldest = now;
    int64_t total = room;

    folder_list(folder, &paths, &error);
    struct own_file *files = mem_new(paths.count, sizeof(*files));
    size_t count = list_own_files(&paths, current, now, files, &newest);

    for (size_t i = 0; i < count; i++)
        oldest = files[i].time < oldest ? files[i].time : oldest;
    pauses_update(&pauses, folder, oldest, newest ? newest : now, now);
    for (size_t i = 0; i < count; i++) {
        files[i].old = pauses_age(&pauses, files[i].time, now) > caps->whole_seconds;
        files[i].expired = pauses_age(&pauses, files[i].time, now) > caps->max_age_seconds;
    }

    bool thinned = thin_oldest(files, count, room - caps->max_bytes, hurry, removals);

    for (size_t i = count; i-- > 0;) {
        const struct own_file *file = &files[i];
        bool too_large = (total += file->bytes) > caps->max_bytes && thinned;

        if ((too_large || file->expired) && unlink(file->path) == 0)
            vec_push(removals,
                     mem_printf("removed %s (%s), to keep to record_max_%s", strrchr(file->path, '/') + 1,
                                units_bytes((double)file->bytes).text, too_large ? "size" : "age"));
    }
    buf_free(&pauses);
    free(files);
    vec_free_all(&paths);
    return thinned;
}
