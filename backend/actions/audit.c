#include "actions/audit.h"

#include "actions/system_log.h"
#include "base/disk_work.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <libgen.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define FOLDER_HANGS "%s: it does not answer"

enum {
    AUDIT_FORMAT = 1,
    /* A link is refused: in a folder that a group shares, it could aim root's writes at any file. */
    OPEN_FLAGS = O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
};

struct lines {
    struct buf file;
    struct vec syslog;
    /* The number of the last record among them. */
    uint64_t last;
};

struct audit {
    uv_loop_t *loop;
    char *path, *folder;
    char host[256];
    audit_written *on_written;
    void *context;
    struct lines waiting;
    uint64_t added;
    /* A look at the file cannot see a quota or a failing disk, so only a good write clears a bad one. */
    char *write_problem, *seen_problem;
    const bool *folder_hangs;
    bool working, freed, stuck;

    /* The worker thread's, while `working`. With no lines it only inspects. */
    bool spares_folder;
    struct lines writing;
    bool succeeded;
    struct error error;
};

static bool fail_with_errno(const char *path, struct error *error)
{
    char text[128];

    if (errno == ELOOP)
        return error_set(error, "%s: it is a symbolic link", path);
    return error_set(error, "%s: %s", path, strerror_r(errno, text, sizeof(text)));
}

static bool has_room(const char *path, struct error *error)
{
    struct statvfs disk;

    if (statvfs(path, &disk) == 0 && disk.f_blocks && !(geteuid() == 0 ? disk.f_bfree : disk.f_bavail))
        return error_set(error, "%s: the disk is full", path);
    return true;
}

static bool could_create_in(const char *folder, struct error *error)
{
    char *copy = mem_strdup(folder);
    const char *nearest = copy;

    while (access(nearest, F_OK) != 0 && errno == ENOENT && nearest == copy && strlen(copy) > 1)
        nearest = dirname(copy);
    bool writable =
        access(nearest, W_OK | X_OK) == 0 ? has_room(nearest, error) : fail_with_errno(nearest, error);
    free(copy);
    return writable;
}

static bool is_plain_file(int fd, const char *path, struct error *error)
{
    struct stat status;

    return (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) ||
           error_set(error, "%s: it is not a plain file", path);
}

static bool inspect(const char *path, const char *folder, struct error *error)
{
    int fd = open(path, OPEN_FLAGS);

    if (fd < 0)
        return errno == ENOENT ? could_create_in(folder, error) : fail_with_errno(path, error);
    bool writable = is_plain_file(fd, path, error) && has_room(path, error);
    close(fd);
    return writable;
}

bool audit_check_folder(const char *folder, struct error *error)
{
    char *path = mem_printf("%s/" AUDIT_FILE, folder);
    bool usable = inspect(path, folder, error) && could_create_in(folder, error);

    free(path);
    return usable;
}

/* A new file is as open to the group as its folder is, whatever the umask and the own group of the first
 * admin to act. Its owner mends an older file that is meant for the group, and has the wrong one. */
static int open_or_create(const struct audit *audit)
{
    struct stat folder, file;
    int fd = open(audit->path, OPEN_FLAGS | O_CREAT | O_EXCL, 0600);
    bool created = fd >= 0;

    if (!created && errno == EEXIST)
        fd = open(audit->path, OPEN_FLAGS);
    if (fd < 0 || stat(audit->folder, &folder) != 0)
        return fd;
    if (created)
        fchmod(fd, 0600 | (folder.st_mode & 0060));
    /* It fails harmlessly for a user outside the group. */
    if (fstat(fd, &file) == 0 && file.st_uid == geteuid() && file.st_nlink == 1 &&
        file.st_mode & folder.st_mode & S_IWGRP && fchown(fd, (uid_t)-1, folder.st_gid) != 0)
        errno = 0;
    return fd;
}

static bool append(const struct audit *audit, const struct buf *text, struct error *error)
{
    if (!file_make_folders(audit->folder, 0755, error))
        return false;
    int fd = open_or_create(audit);
    if (fd < 0)
        return fail_with_errno(audit->path, error);
    bool written = is_plain_file(fd, audit->path, error);
    if (written && (!file_write_all(fd, text->data, text->length) || fdatasync(fd) != 0))
        written = fail_with_errno(audit->path, error);
    close(fd);
    return written;
}

static void work(void *context)
{
    struct audit *audit = context;

    system_log_send(&audit->writing.syslog);
    if (audit->spares_folder)
        audit->succeeded = error_set(&audit->error, FOLDER_HANGS, audit->folder);
    else if (audit->writing.file.length)
        audit->succeeded = append(audit, &audit->writing.file, &audit->error);
    else
        audit->succeeded = inspect(audit->path, audit->folder, &audit->error);
}

static void send_to_syslog(void *lines)
{
    system_log_send(lines);
}

/* The file's lines wait for the folder. Syslog's need not. */
static void send_past_stuck_work(struct audit *audit)
{
    struct vec *lines = mem_new(1, sizeof(*lines));

    *lines = audit->waiting.syslog;
    audit->waiting.syslog = (struct vec){0};
    disk_work_start(audit->loop, (struct disk_work){send_to_syslog, free, NULL, lines});
}

static void on_stuck(void *context)
{
    struct audit *audit = context;

    audit->stuck = true;
    audit_mark_stuck(audit);
    send_past_stuck_work(audit);
}

static void destroy(struct audit *audit)
{
    free(audit->path);
    free(audit->folder);
    free(audit->write_problem);
    free(audit->seen_problem);
    free(audit);
}

static void start_work(struct audit *audit);

static void after_work(void *context)
{
    struct audit *audit = context;
    bool wrote = audit->writing.file.length > 0;
    uint64_t last = audit->writing.last;
    const char *problem = audit->succeeded ? NULL : audit->error.text;

    mem_replace(&audit->seen_problem, problem);
    if (wrote && !audit->spares_folder)
        mem_replace(&audit->write_problem, problem);
    buf_free(&audit->writing.file);
    audit->working = audit->stuck = false;

    if (audit->waiting.file.length)
        start_work(audit);
    if (audit->freed && !audit->working)
        destroy(audit);
    else if (wrote && !audit->freed && audit->on_written)
        audit->on_written(audit->context, last);
}

static void start_work(struct audit *audit)
{
    if (audit->stuck && audit->waiting.syslog.count)
        send_past_stuck_work(audit);
    if (audit->working)
        return;
    if (!audit->freed)
        audit->spares_folder = *audit->folder_hangs;
    audit->working = true;
    audit->writing = audit->waiting;
    audit->waiting = (struct lines){0};
    disk_work_start(audit->loop, (struct disk_work){work, after_work, on_stuck, audit});
}

struct audit *audit_new(uv_loop_t *loop, const struct config *config, const bool *folder_hangs,
                        audit_written *on_written, void *context)
{
    struct audit *audit = mem_new(1, sizeof(*audit));
    char *path = config_state_path(config, AUDIT_FILE);

    audit->loop = loop;
    audit->folder_hangs = folder_hangs;
    audit->on_written = on_written;
    audit->context = context;
    audit->path = mem_strdup(path);
    audit->folder = mem_strdup(dirname(path));
    free(path);
    gethostname(audit->host, sizeof(audit->host) - 1);
    if (*folder_hangs)
        audit->seen_problem = mem_printf(FOLDER_HANGS, audit->folder);
    else if (!inspect(audit->path, audit->folder, &audit->error))
        audit->seen_problem = mem_strdup(audit->error.text);
    return audit;
}

void audit_free(struct audit *audit)
{
    audit->freed = true;
    if (!audit->working)
        destroy(audit);
}

static json_t *clean_string(const char *text)
{
    struct buf clean = {0};

    text_add_clean(&clean, text, strlen(text));
    json_t *string = json_string(buf_text(&clean));
    buf_free(&clean);
    return string;
}

static void set_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, clean_string(text));
}

static void set_list(json_t *object, const char *key, const struct vec *texts)
{
    if (!texts || !texts->count)
        return;
    json_t *array = json_array();
    vec_each (const char *, text, texts)
        json_array_append_new(array, clean_string(text));
    json_object_set_new(object, key, array);
}

static void add_file_line(struct audit *audit, const struct audit_record *record)
{
    json_t *object = json_object();

    json_object_set_new(object, "format", json_integer(AUDIT_FORMAT));
    set_text(object, "time", units_time(wall_clock_ms()).text);
    set_text(object, "host", audit->host);
    set_text(object, "operator", record->operator_name);
    set_text(object, "peer", record->peer);
    json_object_set_new(object, "uid", json_integer(record->peer ? record->peer_uid : getuid()));
    json_object_set_new(object, "pid", json_integer(getpid()));
    json_object_set_new(object, "attempt", json_integer(record->attempt));
    set_text(object, "action", record->action);
    set_text(object, "stage", record->stage);
    set_text(object, "target", record->target);
    set_text(object, "outcome", record->outcome);
    set_text(object, "message", record->message);
    set_text(object, "note", record->note);
    set_list(object, "commands", record->commands);
    set_list(object, "warnings", record->warnings);

    char *line = json_dumps(object, JSON_COMPACT | JSON_PRESERVE_ORDER);
    buf_printf(&audit->waiting.file, "%s\n", line);
    free(line);
    json_decref(object);
}

static void add_syslog_line(struct audit *audit, const struct audit_record *record)
{
    struct buf line = {0}, clean = {0};

    buf_printf(&line, "%s: %s %s: %s", record->operator_name, record->action, record->target,
               record->outcome ? record->outcome : record->stage);
    if (record->message)
        buf_printf(&line, ": %s", record->message);
    if (record->commands && record->commands->count)
        buf_printf(&line, ": %s%s", (const char *)record->commands->items[0],
                   record->commands->count > 1 ? " (and more)" : "");
    text_add_clean(&clean, line.data, line.length);
    vec_push(&audit->waiting.syslog, buf_take(&clean));
    buf_free(&line);
}

uint64_t audit_add(struct audit *audit, const struct audit_record *record)
{
    add_file_line(audit, record);
    add_syslog_line(audit, record);
    audit->waiting.last = ++audit->added;
    start_work(audit);
    return audit->added;
}

void audit_inspect(struct audit *audit)
{
    start_work(audit);
}

void audit_mark_stuck(struct audit *audit)
{
    free(audit->seen_problem);
    audit->seen_problem = mem_printf("%s: a write does not return", audit->path);
}

const char *audit_problem(const struct audit *audit)
{
    return audit->seen_problem ? audit->seen_problem : audit->write_problem;
}

char *audit_operator_name(const char *user, unsigned uid)
{
    char *name = user && *user ? mem_printf("%.63s", user) : mem_printf("uid%u", uid);

    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._-@", *at))
            *at = '_';
    return name;
}

char *audit_own_operator(void)
{
    const char *user = getenv("SUDO_USER");
    const struct passwd *account = user && *user ? NULL : getpwuid(getuid());

    return audit_operator_name(account ? account->pw_name : user, getuid());
}
