#include "sources/routes/source.h"

#include "base/text.h"
#include "model/findings.h"
#include "model/focus.h"
#include "model/update.h"
#include "sources/fabric/source.h"
#include "sources/routes/trace.h"
#include "sources/routes/walk.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Those of the worst findings, two for each link. */
    MOST_EXITS = 512,
    SLICE_NS = 5000000,
    /* An admin can reroute with no sign of it. */
    TABLE_LIFE_MS = 60000,
    /* After a sign, the manager may take this long; the tables are read again no more often than the second.
     */
    REROUTE_MS = 6000,
    REREAD_MS = 3000,
};

enum job_stage {
    JOB_TO_WALK,
    JOB_AWAITS_TABLES,
    JOB_WALKED,
};

struct routed_job {
    char *id, *nodes;
    enum job_stage stage;
    bool listed;
    /* What its walks have found. */
    struct walk known;
};

struct routes {
    struct live *live;
    struct graph graph;
    bool graph_stale;
    struct walk_question question;
    uint64_t changed_until_ms, question_hash;
    /* From an id to its struct routed_job, for the jobs of several nodes. */
    struct map jobs;
    /* The one that `walk` is at, or NULL. */
    struct routed_job *current;
    struct walk walk;
    /* What is in focus, but nodes. */
    struct map focus;
    bool at_work;
    uv_timer_t timer;
};

static const char *after(const char *focus, const char *prefix)
{
    return text_starts_with(focus, prefix) ? focus + strlen(prefix) : NULL;
}

static bool job_in_focus(const struct routes *routes, const char *id)
{
    map_each (entry, &routes->focus)
        if (text_equal(after(entry->key, FOCUS_JOB), id))
            return true;
    return false;
}

static void end_walk(struct routes *routes)
{
    struct routed_job *job = routes->current;
    struct walk older = job->known;

    job->stage = routes->walk.awaits_tables ? JOB_AWAITS_TABLES : JOB_WALKED;
    if (routes->walk.awaits_tables) {
        job->known.possible = routes->walk.possible;
        routes->walk.possible = older.possible;
    } else {
        job->known = routes->walk;
        routes->walk = older;
    }
    routes->current = NULL;
}

/* False if the time ran out. */
static bool walk_jobs(struct routes *routes)
{
    uint64_t deadline_ns = uv_hrtime() + SLICE_NS;

    map_each (entry, &routes->jobs) {
        struct routed_job *job = entry->value;
        if (job->stage != JOB_TO_WALK || (routes->current && routes->current != job))
            continue;
        if (!routes->current)
            walk_begin(&routes->walk, &routes->question, job->nodes, job_in_focus(routes, job->id));
        routes->current = job;
        do {
            if (uv_hrtime() > deadline_ns)
                return false;
        } while (walk_step(&routes->walk, &routes->question));
        end_walk(routes);
    }
    return true;
}

static void work(uv_timer_t *timer)
{
    struct routes *routes = timer->data;
    bool unwalked = !walk_jobs(routes);

    routes->at_work = false;
    map_each (entry, &routes->jobs) {
        unwalked |= ((struct routed_job *)entry->value)->stage == JOB_TO_WALK;
        routes->at_work |= ((struct routed_job *)entry->value)->stage != JOB_WALKED;
    }
    map_each (entry, &routes->focus)
        if (after(entry->key, FOCUS_ROUTE) && routes->live->settled)
            routes->at_work |=
                !trace_update(routes->live, after(entry->key, FOCUS_ROUTE), routes->question.not_before_ms);
    fabric_ask_for_tables(routes->live);
    if (unwalked)
        uv_timer_start(timer, work, 1, 0);
    else
        routes->live->wake(routes->live);
}

/* Those that have come at least so far. */
static void walk_again(struct routes *routes, enum job_stage latest)
{
    map_each (entry, &routes->jobs) {
        struct routed_job *job = entry->value;
        job->stage = job->stage <= latest ? JOB_TO_WALK : job->stage;
    }
    routes->current = NULL;
}

static void routes_news(void *self, bool changed)
{
    struct routes *routes = self;

    if (changed) {
        routes->graph_stale = true;
        routes->changed_until_ms = uv_now(routes->live->loop) + REROUTE_MS;
    } else {
        walk_again(routes, JOB_AWAITS_TABLES);
        uv_timer_start(&routes->timer, work, 0, 0);
    }
}

static void free_job(void *item)
{
    struct routed_job *job = item;
    walk_free(&job->known);
    free(job->id);
    free(job->nodes);
    free(job);
}

static void list_job(struct routes *routes, const char *id, const char *nodes)
{
    struct routed_job *job = map_get(&routes->jobs, id);

    if (!job) {
        map_put(&routes->jobs, id, job = mem_new(1, sizeof(*job)));
        job->id = mem_strdup(id);
    }
    job->listed = true;
    if (text_equal(job->nodes, nodes))
        return;
    mem_replace(&job->nodes, nodes);
    walk_free(&job->known);
    job->stage = JOB_TO_WALK;
    routes->current = NULL;
}

static void list_jobs(struct routes *routes)
{
    if (routes->question.exits.length || routes->focus.count)
        model_each (row, routes->live->model, KIND_JOB)
            if (strpbrk(row_string(row, JOB_NODES), "[,") &&
                (routes->question.exits.length || job_in_focus(routes, row_text(row, JOB_ID))))
                list_job(routes, row_text(row, JOB_ID), row_text(row, JOB_NODES));
    map_each (entry, &routes->jobs) {
        struct routed_job *job = entry->value;
        bool listed = job->listed;
        job->listed = false;
        routes->current = !listed && routes->current == job ? NULL : routes->current;
        if (!listed)
            free_job(map_remove(&routes->jobs, entry->key));
    }
}

static void add_exit(struct buf *exits, const struct row *port)
{
    struct link_exit exit = {row_uint(port, PORT_GUID), (unsigned)row_uint(port, PORT_NUMBER)};
    buf_add(exits, &exit, sizeof(exit));
}

static bool is_between_switches(const struct row *port)
{
    return port && row_is(row_parent(port), DEVICE_TYPE, DEVICE_IS_SWITCH) && port_peer(port) &&
           row_is(row_parent(port_peer(port)), DEVICE_TYPE, DEVICE_IS_SWITCH);
}

static void add_link(struct buf *exits, const struct row *port, bool one_way)
{
    if (!is_between_switches(port))
        return;
    add_exit(exits, port);
    if (!one_way)
        add_exit(exits, port_peer(port));
}

static void add_place(struct buf *exits, const struct model *model, uint64_t guid, uint64_t number,
                      bool one_way)
{
    if (number)
        add_link(exits, model_port(model, guid, number), one_way);
    else if (guid)
        row_each_child (port, model_find(model, KIND_DEVICE, KEY(.number = {guid})), KIND_PORT)
            add_link(exits, port, false);
}

/* Congestion is in one direction only. */
static void list_finding_exits(const struct row *finding, struct buf *exits)
{
    bool one_way = text_equal(row_text(finding, FINDING_RULE), "congestion");

    buf_truncate(exits, 0);
    add_place(exits, row_model(finding), row_uint(finding, FINDING_GUID), row_uint(finding, FINDING_PORT),
              one_way);
    row_each_child (member, finding, KIND_MEMBER)
        add_place(exits, row_model(finding), row_uint(member, MEMBER_GUID), row_uint(member, MEMBER_PORT),
                  one_way);
}

static void list_focus_exits(const struct routes *routes, const char *focus, struct buf *exits)
{
    const char *place = after(focus, FOCUS_LINK);
    char *slash;
    uint64_t guid = place ? strtoull(place, &slash, 16) : 0;

    buf_truncate(exits, 0);
    if (guid && *slash == '/')
        add_link(exits, model_port(routes->live->model, guid, strtoull(slash + 1, NULL, 10)), false);
}

#define exits_each(exit, list)                                      \
    for (const struct link_exit *exit = (const void *)(list)->data; \
         (exit) && (const char *)(exit) < (list)->data + (list)->length; (exit)++)

static void ask_about(struct routes *routes, const struct buf *exits, struct guid_table *asked)
{
    exits_each(exit, exits)
    {
        if (guid_table_get(asked, exit->guid, exit->port) || asked->count == MOST_EXITS)
            continue;
        guid_table_add(asked, exit->guid, exit->port, routes);
        buf_add(&routes->question.exits, exit, sizeof(*exit));
    }
}

/* Appends the findings that the question is about. */
static void make_question(struct routes *routes, struct vec *findings)
{
    struct guid_table asked = {0};
    struct vec ranked = {0};
    struct buf exits = {0};
    uint64_t hash = 0, now_ms = uv_now(routes->live->loop), read_ms = routes->question.not_before_ms;

    buf_truncate(&routes->question.exits, 0);
    map_each (entry, &routes->focus) {
        list_focus_exits(routes, entry->key, &exits);
        ask_about(routes, &exits, &asked);
        hash += map_hash_text(0, entry->key);
    }
    if (model_count(routes->live->model, KIND_JOB))
        findings_ranked(routes->live->model, &ranked);
    for (size_t i = 0; i < ranked.count && asked.count < MOST_EXITS; i++) {
        list_finding_exits(ranked.items[i], &exits);
        if (exits.length)
            vec_push(findings, ranked.items[i]);
        ask_about(routes, &exits, &asked);
    }
    exits_each(exit, &routes->question.exits) hash =
        map_hash_number(map_hash_number(hash, exit->guid), exit->port);
    if (!routes->at_work &&
        (!read_ms || now_ms >= read_ms + (read_ms < routes->changed_until_ms ? REREAD_MS : TABLE_LIFE_MS)))
        routes->question.not_before_ms = now_ms;
    if (hash != routes->question_hash || read_ms != routes->question.not_before_ms)
        walk_again(routes, JOB_WALKED);
    routes->question_hash = hash;
    guid_table_free(&asked);
    vec_free(&ranked);
    buf_free(&exits);
}

static bool crosses(const struct guid_table *set, const struct buf *exits)
{
    exits_each(exit, exits) if (set->count && guid_table_get(set, exit->guid, exit->port)) return true;
    return false;
}

static void put_finding(const struct routes *routes, struct row *finding, const struct buf *exits)
{
    struct buf routed = {0}, possible = {0};

    map_each (entry, &routes->jobs) {
        const struct walk *known = &((const struct routed_job *)entry->value)->known;
        struct buf *list = crosses(&known->routed, exits)     ? &routed
                           : crosses(&known->possible, exits) ? &possible
                                                              : NULL;
        if (list) {
            buf_separate(list, ",");
            buf_puts(list, entry->key);
        }
    }
    update_text(finding, FINDING_ROUTED_JOB_IDS, routed.data);
    update_text(finding, FINDING_POSSIBLE_JOB_IDS, possible.data);
    buf_free(&routed);
    buf_free(&possible);
}

static void put_crossings(struct model *model, const struct routed_job *job, const struct buf *exits)
{
    exits_each(exit, exits)
    {
        bool routed = guid_table_get(&job->known.routed, exit->guid, exit->port);
        if (routed || guid_table_get(&job->known.possible, exit->guid, exit->port))
            update_int(
                update_row(model, KIND_CROSSING, KEY(.text = {job->id}, .number = {exit->guid, exit->port})),
                CROSSING_STATIC, routed);
    }
}

static void put_focus(const struct routes *routes, const char *focus, struct buf *exits)
{
    const struct routed_job *job =
        after(focus, FOCUS_JOB) ? map_get(&routes->jobs, after(focus, FOCUS_JOB)) : NULL;

    if (job && job->known.whole)
        put_crossings(routes->live->model, job, &job->known.listed);
    list_focus_exits(routes, focus, exits);
    map_each (entry, &routes->jobs)
        put_crossings(routes->live->model, entry->value, exits);
}

static void judged(void *self)
{
    struct routes *routes = self;
    struct model *model = routes->live->model;
    struct vec findings = {0};
    struct buf exits = {0};

    make_question(routes, &findings);
    list_jobs(routes);
    if (routes->graph_stale && routes->jobs.count) {
        graph_build(&routes->graph, routes->live);
        routes->graph_stale = false;
        walk_again(routes, JOB_WALKED);
    }
    work(&routes->timer);
    model_each (finding, model, KIND_FINDING) {
        update_text(finding, FINDING_ROUTED_JOB_IDS, NULL);
        update_text(finding, FINDING_POSSIBLE_JOB_IDS, NULL);
    }
    vec_each (struct row *, finding, &findings) {
        list_finding_exits(finding, &exits);
        put_finding(routes, finding, &exits);
    }
    update_mark(model, NULL, KIND_CROSSING);
    map_each (entry, &routes->focus)
        put_focus(routes, entry->key, &exits);
    update_sweep(model, NULL, KIND_CROSSING);
    vec_free(&findings);
    buf_free(&exits);
}

static void focus(void *self, const char *what, bool focused)
{
    struct routes *routes = self;

    if (!strchr(what, '\t'))
        return;
    if (focused)
        map_put(&routes->focus, what, routes);
    else
        map_remove(&routes->focus, what);
    if (after(what, FOCUS_ROUTE) && !focused)
        trace_remove(routes->live, after(what, FOCUS_ROUTE));
    /* Whoever asks for a route wants it as it is now. */
    if (after(what, FOCUS_ROUTE) && focused) {
        routes->question.not_before_ms = uv_now(routes->live->loop) + 1;
        uv_timer_start(&routes->timer, work, 2, 0);
    }
}

/* A single state must have its routes. A console shows them a sample later. */
static bool busy(void *self)
{
    const struct routes *routes = self;
    return routes->at_work && routes->live->mode == LIVE_SNAPSHOT;
}

static bool start(struct live *live, void **self, struct error *error UNUSED)
{
    struct routes *routes = *self = mem_new(1, sizeof(*routes));

    routes->live = live;
    routes->question.graph = &routes->graph;
    uv_timer_init(live->loop, &routes->timer);
    routes->timer.data = routes;
    return true;
}

static void on_closed(uv_handle_t *timer)
{
    struct routes *routes = timer->data;

    map_free(&routes->jobs, free_job);
    map_free(&routes->focus, NULL);
    walk_free(&routes->walk);
    graph_free(&routes->graph);
    buf_free(&routes->question.exits);
    free(routes);
}

static void stop(void *self)
{
    uv_close((uv_handle_t *)&((struct routes *)self)->timer, on_closed);
}

const struct source_ops routes_source = {.name = "routes",
                                         .start = start,
                                         .busy = busy,
                                         .judged = judged,
                                         .routes_news = routes_news,
                                         .focus = focus,
                                         .stop = stop};
