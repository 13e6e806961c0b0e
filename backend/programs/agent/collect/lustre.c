#include "programs/agent/collect/lustre.h"

#include "base/text.h"
#include "base/words.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    NAMES_LIMIT = 120,
    SECOND_LOOK_MS = 2000,
};

/* "scratch-OST0004_UUID<tab>FULL", perhaps with "<tab>DEACTIVATED". An idle connection is closed on purpose.
 */
static bool read_target(struct tree *tree, const char *path, struct buf *absent)
{
    char *rest = tree_value(tree, "%s", path), *name = strsep(&rest, " \t");
    if (rest && !list_has_word(rest, "FULL") && !list_has_word(rest, "IDLE") &&
        !list_has_word(rest, "DEACTIVATED") && absent->length < NAMES_LIMIT) {
        buf_separate(absent, ", ");
        buf_printf(absent, "%.*s %s", (int)(strstr(name, "_UUID") ? strstr(name, "_UUID") - name : 40), name,
                   rest);
    }
    return rest != NULL;
}

/* The files have moved from one release to the next. */
static bool look(struct tree *tree, const char *name, struct buf *absent)
{
    static const char *const roots[] = {"proc/fs/lustre", "sys/fs/lustre", "sys/kernel/debug/lustre"};
    static const char *const kinds[][2] = {{"mdc", "mds_server_uuid"}, {"osc", "ost_server_uuid"}};
    bool any = false;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++) {
        bool found = false;
        for (size_t root = 0; !found && root < COUNT_OF(roots); root++) {
            struct vec targets = {0};
            tree_list(tree, &targets, "%s/%s", roots[root], kinds[kind][0]);
            vec_each (const char *, target, &targets) {
                char *path = mem_printf("%s/%s/%s/%s", roots[root], kinds[kind][0], target, kinds[kind][1]);
                if (text_starts_with(target, name) && target[strlen(name)] == '-')
                    found |= read_target(tree, path, absent);
                free(path);
            }
            vec_free_all(&targets);
        }
        any |= found;
    }
    return any;
}

/* An idle connection that is opened again passes through the same states. */
bool lustre_find_absent(struct collect_context *context, const char *name, struct buf *absent)
{
    double pause_ms = context->settings.mount_slow_seconds * 400;
    bool any = look(&context->tree, name, absent);
    if (!absent->length)
        return any;
    buf_truncate(absent, 0);
    poll(NULL, 0, pause_ms < SECOND_LOOK_MS ? (int)pause_ms : SECOND_LOOK_MS);
    return look(&context->tree, name, absent);
}
