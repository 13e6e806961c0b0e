#include "actions/registry.h"

#include "actions/site.h"
#include "base/text.h"
#include "sources/scheduler/scheduler.h"

#include <stdlib.h>

enum {
    INSPECT_EVERY_MS = 1000,
};

static const struct action *find_built_in(const char *name)
{
    for (const struct action *const *action = action_table; *action; action++)
        if (text_equal((*action)->name, name))
            return *action;
    return NULL;
}

static const struct action *find_site(const struct registry *registry, const char *name)
{
    if (registry)
        vec_each (const struct action *, action, &registry->site_actions)
            if (text_equal(action->name, name))
                return action;
    return NULL;
}

const struct action *actions_find(const struct live *live, const char *name)
{
    const struct action *built_in = find_built_in(name);
    const struct action *site = find_site(live_source(live, &actions_source), name);

    /* Only drain and resume can be both: the site's stand in for a scheduler. */
    if (built_in && site)
        return live_source(live, &scheduler_source) ? built_in : site;
    return built_in ? built_in : site;
}

static void find_for_row(const struct live *live, const struct row *row, struct map *actions)
{
    const struct registry *registry = live_source(live, &actions_source);

    if (!registry || !row)
        return;
    /* Two built-in ones of a name are one action under two titles. */
    for (const struct action *const *action = action_table; *action; action++)
        if (actions_find(live, (*action)->name) == find_built_in((*action)->name) &&
            (*action)->applies(*action, live, row))
            map_put(actions, (*action)->name, (void *)*action);
    vec_each (const struct action *, action, &registry->site_actions)
        if (actions_find(live, action->name) == action && action->applies(action, live, row))
            map_put(actions, action->name, (void *)action);
}

void actions_offer(const struct live *live, const struct vec *rows, struct vec *offers)
{
    struct map actions = {0};

    vec_each (const struct row *, row, rows)
        find_for_row(live, row, &actions);
    map_each (entry, &actions) {
        const struct action *action = entry->value;
        struct action_offer *listed = mem_new(1, sizeof(*listed));

        *listed = (struct action_offer){action->name, action->title};
        vec_push(offers, listed);
    }
    map_free(&actions, NULL);
}

size_t actions_running(const struct live *live)
{
    const struct registry *registry = live_source(live, &actions_source);

    return registry ? registry->running.count : 0;
}

const char *actions_audit_problem(const struct live *live)
{
    return audit_problem(((const struct registry *)live_source(live, &actions_source))->audit);
}

void registry_drop(struct registry *registry)
{
    if (--registry->holders)
        return;
    if (registry->audit)
        audit_free(registry->audit);
    vec_each (struct action *, action, &registry->site_actions)
        site_action_free(action);
    vec_free(&registry->site_actions);
    vec_free(&registry->running);
    free(registry);
}

/* A copy, since a plan that finishes leaves the list. Each lives until the loop's next turn. */
static struct vec running_now(const struct registry *registry)
{
    struct vec attempts = {0};

    vec_each (struct attempt *, attempt, &registry->running)
        vec_push(&attempts, attempt);
    return attempts;
}

static void on_written(void *context, uint64_t last)
{
    struct registry *registry = context;
    struct vec attempts = running_now(registry);

    vec_each (struct attempt *, attempt, &attempts)
        if (attempt->first_record <= last)
            attempt_proceed(attempt, audit_problem(registry->audit));
    vec_free(&attempts);
}

static bool add_site_action(struct registry *registry, const struct config_section *section,
                            struct error *error)
{
    const char *name = section->name;

    if (find_built_in(name) && !text_equal(name, "drain") && !text_equal(name, "resume"))
        return error_set(error, "fabtop has an action of that name; choose another");
    struct action *action = site_action_new(section, error);
    if (action)
        vec_push(&registry->site_actions, action);
    return action != NULL;
}

static bool start(struct live *live, void **self, struct error *error)
{
    struct registry *registry = mem_new(1, sizeof(*registry));

    registry->live = live;
    registry->holders = 1;
    vec_each (const struct config_section *, section, &live->config->sections) {
        if (text_equal(section->kind, "action") && !add_site_action(registry, section, error)) {
            registry_drop(registry);
            return error_prefix(error, "%s: [action %s]", section->origin, section->name);
        }
    }
    registry->audit = audit_new(live->loop, live->config, &live->state_hangs, on_written, registry);
    *self = registry;
    return true;
}

static void tick(void *self)
{
    struct registry *registry = self;
    const struct live *live = registry->live;

    if (live->mode != LIVE_WATCH || live->config->read_only ||
        uv_now(live->loop) - registry->inspected_ms < INSPECT_EVERY_MS)
        return;
    registry->inspected_ms = uv_now(live->loop);
    audit_inspect(registry->audit);
}

/* What the operator confirmed just before quitting is still done. */
static void stop(void *self)
{
    struct registry *registry = self;
    struct vec attempts = running_now(registry);

    vec_each (struct attempt *, attempt, &attempts) {
        attempt_proceed(attempt, NULL);
        plan_cancel(&attempt->plan);
    }
    vec_free(&attempts);
    registry->stopped = true;
    registry_drop(registry);
}

const struct source_ops actions_source = {.name = "actions", .start = start, .tick = tick, .stop = stop};
