/* The fabric as a source: a sweeper for each subnet, and what is worked out over all of them. */
#include "sources/fabric/source.h"

#include "base/text.h"
#include "model/subnets.h"
#include "model/sysfs_ports.h"
#include "sources/fabric/hosts.h"
#include "sources/fabric/sweeper.h"
#include "sources/fabric/totals.h"

#include <stdlib.h>

enum {
    MOST_SUBNETS = 32
};

struct fabric {
    struct live *live;
    struct vec sweepers;
    uint64_t hosts_fingerprint;
};

static void stop(void *self)
{
    struct fabric *fabric = self;

    vec_each (struct sweeper *, sweeper, &fabric->sweepers)
        sweeper_stop(sweeper);
    vec_free(&fabric->sweepers);
    free(fabric);
}

static bool add_sweeper(struct fabric *fabric, struct sweeper *sweeper)
{
    if (sweeper)
        vec_push(&fabric->sweepers, sweeper);
    return sweeper;
}

static char *overridden(const struct config_section *section, const char *key, char *general)
{
    return config_section_get(section, key) ? (char *)config_section_get(section, key) : general;
}

/* The first subnet's source is plain "fabric", as that of a run with no sections is. */
static bool add_section(struct fabric *fabric, const struct config_section *section, struct error *error)
{
    struct config own = *fabric->live->config;
    struct row *row = update_row(fabric->live->model, KIND_SUBNET, KEY(.text = {section->name}));

    own.ca = overridden(section, "ca", own.ca);
    own.fabric_via = overridden(section, "fabric_via", own.fabric_via);
    own.m_key = overridden(section, "m_key", own.m_key);
    own.guid2mkey = overridden(section, "guid2mkey", own.guid2mkey);
    if (config_section_get(section, "port"))
        own.port = strtol(config_section_get(section, "port"), NULL, 10);
    update_printf(row, SUBNET_SOURCE, fabric->sweepers.count ? "fabric %s" : "fabric", section->name);
    return ((fabric->sweepers.count < MOST_SUBNETS ||
             error_set(error, "at most %d subnets can be swept", MOST_SUBNETS)) &&
            add_sweeper(fabric, sweeper_start(fabric->live, &own, section->name, row_text(row, SUBNET_SOURCE),
                                              error))) ||
           error_prefix(error, "%s: [fabric %s]", section->origin, section->name);
}

/* It runs under --no-fabric too, for the ports that agents read. */
static bool start(struct live *live, void **self, struct error *error)
{
    struct fabric *fabric = mem_new(1, sizeof *fabric);
    bool good = true;

    fabric->live = live;
    vec_each (const struct config_section *, section, &live->config->sections)
        if (text_equal(section->kind, "fabric") && !live->config->no_fabric)
            good = good && add_section(fabric, section, error);
    if (good && !fabric->sweepers.count)
        good = add_sweeper(fabric, sweeper_start(live, live->config, NULL, fabric_source.name, error));
    if (good)
        *self = fabric;
    else
        stop(fabric);
    return good;
}

static void tick(void *self)
{
    vec_each (struct sweeper *, sweeper, &((struct fabric *)self)->sweepers)
        sweeper_tick(sweeper);
}

static bool busy(void *self)
{
    vec_each (const struct sweeper *, sweeper, &((struct fabric *)self)->sweepers)
        if (sweeper_busy(sweeper))
            return true;
    return false;
}

static bool settled(void *self)
{
    vec_each (const struct sweeper *, sweeper, &((struct fabric *)self)->sweepers)
        if (!sweeper_settled(sweeper))
            return false;
    return true;
}

/* The cluster's own keys go on meaning the first subnet. */
static void copy_to_cluster(const struct row *subnet, struct row *cluster)
{
    _Static_assert(SUBNET_SM_PREVIOUS_GUID - SUBNET_SWEEP_SECONDS ==
                       CLUSTER_SM_PREVIOUS_GUID - CLUSTER_SWEEP_SECONDS,
                   "a subnet has the cluster's fields");
    for (unsigned i = 0; i <= SUBNET_SM_PREVIOUS_GUID - SUBNET_SWEEP_SECONDS; i++)
        update_copy(cluster, CLUSTER_SWEEP_SECONDS + i, subnet, SUBNET_SWEEP_SECONDS + i);
}

static void gather(void *self)
{
    struct fabric *fabric = self;

    vec_each (struct sweeper *, sweeper, &fabric->sweepers)
        sweeper_note_lateness(sweeper);
    totals_update(fabric->live->model);
}

static void prepare(void *self)
{
    struct fabric *fabric = self;
    struct model *model = fabric->live->model;
    uint64_t fingerprint = hosts_fingerprint(model);
    bool changed = fingerprint != fabric->hosts_fingerprint;

    vec_each (struct sweeper *, sweeper, &fabric->sweepers)
        changed |= sweeper_prepare(sweeper);
    if (changed) {
        hosts_join(model);
        LIVE_CALL(fabric->live, routes_news, true);
    }
    fabric->hosts_fingerprint = fingerprint;
    if (model_count(model, KIND_SUBNET))
        copy_to_cluster(sweeper_subnet(fabric->sweepers.items[0]), model_cluster(model));
    sysfs_mark_stale(model);
}

static const struct vec *sweepers_of(const struct live *live)
{
    static const struct vec none;
    const struct fabric *fabric = live_source(live, &fabric_source);

    return fabric ? &fabric->sweepers : &none;
}

static struct sweeper *find_sweeper(const struct live *live, const struct row *subnet)
{
    vec_each (struct sweeper *, sweeper, sweepers_of(live))
        if (sweeper_subnet(sweeper) == subnet)
            return sweeper;
    return NULL;
}

struct topology *fabric_topology(const struct live *live, const struct row *subnet)
{
    return sweeper_topology(find_sweeper(live, subnet));
}

void fabric_command(struct live *live, struct port_command command, fabric_command_done *done, void *context)
{
    sweeper_command(find_sweeper(live, subnet_at(live->model, command.guid, command.port)), command, done,
                    context);
}

struct forwarding *fabric_forwarding(const struct live *live, uint64_t guid)
{
    struct sweeper *sweeper = find_sweeper(live, subnet_at(live->model, guid, 0));

    return sweeper ? sweeper_forwarding(sweeper, guid) : NULL;
}

void fabric_ask_for_tables(const struct live *live)
{
    vec_each (struct sweeper *, sweeper, sweepers_of(live))
        sweeper_ask_for_tables(sweeper);
}

const struct source_ops fabric_source = {.name = "fabric",
                                         .start = start,
                                         .tick = tick,
                                         .busy = busy,
                                         .settled = settled,
                                         .gather = gather,
                                         .prepare = prepare,
                                         .stop = stop};
