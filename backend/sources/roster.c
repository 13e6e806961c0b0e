#include "sources/roster.h"

#include "base/hostlist.h"
#include "base/hostset.h"
#include "model/phrase.h"
#include "model/update.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct roster {
    const struct config *config;
    struct model *model;
    char own_name[HOST_NAME_LIMIT + 1];
    /* Whether the scheduler's nodes are watched. */
    bool open;
    struct hostset named, excluded;
    /* The hosts that were left out, and how many there were at the last report. */
    struct hostset left_out;
    size_t reported_count;
    /* From a named host to the scheduler's name for it: two of its nodes must never share one row. */
    struct map claims;
};

static bool is_this_host(const struct roster *roster, const char *name)
{
    /* An ssh_config that was asked for may well send "localhost" somewhere else. */
    return hostlist_same_host(name, roster->own_name) ||
           (!roster->config->ssh_config && strcmp(name, "localhost") == 0);
}

static struct row *add_row(struct roster *roster, const char *name)
{
    struct row *node = update_row(roster->model, KIND_NODE, KEY(.text = {name}));

    update_int(node, NODE_LOCAL, is_this_host(roster, name));
    return node;
}

static bool leave_out(struct roster *roster, const char *name)
{
    if (!hostset_has(&roster->excluded, name))
        return false;
    hostset_add(&roster->left_out, name);
    return true;
}

static void add_named(struct roster *roster, const char *name)
{
    if (leave_out(roster, name) || hostset_has(&roster->named, name))
        return;
    hostset_add(&roster->named, name);
    add_row(roster, name);
}

static bool add_list(struct roster *roster, const char *what, const char *list, struct error *error)
{
    struct vec names = {0};
    bool good = !list || hostlist_expand_argument(list, &names, error);

    if (good && list && !names.count)
        good = error_set(error, "'%s' names no host", list);
    vec_each (const char *, name, &names)
        add_named(roster, name);
    vec_free_all(&names);
    return good || error_prefix(error, "%s", what);
}

static void add_this_host(struct roster *roster)
{
    char *short_name = mem_strndup(roster->own_name, strcspn(roster->own_name, "."));

    if (!leave_out(roster, "localhost") && !hostset_has(&roster->named, "localhost"))
        add_named(roster, short_name);
    free(short_name);
}

struct roster *roster_new(const struct config *config, struct model *model, struct error *error)
{
    struct roster *roster = mem_new(1, sizeof(*roster));
    const char *list = config->nodes;

    *roster = (struct roster){
        .config = config, .model = model, .open = !list || *list == '+', .reported_count = SIZE_MAX};
    if (gethostname(roster->own_name, HOST_NAME_LIMIT) != 0 || !hostlist_name_is_safe(roster->own_name))
        memcpy(roster->own_name, "localhost", sizeof("localhost"));
    update_text(model_cluster(model), CLUSTER_HOST, roster->own_name);
    bool good =
        (hostset_add_list(&roster->excluded, config->exclude, error) || error_prefix(error, "--exclude")) &&
        add_list(roster, "--nodes", list && roster->open ? list + 1 : list, error) &&
        (!roster->open || add_list(roster, "extra_nodes", config->extra_nodes, error));

    if (!good) {
        roster_free(roster);
        return NULL;
    }
    if (roster->open && !config->ibdiagnet)
        add_this_host(roster);
    return roster;
}

void roster_free(struct roster *roster)
{
    if (!roster)
        return;
    hostset_free(&roster->named);
    hostset_free(&roster->excluded);
    hostset_free(&roster->left_out);
    map_free(&roster->claims, free);
    free(roster);
}

static bool claim(struct roster *roster, const char *named, const char *name)
{
    const char *holder = map_get(&roster->claims, named);

    if (!holder)
        map_put(&roster->claims, named, mem_strdup(name));
    return !holder || strcmp(holder, name) == 0;
}

struct row *roster_offer(struct roster *roster, const char *name)
{
    if (!hostlist_name_is_safe(name) || leave_out(roster, name))
        return NULL;
    const char *named = hostset_find(&roster->named, name);

    if (named && claim(roster, named, name))
        return add_row(roster, named);
    if (!roster->open || (named && strcmp(named, name) == 0) ||
        model_count(roster->model, KIND_NODE) > HOSTLIST_LIMIT)
        return NULL;
    return add_row(roster, name);
}

bool roster_was_offered(const struct roster *roster, const char *name)
{
    const char *named = hostset_find(&roster->named, name);

    return !named || strcmp(named, name) != 0;
}

void roster_report_exclusions(struct roster *roster)
{
    struct vec unmatched = {0};

    if (roster->reported_count == roster->left_out.count)
        return;
    roster->reported_count = roster->left_out.count;
    map_each (entry, &roster->excluded.names)
        if (!hostset_has(&roster->left_out, entry->key))
            vec_push(&unmatched, (void *)entry->key);
    update_remove(model_find(roster->model, KIND_SOURCE, KEY(.text = {"exclude"})));
    if (unmatched.count) {
        char *names = hostlist_fold(&unmatched),
             *problem = mem_printf("-x matches no node with " P_HOSTS, names);

        update_source(roster->model, "exclude", STATUS_OFF, problem, "Check the spelling.");
        free(problem);
        free(names);
    }
    vec_free(&unmatched);
}
