#include "rules/node/node.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_OF_A_KIND = 5
};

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
        if (group->nodes.items[group->nodes.count - 1] != name)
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

void finding_kinds_add(struct finding_kinds *kinds, const struct judge *judge, const char *kind,
                       const struct finding *finding)
{
    if (finding->severity && judge_covers(judge, finding->node))
        vec_push(map_list(&kinds->kinds, judge_printf(judge, "%s/%d", kind, finding->severity)),
                 memcpy(mem_new(1, sizeof(*finding)), finding, sizeof(*finding)));
}

/* False if they are all on a few nodes. */
static bool report_folded(const struct judge *judge, const char *kind, const struct vec *findings)
{
    struct finding folded = *(const struct finding *)findings->items[0];
    struct vec nodes = {0};
    struct buf marks = {0};
    vec_each (const struct finding *, finding, findings) {
        vec_push_copy(&nodes, finding->node);
        if (finding->marks)
            buf_printf(&marks, "%s ", finding->marks);
    }
    vec_sort_unique(&nodes);
    bool many = nodes.count > MOST_OF_A_KIND;
    if (many) {
        folded.subject = kind;
        folded.message = judge_printf(judge, "on " P_HOST ", and likewise on %zu others: %s", folded.node,
                                      nodes.count - 1, folded.message);
        folded.next_step = judge_printf(judge,
                                        "So many at once points to a common cause, such as an update, a job, "
                                        "a server or power. For one node: %s",
                                        folded.next_step);
        folded.node = folded.where = folded.gpus = NULL;
        folded.nodes = &nodes;
        folded.marks = marks.data;
        judge_report(judge, &folded);
    }
    vec_free_all(&nodes);
    buf_free(&marks);
    return many;
}

void finding_kinds_report(struct finding_kinds *kinds, const struct judge *judge)
{
    map_each (entry, &kinds->kinds) {
        struct vec *findings = entry->value;
        if (!report_folded(judge, entry->key, findings))
            vec_each (const struct finding *, finding, findings)
                judge_report(judge, finding);
        vec_free_all(findings);
    }
    map_free_lists(&kinds->kinds);
}
