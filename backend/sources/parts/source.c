#include "sources/parts/source.h"

#include "base/disk_work.h"
#include "base/units.h"
#include "model/phrase.h"
#include "model/update.h"
#include "sources/parts/memory.h"

#include <stdlib.h>
#include <sys/stat.h>

enum {
    SYNC_EVERY_MS = 30000
};

struct parts_keeper {
    /* NULL once it has stopped. */
    struct live *live;
    uv_loop_t *loop;
    char *path;
    struct parts_memory memory;
    uint64_t due_ms;
    /* The thread's, while `syncing`: the memory before and after, and the file as it last saw it. */
    bool syncing, saves, synced;
    struct buf bytes;
    struct stat file;
    struct error error;
};

/* It has a row among the sources only while something is wrong. */
static void report(const struct parts_keeper *keeper, const char *cause)
{
    struct model *model = keeper->live->model;
    char *problem = mem_printf("faults and repairs cannot be remembered: " P_PRIVATE, cause ? cause : "");

    if (cause)
        update_source(model, parts_source.name, STATUS_DEGRADED, problem,
                      "Mend the state folder, or set state_dir.");
    else
        update_remove(model_find(model, KIND_SOURCE, KEY(.text = {parts_source.name})));
    free(problem);
}

static void take_bytes(struct parts_memory *memory, struct buf *bytes)
{
    struct cursor in = cursor_over(bytes->data, bytes->length);

    parts_decode(memory, &in);
    buf_free(bytes);
}

static void sync_copy(void *context)
{
    struct parts_keeper *keeper = context;
    struct parts_memory copy = {0};
    struct stat before = keeper->file;

    keeper->synced = true;
    if (!keeper->saves &&
        (stat(keeper->path, &keeper->file) != 0 ||
         (keeper->file.st_ino == before.st_ino && keeper->file.st_mtime == before.st_mtime)))
        return;
    take_bytes(&copy, &keeper->bytes);

    size_t own = copy.entries.count;

    keeper->synced = parts_sync(&copy, keeper->path, keeper->saves, &keeper->error);
    stat(keeper->path, &keeper->file);
    if (copy.entries.count != own || own == PARTS_ENTRY_LIMIT)
        parts_encode(&copy, &keeper->bytes);
    parts_free(&copy);
}

static void go_on(struct parts_keeper *keeper, bool due);

static void on_synced(void *context)
{
    struct parts_keeper *keeper = context;

    keeper->syncing = false;
    take_bytes(&keeper->memory, &keeper->bytes);
    if (keeper->live)
        report(keeper, keeper->synced ? NULL : keeper->error.text);
    go_on(keeper, false);
}

static void go_on(struct parts_keeper *keeper, bool due)
{
    if (keeper->syncing)
        return;
    if (keeper->memory.unsaved || due) {
        keeper->saves = keeper->memory.unsaved || !keeper->synced;
        keeper->syncing = true;
        keeper->memory.unsaved = false;
        keeper->due_ms = uv_now(keeper->loop) + SYNC_EVERY_MS;
        if (keeper->saves)
            parts_encode(&keeper->memory, &keeper->bytes);
        disk_work_start(keeper->loop, (struct disk_work){sync_copy, on_synced, NULL, keeper});
    } else if (!keeper->live) {
        parts_free(&keeper->memory);
        free(keeper->path);
        free(keeper);
    }
}

static bool start(struct live *live, void **self, struct error *error UNUSED)
{
    if (live->config->ibdiagnet)
        return true;

    struct parts_keeper *keeper = *self = mem_new(1, sizeof(*keeper));

    *keeper = (struct parts_keeper){live, live->loop, config_state_path(live->config, "parts"),
                                    .due_ms = uv_now(live->loop) + SYNC_EVERY_MS};
    keeper->synced = live->state_hangs || parts_sync(&keeper->memory, keeper->path, false, &keeper->error);
    report(keeper, keeper->synced ? NULL : keeper->error.text);
    return true;
}

/* So that the first sample already knows the repeat offenders. */
static void prepare(void *self)
{
    struct parts_keeper *keeper = self;

    if (!keeper->memory.shown_ms)
        parts_count_for_nodes(&keeper->memory, keeper->live->model, keeper->live->config);
}

/* Until every source has answered, a fault may only seem to be gone. */
static void judged(void *self)
{
    struct parts_keeper *keeper = self;

    if (!keeper->live->settled)
        return;
    parts_observe(&keeper->memory, keeper->live->model, keeper->live->config);
    if (!keeper->live->state_hangs)
        go_on(keeper, uv_now(keeper->loop) >= keeper->due_ms);
}

void parts_remember_repair(struct live *live, const struct row *row, const char *user, const char *note)
{
    struct parts_keeper *keeper = live_source(live, &parts_source);

    if (!keeper)
        return;
    parts_note_repair(&keeper->memory, row, user, note, wall_clock_ms());
    if (!live->state_hangs)
        go_on(keeper, false);
}

static void stop(void *self)
{
    struct parts_keeper *keeper = self;

    keeper->memory.unsaved &= !keeper->live->state_hangs;
    keeper->live = NULL;
    go_on(keeper, false);
}

const struct source_ops parts_source = {
    .name = "parts", .start = start, .prepare = prepare, .judged = judged, .stop = stop};
