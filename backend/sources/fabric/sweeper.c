#include "sources/fabric/sweeper.h"

#include "base/disk_work.h"
#include "base/units.h"
#include "model/subnets.h"
#include "sources/fabric/cache.h"
#include "sources/fabric/client.h"
#include "sources/fabric/ingest.h"
#include "sources/fabric/settings.h"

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

struct sweeper {
    struct live *live;
    struct fabric_settings settings;
    struct vec argv;
    struct fabric_ingest ingest;
    struct forwarding forwarding;
    char *source_name;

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

static void report(struct sweeper *sweeper, enum source_status status, const char *problem, const char *fix)
{
    update_source(sweeper->live->model, sweeper->source_name, status, problem, fix);
}

static void send_frames(struct sweeper *sweeper, struct buf *frames)
{
    client_send(sweeper->client, frames);
    client_expect(sweeper->client, sweeper->sweeping);
    buf_free(frames);
}

static void request_sweep(struct sweeper *sweeper)
{
    struct buf frames = {0};

    frame_end(&frames, frame_begin(&frames, FABRIC_SWEEP));
    sweeper->sweeping = true;
    sweeper->requested_ns = uv_hrtime();
    send_frames(sweeper, &frames);
}

static void report_working(struct sweeper *sweeper)
{
    if (!sweeper->ingest.limited_member) {
        report(sweeper, STATUS_OK, NULL, NULL);
        return;
    }

    char *problem = mem_printf("the local port is no full member of the default partition, so other limited "
                               "members cannot answer it: the errors of %zu ports are unknown",
                               sweeper->ingest.excused_ports);

    report(sweeper, STATUS_DEGRADED, problem,
           "Make this port a full member of P_Key 0x7fff in the subnet manager's partitions, or sweep from "
           "the manager's host with --fabric-via 'ssh HOST'.");
    free(problem);
}

static bool take_sweep(struct sweeper *sweeper, struct cursor *payload, struct error *error)
{
    if (!sweeper->sweeping)
        return error_set(error, "a sweep that was not asked for");
    if (sweeper->outdated && !sweeper->ingest.expects_whole)
        fabric_ingest_restore(&sweeper->ingest, wall_clock_ms());
    sweeper->outdated = false;
    if (!fabric_ingest_take_sweep(&sweeper->ingest, payload, wall_clock_ms(), error))
        return false;

    struct row *subnet = fabric_ingest_subnet(&sweeper->ingest);

    update_real(subnet, SUBNET_FIELD(subnet, SWEEP_SECONDS),
                (double)(uv_hrtime() - sweeper->requested_ns) / 1e9);
    sweeper->sweeping = false;
    sweeper->delivered = sweeper->settled = true;
    sweeper->restart_ms = 0;
    sweeper->forwarding.available = client_offers_tables(sweeper->client);
    client_expect(sweeper->client, false);
    report_working(sweeper);
    sweeper->live->wake(sweeper->live);
    return true;
}

static bool take_result(struct sweeper *sweeper, struct cursor *payload, struct error *error)
{
    uint32_t id = cursor_u32(payload);
    bool done = cursor_u8(payload);
    char result[sizeof(struct error)];

    cursor_string(payload, result, sizeof result);
    vec_each (struct awaited *, command, &sweeper->commands) {
        if (command->id == id && !payload->failed) {
            vec_remove(&sweeper->commands, command);
            command->done(command->context, done, result);
            free(command);
            return true;
        }
    }
    return error_set(error, "a result that was not asked for");
}

static bool take_tables(struct sweeper *sweeper, struct cursor *payload, struct error *error)
{
    bool changed = !payload->left;

    if (!changed && !forwarding_take(&sweeper->forwarding, payload, uv_now(sweeper->loop)))
        return error_set(error, "a forwarding table that was not asked for");
    if (changed || !sweeper->forwarding.awaited)
        LIVE_CALL(sweeper->live, routes_news, changed);
    return true;
}

static bool on_message(void *context, uint8_t type, struct cursor *payload, struct error *error)
{
    struct sweeper *sweeper = context;

    switch (type) {
    case FABRIC_TOPOLOGY:
        return fabric_ingest_take_topology(&sweeper->ingest, payload, wall_clock_ms(), error);
    case FABRIC_SWEEP:
        return take_sweep(sweeper, payload, error);
    case FABRIC_TABLES:
        return take_tables(sweeper, payload, error);
    case FABRIC_RESULT:
        return take_result(sweeper, payload, error);
    default:
        return error_set(error, "a message of type %u", type);
    }
}

static void fail_commands(struct sweeper *sweeper)
{
    while (sweeper->commands.count) {
        struct awaited *command = vec_remove_at(&sweeper->commands, 0);

        command->done(command->context, false, "the helper ended before it reported: check the port's state");
        free(command);
    }
}

static void outdate(struct sweeper *sweeper)
{
    sweeper->outdated = true;
    fabric_ingest_outdate(&sweeper->ingest);
}

static void report_twin(struct sweeper *sweeper)
{
    char *problem = mem_printf("[fabric %s] and [fabric %s] are the same subnet, which is swept only once",
                               subnet_name(sweeper->ingest.twin), sweeper->ingest.subnet);

    report(sweeper, STATUS_FAILED, problem,
           "Give each section the ca, port or fabric_via of its own subnet.");
    sweeper->ingest.twin = NULL;
    free(problem);
}

static void start_helper(uv_timer_t *timer);

static void on_helper_end(void *context, const char *problem, const char *fix)
{
    struct sweeper *sweeper = context;
    uint64_t limit_ms = sweeper->ingest.sweeps ? RESTART_LIMIT_MS : HOPELESS_RESTART_LIMIT_MS;

    sweeper->client = NULL;
    sweeper->sweeping = false;
    sweeper->settled = true;
    outdate(sweeper);
    if (sweeper->ingest.twin)
        report_twin(sweeper);
    else
        report(sweeper, sweeper->delivered ? STATUS_DEGRADED : STATUS_FAILED, problem, fix);
    fail_commands(sweeper);
    forwarding_give_up(&sweeper->forwarding);
    LIVE_CALL(sweeper->live, routes_news, false);
    sweeper->restart_ms = sweeper->restart_ms ? 2 * sweeper->restart_ms : FIRST_RESTART_MS;
    if (sweeper->restart_ms > limit_ms)
        sweeper->restart_ms = limit_ms;
    uv_timer_start(&sweeper->restart_timer, start_helper, sweeper->restart_ms, 0);
    sweeper->live->wake(sweeper->live);
}

static void start_helper(uv_timer_t *timer)
{
    struct sweeper *sweeper = timer->data;

    sweeper->client =
        client_start(sweeper->live->loop, &(struct client_options){.argv = &sweeper->argv,
                                                                   .settings = &sweeper->settings,
                                                                   .on_message = on_message,
                                                                   .on_end = on_helper_end,
                                                                   .context = sweeper});
    sweeper->delivered = false;
    sweeper->ingest.expects_whole = true;
    if (sweeper->ingest.topology.root) {
        struct buf frames = {0};
        size_t start = frame_begin(&frames, FABRIC_TOPOLOGY);

        topology_encode(&sweeper->ingest.topology, true, &frames);
        frame_end(&frames, start);
        send_frames(sweeper, &frames);
    }
    request_sweep(sweeper);
}

/* False if the file is good as it is. */
static bool encode_cache(struct sweeper *sweeper, int64_t master_lag_ms)
{
    struct fabric_ingest *ingest = &sweeper->ingest;
    const struct mastership *master = &ingest->master, *cached = &sweeper->cached_master;
    bool master_stale =
        !master->remembered && (master->guid != cached->guid || master->changed_ms != cached->changed_ms ||
                                master->seen_ms - master_lag_ms > cached->seen_ms);

    if (!(ingest->cache_stale || master_stale) || !ingest->topology.root)
        return false;
    ingest->cache_stale = false;
    sweeper->cached_master = *master;
    buf_truncate(&sweeper->cache_bytes, 0);
    cache_encode(&ingest->topology, master, &sweeper->cache_bytes);
    return true;
}

static void sweeper_free(struct sweeper *sweeper)
{
    fabric_ingest_free(&sweeper->ingest);
    forwarding_free(&sweeper->forwarding);
    vec_free_all(&sweeper->argv);
    vec_free(&sweeper->commands);
    buf_free(&sweeper->cache_bytes);
    free(sweeper->cache_path);
    free(sweeper->source_name);
    free(sweeper);
}

static void write_cache(void *context)
{
    const struct sweeper *sweeper = context;

    cache_save(sweeper->cache_path, &sweeper->cache_bytes);
}

static void on_cache_written(void *context);

static bool start_cache_write(struct sweeper *sweeper, int64_t master_lag_ms)
{
    sweeper->cache_busy = sweeper->cache_path && encode_cache(sweeper, master_lag_ms);
    if (sweeper->cache_busy)
        disk_work_start(sweeper->loop, (struct disk_work){write_cache, on_cache_written, NULL, sweeper});
    return sweeper->cache_busy;
}

static void finish(struct sweeper *sweeper)
{
    if (!start_cache_write(sweeper, FINAL_MASTER_LAG_MS))
        sweeper_free(sweeper);
}

static void on_cache_written(void *context)
{
    struct sweeper *sweeper = context;

    sweeper->cache_busy = false;
    if (sweeper->closed)
        finish(sweeper);
}

static void save_cache_now_and_then(struct sweeper *sweeper)
{
    uint64_t now_ms = uv_now(sweeper->loop);

    if (!sweeper->cache_busy && now_ms >= sweeper->cache_due_ms && start_cache_write(sweeper, MASTER_LAG_MS))
        sweeper->cache_due_ms = now_ms + CACHE_SAVE_MS;
}

struct sweeper *sweeper_start(struct live *live, const struct config *config, const char *subnet,
                              const char *source_name, struct error *error)
{
    struct sweeper *sweeper = mem_new(1, sizeof *sweeper);

    sweeper->live = live;
    sweeper->loop = live->loop;
    sweeper->ingest.model = live->model;
    sweeper->ingest.subnet = subnet;
    sweeper->source_name = mem_strdup(source_name);
    if (!settings_from_config(&sweeper->settings, config, error) ||
        !settings_helper_command(config, &sweeper->argv, error) ||
        (config->node_name_map && !name_map_load(&sweeper->ingest.names, config->node_name_map, error))) {
        sweeper_free(sweeper);
        return NULL;
    }
    sweeper->settings.thorough = live->mode == LIVE_SNAPSHOT;
    sweeper->settled = config->no_fabric;
    uv_timer_init(live->loop, &sweeper->restart_timer);
    sweeper->restart_timer.data = sweeper;
    if (!config->ibdiagnet)
        report(sweeper, config->no_fabric ? STATUS_OFF : STATUS_STARTING, NULL, NULL);
    if (config->no_fabric)
        return sweeper;

    /* A cache that was not read is not replaced either: it alone knows the links that are down. */
    sweeper->cache_path = live->state_hangs ? NULL : cache_path(config);
    if (sweeper->cache_path)
        cache_load(&sweeper->ingest.topology, &sweeper->ingest.master, sweeper->cache_path, wall_clock_ms(),
                   (int64_t)(config->link_memory * 1000));
    mastership_expire(&sweeper->ingest.master, wall_clock_ms() - (int64_t)(config->failover_window * 1000));
    uv_timer_start(&sweeper->restart_timer, start_helper, 0, 0);
    return sweeper;
}

void sweeper_tick(struct sweeper *sweeper)
{
    if (sweeper->client && !sweeper->sweeping)
        request_sweep(sweeper);
}

/* No sample waits for a helper that is only being tried again, nor for a sweep that is already late. */
bool sweeper_busy(const struct sweeper *sweeper)
{
    return sweeper->sweeping && ((sweeper->delivered && !sweeper->outdated) || !sweeper->settled);
}

/* A snapshot waits for a silent master, unless that was seen to answer within the time that it is allowed. */
bool sweeper_settled(const struct sweeper *sweeper)
{
    const struct fabric_ingest *ingest = &sweeper->ingest;
    bool master_in_doubt = sweeper->client && ingest->master_silent &&
                           wall_clock_ms() - ingest->master.seen_ms > 1000 * (int64_t)MASTER_SILENCE_SECONDS;

    return sweeper->settled && !(sweeper->settings.thorough && master_in_doubt);
}

void sweeper_note_lateness(struct sweeper *sweeper)
{
    uint64_t waited_ms = (uv_hrtime() - sweeper->requested_ns) / 1000000;

    if (sweeper->sweeping && sweeper->delivered && !sweeper->outdated &&
        waited_ms > sweeper->settings.delay_ms + LATE_SLACK_MS) {
        outdate(sweeper);
        report(sweeper, STATUS_DEGRADED, "the sweep is late, so the ports' values are out of date",
               "The helper is restarted if it stays silent. On a slow fabric, raise --delay.");
    }
}

bool sweeper_prepare(struct sweeper *sweeper)
{
    bool changed = sweeper->ingest.join_stale;

    if (sweeper->forwarding.rerouted && !sweeper->forwarding.awaited) {
        update_event(sweeper->live->model, EVENT_STATE, SEVERITY_OK, NULL,
                     "the %s has been rerouted: of the forwarding entries that were read again, %zu lead "
                     "elsewhere",
                     sweeper->source_name, sweeper->forwarding.rerouted);
        sweeper->forwarding.rerouted = 0;
    }
    save_cache_now_and_then(sweeper);
    sweeper->ingest.join_stale = false;
    return changed;
}

static void on_closed(uv_handle_t *timer)
{
    struct sweeper *sweeper = timer->data;

    sweeper->closed = true;
    if (!sweeper->cache_busy)
        finish(sweeper);
}

void sweeper_stop(struct sweeper *sweeper)
{
    if (sweeper->client)
        client_stop(sweeper->client);
    fail_commands(sweeper);
    uv_close((uv_handle_t *)&sweeper->restart_timer, on_closed);
}

const struct row *sweeper_subnet(const struct sweeper *sweeper)
{
    return fabric_ingest_subnet(&sweeper->ingest);
}

struct topology *sweeper_topology(struct sweeper *sweeper)
{
    return sweeper && sweeper->client && subnet_surveyed(sweeper_subnet(sweeper)) ? &sweeper->ingest.topology
                                                                                  : NULL;
}

struct forwarding *sweeper_forwarding(struct sweeper *sweeper, uint64_t guid)
{
    return topology_port(&sweeper->ingest.topology, guid, 0) ? &sweeper->forwarding : NULL;
}

void sweeper_ask_for_tables(struct sweeper *sweeper)
{
    struct buf frames = {0}, *requests = &sweeper->forwarding.requests;

    if (!requests->length)
        return;
    frame_begin(&frames, FABRIC_TABLES);
    buf_add(&frames, requests->data, requests->length);
    frame_end(&frames, 0);
    buf_truncate(requests, 0);
    send_frames(sweeper, &frames);
}

void sweeper_command(struct sweeper *sweeper, struct port_command command, fabric_command_done *done,
                     void *context)
{
    struct buf frames = {0};

    if (!sweeper_topology(sweeper)) {
        done(context, false, "the fabric is not being swept; nothing was changed");
        return;
    }

    struct awaited *awaited = mem_new(1, sizeof *awaited);

    command.id = ++sweeper->last_command_id;
    *awaited = (struct awaited){command.id, done, context};
    vec_push(&sweeper->commands, awaited);
    protocol_add_command(&frames, &command);
    send_frames(sweeper, &frames);
}
