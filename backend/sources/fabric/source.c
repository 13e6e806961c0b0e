/* The fabric as a source: keeps a helper running, and asks it for a sweep at each interval. */
#include "sources/fabric/source.h"

#include "base/disk_work.h"
#include "base/units.h"
#include "model/sysfs_ports.h"
#include "sources/fabric/cache.h"
#include "sources/fabric/client.h"
#include "sources/fabric/hosts.h"
#include "sources/fabric/ingest.h"
#include "sources/fabric/settings.h"
#include "sources/fabric/totals.h"

#include <stdlib.h>

enum {
    FIRST_RESTART_MS = 250,
    RESTART_LIMIT_MS = 4000,
    /* For a helper that has never worked. Each try through sudo or ssh leaves a line in someone's log. */
    HOPELESS_RESTART_LIMIT_MS = 60000,
    CACHE_SAVE_MS = 60000,
    /* How far the file may lag in saying when an unchanged master was last seen: in a run, and at its end. */
    MASTER_LAG_MS = 600000,
    FINAL_MASTER_LAG_MS = 10000,
    /* How much longer than an interval a sweep may take before its predecessor counts as out of date. */
    LATE_SLACK_MS = 1000,
};

struct awaited {
    uint32_t id;
    fabric_command_done *done;
    void *context;
};

struct fabric {
    struct live *live;
    struct fabric_settings settings;
    struct vec argv;
    struct fabric_ingest ingest;
    struct forwarding forwarding;
    uint64_t hosts_fingerprint;

    struct client *client;
    uv_timer_t restart_timer;
    uint64_t restart_ms, requested_ns;
    bool sweeping, delivered, outdated, settled;
    /* Of struct awaited. */
    struct vec commands;
    uint32_t last_command_id;

    char *cache_path;
    struct buf cache_bytes;
    struct mastership cached_master;
    uv_loop_t *loop;
    uint64_t cache_due_ms;
    bool cache_busy, closed;
};

static void report(struct fabric *fabric, enum source_status status, const char *problem, const char *fix)
{
    update_source(fabric->live->model, fabric_source.name, status, problem, fix);
}

static void send_frames(struct fabric *fabric, struct buf *frames)
{
    client_send(fabric->client, frames);
    client_expect(fabric->client, fabric->sweeping);
    buf_free(frames);
}

static void request_sweep(struct fabric *fabric)
{
    struct buf frames = {0};

    frame_end(&frames, frame_begin(&frames, FABRIC_SWEEP));
    fabric->sweeping = true;
    fabric->requested_ns = uv_hrtime();
    send_frames(fabric, &frames);
}

static void report_working(struct fabric *fabric)
{
    if (!fabric->ingest.limited_member) {
        report(fabric, STATUS_OK, NULL, NULL);
        return;
    }

    char *problem = mem_printf("the local port is no full member of the default partition, so other limited "
                               "members cannot answer it: the errors of %zu ports are unknown",
                               fabric->ingest.excused_ports);

    report(fabric, STATUS_DEGRADED, problem,
           "Make this port a full member of P_Key 0x7fff in the subnet manager's partitions, or sweep from "
           "the manager's host with --fabric-via 'ssh HOST'.");
    free(problem);
}

static bool take_sweep(struct fabric *fabric, struct cursor *payload, struct error *error)
{
    if (!fabric->sweeping)
        return error_set(error, "a sweep that was not asked for");
    if (fabric->outdated && !fabric->ingest.expects_whole)
        fabric_ingest_restore(&fabric->ingest, wall_clock_ms());
    fabric->outdated = false;
    if (!fabric_ingest_take_sweep(&fabric->ingest, payload, wall_clock_ms(), error))
        return false;
    update_real(model_cluster(fabric->live->model), CLUSTER_SWEEP_SECONDS,
                (double)(uv_hrtime() - fabric->requested_ns) / 1e9);
    fabric->sweeping = false;
    fabric->delivered = fabric->settled = true;
    fabric->restart_ms = 0;
    fabric->forwarding.available = client_offers_tables(fabric->client);
    client_expect(fabric->client, false);
    report_working(fabric);
    fabric->live->wake(fabric->live);
    return true;
}

static bool take_result(struct fabric *fabric, struct cursor *payload, struct error *error)
{
    uint32_t id = cursor_u32(payload);
    bool done = cursor_u8(payload);
    char result[sizeof(struct error)];

    cursor_string(payload, result, sizeof result);
    vec_each (struct awaited *, command, &fabric->commands) {
        if (command->id == id && !payload->failed) {
            vec_remove(&fabric->commands, command);
            command->done(command->context, done, result);
            free(command);
            return true;
        }
    }
    return error_set(error, "a result that was not asked for");
}

static bool take_tables(struct fabric *fabric, struct cursor *payload, struct error *error)
{
    bool changed = !payload->left;

    if (!changed && !forwarding_take(&fabric->forwarding, payload, uv_now(fabric->loop)))
        return error_set(error, "a forwarding table that was not asked for");
    if (changed || !fabric->forwarding.awaited)
        LIVE_CALL(fabric->live, routes_news, changed);
    return true;
}

static bool on_message(void *context, uint8_t type, struct cursor *payload, struct error *error)
{
    struct fabric *fabric = context;

    switch (type) {
    case FABRIC_TOPOLOGY:
        return fabric_ingest_take_topology(&fabric->ingest, payload, wall_clock_ms(), error);
    case FABRIC_SWEEP:
        return take_sweep(fabric, payload, error);
    case FABRIC_TABLES:
        return take_tables(fabric, payload, error);
    case FABRIC_RESULT:
        return take_result(fabric, payload, error);
    default:
        return error_set(error, "a message of type %u", type);
    }
}

static void fail_commands(struct fabric *fabric)
{
    while (fabric->commands.count) {
        struct awaited *command = vec_remove_at(&fabric->commands, 0);

        command->done(command->context, false, "the helper ended before it reported: check the port's state");
        free(command);
    }
}

static void outdate(struct fabric *fabric)
{
    fabric->outdated = true;
    fabric_ingest_outdate(&fabric->ingest);
}

static void start_helper(uv_timer_t *timer);

static void on_helper_end(void *context, const char *problem, const char *fix)
{
    struct fabric *fabric = context;
    uint64_t limit_ms = fabric->ingest.sweeps ? RESTART_LIMIT_MS : HOPELESS_RESTART_LIMIT_MS;

    fabric->client = NULL;
    fabric->sweeping = false;
    fabric->settled = true;
    outdate(fabric);
    report(fabric, fabric->delivered ? STATUS_DEGRADED : STATUS_FAILED, problem, fix);
    fail_commands(fabric);
    forwarding_give_up(&fabric->forwarding);
    LIVE_CALL(fabric->live, routes_news, false);
    fabric->restart_ms = fabric->restart_ms ? 2 * fabric->restart_ms : FIRST_RESTART_MS;
    if (fabric->restart_ms > limit_ms)
        fabric->restart_ms = limit_ms;
    uv_timer_start(&fabric->restart_timer, start_helper, fabric->restart_ms, 0);
    fabric->live->wake(fabric->live);
}

static void start_helper(uv_timer_t *timer)
{
    struct fabric *fabric = timer->data;

    fabric->client = client_start(fabric->live->loop, &(struct client_options){.argv = &fabric->argv,
                                                                               .settings = &fabric->settings,
                                                                               .on_message = on_message,
                                                                               .on_end = on_helper_end,
                                                                               .context = fabric});
    fabric->delivered = false;
    fabric->ingest.expects_whole = true;
    if (fabric->ingest.topology.root) {
        struct buf frames = {0};
        size_t start = frame_begin(&frames, FABRIC_TOPOLOGY);

        topology_encode(&fabric->ingest.topology, true, &frames);
        frame_end(&frames, start);
        send_frames(fabric, &frames);
    }
    request_sweep(fabric);
}

/* False if the file is good as it is. */
static bool encode_cache(struct fabric *fabric, int64_t master_lag_ms)
{
    struct fabric_ingest *ingest = &fabric->ingest;
    const struct mastership *master = &ingest->master, *cached = &fabric->cached_master;
    bool master_stale =
        !master->remembered && (master->guid != cached->guid || master->changed_ms != cached->changed_ms ||
                                master->seen_ms - master_lag_ms > cached->seen_ms);

    if (!(ingest->cache_stale || master_stale) || !ingest->topology.root)
        return false;
    ingest->cache_stale = false;
    fabric->cached_master = *master;
    buf_truncate(&fabric->cache_bytes, 0);
    cache_encode(&ingest->topology, master, &fabric->cache_bytes);
    return true;
}

static void fabric_free(struct fabric *fabric)
{
    fabric_ingest_free(&fabric->ingest);
    forwarding_free(&fabric->forwarding);
    vec_free_all(&fabric->argv);
    vec_free(&fabric->commands);
    buf_free(&fabric->cache_bytes);
    free(fabric->cache_path);
    free(fabric);
}

static void write_cache(void *context)
{
    const struct fabric *fabric = context;

    cache_save(fabric->cache_path, &fabric->cache_bytes);
}

static void on_cache_written(void *context);

static bool start_cache_write(struct fabric *fabric, int64_t master_lag_ms)
{
    fabric->cache_busy = fabric->cache_path && encode_cache(fabric, master_lag_ms);
    if (fabric->cache_busy)
        disk_work_start(fabric->loop, (struct disk_work){write_cache, on_cache_written, NULL, fabric});
    return fabric->cache_busy;
}

static void finish(struct fabric *fabric)
{
    if (!start_cache_write(fabric, FINAL_MASTER_LAG_MS))
        fabric_free(fabric);
}

static void on_cache_written(void *context)
{
    struct fabric *fabric = context;

    fabric->cache_busy = false;
    if (fabric->closed)
        finish(fabric);
}

static void save_cache_now_and_then(struct fabric *fabric)
{
    uint64_t now_ms = uv_now(fabric->loop);

    if (!fabric->cache_busy && now_ms >= fabric->cache_due_ms && start_cache_write(fabric, MASTER_LAG_MS))
        fabric->cache_due_ms = now_ms + CACHE_SAVE_MS;
}

/* It runs under --no-fabric too, for the ports that agents read. */
static bool start(struct live *live, void **self, struct error *error)
{
    const struct config *config = live->config;
    struct fabric *fabric = mem_new(1, sizeof *fabric);

    fabric->live = live;
    fabric->loop = live->loop;
    fabric->ingest.model = live->model;
    if (!settings_from_config(&fabric->settings, config, error) ||
        !settings_helper_command(config, &fabric->argv, error) ||
        (config->node_name_map && !name_map_load(&fabric->ingest.names, config->node_name_map, error))) {
        fabric_free(fabric);
        return false;
    }
    *self = fabric;
    fabric->settings.thorough = live->mode == LIVE_SNAPSHOT;
    fabric->settled = config->no_fabric;
    uv_timer_init(live->loop, &fabric->restart_timer);
    fabric->restart_timer.data = fabric;
    if (!config->ibdiagnet)
        report(fabric, config->no_fabric ? STATUS_OFF : STATUS_STARTING, NULL, NULL);
    if (config->no_fabric)
        return true;
    /* A cache that was not read is not replaced either: it alone knows the links that are down. */
    fabric->cache_path = live->state_hangs ? NULL : cache_path(config);
    if (fabric->cache_path)
        cache_load(&fabric->ingest.topology, &fabric->ingest.master, fabric->cache_path, wall_clock_ms(),
                   (int64_t)(config->link_memory * 1000));
    mastership_expire(&fabric->ingest.master, wall_clock_ms() - (int64_t)(config->failover_window * 1000));
    uv_timer_start(&fabric->restart_timer, start_helper, 0, 0);
    return true;
}

static void tick(void *self)
{
    struct fabric *fabric = self;

    if (fabric->client && !fabric->sweeping)
        request_sweep(fabric);
}

/* No sample waits for a helper that is only being tried again. */
static bool busy(void *self)
{
    const struct fabric *fabric = self;

    return fabric->sweeping && (fabric->delivered || !fabric->settled);
}

/* A snapshot waits for a silent master, unless that was seen to answer within the time that it is allowed. */
static bool settled(void *self)
{
    const struct fabric *fabric = self;
    const struct fabric_ingest *ingest = &fabric->ingest;
    bool master_in_doubt = fabric->client && ingest->master_silent &&
                           wall_clock_ms() - ingest->master.seen_ms > 1000 * (int64_t)MASTER_SILENCE_SECONDS;

    return fabric->settled && !(fabric->settings.thorough && master_in_doubt);
}

static void prepare(void *self)
{
    struct fabric *fabric = self;
    struct model *model = fabric->live->model;
    uint64_t fingerprint = hosts_fingerprint(model),
             waited_ms = (uv_hrtime() - fabric->requested_ns) / 1000000;

    if (fabric->sweeping && fabric->delivered && !fabric->outdated &&
        waited_ms > fabric->settings.delay_ms + LATE_SLACK_MS) {
        outdate(fabric);
        report(fabric, STATUS_DEGRADED, "the sweep is late, so the ports' values are out of date",
               "The helper is restarted if it stays silent. On a slow fabric, raise --delay.");
    }
    if (fabric->ingest.join_stale || fingerprint != fabric->hosts_fingerprint) {
        hosts_join(model);
        LIVE_CALL(fabric->live, routes_news, true);
    }
    fabric->ingest.join_stale = false;
    fabric->hosts_fingerprint = fingerprint;
    if (fabric->forwarding.rerouted && !fabric->forwarding.awaited) {
        update_event(model, EVENT_STATE, SEVERITY_OK, NULL,
                     "the fabric has been rerouted: of the forwarding entries that were read again, %zu lead "
                     "elsewhere",
                     fabric->forwarding.rerouted);
        fabric->forwarding.rerouted = 0;
    }
    sysfs_mark_stale(model);
    totals_update(model);
    save_cache_now_and_then(fabric);
}

static void on_closed(uv_handle_t *timer)
{
    struct fabric *fabric = timer->data;

    fabric->closed = true;
    if (!fabric->cache_busy)
        finish(fabric);
}

static void stop(void *self)
{
    struct fabric *fabric = self;

    if (fabric->client)
        client_stop(fabric->client);
    fail_commands(fabric);
    uv_close((uv_handle_t *)&fabric->restart_timer, on_closed);
}

struct topology *fabric_topology(const struct live *live)
{
    struct fabric *fabric = live_source(live, &fabric_source);

    return fabric && fabric->client && row_is(model_cluster(live->model), CLUSTER_SURVEYED, true)
               ? &fabric->ingest.topology
               : NULL;
}

struct forwarding *fabric_forwarding(const struct live *live, uint64_t guid)
{
    struct fabric *fabric = live_source(live, &fabric_source);
    return fabric && topology_port(&fabric->ingest.topology, guid, 0) ? &fabric->forwarding : NULL;
}

void fabric_ask_for_tables(const struct live *live)
{
    struct fabric *fabric = live_source(live, &fabric_source);
    struct buf frames = {0}, *requests = fabric ? &fabric->forwarding.requests : NULL;

    if (!requests || !requests->length)
        return;
    frame_begin(&frames, FABRIC_TABLES);
    buf_add(&frames, requests->data, requests->length);
    frame_end(&frames, 0);
    buf_truncate(requests, 0);
    send_frames(fabric, &frames);
}

void fabric_command(struct live *live, struct port_command command, fabric_command_done *done, void *context)
{
    struct fabric *fabric = live_source(live, &fabric_source);
    struct buf frames = {0};

    if (!fabric_topology(live)) {
        done(context, false, "the fabric is not being swept; nothing was changed");
        return;
    }

    struct awaited *awaited = mem_new(1, sizeof *awaited);

    command.id = ++fabric->last_command_id;
    *awaited = (struct awaited){command.id, done, context};
    vec_push(&fabric->commands, awaited);
    protocol_add_command(&frames, &command);
    send_frames(fabric, &frames);
}

const struct source_ops fabric_source = {.name = "fabric",
                                         .start = start,
                                         .tick = tick,
                                         .busy = busy,
                                         .settled = settled,
                                         .prepare = prepare,
                                         .stop = stop};
