#include "ssh/dialler.h"

#include "ssh/refusal.h"

#include <stdlib.h>
#include <sys/resource.h>

enum {
    /* Kept for the other sources, the recorder and the terminal. */
    SPARE_DESCRIPTORS = 96,
    /* A spawned ssh takes three pipes; libssh2 takes a socket. */
    PROCESS_DESCRIPTORS = 3,
    /* A jump host's sshd starts to drop connections at ten logins in progress. */
    PROXIED_PARALLEL = 8,
    UNANSWERED_LIMIT = 512,
    FEWEST_REFUSALS = 3,
    /* So many refusals speak for the nodes that have not been tried. */
    TELLING_REFUSALS = 24,
};

struct census {
    size_t remote, untried, admitted, relented, auth, host_key, down, own_faults;
    size_t dialling, proxied, unanswered, descriptors;
};

static void count_connection(struct census *census, const struct peer *peer)
{
    bool dialling = peer->state == PEER_DIALLING;
    if (!dialling && peer->state != PEER_RUNNING)
        return;
    census->descriptors +=
        !dialling && peer->connection.transport == TRANSPORT_LIBSSH2 ? 1 : PROCESS_DESCRIPTORS;
    if (!dialling || peer->local)
        return;
    if (peer->unanswered && census->unanswered < UNANSWERED_LIMIT)
        census->unanswered++;
    else
        census->dialling++;
    census->proxied += peer->target.settings->proxied;
}

static bool is_refused(const struct peer *peer)
{
    return !peer->admitted && (peer->reach == REACH_AUTH || peer->reach == REACH_HOST_KEY);
}

static struct census take_census(const struct map *peers)
{
    struct census census = {0};
    map_each (entry, peers) {
        const struct peer *peer = entry->value;
        count_connection(&census, peer);
        if (peer->local)
            continue;
        census.remote++;
        census.admitted += peer->admitted;
        census.relented += peer->admitted && peer->was_refused;
        census.down += !peer->admitted && peer->reach != REACH_CONNECTING && !is_refused(peer);
        census.untried +=
            !peer->admitted && peer->reach == REACH_CONNECTING && !peer->held && !peer->own_fault;
        census.own_faults += peer->own_fault;
        census.auth += is_refused(peer) && peer->reach == REACH_AUTH;
        census.host_key += is_refused(peer) && peer->reach == REACH_HOST_KEY;
    }
    return census;
}

/* Once the set-up is mended, the nodes that refused need not sit out their back-off. */
static void lift_halt(struct dialler *dialler, const struct map *peers, bool mended)
{
    dialler->refusal = REACH_CONNECTING;
    map_each (entry, peers) {
        struct peer *peer = entry->value;
        if (mended && is_refused(peer)) {
            peer->reach = REACH_CONNECTING;
            peer->connection.keys_refused = false;
            peer_wake(peer);
        }
    }
}

static void put_off_trial(struct dialler *dialler, const struct live *live)
{
    dialler->trial_ms = uv_now(live->loop) + (uint64_t)(1000 * live->config->ssh_refusal_wait);
}

static void judge_refusals(struct dialler *dialler, const struct map *peers, const struct census *census,
                           const struct live *live)
{
    size_t refused = census->auth + census->host_key;
    bool nearly_all = refused >= FEWEST_REFUSALS && refused >= 9 * census->admitted && refused > census->down;
    if (dialler->refusal != REACH_CONNECTING) {
        if (!nearly_all || census->relented > dialler->relented)
            lift_halt(dialler, peers, census->relented > dialler->relented);
    } else if (nearly_all && (refused >= TELLING_REFUSALS || census->untried == 0)) {
        dialler->refusal = census->auth >= census->host_key ? REACH_AUTH : REACH_HOST_KEY;
        put_off_trial(dialler, live);
    }
    dialler->relented = census->relented;
}

/* Raises the limit as far as needed and allowed, and returns it. */
static size_t descriptor_limit(size_t wanted)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted)
        return wanted;
    if (limit.rlim_max < wanted && setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, wanted}) == 0)
        return wanted;
    struct rlimit raised = {limit.rlim_max < wanted ? limit.rlim_max : wanted, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

static void set_problem(struct dialler *dialler, const char *problem, const char *fix)
{
    mem_replace(&dialler->problem, problem);
    dialler->fix = fix;
}

static bool find_target(struct dialler *dialler, struct peer *peer)
{
    struct error error;
    enum lookup_result result =
        peer->target.hostname ? LOOKUP_FOUND : lookup_find(dialler->lookup, &peer->target, &error);
    if (result == LOOKUP_FAILED) {
        struct buf problem = {0};
        refusal_describe(&problem, "ssh does not work on this host", error.text);
        set_problem(dialler, buf_text(&problem), "Install the OpenSSH client, or mend its ssh_config");
        buf_free(&problem);
        peer_hold(peer, "not dialled: ssh does not work on this host", true);
    }
    return result == LOOKUP_FOUND;
}

static bool is_halted(struct dialler *dialler, struct peer *peer)
{
    if (dialler->refusal == REACH_CONNECTING || peer->admitted)
        return false;
    if (is_refused(peer) && uv_now(peer->pool->live->loop) >= dialler->trial_ms) {
        put_off_trial(dialler, peer->pool->live);
        return false;
    }
    peer_hold(peer, "not dialled: nearly all nodes refuse the login", false);
    return true;
}

static void consider(struct dialler *dialler, struct peer *peer, struct census *census, size_t descriptors)
{
    const struct live *live = peer->pool->live;
    if (row_is(model_node(live->model, peer->name), NODE_BATCH_STATE, BATCH_OFF)) {
        peer_hold(peer, "not dialled: the scheduler says that it is off", true);
        return;
    }
    if (is_halted(dialler, peer) || !find_target(dialler, peer))
        return;
    if (peer->target.settings->proxied && census->proxied >= PROXIED_PARALLEL)
        return;
    if (census->descriptors + PROCESS_DESCRIPTORS + SPARE_DESCRIPTORS <= descriptors) {
        peer_dial(peer);
        count_connection(census, peer);
    } else if (census->dialling == 0) {
        peer_hold(peer, "not dialled: the limit on open files is too low", true);
        set_problem(dialler, "the limit on open files is too low for so many nodes",
                    "Raise it with ulimit -Hn, to three for each node");
    }
}

void dialler_run(struct dialler *dialler, struct live *live, const struct map *peers, bool remote)
{
    struct census census = take_census(peers);
    judge_refusals(dialler, peers, &census, live);
    size_t descriptors = descriptor_limit((census.remote + 1) * PROCESS_DESCRIPTORS + SPARE_DESCRIPTORS);
    set_problem(dialler, census.own_faults ? "a fault on this host keeps it from dialling some nodes" : NULL,
                "The Nodes view gives the cause. Check the limits on open files and processes");
    /* Nodes that have not failed go first, so that retries cannot starve them. */
    for (int retries = 0; retries < 2; retries++) {
        map_each (entry, peers) {
            struct peer *peer = entry->value;
            if (peer->state != PEER_DUE || (peer->failures > 0) != retries)
                continue;
            if (peer->local)
                peer_dial(peer);
            else if (remote && (int64_t)census.dialling < live->config->ssh_parallel)
                consider(dialler, peer, &census, descriptors);
        }
    }
}

void dialler_free(struct dialler *dialler)
{
    if (dialler->lookup)
        lookup_free(dialler->lookup);
    free(dialler->problem);
}
