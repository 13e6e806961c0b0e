#include "actions/targets.h"

#include "base/hostlist.h"
#include "model/findings.h"

#include <stdlib.h>

static void put_nodes_of(const struct row *row, struct map *nodes)
{
    struct row *node = subject_node(row);
    struct vec hosts = {0};

    if (node)
        vec_push_copy(&hosts, row_text(node, NODE_NAME));
    else if (row_kind(row) == KIND_FINDING)
        finding_hosts(row, &hosts);
    vec_each (const char *, host, &hosts)
        if ((node = model_node(row_model(row), host)))
            map_put(nodes, host, node);
    vec_free_all(&hosts);
}

bool targets_has_nodes(const struct row *row)
{
    struct map nodes = {0};

    put_nodes_of(row, &nodes);
    bool any = nodes.count > 0;
    map_free(&nodes, NULL);
    return any;
}

bool targets_nodes(const struct vec *rows, struct vec *nodes, struct error *error)
{
    struct map found = {0};

    vec_each (const struct row *, row, rows)
        put_nodes_of(row, &found);
    map_each (entry, &found)
        vec_push(nodes, entry->value);
    map_free(&found, NULL);
    return nodes->count || error_set(error, "this is not on any node that fabtop watches");
}

void targets_note(struct plan *plan, enum severity severity, const char *text, const struct vec *hosts)
{
    if (!hosts->count)
        return;
    char *folded = hostlist_fold(hosts);
    plan_add_note(plan, severity, "%s " P_HOSTS, text, folded);
    free(folded);
}

void targets_worst_findings(const struct model *model, struct map *findings)
{
    struct vec ranked = {0};

    findings_ranked(model, &ranked);
    vec_each (struct row *, finding, &ranked) {
        struct vec hosts = {0};
        finding_hosts(finding, &hosts);
        vec_each (const char *, host, &hosts)
            if (!map_get(findings, host))
                map_put(findings, host, finding);
        vec_free_all(&hosts);
    }
    vec_free(&ranked);
}

char *targets_evidence(const struct row *finding)
{
    if (!finding)
        return mem_strdup("taken out of service");

    const struct row *port = finding_port(finding);
    const char *message = row_string(finding, FINDING_MESSAGE);
    if (!row_text(port, PORT_SHORT_NAME))
        return mem_strdup(message);
    return mem_printf("%s on %s/%u", message, row_text(port, PORT_SHORT_NAME),
                      (unsigned)row_uint(port, PORT_NUMBER));
}
