#include "check/memory.h"

#include "base/state_file.h"
#include "sources/nodes/memos.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The payload is the lines that hand the memos to an agent. */
static const struct state_format format = {.magic = "FTOPMEMO", .version = 1};

/* Copies under --sysroot are kept apart from this machine, and from each other unless they are named. */
char *check_state_path(const struct config *config, const char *kind, const char *node)
{
    const char *copy = !config->sysroot ? "" : config->check_node ? "copy" : config->sysroot;
    char *name = *copy ? mem_printf("%s-%s-%016" PRIx64, kind, node, state_checksum(copy, strlen(copy)))
                       : mem_printf("%s-%s", kind, node);
    char *path = config_state_path(config, name);

    free(name);
    return path;
}

static bool take_line(void *memos, char *line)
{
    struct message message;

    if (message_parse(line, &message))
        memos_take(memos, &message);
    return true;
}

void check_load_memos(const struct config *config, const char *node, struct map *memos)
{
    char *path = check_state_path(config, "memos", node);
    struct buf lines = {0}, pending = {0};
    struct error ignored;

    if (state_file_read(path, &format, &lines, NULL, &ignored) == STATE_READ)
        message_feed(&pending, lines.data, lines.length, take_line, memos);
    buf_free(&lines);
    buf_free(&pending);
    free(path);
}

bool check_save_memos(const struct config *config, const char *node, const struct map *memos,
                      struct error *error)
{
    char *path = check_state_path(config, "memos", node);
    struct buf lines = {0};

    memos_add_lines(memos, &lines);
    bool saved = state_file_write(path, &format, &lines, error);

    buf_free(&lines);
    free(path);
    return saved;
}
