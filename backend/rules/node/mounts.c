/* mount: file systems that do not answer, are full, or are missing beside like nodes. */
#include "rules/node/node.h"

#include "base/text.h"
#include "base/units.h"

#include <stdlib.h>

/* What one server does to its clients. */
struct server_trouble {
    /* The worst of its mounts, if any has been tried; and what the log says otherwise. */
    const struct row *worst, *fault;
    /* Of the model's names. */
    struct vec nodes;
    int64_t since_ms;
};

static const struct {
    enum severity severity;
    const char *words;
} STATES[] = {
    [MOUNT_SLOW] = {SEVERITY_WARNING, "is slow to answer"},
    [MOUNT_DEGRADED] = {SEVERITY_WARNING, "has targets that are away"},
    [MOUNT_HUNG] = {SEVERITY_CRITICAL, "is hung"},
    [MOUNT_FAILS] = {SEVERITY_CRITICAL, "is stale"},
    [MOUNT_READ_ONLY] = {SEVERITY_CRITICAL, "has gone read-only"},
};

static struct finding describe(const struct judge *judge, const struct row *mount)
{
    int64_t state = row_int(mount, MOUNT_STATE);
    const char *detail = row_text(mount, MOUNT_DETAIL);
    bool waits = state == MOUNT_SLOW || state == MOUNT_HUNG;
    const char *evidence = !detail
                               ? waits ? "statfs does not return" : "the kernel no longer writes to it"
                               : judge_printf(judge, "%s" P_PRIVATE, waits ? "statfs waits in " : "", detail);
    return (struct finding){
        .severity = STATES[state].severity,
        .message = judge_printf(judge, P_NAME " %s", row_text(mount, MOUNT_PATH), STATES[state].words),
        .seen = judge_printf(judge, "%s " P_NAME " on " P_HOST ": %s", row_string(mount, MOUNT_TYPE),
                             row_string(mount, MOUNT_SOURCE), row_text(mount, MOUNT_NODE), evidence),
        .expected = "a file system that answers, and can be written",
        .next_step = "Drain the node, and read its kernel log (L) for the disk's errors.",
        .since_ms = row_int(mount, MOUNT_SINCE),
    };
}

static struct server_trouble *add_client(struct map *servers, const struct judge *judge, const char *server,
                                         const struct row *node, int64_t since_ms)
{
    const char *name = row_text(node, NODE_NAME);
    struct server_trouble *trouble = map_get(servers, server);
    if (!judge_covers(judge, name))
        return NULL;
    if (!trouble)
        map_put(servers, server, trouble = mem_new(1, sizeof(*trouble)));
    if (!trouble->nodes.count || trouble->nodes.items[trouble->nodes.count - 1] != name)
        vec_push(&trouble->nodes, (void *)name);
    trouble->since_ms =
        since_ms && (!trouble->since_ms || since_ms < trouble->since_ms) ? since_ms : trouble->since_ms;
    return trouble;
}

/* A node that is watched alone cannot tell its own trouble from the server's. */
static void report_server(const struct judge *judge, const char *server, const struct server_trouble *trouble)
{
    size_t count = trouble->nodes.count;
    struct finding finding =
        trouble->worst ? describe(judge, trouble->worst)
                       : (struct finding){
                             .severity = SEVERITY_CRITICAL,
                             .message = judge_printf(judge, "NFS server " P_HOST " does not answer", server),
                             .seen = judge_printf(judge, P_PRIVATE, row_string(trouble->fault, FAULT_LINE))};
    finding.subject = judge_printf(judge, "server/%s", server);
    finding.since_ms = trouble->since_ms;
    finding.shared = count > 1 || model_count(judge->model, KIND_NODE) == 1;
    if (count == 1) {
        finding.node = trouble->nodes.items[0];
        finding.next_step = judge_printf(judge,
                                         "Check " P_HOST " and the network to it. If other nodes reach it, "
                                         "drain this one, and mount it again or reboot.",
                                         server);
    } else {
        finding.nodes = &trouble->nodes;
        finding.where = judge_printf(judge, "server " P_HOST, server);
        finding.message = judge_printf(judge, "%s for %s nodes", finding.message, units_count(count).text);
        finding.next_step = judge_printf(
            judge, "Not the nodes: check " P_HOST " and the network to it. Drain nothing.", server);
    }
    judge_report(judge, &finding);
}

static void judge_answer(struct finding_groups *groups, struct map *servers, const struct judge *judge,
                         const struct row *mount)
{
    int64_t state = known_int(mount, MOUNT_STATE);
    if (state == MOUNT_ANSWERS || state >= (int64_t)COUNT_OF(STATES))
        return;
    if (row_text(mount, MOUNT_SERVER)) {
        struct server_trouble *trouble = add_client(servers, judge, row_text(mount, MOUNT_SERVER),
                                                    row_parent(mount), row_int(mount, MOUNT_SINCE));
        if (trouble && state > row_int(trouble->worst, MOUNT_STATE))
            trouble->worst = mount;
        return;
    }
    struct finding *finding = finding_groups_add(
        groups, judge, row_parent(mount),
        judge_printf(judge, "%s/%s", row_text(mount, MOUNT_PATH), row_text(mount, MOUNT_STATE)));
    if (finding)
        *finding = describe(judge, mount);
}

static void judge_room(struct finding_groups *groups, const struct judge *judge, const struct row *mount,
                       enum field field)
{
    const struct config *config = judge->config;
    const char *path = row_text(mount, MOUNT_PATH), *what = field == MOUNT_FREE ? "space" : "inodes";
    double percent;
    if (!row_real(mount, field, &percent) ||
        (percent >= config->mount_warning_percent && percent >= config->mount_critical_percent))
        return;
    bool shared = row_text(mount, MOUNT_SERVER), critical = percent < config->mount_critical_percent;
    /* Nodes read a shared one at different moments, and must not split it into two findings. */
    const char *subject = shared ? judge_printf(judge, "%s/%s", row_string(mount, MOUNT_SOURCE), what)
                                 : judge_printf(judge, "%s/%s/%d", path, what, critical);
    struct finding *finding = finding_groups_add(groups, judge, row_parent(mount), subject);
    if (finding)
        *finding = (struct finding){
            .severity = critical ? SEVERITY_CRITICAL : SEVERITY_WARNING,
            .shared = shared,
            .message = judge_printf(judge, P_NAME " is %s%s", path, percent > 0 ? "nearly " : "",
                                    field == MOUNT_FREE ? "full" : "out of inodes"),
            .seen = judge_printf(judge, "%.1f%% of its %s free, of %s in all, on " P_HOST, percent, what,
                                 units_bytes((double)row_int(mount, MOUNT_SIZE)).text,
                                 row_text(mount, MOUNT_NODE)),
            .expected = judge_printf(judge, "%g%% free", config->mount_warning_percent),
            .next_step =
                shared ? "Not the nodes: make room on the server. Drain nothing."
                       : "Find what fills it with du -x. Files that jobs leave behind are the usual cause."};
}

static bool list_is_whole(const struct row *node)
{
    return row_is(node, NODE_MOUNTS_LISTED, true) && !node_planned_absence(node);
}

static void report_missing(struct finding_groups *groups, const struct judge *judge, const struct vec *nodes,
                           const struct vec *mounts)
{
    const struct row *example = mounts->items[0];
    const char *path = row_text(example, MOUNT_PATH);
    vec_each (const struct row *, node, nodes) {
        if (!list_is_whole(node) ||
            model_find(judge->model, KIND_MOUNT, KEY(.text = {row_text(node, NODE_NAME), path})))
            continue;
        struct finding *finding =
            finding_groups_add(groups, judge, node, judge_printf(judge, "%s/missing", path));
        if (finding)
            *finding = (struct finding){
                .severity = SEVERITY_WARNING,
                .message = judge_printf(judge, P_NAME " is not mounted", path),
                .seen = judge_printf(judge, "%s like nodes have it", units_count(mounts->count).text),
                .expected = judge_printf(judge, "%s " P_NAME, row_string(example, MOUNT_TYPE),
                                         row_string(example, MOUNT_SOURCE)),
                .next_step = "Mount it, and drain the node until then. If it is left out on purpose, add it "
                             "to mount_ignore."};
    }
}

/* What is in memory on one node may be a folder on another's disk. */
static void judge_like_nodes(struct finding_groups *groups, const struct judge *judge,
                             const struct vec *nodes)
{
    struct map paths = {0};
    size_t listed = 0;
    vec_each (const struct row *, node, nodes) {
        if (!list_is_whole(node))
            continue;
        listed++;
        row_each_child (mount, node, KIND_MOUNT)
            if (!row_int(mount, MOUNT_AUTOMATIC) && !text_equal(row_text(mount, MOUNT_TYPE), "tmpfs"))
                vec_push(map_list(&paths, row_text(mount, MOUNT_PATH)), mount);
    }
    map_each (entry, &paths) {
        const struct vec *mounts = entry->value;
        if (mounts->count < listed && mounts->count > 1 && 3 * mounts->count >= 2 * listed &&
            !text_equal(entry->key, "/"))
            report_missing(groups, judge, nodes, mounts);
    }
    map_free_lists(&paths);
}

static void judge_mounts(const struct judge *judge)
{
    struct finding_groups groups = {0};
    struct map servers = {0}, alike = {0};
    model_each (node, judge->model, KIND_NODE) {
        row_each_child (mount, node, KIND_MOUNT) {
            judge_answer(&groups, &servers, judge, mount);
            judge_room(&groups, judge, mount, MOUNT_FREE);
            judge_room(&groups, judge, mount, MOUNT_FREE_INODES);
        }
        /* The kernel does not always say that a server is back, so only a copy is judged by its log. */
        row_each_child (fault, node, KIND_FAULT) {
            struct server_trouble *trouble =
                known_text(fault, FAULT_SERVER) && row_int(node, NODE_AGENT_SYSROOT)
                    ? add_client(&servers, judge, row_text(fault, FAULT_SERVER), node,
                                 row_int(fault, FAULT_FIRST_TIME))
                    : NULL;
            if (trouble)
                trouble->fault = fault;
        }
    }
    map_each (entry, &servers) {
        report_server(judge, entry->key, entry->value);
        vec_free(&((struct server_trouble *)entry->value)->nodes);
    }
    map_free(&servers, free);
    nodes_group_alike(judge, true, &alike);
    map_each (entry, &alike)
        judge_like_nodes(&groups, judge, entry->value);
    map_free_lists(&alike);
    finding_groups_report(&groups, judge);
}

const struct rule mount_rule = {
    .name = "mount",
    .help = "A file system is hung, stale, read-only, full or out of inodes, or missing beside like nodes",
    .evaluate = judge_mounts,
};
