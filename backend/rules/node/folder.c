#include "rules/node/node.h"

#include <stdlib.h>

struct group {
    struct finding finding;
    /* The names are the model's. */
    struct vec nodes;
};

struct finding *folder_add(struct folder *folder, const struct judge *judge, const struct row *node,
                           const char *subject)
{
    const char *name = row_text(node, NODE_NAME);
    if (!judge_covers(judge, name))
        return NULL;
    struct group *group = map_get(&folder->groups, subject);
    if (group) {
        vec_push(&group->nodes, (void *)name);
        return NULL;
    }
    group = mem_new(1, sizeof(*group));
    vec_push(&group->nodes, (void *)name);
    map_put(&folder->groups, subject, group);
    return &group->finding;
}

void folder_report(struct folder *folder, const struct judge *judge)
{
    map_each (entry, &folder->groups) {
        struct group *group = entry->value;
        group->finding.subject = entry->key;
        if (group->nodes.count == 1)
            group->finding.node = group->nodes.items[0];
        else
            group->finding.nodes = &group->nodes;
        judge_report(judge, &group->finding);
        vec_free(&group->nodes);
    }
    map_free(&folder->groups, free);
}
