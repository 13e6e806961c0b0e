#include "programs/agent/collect/mounts.h"

#include "base/text.h"
#include "base/words.h"
#include "programs/agent/collect/lustre.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <time.h>

#define SHARED_TYPES                                                                                   \
    "nfs nfs4 lustre gpfs beegfs ceph cifs smb3 wekafs panfs fuse.glusterfs fuse.ceph-fuse fuse.daos " \
    "fuse.quobyte"
#define DISK_TYPES "ext2 ext3 ext4 xfs btrfs zfs f2fs"
/* In memory, and tried only at these places. */
#define MEMORY_TYPES "tmpfs overlay rootfs"
#define MEMORY_PLACES "/ /tmp /var /var/tmp /dev/shm /scratch /local"
/* Containers, jobs and desktops mount and unmount here. */
#define PASSING_PLACES                                                                                      \
    "/proc/* /sys/* /run/* /snap/* /media/* /var/lib/docker/* /var/lib/containers/* /var/lib/containerd/* " \
    "/var/lib/kubelet/* /var/spool/slurm*/* /var/*/singularity/* /var/*/apptainer/* */.snapshot/* */.zfs/*"

enum {
    TRY_INTERVALS = 30,
    MOUNT_LIMIT = 64,
    /* On Lustre a statfs goes to every target, so about this many nodes ask in each round. */
    LUSTRE_ASKERS = 16,
};

/* A line of mountinfo, cut up in place. */
struct mount_line {
    const char *id, *parent, *device, *path, *options, *type, *source, *own_options;
};

struct mounted {
    /* First, so that the work leads here. */
    struct work work;
    char *path, *type, *source, *server;
    bool present, automatic, read_only, turned_read_only;
    /* What the last try found. The state is -1 if it is unknown. */
    int state;
    char *detail;
    int64_t since, size_bytes, free_permille, free_inodes_permille;
    double due_at;
    uint64_t round;
};

static void mounted_free(void *value)
{
    struct mounted *mount = value;
    free(mount->path);
    free(mount->type);
    free(mount->source);
    free(mount->server);
    free(mount->detail);
    free(mount);
}

void mounts_resend(struct mounts *mounts)
{
    report_free(&mounts->report);
    report_free(&mounts->node_report);
    mounts->changed = true;
}

void mounts_free(struct mounts *mounts)
{
    map_free(&mounts->list, mounted_free);
    mounts_resend(mounts);
}

static int64_t permille(double part, double whole)
{
    return whole > 0 && part <= whole ? (int64_t)(1000 * part / whole) : -1;
}

/* As df counts: what is reserved for root is neither used nor free. */
static void add_space(struct buf *out, const struct statvfs *space)
{
    double usable = (double)space->f_blocks - (double)space->f_bfree + (double)space->f_bavail;
    message_add_int(out, "size",
                    usable * (double)space->f_frsize < 9e18 ? (int64_t)(usable * (double)space->f_frsize)
                                                            : -1);
    message_add_int(out, "free", permille((double)space->f_bavail, usable));
    message_add_int(out, "inodes", permille((double)space->f_ffree, (double)space->f_files));
}

/* stat may be answered from a cache, and statfs is not. */
static void try_mount(struct work *work, struct collect_context *context)
{
    const struct mounted *mount = (struct mounted *)work;
    struct buf away = {0};
    bool has_targets = text_equal(mount->type, "lustre") && lustre_find_absent(context, mount->server, &away);
    uint64_t turns = 1 + (uint64_t)context->settings.nodes / LUSTRE_ASKERS / 2;
    bool asks = !has_targets || (map_hash_text(0, context->node) + mount->round) % turns == 0;
    char *path = mem_printf("%s%s", context->sysroot ? context->sysroot : "", mount->path);
    struct statvfs space;
    int failure = asks && statvfs(path, &space) != 0 ? errno : 0;
    buf_puts(&context->out, "result");
    message_add_int(&context->out, "errno", failure);
    message_add(&context->out, "away", away.data);
    if (asks && !failure)
        add_space(&context->out, &space);
    buf_puts(&context->out, "\n");
    buf_free(&away);
    free(path);
}

static void set_state(struct mounted *mount, int state, const char *detail, int64_t since)
{
    mount->since = state <= MOUNT_ANSWERS ? -1 : mount->state <= MOUNT_ANSWERS ? since : mount->since;
    mount->state = state;
    mem_replace(&mount->detail, detail);
    ((struct mounts *)mount->work.holder)->changed = true;
}

static void take_try(struct work *work, const struct message *result, struct collect_context *context UNUSED)
{
    struct mounted *mount = (struct mounted *)work;
    int failure = (int)message_int(result, "errno", 0);
    const char *away = message_get(result, "away");
    bool untried =
        failure == ENOENT || failure == EACCES || failure == EPERM || failure == ENOTDIR || failure == ENOSYS;
    if (failure)
        set_state(mount, untried ? -1 : MOUNT_FAILS, strerror(failure), time(NULL));
    else
        set_state(mount, away && *away ? MOUNT_DEGRADED : MOUNT_ANSWERS, away, time(NULL));
    mount->size_bytes = message_int(result, "size", -1);
    mount->free_permille = mount->read_only ? -1 : message_int(result, "free", -1);
    mount->free_inodes_permille = mount->read_only ? -1 : message_int(result, "inodes", -1);
}

static void note_lateness(struct work *work, struct collect_context *context UNUSED)
{
    struct mounted *mount = (struct mounted *)work;
    if (work->lateness == ON_TIME)
        return;
    set_state(mount, work->lateness == HUNG ? MOUNT_HUNG : MOUNT_SLOW, work->waits_in, work->late_since);
    mount->free_permille = mount->free_inodes_permille = -1;
}

static const struct work_ops TRY = {try_mount, take_try, note_lateness, false};

/* The kernel writes a space as \040. */
static char *next_word(char **line)
{
    char *word = strsep(line, " "), *to = word;
    for (const char *from = word; word && *from; to++) {
        bool escaped = from[0] == '\\' && strspn(from + 1, "01234567") >= 3;
        *to = (char)(escaped ? (from[1] & 3) << 6 | (from[2] & 7) << 3 | (from[3] & 7) : *from);
        from += escaped ? 4 : 1;
    }
    if (word)
        *to = '\0';
    return word;
}

static bool parse_line(char *text, struct mount_line *line)
{
    const char *words[6];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = next_word(&text);
    while (text && !text_equal(next_word(&text), "-"))
        continue;
    *line = (struct mount_line){words[0], words[1], words[2], words[4], .options = words[5]};
    line->type = next_word(&text);
    line->source = next_word(&text);
    line->own_options = next_word(&text);
    return line->own_options && *line->path == '/' && strlen(line->path) < 256;
}

static bool matches_any(const char *patterns, const char *path)
{
    char *copy = mem_strdup(patterns), *rest = copy;
    bool found = false;
    for (const char *pattern; !found && (pattern = strsep(&rest, WORD_SEPARATORS));)
        found = *pattern && fnmatch(pattern, path, 0) == 0;
    free(copy);
    return found;
}

/* Another user's FUSE mount answers only its owner, who can hang it at will. */
static bool matters(const struct mount_line *line, const struct collect_context *context)
{
    bool of_root = !strstr(line->own_options, "user_id=") || list_has_word(line->own_options, "user_id=0");
    bool fuse = text_equal(line->type, "fuse") || text_equal(line->type, "fuseblk") ||
                text_starts_with(line->type, "fuse.");
    bool wanted = list_has_word(SHARED_TYPES " " DISK_TYPES, line->type) ||
                  (fuse && of_root &&
                   !list_has_word("fuse.lxcfs fuse.squashfuse fuse.snapfuse fuse.gvfsd-fuse fuse.portal",
                                  line->type)) ||
                  (list_has_word(MEMORY_TYPES, line->type) && list_has_word(MEMORY_PLACES, line->path));
    return wanted && !matches_any(PASSING_PLACES, line->path) &&
           !matches_any(context->mount_ignore, line->path);
}

/* "filer:/home", "[fd00::1]:/home", "//filer/share", and for Lustre "10.0.0.1@o2ib:/scratch/folder". */
static char *server_of(const struct mount_line *line)
{
    const char *source = line->source, *folder = strstr(source, ":/");
    if (!list_has_word(SHARED_TYPES, line->type))
        return NULL;
    if (folder && text_equal(line->type, "lustre"))
        return mem_strndup(folder + 2, strcspn(folder + 2, "/"));
    if (folder)
        return mem_strndup(source, (size_t)(folder - source));
    source += text_starts_with(source, "/dev/") ? strlen("/dev/") : strspn(source, "/");
    return *source ? mem_strndup(source, strcspn(source, "/")) : mem_strdup(line->type);
}

static void take_mount(struct mounts *mounts, const struct mount_line *line, bool automatic,
                       const struct collect_context *context)
{
    struct mounted *mount = map_get(&mounts->list, line->path);
    if (!mount) {
        map_put(&mounts->list, line->path, mount = mem_new(1, sizeof(*mount)));
        *mount = (struct mounted){.path = mem_strdup(line->path),
                                  .state = -1,
                                  .since = -1,
                                  .size_bytes = -1,
                                  .free_permille = -1,
                                  .free_inodes_permille = -1};
        mount->work = (struct work){&TRY, mounts, mount->path, .slow_seconds = 0};
    }
    mount->work.slow_seconds = context->settings.mount_slow_seconds;
    mount->work.hung_seconds = context->settings.mount_hung_seconds;
    mem_replace(&mount->type, line->type);
    mem_replace(&mount->source, line->source);
    free(mount->server);
    mount->server = server_of(line);
    mount->present = true;
    mount->automatic = automatic;
    mount->read_only = list_has_word(line->options, "ro") || list_has_word(line->own_options, "ro");
    /* The kernel marks only the file system itself when it gives up writing to a disk. */
    mount->turned_read_only =
        mount->read_only && !list_has_word(line->options, "ro") && list_has_word(DISK_TYPES, line->type);
}

/* `seen` has the automounter's own mounts and all below them by id, and each disk that has been taken. */
static void take_line(struct mounts *mounts, const struct mount_line *line, struct map *seen,
                      const struct collect_context *context)
{
    bool automatic = map_get(seen, line->parent);
    if (automatic || text_equal(line->type, "autofs"))
        map_put(seen, line->id, mounts);
    if (!matters(line, context) || (mounts->list.count >= MOUNT_LIMIT && !map_get(&mounts->list, line->path)))
        return;
    char *disk = mem_printf("%s %s", line->device, line->source);
    if (!list_has_word(DISK_TYPES, line->type) || !map_put(seen, disk, mounts))
        take_mount(mounts, line, automatic, context);
    free(disk);
}

void mounts_list(struct mounts *mounts, struct supervisor *supervisor)
{
    struct collect_context *context = supervisor->context;
    char *rest = tree_read(&context->tree, "proc/self/mountinfo");
    struct map seen = {0};
    struct mount_line line;
    mounts->listed = rest && *rest;
    mounts->changed = true;
    map_each (entry, &mounts->list)
        ((struct mounted *)entry->value)->present = false;
    for (char *text; rest && (text = text_next_line(&rest));)
        if (parse_line(text, &line))
            take_line(mounts, &line, &seen, context);
    map_free(&seen, NULL);
    map_each (entry, &mounts->list) {
        struct mounted *mount = entry->value;
        if (!mount->present) {
            supervisor_drop(supervisor, &mount->work);
            mounted_free(map_remove(&mounts->list, entry->key));
        }
    }
}

/* A look would keep an automounted one mounted, so it is tried only while there is cause. */
void mounts_try(struct mounts *mounts, struct supervisor *supervisor, struct kernel_log *log)
{
    const struct collect_context *context = supervisor->context;
    double period = TRY_INTERVALS * context->settings.delay_seconds;
    map_each (entry, &mounts->list) {
        struct mounted *mount = entry->value;
        bool missed = mount->server && kernel_log_misses_server(log, mount->server);
        bool suspect = mount->state > MOUNT_ANSWERS || (missed && (log->server_news || !mount->round));
        if (mount->work.busy || (mount->automatic && !suspect) ||
            (context->now < mount->due_at && !(suspect && log->server_news)))
            continue;
        /* Nodes that were dialled together drift apart. */
        double spread = (double)(map_hash_text(map_hash_text(0, context->node), mount->path) % 100) / 100;
        mount->due_at = context->now + period * (mount->round++ ? 1 : 0.5 + spread / 2);
        supervisor_start(supervisor, &mount->work);
    }
    log->server_news = false;
}

/* Finer steps would only make traffic, until it gets tight. */
static void report_share(struct report *report, enum field field, int64_t share_permille)
{
    char text[32];
    snprintf(text, sizeof(text), "%d.%d", (int)(share_permille / 10),
             share_permille < 100 ? (int)(share_permille % 10) : 0);
    report_any_text(report, field, share_permille < 0 ? NULL : text);
}

static void report_mount(struct report *report, const struct mounted *mount)
{
    static const char *const states[] = {MOUNT_STATE_NAMES};
    int state = mount->turned_read_only && mount->state <= MOUNT_ANSWERS ? MOUNT_READ_ONLY : mount->state;
    report_row(report, KIND_MOUNT);
    report_key(report, MOUNT_PATH, mount->path);
    report_text(report, MOUNT_TYPE, mount->type);
    report_text(report, MOUNT_SOURCE, mount->source);
    report_text(report, MOUNT_SERVER, mount->server);
    report_int(report, MOUNT_AUTOMATIC, mount->automatic);
    report_text(report, MOUNT_STATE, state < 0 ? NULL : states[state]);
    report_text(report, MOUNT_DETAIL, mount->detail);
    report_int(report, MOUNT_SINCE, mount->since);
    report_int(report, MOUNT_SIZE, mount->size_bytes);
    report_share(report, MOUNT_FREE, mount->free_permille);
    report_share(report, MOUNT_FREE_INODES, mount->free_inodes_permille);
}

void mounts_report(struct mounts *mounts, struct collect_context *context)
{
    const char *gap = !mounts->listed                     ? "/proc/self/mountinfo cannot be read"
                      : mounts->list.count >= MOUNT_LIMIT ? "only the first 64 file systems are tried"
                                                          : NULL;
    if (!mounts->changed)
        return;
    map_each (entry, &mounts->list) {
        const struct mounted *mount = entry->value;
        report_mount(&mounts->report, mount);
        if (mount->state < 0 && mount->detail)
            gap = "some file systems cannot be tried";
    }
    report_end(&mounts->report, KIND_MOUNT, &context->out);
    report_row(&mounts->node_report, KIND_NODE);
    report_int(&mounts->node_report, NODE_MOUNTS_LISTED, mounts->listed && mounts->list.count < MOUNT_LIMIT);
    report_unchecked(&mounts->node_report, "mount", gap);
    report_end(&mounts->node_report, KIND_NONE, &context->out);
    mounts->changed = false;
}
