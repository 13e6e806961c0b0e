#include "sources/nodes/ssh/dialler.h"

#include "sources/nodes/ssh/refusal.h"

#include <stdlib.h>
#include <sys/resource.h>

enum {
    /* Kept for the other sources, the recorder and the terminal. */
    SPARE_DESCRIPTORS = 96,
    /* A spawned ssh takes three pipes; libssh2 takes a socket. */
    PROCESS_DESCRIPTORS = 3,
    /* A jump host's sshd starts to drop connections at ten logins in progress. */
    PROXIED_PARALLEL = 8,
    /* So many dials that get no answer take nobody's turn. */
    UNANSWERED_LIMIT = 512,
    FEWEST_REFUSALS = 3,
    /* So many refusals speak for the nodes that have not been tried. */
    TELLING_REFUSALS = 24,
    /* Lookups start in the queue's order, so after this many that are pending the rest are too. */
    PENDING_LOOKUPS = 64,
    /* To start an ssh takes milliseconds when the console is large. */
    RUN_LIMIT_NS = 2000000,
};

/* One call of dialler_run. */
struct dial_round {
    size_t descriptor_limit, pending_lookups;
    uint64_t deadline_ns;
};

/* NULL takes it out of its queue. */
static void move(struct peer *peer, struct map *queue)
{
    if (peer->queue == queue)
        return;
    if (peer->queue)
        map_remove(peer->queue, peer->name);
    if (queue)
        map_put(queue, peer->name, peer);
    peer->queue = queue;
}

static void enqueue(struct dialler *dialler, struct peer *peer)
{
    move(peer, &dialler->queues[peer->local ? DIAL_LOCAL : peer->failures > 0 ? DIAL_RETRY : DIAL_FRESH]);
}

void dialler_note(struct dialler *dialler, struct peer *peer)
{
    peer_counts_update(&dialler->counts, peer);
    if (peer->state != PEER_DUE)
        move(peer, NULL);
    else if (!peer->queue)
        enqueue(dialler, peer);
}

void dialler_forget(struct dialler *dialler, struct peer *peer)
{
    peer_counts_remove(&dialler->counts, peer);
    move(peer, NULL);
}

void dialler_review(struct dialler *dialler)
{
    dialler->review_due = true;
}

static void set_problem(struct dialler *dialler, const char *problem, const char *fix)
{
    mem_replace(&dialler->problem, problem);
    dialler->fix = fix;
    dialler->problem_confirmed = true;
}

/* A problem stands until a whole review has passed without it, so that its notice does not blink. */
static void release_held(struct dialler *dialler)
{
    if (!dialler->problem_confirmed)
        mem_replace(&dialler->problem, NULL);
    dialler->review_due = dialler->problem_confirmed = false;
    map_each (entry, &dialler->queues[DIAL_HELD])
        enqueue(dialler, entry->value);
}

/* Once the set-up is mended, the nodes that refused need not sit out their back-off. */
static void lift_halt(struct dialler *dialler, bool mended)
{
    dialler->refusal = REACH_CONNECTING;
    dialler_review(dialler);
    map_each (entry, dialler->peers) {
        if (mended && peer_is_refused(entry->value))
            peer_forgive(entry->value);
    }
}

static void put_off_trial(struct dialler *dialler)
{
    const struct live *live = dialler->live;
    dialler->trial_ms = uv_now(live->loop) + (uint64_t)(1000 * live->config->ssh_refusal_wait);
}

void dialler_judge_refusals(struct dialler *dialler)
{
    const size_t *count = dialler->counts.count;
    size_t refused = count[PEERS_AUTH] + count[PEERS_HOST_KEY];
    bool nearly_all =
        refused >= FEWEST_REFUSALS && refused >= 9 * count[PEERS_ADMITTED] && refused > count[PEERS_DOWN];
    bool mended = count[PEERS_RELENTED] > dialler->relented;
    dialler->relented = count[PEERS_RELENTED];
    if (dialler->refusal != REACH_CONNECTING) {
        if (!nearly_all || mended)
            lift_halt(dialler, mended);
    } else if (nearly_all && (refused >= TELLING_REFUSALS || count[PEERS_UNTRIED] == 0)) {
        dialler->refusal = count[PEERS_AUTH] >= count[PEERS_HOST_KEY] ? REACH_AUTH : REACH_HOST_KEY;
        put_off_trial(dialler);
    }
}

/* Raises the limit as far as needed and allowed, and returns it. */
static size_t raise_descriptor_limit(size_t wanted)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted)
        return wanted;
    if (limit.rlim_max < wanted && setrlimit(RLIMIT_NOFILE, &(struct rlimit){wanted, wanted}) == 0)
        return wanted;
    struct rlimit raised = {limit.rlim_max < wanted ? limit.rlim_max : wanted, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

static bool has_descriptors(const struct peer_counts *counts, const struct dial_round *run)
{
    size_t wanted = counts->count[PEERS_SOCKET] + (counts->count[PEERS_PIPES] + 1) * PROCESS_DESCRIPTORS;
    return wanted + SPARE_DESCRIPTORS <= run->descriptor_limit;
}

static size_t logins_in_progress(const struct peer_counts *counts)
{
    size_t unanswered = counts->count[PEERS_UNANSWERED];
    return counts->count[PEERS_DIALLING] - (unanswered < UNANSWERED_LIMIT ? unanswered : UNANSWERED_LIMIT);
}

static void hold(struct dialler *dialler, struct peer *peer, const char *reason, bool forget)
{
    move(peer, &dialler->queues[DIAL_HELD]);
    peer_hold(peer, reason, forget);
}

static bool find_target(struct dialler *dialler, struct peer *peer, struct dial_round *run)
{
    struct error error;
    enum lookup_result result =
        peer->target.hostname ? LOOKUP_FOUND : lookup_find(dialler->lookup, &peer->target, &error);
    if (result == LOOKUP_PENDING) {
        run->pending_lookups++;
        move(peer, &dialler->queues[DIAL_FOR_LOOKUP]);
    } else if (result == LOOKUP_FAILED) {
        struct buf problem = {0};
        refusal_describe(&problem, "ssh does not work on this host", error.text);
        set_problem(dialler, buf_text(&problem), "Install the OpenSSH client, or mend its ssh_config");
        buf_free(&problem);
        hold(dialler, peer, "not dialled: ssh does not work on this host", true);
    }
    return result == LOOKUP_FOUND;
}

static bool is_halted(struct dialler *dialler, const struct peer *peer)
{
    if (dialler->refusal == REACH_CONNECTING || peer->admitted)
        return false;
    if (!peer_is_refused(peer) || uv_now(dialler->live->loop) < dialler->trial_ms)
        return true;
    put_off_trial(dialler);
    return false;
}

static void dial_if_there_is_room(struct dialler *dialler, struct peer *peer, const struct dial_round *run)
{
    if (peer->target.settings->proxied && dialler->counts.count[PEERS_PROXIED] >= PROXIED_PARALLEL) {
        move(peer, &dialler->queues[DIAL_FOR_PROXY]);
    } else if (has_descriptors(&dialler->counts, run)) {
        peer_dial(peer);
    } else {
        hold(dialler, peer, "not dialled: the limit on open files is too low", true);
        set_problem(dialler, "the limit on open files is too low for so many nodes",
                    "Raise it with ulimit -Hn, to three for each node");
    }
}

/* Dials the peer, or moves it to the queue for what it lacks. */
static void consider(struct dialler *dialler, struct peer *peer, struct dial_round *run)
{
    if (peer->local)
        peer_dial(peer);
    else if (row_is(model_node(dialler->live->model, peer->name), NODE_BATCH_STATE, BATCH_OFF))
        hold(dialler, peer, "not dialled: the scheduler says that it is off", true);
    else if (is_halted(dialler, peer))
        hold(dialler, peer, "not dialled: nearly all nodes refuse the login", false);
    else if (find_target(dialler, peer, run))
        dial_if_there_is_room(dialler, peer, run);
}

/* Whether the queue's peers must wait for something in progress, whose end brings another run. */
static bool must_wait(const struct dialler *dialler, enum dial_queue queue, const struct dial_round *run)
{
    const struct peer_counts *counts = &dialler->counts;
    size_t logins = logins_in_progress(counts);
    if (queue == DIAL_LOCAL)
        return false;
    /* A login that ends up on libssh2 gives two descriptors back. */
    if ((int64_t)logins >= dialler->live->config->ssh_parallel ||
        (logins > 0 && !has_descriptors(counts, run)))
        return true;
    if (queue == DIAL_FOR_PROXY)
        return counts->count[PEERS_PROXIED] >= PROXIED_PARALLEL;
    return queue == DIAL_FOR_LOOKUP && run->pending_lookups >= PENDING_LOOKUPS;
}

/* False if the run's time is up. Each run gets past at least one peer, however slow this host is. */
static bool serve(struct dialler *dialler, enum dial_queue queue, struct dial_round *run)
{
    map_each (entry, &dialler->queues[queue]) {
        struct peer *peer = entry->value;
        if (must_wait(dialler, queue, run))
            break;
        consider(dialler, peer, run);
        if (peer->queue != &dialler->queues[queue] && uv_hrtime() > run->deadline_ns)
            return false;
    }
    return true;
}

bool dialler_run(struct dialler *dialler, bool remote)
{
    size_t wanted = (dialler->counts.count[PEERS_REMOTE] + 1) * PROCESS_DESCRIPTORS + SPARE_DESCRIPTORS;
    struct dial_round run = {.descriptor_limit = raise_descriptor_limit(wanted),
                             .deadline_ns = uv_hrtime() + RUN_LIMIT_NS};
    dialler_judge_refusals(dialler);
    if (dialler->review_due)
        release_held(dialler);
    for (enum dial_queue queue = DIAL_LOCAL; queue < (remote ? DIAL_HELD : DIAL_LOCAL + 1); queue++) {
        if (!serve(dialler, queue, &run))
            return false;
    }
    return true;
}

const char *dialler_problem(const struct dialler *dialler, const char **fix)
{
    *fix = dialler->fix;
    if (dialler->problem || dialler->counts.count[PEERS_OWN_FAULT] == 0)
        return dialler->problem;
    *fix = "The Nodes view gives the cause. Check the limits on open files and processes";
    return "a fault on this host keeps it from dialling some nodes";
}

void dialler_free(struct dialler *dialler)
{
    for (size_t i = 0; i < DIAL_QUEUE_COUNT; i++)
        map_free(&dialler->queues[i], NULL);
    lookup_free(dialler->lookup);
    free(dialler->problem);
}
