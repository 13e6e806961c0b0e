#include "rules/node/node.h"

#include "base/text.h"

/* Hosts outside the scheduler, such as login nodes, are set up differently on purpose. */
struct breed {
    const char *side, *model, *cpu;
};

static struct breed breed_of(const struct row *node, bool by_hardware)
{
    return (struct breed){row_text(node, NODE_BATCH_STATE) ? "batch" : "other",
                          by_hardware ? row_string(node, NODE_MODEL) : "",
                          by_hardware ? row_string(node, NODE_CPU_MODEL) : ""};
}

/* A node is most often of the same breed as the one before it. */
void nodes_group_alike(const struct judge *judge, bool by_hardware, struct map *groups)
{
    struct breed last = {0};
    struct vec *group = NULL;
    model_each (node, judge->model, KIND_NODE) {
        if (!row_known(node, NODE_AGENT) || !judge_covers(judge, row_text(node, NODE_NAME)))
            continue;
        struct breed breed = breed_of(node, by_hardware);
        if (!group || !text_equal(breed.side, last.side) || !text_equal(breed.model, last.model) ||
            !text_equal(breed.cpu, last.cpu))
            group = map_list(groups, judge_printf(judge, "%s/%s/%s", breed.side, breed.model, breed.cpu));
        last = breed;
        vec_push(group, node);
    }
}
