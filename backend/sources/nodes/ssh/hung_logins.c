#include "sources/nodes/ssh/hung_logins.h"

#include "base/disk_work.h"
#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

struct hung_change {
    char *folder, *path;
    bool hangs;
};

void hung_logins_load(struct hung_logins *hung, const struct live *live)
{
    hung->loop = live->loop;
    hung->folder = live->state_hangs ? NULL : config_state_path(live->config, "hung-logins");
    DIR *folder = hung->folder ? opendir(hung->folder) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        map_put(&hung->nodes, entry->d_name, hung);
    if (folder)
        closedir(folder);
}

void hung_logins_free(struct hung_logins *hung)
{
    map_free(&hung->nodes, NULL);
    free(hung->folder);
}

bool hung_logins_has(const struct hung_logins *hung, const char *node)
{
    return map_get(&hung->nodes, node);
}

/* A failure costs only one more login that is left behind. */
static void save(void *context)
{
    const struct hung_change *change = context;
    struct error ignored;
    if (!change->hangs) {
        unlink(change->path);
    } else if (file_make_folders(change->folder, 0775, &ignored)) {
        int fd = open(change->path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644);
        if (fd >= 0)
            close(fd);
    }
}

static void on_saved(void *context)
{
    struct hung_change *change = context;
    free(change->folder);
    free(change->path);
    free(change);
}

void hung_logins_set(struct hung_logins *hung, const char *node, bool hangs)
{
    bool hung_before = hangs ? map_put(&hung->nodes, node, hung) : map_remove(&hung->nodes, node);
    if (hangs == hung_before || !hung->folder)
        return;
    struct hung_change *change = mem_new(1, sizeof(*change));
    *change = (struct hung_change){mem_strdup(hung->folder), mem_printf("%s/%s", hung->folder, node), hangs};
    disk_work_start(hung->loop, (struct disk_work){save, on_saved, .context = change});
}
