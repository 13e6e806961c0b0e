#include "rules/node/node.h"

#include <stdlib.h>

struct group {
    struct finding finding;
    struct vec nodes;
};

void folder_add(struct folder *folder, const struct judge *judge, const struct row *node,
                const struct finding *finding)
{
    const char *name = row_text(node, NODE_NAME);
    if (!judge_covers(judge, name))
        return;
    struct group *group = map_get(&folder->groups, finding->subject);
    if (!group) {
        group = mem_new(1, sizeof(*group));
        group->finding = *finding;
        map_put(&folder->groups, finding->subject, group);
    }
    vec_push_copy(&group->nodes, name);
}

void folder_report(struct folder *folder, const struct judge *judge)
{
    map_each (entry, &folder->groups) {
        struct group *group = entry->value;
        vec_sort_unique(&group->nodes);
        if (group->nodes.count == 1)
            group->finding.node = group->nodes.items[0];
        else
            group->finding.nodes = &group->nodes;
        judge_report(judge, &group->finding);
        vec_free_all(&group->nodes);
    }
    map_free(&folder->groups, free);
}

const char *known_text(const struct row *row, enum field field)
{
    return row_known(row, field) ? row_text(row, field) : NULL;
}

int64_t known_int(const struct row *row, enum field field)
{
    return row_known(row, field) ? row_int(row, field) : 0;
}
