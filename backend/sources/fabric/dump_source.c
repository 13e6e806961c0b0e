#include "sources/fabric/dump.h"

#include "base/file.h"
#include "base/text.h"
#include "model/update.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool read_cables(struct model *model, const char *dump_path, struct error *error)
{
    const char *dot = strrchr(dump_path, '.');
    char *path =
        mem_printf("%.*s.cables", (int)(dot ? (size_t)(dot - dump_path) : strlen(dump_path)), dump_path);
    struct buf text = {0};
    bool good = file_read_text(path, DUMP_BYTES_LIMIT, &text, error) || errno == ENOENT;

    if (good && text.length)
        dump_read_cables(model, text.data);
    buf_free(&text);
    free(path);
    return good;
}

static void report(struct model *model)
{
    bool counted = false;

    model_each (port, model, KIND_PORT)
        counted |= row_known(port, PORT_SYMBOL_ERRORS);
    update_source(model, "fabric", counted ? STATUS_OK : STATUS_DEGRADED,
                  counted ? NULL : "the dump has no counters, so errors are not judged",
                  counted ? NULL : "Run ibdiagnet without --skip pm.");
}

/* All of its work is done here. */
static bool start(struct live *live, void **self UNUSED, struct error *error)
{
    const struct config *config = live->config;
    struct fabric_ingest ingest = {.model = live->model};
    struct buf text = {0};
    struct stat status;

    if (!config->ibdiagnet)
        return true;

    bool is_folder = stat(config->ibdiagnet, &status) == 0 && S_ISDIR(status.st_mode);
    char *path = mem_printf("%s%s", config->ibdiagnet, is_folder ? "/ibdiagnet2.db_csv" : "");
    bool good = (!config->node_name_map || name_map_load(&ingest.names, config->node_name_map, error)) &&
                file_read_text(path, DUMP_BYTES_LIMIT, &text, error) &&
                (dump_read(&ingest, &text, error) || error_prefix(error, "%s", path)) &&
                read_cables(live->model, path, error);

    if (good)
        report(live->model);
    fabric_ingest_free(&ingest);
    buf_free(&text);
    free(path);
    return good;
}

static void stop(void *self UNUSED)
{
}

const struct source_ops dump_source = {.name = "dump", .start = start, .stop = stop};
