#include "rules/node/node.h"

#include <stdlib.h>

struct finding_group {
    struct finding finding;
    /* The names are the model's. */
    struct vec nodes;
};

struct finding *finding_groups_add(struct finding_groups *groups, const struct judge *judge,
                                   const struct row *node, const char *subject)
{
    const char *name = row_text(node, NODE_NAME);
    if (!judge_covers(judge, name))
        return NULL;
    struct finding_group *group = map_get(&groups->groups, subject);
    if (group) {
        vec_push(&group->nodes, (void *)name);
        return NULL;
    }
    group = mem_new(1, sizeof(*group));
    vec_push(&group->nodes, (void *)name);
    map_put(&groups->groups, subject, group);
    return &group->finding;
}

void finding_groups_report(struct finding_groups *groups, const struct judge *judge)
{
    map_each (entry, &groups->groups) {
        struct finding_group *group = entry->value;
        group->finding.subject = entry->key;
        if (group->nodes.count == 1)
            group->finding.node = group->nodes.items[0];
        else
            group->finding.nodes = &group->nodes;
        judge_report(judge, &group->finding);
        vec_free(&group->nodes);
    }
    map_free(&groups->groups, free);
}
