/* The notes that every dialog has, whatever its action. */
#include "actions/registry.h"

#include "actions/targets.h"
#include "base/map.h"
#include "base/units.h"

#include <string.h>

enum {
    MOST_JOBS_NAMED = 12,
};

static void add_jobs_of(const struct row *node, struct vec *ids)
{
    for (const char *at = row_string(node, NODE_JOBS); *at; at += *at == ',') {
        size_t length = strcspn(at, ",");
        vec_push(ids, mem_strndup(at, length));
        at += length;
    }
}

static void add_job_list(struct buf *text, const struct model *model, const struct vec *ids)
{
    struct vec users = {0};

    buf_printf(text, "%zu job%s affected: ", ids->count, ids->count == 1 ? "" : "s");
    for (size_t i = 0; i < ids->count; i++) {
        const char *id = ids->items[i];
        const char *user = row_string(model_find(model, KIND_JOB, KEY(.text = {id})), JOB_USER);
        if (i < MOST_JOBS_NAMED)
            buf_printf(text, "%s#%s (" P_USER ")", i ? ", " : "", id, user);
        else
            vec_push_copy(&users, user);
    }
    vec_sort_unique(&users);
    if (users.count)
        buf_printf(text, ", and %zu more of ", ids->count - MOST_JOBS_NAMED);
    for (size_t i = 0; i < users.count && i < MOST_JOBS_NAMED; i++)
        buf_printf(text, "%s" P_USER, i ? ", " : "", (const char *)users.items[i]);
    if (users.count > MOST_JOBS_NAMED)
        buf_printf(text, " and %zu other users", users.count - MOST_JOBS_NAMED);
    vec_free_all(&users);
}

/* Ending a login or quieting a finding does nothing to the jobs beside it. */
static bool touches_jobs(const struct plan *plan, const struct plan_target *target)
{
    return !strstr(plan->name, "silence") && target->row.kind != KIND_SESSION &&
           target->row.kind != KIND_FINDING;
}

static void note_jobs(struct plan *plan)
{
    const struct model *model = plan->live->model;
    struct vec ids = {0}, unlisted = {0};
    struct buf text = {0};
    bool scheduled = false;

    vec_each (const struct plan_target *, target, &plan->targets) {
        const struct row *node = touches_jobs(plan, target) ? model_node(model, target->node) : NULL;
        if (!row_text(node, NODE_BATCH_STATE))
            continue;
        scheduled = true;
        add_jobs_of(node, &ids);
        bool busy =
            row_is(node, NODE_BATCH_STATE, BATCH_BUSY) || row_is(node, NODE_BATCH_STATE, BATCH_DRAINING);
        if (!row_known(node, NODE_JOBS) || (busy && !*row_string(node, NODE_JOBS)))
            vec_push(&unlisted, target->node);
    }
    vec_sort_unique(&ids);
    if (ids.count)
        add_job_list(&text, model, &ids);
    else if (scheduled && !unlisted.count)
        buf_puts(&text, "No jobs affected");

    int64_t age_ms = model_time_ms(model) - row_int(model_cluster(model), CLUSTER_JOBS_TIME);
    if (text.length)
        plan_add_note(plan, ids.count ? SEVERITY_WATCH : SEVERITY_OK, "%s (as of %s ago)", text.data,
                      units_age(age_ms > 0 ? (double)age_ms / 1000 : 0).text);
    targets_note(plan, SEVERITY_WARNING, "The job list is out of date: other jobs may run on", &unlisted);
    buf_free(&text);
    vec_free_all(&ids);
    vec_free(&unlisted);
}

/* Any root on any node can set a node description, so it may name the wrong host. */
static void note_unverified(struct plan *plan, const struct vec *rows)
{
    struct map targeted = {0};
    struct vec hosts = {0};

    vec_each (struct plan_target *, target, &plan->targets)
        if (target->node)
            map_put(&targeted, target->node, target);
    vec_each (const struct row *, row, rows) {
        const struct row *device = subject_host_device(row);
        const char *host = row_text(device, DEVICE_NODE);
        if (host && map_get(&targeted, host) && !row_is(device, DEVICE_VERIFIED, true))
            vec_push(&hosts, (void *)host);
    }
    targets_note(plan, SEVERITY_WARNING, "Host unverified: only a node description joins the port to",
                 &hosts);
    map_free(&targeted, NULL);
    vec_free(&hosts);
}

void attempt_add_notes(struct attempt *attempt, const struct vec *rows)
{
    const char *problem = audit_problem(attempt->registry->audit);

    note_unverified(&attempt->plan, rows);
    note_jobs(&attempt->plan);
    attempt->warned = problem != NULL;
    if (problem)
        plan_add_note(&attempt->plan, SEVERITY_CRITICAL,
                      "The audit log cannot be written (" P_PRIVATE
                      "). Only syslog and Events will have this",
                      problem);
}
