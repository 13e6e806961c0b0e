/* The source "nodes": keeps one peer for each node in the model, and reports how they are doing as a whole.
 */
#include "base/text.h"
#include "model/trend.h"
#include "sources/nodes/ssh/dialler.h"
#include "sources/scheduler/scheduler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* Changes within this time share one run of the dialler. */
    DIAL_PAUSE_MS = 10,
    /* Not zero, with which libuv would run the timer again before it polls. */
    DIAL_RESUME_MS = 1,
    SCHEDULER_WAIT_MS = 3000,
    CATCH_UP_MS = 50,
};

struct nodes {
    struct live *live;
    /* Of struct peer, by name. */
    struct map peers;
    struct dialler dialler;
    struct peer_pool pool;
    struct hung_logins hung_logins;
    uv_timer_t dial_timer, catch_up_timer;
    int open_timers;
    uint64_t started_ms, ticked_ms;
    /* The last sample came after a stall. */
    bool stalled;
    /* Remote nodes wait for the scheduler's first answer, which says which of them are off. */
    bool scheduler_heard;
    /* The names of the nodes in focus. */
    struct map focus;
};

static void on_dial_timer(uv_timer_t *timer);

static void schedule_dialling(void *context)
{
    struct nodes *nodes = context;
    if (!uv_is_active((uv_handle_t *)&nodes->dial_timer))
        uv_timer_start(&nodes->dial_timer, on_dial_timer, DIAL_PAUSE_MS, 0);
}

static void on_peer_change(void *context, struct peer *peer)
{
    dialler_note(&((struct nodes *)context)->dialler, peer);
    schedule_dialling(context);
}

static bool scheduler_has_spoken(const struct nodes *nodes)
{
    const struct live *live = nodes->live;
    void *scheduler = live_source(live, &scheduler_source);
    if (!scheduler || !scheduler_source.settled || scheduler_source.settled(scheduler))
        return true;
    model_each (node, live->model, KIND_NODE) {
        if (row_known(node, NODE_BATCH_STATE))
            return true;
    }
    return uv_now(live->loop) - nodes->started_ms > SCHEDULER_WAIT_MS;
}

static void on_dial_timer(uv_timer_t *timer)
{
    struct nodes *nodes = timer->data;
    nodes->scheduler_heard = nodes->scheduler_heard || scheduler_has_spoken(nodes);
    if (!dialler_run(&nodes->dialler, nodes->scheduler_heard))
        uv_timer_start(timer, on_dial_timer, DIAL_RESUME_MS, 0);
    else if (!nodes->scheduler_heard)
        schedule_dialling(nodes);
}

static int compare_scattered(const void *left, const void *right)
{
    uint64_t left_hash = map_hash_text(0, row_text(*(struct row *const *)left, NODE_NAME));
    uint64_t right_hash = map_hash_text(0, row_text(*(struct row *const *)right, NODE_NAME));
    return (left_hash > right_hash) - (left_hash < right_hash);
}

/* In scattered order, so that the first nodes dialled are a sample of the cluster and not one rack. */
static void add_new_peers(struct nodes *nodes)
{
    struct vec rows = {0};
    model_each (node, nodes->live->model, KIND_NODE) {
        if (!map_get(&nodes->peers, row_text(node, NODE_NAME)))
            vec_push(&rows, node);
    }
    if (rows.count > 1)
        qsort(rows.items, rows.count, sizeof(*rows.items), compare_scattered);
    vec_each (const struct row *, node, &rows) {
        struct peer *peer = peer_new(&nodes->pool, node);
        peer->focused = map_get(&nodes->focus, peer->name) != NULL;
        map_put(&nodes->peers, peer->name, peer);
    }
    vec_free(&rows);
}

static void remove_peer(struct nodes *nodes, struct peer *peer)
{
    map_remove(&nodes->peers, peer->name);
    dialler_forget(&nodes->dialler, peer);
    peer_free(peer);
}

static void nodes_changed(void *self)
{
    struct nodes *nodes = self;
    map_each (entry, &nodes->peers) {
        struct peer *peer = entry->value;
        struct row *node = model_node(nodes->live->model, peer->name);
        if (!node)
            remove_peer(nodes, peer);
        else
            peer_follow_scheduler(peer, node);
    }
    add_new_peers(nodes);
    dialler_review(&nodes->dialler);
    schedule_dialling(nodes);
}

static struct nodes *nodes_new(struct live *live, struct check_list *checks)
{
    struct nodes *nodes = mem_new(1, sizeof(*nodes));
    nodes->live = live;
    nodes->started_ms = uv_now(live->loop);
    nodes->pool = (struct peer_pool){
        live, batch_new(live->loop, live->config->delay), checks, on_peer_change, nodes, &nodes->hung_logins};
    hung_logins_load(&nodes->hung_logins, live);
    nodes->dialler =
        (struct dialler){.live = live,
                         .peers = &nodes->peers,
                         .lookup = lookup_new(live->loop, live->config, schedule_dialling, nodes)};
    uv_timer_init(live->loop, &nodes->dial_timer);
    uv_timer_init(live->loop, &nodes->catch_up_timer);
    nodes->dial_timer.data = nodes->catch_up_timer.data = nodes;
    nodes->open_timers = 2;
    return nodes;
}

static bool nodes_start(struct live *live, void **self, struct error *error)
{
    const struct config *config = live->config;
    const char *ssh_config = config->no_nodes ? NULL : config->ssh_config;
    if (ssh_config && strcmp(ssh_config, "none") != 0 && access(ssh_config, R_OK) != 0)
        return error_set(error, "cannot read the ssh_config %s: %s", ssh_config, strerror(errno));
    struct check_list *checks = check_list_new(config, error);
    if (!checks)
        return false;
    update_source(live->model, nodes_source.name, config->no_nodes ? STATUS_OFF : STATUS_STARTING, NULL,
                  NULL);
    if (config->no_nodes) {
        check_list_free(checks);
        return true;
    }
    *self = nodes_new(live, checks);
    nodes_changed(*self);
    return true;
}

static void on_caught_up(uv_timer_t *timer)
{
    struct live *live = ((struct nodes *)timer->data)->live;

    live->wake(live);
}

/* After the console was suspended every node looks silent, until its waiting bytes have been read. */
static void nodes_tick(void *self)
{
    struct nodes *nodes = self;
    nodes->ticked_ms = uv_now(nodes->live->loop);
    dialler_review(&nodes->dialler);
    schedule_dialling(nodes);
    /* The sweep of a large fabric ends now before an agent's report and now after it, so that some samples
     * would get two and some none. There a sample has the reports up to its tick. */
    if (nodes->live->mode == LIVE_WATCH && nodes->live->settled)
        batch_pause(nodes->pool.batch);
    map_each (entry, &nodes->peers) {
        if (peer_is_overdue(entry->value) && !uv_is_active((uv_handle_t *)&nodes->catch_up_timer))
            uv_timer_start(&nodes->catch_up_timer, on_caught_up, CATCH_UP_MS, 0);
    }
}

static bool nodes_busy(void *self)
{
    return uv_is_active((uv_handle_t *)&((struct nodes *)self)->catch_up_timer);
}

static bool nodes_settled(void *self)
{
    map_each (entry, &((struct nodes *)self)->peers) {
        if (!((struct peer *)entry->value)->settled)
            return false;
    }
    return true;
}

static void report_refusal(const struct nodes *nodes)
{
    bool auth = nodes->dialler.refusal == REACH_AUTH, denied = false;
    model_each (node, nodes->live->model, KIND_NODE)
        denied |= row_is(node, NODE_ACCOUNT_DENIED, true);
    update_source(nodes->live->model, nodes_source.name, STATUS_FAILED,
                  auth ? "nearly all nodes refuse the login, so dialling has stopped"
                       : "nearly all host keys are unknown or changed, so dialling has stopped",
                  auth && denied ? ACCOUNT_DENIED_FIX
                  : auth
                      ? "Make `ssh NODE true` work with no prompt for this user: install a key, or ssh-add it"
                      : "Put the nodes' host keys in known_hosts, so that `ssh NODE true` asks nothing");
}

/* A node that fails is a finding. The source has a problem only when the fault lies on this side. */
static void report_status(struct nodes *nodes, size_t answering)
{
    struct model *model = nodes->live->model;
    const char *fix, *problem = dialler_problem(&nodes->dialler, &fix);
    dialler_judge_refusals(&nodes->dialler);
    if (nodes->dialler.refusal != REACH_CONNECTING)
        report_refusal(nodes);
    else if (problem)
        update_source(model, nodes_source.name, answering ? STATUS_DEGRADED : STATUS_FAILED, problem, fix);
    else if (answering > 0 || nodes->peers.count == 0)
        update_source(model, nodes_source.name, STATUS_OK, NULL, NULL);
    else if (nodes_settled(nodes))
        update_source(model, nodes_source.name, STATUS_DEGRADED, "no node answers",
                      "The Nodes view gives the cause for each");
}

/* A sample that was open when the console was suspended is taken before anything is read. */
static bool has_been_listening(struct nodes *nodes)
{
    double open_ms = (double)(uv_now(nodes->live->loop) - nodes->ticked_ms);
    nodes->stalled = !nodes->stalled && open_ms > 1000 * nodes->live->config->delay + CATCH_UP_MS;
    return !nodes->stalled;
}

static void add_share(struct row *gpu, enum field trend, enum field part, double whole)
{
    double value;
    if (row_real(gpu, part, &value) && whole > 0)
        trend_add(gpu, trend, trend_level_of_share(value / whole));
}

static void draw_gpu_trends(struct model *model)
{
    model_each (gpu, model, KIND_GPU) {
        add_share(gpu, GPU_LOAD_TREND, GPU_LOAD, 100);
        add_share(gpu, GPU_MEMORY_TREND, GPU_MEMORY_USED, (double)row_int(gpu, GPU_MEMORY_TOTAL));
        add_share(gpu, GPU_POWER_TREND, GPU_POWER, (double)row_int(gpu, GPU_POWER_LIMIT));
    }
}

static void nodes_gather(void *self)
{
    batch_read(((struct nodes *)self)->pool.batch);
}

static void nodes_prepare(void *self)
{
    struct nodes *nodes = self;
    size_t answering = 0;
    bool listening = has_been_listening(nodes);
    map_each (entry, &nodes->peers) {
        struct peer *peer = entry->value;
        peer_check(peer, listening);
        answering += peer->reach == REACH_OK;
    }
    report_status(nodes, answering);
    draw_gpu_trends(nodes->live->model);
}

static void nodes_focus(void *self, const char *node, bool focused)
{
    struct nodes *nodes = self;
    struct peer *peer = map_get(&nodes->peers, node);
    if (focused)
        map_put(&nodes->focus, node, nodes);
    else
        map_remove(&nodes->focus, node);
    if (peer)
        peer_focus(peer, focused);
}

static void on_timer_closed(uv_handle_t *timer)
{
    struct nodes *nodes = timer->data;
    if (--nodes->open_timers == 0)
        free(nodes);
}

static void nodes_stop(void *self)
{
    struct nodes *nodes = self;
    map_each (entry, &nodes->peers)
        remove_peer(nodes, entry->value);
    map_free(&nodes->peers, NULL);
    dialler_free(&nodes->dialler);
    batch_free(nodes->pool.batch);
    check_list_free(nodes->pool.checks);
    hung_logins_free(&nodes->hung_logins);
    map_free(&nodes->focus, NULL);
    uv_close((uv_handle_t *)&nodes->dial_timer, on_timer_closed);
    uv_close((uv_handle_t *)&nodes->catch_up_timer, on_timer_closed);
}

struct agent_link *nodes_link(const struct live *live, const char *node)
{
    const struct nodes *nodes = live_source(live, &nodes_source);
    const struct peer *peer = nodes && node ? map_get(&nodes->peers, node) : NULL;
    return peer && peer->state == PEER_RUNNING && peer->reach == REACH_OK ? peer->link : NULL;
}

const struct source_ops nodes_source = {
    .name = "nodes",
    .start = nodes_start,
    .tick = nodes_tick,
    .busy = nodes_busy,
    .settled = nodes_settled,
    .gather = nodes_gather,
    .prepare = nodes_prepare,
    .nodes_changed = nodes_changed,
    .focus = nodes_focus,
    .stop = nodes_stop,
};
