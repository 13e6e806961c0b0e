#include "sources/cabling/source.h"

#include "base/file.h"
#include "base/home.h"
#include "base/sheet.h"
#include "base/text.h"
#include "model/subnets.h"
#include "model/update.h"
#include "sources/cabling/compare.h"

#include <stdlib.h>
#include <string.h>

struct cabling_keeper {
    struct live *live;
    struct cabling cabling;
    bool stale, unlocated;
    /* How many subnets the last comparison had. */
    size_t surveyed;
};

static bool read_file(struct cabling *cabling, const char *given, bool is_plan, struct error *error)
{
    char *path = home_expand(given);
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    struct buf text = {0};
    bool good = file_read_text(path, SHEET_BYTES_LIMIT, &text, error) &&
                ((is_plan ? cabling_read_plan(cabling, name, &text, error)
                          : cabling_read_locations(cabling, &text, error)) ||
                 error_prefix(error, "%s", path));

    buf_free(&text);
    free(path);
    return good;
}

static void stop(void *self)
{
    cabling_free(&((struct cabling_keeper *)self)->cabling);
    free(self);
}

static bool start(struct live *live, void **self, struct error *error)
{
    const struct config *config = live->config;

    if (!config->cabling_plan && !config->locations)
        return true;

    struct cabling_keeper *keeper = mem_new(1, sizeof(*keeper));
    char *paths = mem_strdup(config->cabling_plan), *rest = paths;
    bool good = true;

    *keeper = (struct cabling_keeper){live, .stale = true, .unlocated = true};
    for (const char *path; good && (path = strsep(&rest, ":"));)
        good = read_file(&keeper->cabling, path, true, error);
    free(paths);
    if (good && (!config->locations || read_file(&keeper->cabling, config->locations, false, error)))
        return (*self = keeper) != NULL;
    stop(keeper);
    return false;
}

/* The unit's field follows the rack's. A director's chips, and a host's full name, have its place. */
static void locate(const struct cabling *cabling, struct row *row, const char *name, enum field rack)
{
    char *key = cabling_lower(name);
    const struct location *location = map_get(&cabling->locations, key);

    key[strcspn(key, "/.")] = '\0';
    location = location ? location : map_get(&cabling->locations, key);
    if (location) {
        update_text(row, rack, location->rack);
        update_text(row, rack + 1, location->unit);
    }
    free(key);
}

static void locate_all(const struct cabling *cabling, struct model *model)
{
    model_each (node, model, KIND_NODE)
        locate(cabling, node, row_text(node, NODE_NAME), NODE_RACK);
    model_each (device, model, KIND_DEVICE) {
        locate(cabling, device, row_string(device, DEVICE_NODE), DEVICE_RACK);
        locate(cabling, device, row_string(device, DEVICE_NAME), DEVICE_RACK);
        locate(cabling, device, row_string(device, DEVICE_SHORT_NAME), DEVICE_RACK);
    }
}

static void prepare(void *self)
{
    struct cabling_keeper *keeper = self;
    struct model *model = keeper->live->model;
    size_t surveyed = subnets_surveyed(model);
    bool whole = !subnet_unsurveyed(model);

    if (keeper->unlocated && keeper->cabling.locations.count)
        locate_all(&keeper->cabling, model);
    keeper->unlocated = false;
    if (!keeper->cabling.links.count)
        return;
    if ((keeper->stale || keeper->surveyed != surveyed) && surveyed)
        cabling_compare(&keeper->cabling, model);
    keeper->stale &= !surveyed;
    keeper->surveyed = surveyed;
    if (keeper->live->settled)
        update_source(model, cabling_source.name,
                      whole      ? STATUS_OK
                      : surveyed ? STATUS_DEGRADED
                                 : STATUS_OFF,
                      whole      ? NULL
                      : surveyed ? "the plan is not being checked in the subnets that have not been seen"
                                 : "the plan is not being checked, since the whole fabric has not been seen",
                      NULL);
}

static void routes_news(void *self, bool changed)
{
    struct cabling_keeper *keeper = self;

    keeper->stale |= changed;
    keeper->unlocated |= changed;
}

const struct source_ops cabling_source = {
    .name = "cabling", .start = start, .prepare = prepare, .routes_news = routes_news, .stop = stop};
