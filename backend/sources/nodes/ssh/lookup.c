#include "sources/nodes/ssh/lookup.h"

#include "base/child.h"
#include "base/map.h"
#include "sources/nodes/ssh/groups.h"
#include "sources/nodes/ssh/login.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PARALLEL_RUNS = 4,
    RUN_TIMEOUT_SECONDS = 20,
    FAILURE_KEPT_MS = 10000,
};

/* One run of ssh -G, for `example` and the hosts like it. */
struct lookup_query {
    struct lookup *lookup;
    char *example;
    struct child *child;
    bool answered;
    struct settings settings;
    char *failure;
    uint64_t failed_ms;
};

struct lookup {
    uv_loop_t *loop;
    const struct config *config;
    char *home;
    struct groups groups;
    /* Both hold struct lookup_query; the first, by the group's key, owns them. */
    struct map by_key, by_node;
    size_t running;
    void (*on_progress)(void *context);
    void *context;
};

struct lookup *lookup_new(uv_loop_t *loop, const struct config *config, void (*on_progress)(void *context),
                          void *context)
{
    struct lookup *lookup = mem_new(1, sizeof(*lookup));
    *lookup = (struct lookup){.loop = loop, .config = config, .on_progress = on_progress, .context = context};
    /* ssh takes the home folder from the account, whatever HOME says. */
    const struct passwd *account = getpwuid(getuid());
    lookup->home = mem_strdup(account ? account->pw_dir : "/");
    groups_load(&lookup->groups, config->ssh_config, lookup->home);
    return lookup;
}

static void query_free(void *item)
{
    struct lookup_query *query = item;
    if (query->child)
        child_stop(query->child, 0);
    settings_free(&query->settings);
    free(query->example);
    free(query->failure);
    free(query);
}

void lookup_free(struct lookup *lookup)
{
    map_free(&lookup->by_node, NULL);
    map_free(&lookup->by_key, query_free);
    groups_free(&lookup->groups);
    free(lookup->home);
    free(lookup);
}

static void on_answer(void *context, const struct child_exit *exit)
{
    struct lookup_query *query = context;
    struct lookup *lookup = query->lookup;
    query->child = NULL;
    lookup->running--;

    struct error error;
    char *text = mem_strndup(exit->output ? exit->output : "", exit->output_length);
    query->answered = !exit->failure && settings_parse(text, &query->settings, &error);
    free(text);
    if (!query->answered) {
        settings_free(&query->settings);
        query->settings = (struct settings){0};
        /* ssh names the bad line first, and only counts such lines last. */
        size_t first_line = exit->started ? strcspn(exit->errors, "\r\n") : 0;
        query->failure = first_line ? mem_strndup(exit->errors, first_line)
                                    : mem_strdup(exit->failure ? exit->failure : error.text);
        query->failed_ms = uv_now(lookup->loop);
    }
    lookup->on_progress(lookup->context);
}

static void query_run(struct lookup_query *query)
{
    struct lookup *lookup = query->lookup;
    struct vec argv = {0};
    ssh_start_argv(lookup->config, &argv);
    vec_push_copy(&argv, "-TG");
    vec_push_copy(&argv, "--");
    vec_push_copy(&argv, query->example);
    lookup->running++;
    query->child = child_start(lookup->loop, &(struct child_options){.argv = &argv,
                                                                     .timeout_seconds = RUN_TIMEOUT_SECONDS,
                                                                     .on_exit = on_answer,
                                                                     .context = query});
    vec_free_all(&argv);
}

static struct lookup_query *join_group(struct lookup *lookup, const char *key, const char *node)
{
    struct lookup_query *query = map_get(&lookup->by_key, key);
    if (!query) {
        query = mem_new(1, sizeof(*query));
        query->lookup = lookup;
        query->example = mem_strdup(node);
        map_put(&lookup->by_key, key, query);
    }
    map_put(&lookup->by_node, node, query);
    return query;
}

static struct lookup_query *query_for(struct lookup *lookup, const char *node)
{
    struct lookup_query *query = map_get(&lookup->by_node, node);
    if (query)
        return query;
    char *key = groups_key(&lookup->groups, node);
    query = join_group(lookup, key, node);
    free(key);
    return query;
}

enum lookup_result lookup_find(struct lookup *lookup, struct target *target, struct error *error)
{
    struct lookup_query *query = query_for(lookup, target->node);
    if (query->answered) {
        target->settings = &query->settings;
        target->home = lookup->home;
        target->hostname =
            groups_hostname(&lookup->groups, query->example, query->settings.hostname, target->node);
        if (target->hostname)
            return LOOKUP_FOUND;
        query = join_group(lookup, target->node, target->node);
    }
    if (query->failure && uv_now(lookup->loop) - query->failed_ms < FAILURE_KEPT_MS) {
        error_set(error, "%s", query->failure);
        return LOOKUP_FAILED;
    }
    mem_replace(&query->failure, NULL);
    if (!query->child && lookup->running < PARALLEL_RUNS)
        query_run(query);
    return LOOKUP_PENDING;
}
