#include "commands/do_targets.h"

#include "base/hostlist.h"
#include "base/hostset.h"
#include "base/text.h"
#include "base/units.h"
#include "choice.h"
#include "engine/session.h"
#include "model/findings.h"
#include "model/metrics/fabric.h"
#include "model/parts.h"
#include "model/subject.h"
#include "views/view.h"

#include <stdlib.h>
#include <string.h>

struct target_search {
    const struct model *model;
    enum kind kind;
    struct hostset nodes;
    /* What the operands name, by the rows' addresses. */
    struct map named;
    struct error *error;
};

const struct table_spec *do_usual_table(const char *action)
{
    for (size_t view = 0; view < VIEW_COUNT; view++)
        for (size_t pane = 0; pane < VIEW_PANES && view_table[view]->tables[pane]; pane++)
            if (view_table[view]->tables[pane]->kind == session_action_rows(action))
                return view_table[view]->tables[pane];
    return NULL;
}

static bool name_row(struct target_search *search, const struct row *row)
{
    if (row)
        map_put(&search->named, units_guid((uintptr_t)row).text, (void *)row);
    return row != NULL;
}

static bool is_named(const struct target_search *search, const struct row *row)
{
    return row && map_get(&search->named, units_guid((uintptr_t)row).text);
}

static const struct row *find_node(const struct target_search *search, const char *name)
{
    return model_node(search->model, hostset_find(&search->nodes, name));
}

/* "login1:pts/3", or "login1:4321" for one with no terminal. */
static const struct row *find_login(const struct target_search *search, const char *target)
{
    const char *colon = strrchr(target, ':');
    char *host = colon ? mem_strndup(target, (size_t)(colon - target)) : NULL;
    const char *which =
        !colon ? "" : colon + 1 + (text_starts_with(colon + 1, "/dev/") ? strlen("/dev/") : 0);
    const struct row *found = NULL;
    int64_t pid = 0;

    text_to_int(which, &pid);
    row_each_child (session, host ? find_node(search, host) : NULL, KIND_SESSION)
        if (text_equal(row_text(session, SESSION_TTY), which) ||
            (pid && row_int(session, SESSION_PID) == pid))
            found = session;
    free(host);
    return found;
}

static bool find_hosts(struct target_search *search, const char *target)
{
    struct vec names = {0}, unknown = {0};
    bool good = hostlist_expand_argument(target, &names, search->error);

    vec_each (char *, name, &names)
        if (!name_row(search, find_node(search, name)) &&
            !name_row(search, device_named(search->model, name)) &&
            !name_row(search, model_find(search->model, KIND_JOB, KEY(.text = {name}))))
            vec_push(&unknown, name);
    if (good && unknown.count) {
        char *folded = hostlist_fold(&unknown);

        good =
            error_set(search->error, "%s: fabtop watches no node, switch, login or job of that name", folded);
        free(folded);
    }
    vec_free(&unknown);
    vec_free_all(&names);
    return good;
}

static bool find_target(struct target_search *search, const char *target)
{
    const struct model *model = search->model;
    int64_t id;

    if (search->kind == KIND_JOB || search->kind == KIND_QUEUE)
        return name_row(search, model_find(model, search->kind, KEY(.text = {target}))) ||
               error_set(search->error, "there is no %s %s",
                         search->kind == KIND_JOB ? "running job" : "queue", target);
    if (name_row(search, find_login(search, target)) || name_row(search, port_named(model, target)) ||
        name_row(search, gpu_named(model, target)) ||
        (!find_node(search, target) && name_row(search, device_named(model, target))) ||
        (text_to_int(target, &id) &&
         name_row(search, model_find(model, KIND_SILENCE, KEY(.number = {(uint64_t)id})))))
        return true;
    if (*target != '^' && strchr(target, '/'))
        return error_set(search->error, "there is no %s %s", strstr(target, ":pts/") ? "login" : "port",
                         target);
    return find_hosts(search, target);
}

static bool is_named_link(const struct target_search *search, const struct row *port)
{
    const struct row *peer = port ? port_last_peer(port) : NULL;

    return is_named(search, port) || is_named(search, peer) || is_named(search, row_parent(port)) ||
           is_named(search, row_parent(peer));
}

/* One that other hosts share is taken only if all of them are named. */
static bool is_named_finding(const struct target_search *search, const struct row *finding, bool *in_part)
{
    struct vec hosts = {0};
    size_t named = 0;

    finding_hosts(finding, &hosts);
    vec_each (const char *, host, &hosts)
        named += is_named(search, model_node(search->model, host));
    bool whole = named && named == hosts.count;
    *in_part |= named && !whole;
    vec_free_all(&hosts);
    return whole || is_named_link(search, finding_port(finding)) ||
           is_named(search, model_find(search->model, KIND_DEVICE,
                                       KEY(.number = {row_uint(finding, FINDING_GUID)}))) ||
           is_named(search,
                    model_find(search->model, KIND_JOB, KEY(.text = {row_string(finding, FINDING_JOB)})));
}

static bool belongs_to_targets(const struct target_search *search, const struct row *row, bool *in_part)
{
    if (row_kind(row) == KIND_FINDING)
        return is_named_finding(search, row, in_part);
    if (row_kind(row) == KIND_PORT)
        return is_named(search, row) || is_named(search, row_parent(row)) ||
               is_named(search, model_node(search->model, row_text(row, PORT_NODE)));
    return is_named(search, row) || is_named(search, subject_node(row));
}

/* A server watches its own nodes, so there -w and -x can only narrow the choice. */
static bool is_watched(const struct row *row, const struct hostset *only, const struct hostset *excluded)
{
    const char *name = row_text(subject_node(row), NODE_NAME);

    return name ? (!only->count || hostset_has(only, name)) && !hostset_has(excluded, name) : !only->count;
}

static bool take_filtered(const struct config *config, const struct target_search *search, const char *action,
                          struct chosen_rows *chosen)
{
    struct hostset only = {0}, excluded = {0};
    struct vec rows = {0};
    size_t unsure = 0, exempt = 0;
    bool in_part = false;
    bool good = !config->insists_on_server ||
                (hostset_add_list(&only, config->nodes && *config->nodes != '+' ? config->nodes : NULL,
                                  search->error) &&
                 hostset_add_list(&excluded, config->exclude, search->error));

    choice_rows(config, do_usual_table(action), search->model, &rows, &unsure);
    vec_each (struct row *, row, &rows) {
        if (search->named.count ? !belongs_to_targets(search, row, &in_part)
                                : !is_watched(row, &only, &excluded))
            continue;
        if (row_kind(row) == KIND_SESSION && !row_is(row, SESSION_EXEMPT, false))
            exempt++;
        else
            vec_push(&chosen->rows, row);
    }
    if (unsure)
        vec_push(&chosen->remarks,
                 mem_printf("%zu left out, since what the filter asks about is unknown or out of date there",
                            unsure));
    if (exempt)
        vec_push(
            &chosen->remarks,
            mem_printf("%zu left out, as root's, exempt, working, in a job or with no terminal", exempt));
    hostset_free(&only);
    hostset_free(&excluded);
    vec_free(&rows);
    return good;
}

static bool take_named(const struct target_search *search, const char *action, struct chosen_rows *chosen)
{
    bool in_part = false, by_children = search->kind == KIND_FINDING || search->kind == KIND_PORT;

    map_each (entry, &search->named) {
        const struct row *row = entry->value;

        if (search->kind == KIND_SESSION && row_kind(row) != KIND_SESSION)
            return error_set(search->error,
                             "name each login as NODE:TTY, or choose among a node's with --filter");
        /* All the ports of a switch are too many to take on one word. */
        if (search->kind == KIND_PORT && row_kind(row) == KIND_DEVICE &&
            !text_equal(action, "clear-counters"))
            return error_set(search->error,
                             "name each port as SWITCH/PORT, or choose among a switch's with --filter");
        if (!by_children || (row_kind(row) != KIND_DEVICE && text_equal(action, "mark-repaired")))
            vec_push(&chosen->rows, (void *)row);
        if (!by_children && row_kind(row) == KIND_NODE)
            vec_push_copy(&chosen->named_hosts, row_text(row, NODE_NAME));
    }
    if (by_children)
        model_each (row, search->model, search->kind)
            if (belongs_to_targets(search, row, &in_part))
                vec_push(&chosen->rows, row);
    if (in_part)
        vec_push_copy(&chosen->remarks,
                      "a finding that other hosts share is left out: name them all, or use silence");
    return chosen->rows.count || error_set(search->error, "%s",
                                           in_part ? (const char *)chosen->remarks.items[0]
                                           : search->kind == KIND_PORT ? "that has no port"
                                                                       : "that has no finding");
}

bool do_choose_rows(const struct config *config, const struct model *model, const char *action,
                    char **targets, struct chosen_rows *chosen, struct error *error)
{
    struct target_search search = {model, session_action_rows(action), .error = error};
    bool good = true;

    model_each (node, model, KIND_NODE)
        hostset_add(&search.nodes, row_text(node, NODE_NAME));
    for (char **target = targets; good && *target; target++)
        good = find_target(&search, *target);
    good = good && (!*targets || search.named.count || error_set(error, "the list of targets is empty")) &&
           (config->filter ? take_filtered(config, &search, action, chosen)
                           : take_named(&search, action, chosen));
    hostset_free(&search.nodes);
    map_free(&search.named, NULL);
    return good;
}

void do_free_rows(struct chosen_rows *chosen)
{
    vec_free(&chosen->rows);
    vec_free_all(&chosen->named_hosts);
    vec_free_all(&chosen->remarks);
}
