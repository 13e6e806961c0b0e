#include "actions/targets.h"

#include "base/hostlist.h"
#include "model/findings.h"

#include <ctype.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct row *port_of_finding(const struct row *finding)
{
    if (!row_known(finding, FINDING_GUID))
        return NULL;
    return model_port(row_model(finding), row_uint(finding, FINDING_GUID), row_uint(finding, FINDING_PORT));
}

static struct row *host_end(const struct row *port)
{
    if (!port)
        return NULL;
    if (row_text(port, PORT_NODE))
        return row_parent(port);
    const struct row *peer = port_peer(port);
    return row_text(peer, PORT_NODE) ? row_parent(peer) : NULL;
}

struct row *targets_host_device(const struct row *row)
{
    switch (row_kind(row)) {
    case KIND_DEVICE:
        return row_text(row, DEVICE_NODE) ? (struct row *)row : NULL;
    case KIND_PORT:
        return host_end(row);
    case KIND_FINDING:
        if (row_known(row, FINDING_GUID) && !port_of_finding(row))
            return model_find(row_model(row), KIND_DEVICE, KEY(.number = {row_uint(row, FINDING_GUID)}));
        return host_end(port_of_finding(row));
    default:
        return NULL;
    }
}

struct row *action_node_of(const struct row *row)
{
    if (!row)
        return NULL;
    switch (row_kind(row)) {
    case KIND_NODE:
        return (struct row *)row;
    case KIND_FINDING:
        return model_node(row_model(row), row_text(row, FINDING_NODE));
    case KIND_EVENT:
        return model_node(row_model(row), row_text(row, EVENT_NODE));
    case KIND_DEVICE:
    case KIND_PORT:
        return model_node(row_model(row), row_text(targets_host_device(row), DEVICE_NODE));
    default:
        return action_node_of(row_parent(row));
    }
}

static void put_nodes_of(const struct row *row, struct map *nodes)
{
    struct row *node = action_node_of(row);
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

    const struct row *port = port_of_finding(finding);
    const char *message = row_string(finding, FINDING_MESSAGE);
    if (!row_text(port, PORT_SHORT_NAME))
        return mem_strdup(message);
    return mem_printf("%s on %s/%u", message, row_text(port, PORT_SHORT_NAME),
                      (unsigned)row_uint(port, PORT_NUMBER));
}

const char *action_operator(void)
{
    static char name[64];

    if (*name)
        return name;
    const char *user = getenv("SUDO_USER");
    const struct passwd *account = user && *user ? NULL : getpwuid(getuid());
    if (user && *user)
        snprintf(name, sizeof(name), "%s", user);
    else if (account)
        snprintf(name, sizeof(name), "%s", account->pw_name);
    else
        snprintf(name, sizeof(name), "uid%u", (unsigned)getuid());
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("._-@", *at))
            *at = '_';
    return name;
}
