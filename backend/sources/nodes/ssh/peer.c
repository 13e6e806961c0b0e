#include "sources/nodes/ssh/peer.h"

#include "base/text.h"
#include "base/units.h"
#include "sources/nodes/ssh/refusal.h"

#include <math.h>
#include <stdlib.h>

enum {
    SILENCE_DROP_MS = 20000,
    /* The time that a login and an agent's start get, beyond the time to connect. */
    START_LIMIT_MS = 20000,
    SETTLE_LIMIT_MS = 30000,
    /* A node that has lost power meanwhile sends nothing, so even that wait has an end. */
    HUNG_LOGIN_WAIT_MS = 600000,
    /* A connection that lasted this long clears the back-off. */
    HEALTHY_MS = 10000,
    FOCUS_RETRY_MS = 2000,
    QUICK_RETRIES = 5,
    QUICK_RETRY_MS = 300,
};

static bool is_refusal(enum reach reach)
{
    return reach == REACH_AUTH || reach == REACH_HOST_KEY;
}

static double back_off_seconds(const struct peer *peer, enum reach reach)
{
    double first = is_refusal(reach) ? peer->pool->live->config->ssh_refusal_wait : 1;
    double most_times = is_refusal(reach) ? 10 : reach == REACH_AGENT_FAILED ? 120 : 30;
    return first * fmin(exp2(peer->failures), most_times);
}

static uint64_t now_ms(const struct peer *peer)
{
    return uv_now(peer->pool->live->loop);
}

static struct row *row_of(const struct peer *peer)
{
    return model_node(peer->pool->live->model, peer->name);
}

static void announce(struct peer *peer)
{
    peer->pool->on_change(peer->pool->context, peer);
}

static void report(struct peer *peer, enum reach reach, const char *detail)
{
    struct row *row = row_of(peer);
    peer->reach = reach;
    if (!row)
        return;
    if (!row_is(row, NODE_REACH, reach))
        update_int(row, NODE_REACH_SINCE, wall_clock_ms());
    update_int(row, NODE_REACH, reach);
    update_text(row, NODE_REACH_DETAIL, detail);
}

static void report_unknown(struct peer *peer, const char *detail)
{
    report(peer, REACH_CONNECTING, detail);
    if (row_of(peer))
        update_state(row_of(peer), NODE_REACH, VALUE_UNKNOWN);
}

static void report_transport(const struct peer *peer)
{
    const struct connection *connection = &peer->connection;
    struct row *row = row_of(peer);
    if (!row)
        return;
    struct buf note = {0};
    if (connection->openssh_reason)
        buf_printf(&note, "OpenSSH is used because %s", connection->openssh_reason);
    if (connection->launch.kind == LAUNCH_SCRIPT) {
        buf_separate(&note, ". ");
        buf_printf(&note, "The shell agent runs because %s", connection->launch.script_reason);
    }
    update_int(row, NODE_TRANSPORT, connection->transport);
    update_text(row, NODE_TRANSPORT_NOTE, note.data);
    buf_free(&note);
}

static void drop_link(struct peer *peer)
{
    struct agent_link *link = peer->link;
    peer->link = NULL;
    if (link)
        agent_link_free(link);
}

/* Cuts a rest short. */
static void wake(struct peer *peer)
{
    if (peer->state != PEER_RESTING)
        return;
    uv_timer_stop(&peer->timer);
    peer->state = PEER_DUE;
    announce(peer);
}

static void on_rested(uv_timer_t *timer)
{
    wake(timer->data);
}

/* For between half and one and a half times as long, so that nodes that failed together return apart. */
static void rest(struct peer *peer, double ms)
{
    double jitter = (double)(map_hash_text(uv_hrtime(), peer->name) % 1000) / 1000;
    connection_close(&peer->connection);
    peer->state = PEER_RESTING;
    drop_link(peer);
    uv_timer_start(&peer->timer, on_rested, (uint64_t)(ms * (0.5 + jitter)), 0);
    announce(peer);
}

/* The target is looked up anew. */
static void aim_at(struct peer *peer, const char *destination)
{
    connection_close(&peer->connection);
    free((char *)peer->target.node);
    peer->target.node = mem_strdup(destination);
    mem_replace(&peer->target.hostname, NULL);
}

static bool leads_nowhere(enum reach reach)
{
    return reach == REACH_UNRESOLVED || reach == REACH_REFUSED || reach == REACH_TIMEOUT;
}

/* Ends any connection, reports the cause, which is a phrase, and backs off. */
static void peer_fail(struct peer *peer, enum reach reach, const char *detail)
{
    if (peer->state == PEER_RUNNING && now_ms(peer) - peer->started_ms >= HEALTHY_MS)
        peer->failures = 0;
    if (is_refusal(reach) && peer->reach != reach) {
        peer->was_refused = true;
        peer->failures = 0;
    }
    double seconds = back_off_seconds(peer, reach);
    peer->failures++;
    peer->failed_ms = now_ms(peer);
    peer->settled = true;
    peer->held = NULL;
    peer->own_fault = reach == STREAM_OWN_FAULT;
    if (peer->own_fault)
        report_unknown(peer, detail);
    else
        report(peer, reach, detail);
    rest(peer, seconds * 1000);
}

/* The name and the address are tried in turn. A name that resolves has the cause that an admin would see. */
static void fail_or_try_address(struct peer *peer, enum reach reach, const char *detail)
{
    char *name_failure = peer->name_failure;

    peer->name_failure = NULL;
    if (name_failure) {
        bool by_name = peer->name_reach != REACH_UNRESOLVED && peer->state != PEER_RUNNING &&
                       (leads_nowhere(reach) || peer->name_reach == REACH_TIMEOUT);

        peer_fail(peer, by_name ? peer->name_reach : reach, by_name ? name_failure : detail);
        aim_at(peer, peer->name);
    } else if (peer->address && !peer->local && leads_nowhere(reach)) {
        peer->name_failure = mem_strdup(detail ? detail : "");
        peer->name_reach = reach;
        /* A dead node must not take two timeouts to show. */
        if (reach == REACH_TIMEOUT)
            peer_fail(peer, reach, detail);
        else
            rest(peer, 0);
        aim_at(peer, peer->address);
    } else {
        peer_fail(peer, reach, detail);
    }
    free(name_failure);
}

static void send_to_agent(void *context, const void *bytes, size_t length)
{
    connection_write(&((struct peer *)context)->connection, bytes, length);
}

static void on_start(void *context)
{
    struct peer *peer = context;
    drop_link(peer);
    peer->admitted = true;
    hung_logins_set(peer->pool->hung_logins, peer->name, false);
    peer->link =
        agent_link_new(peer->pool->live, peer->pool->checks, peer->name, &peer->memos, send_to_agent, peer);
    announce(peer);
}

static void reject_agent(struct peer *peer, const char *cause)
{
    struct buf detail = {0};
    refusal_describe(&detail, "its agent was cut off", cause);
    peer_fail(peer, REACH_AGENT_FAILED, buf_text(&detail));
    buf_free(&detail);
}

static void begin_running(struct peer *peer)
{
    uv_timer_stop(&peer->timer);
    peer->state = PEER_RUNNING;
    peer->started_ms = now_ms(peer);
    peer->quick_retries = 0;
    peer->own_fault = peer->unanswered = false;
    agent_link_focus(peer->link, peer->focused);
    report_transport(peer);
    announce(peer);
}

static void on_data(void *context, const char *bytes, size_t length)
{
    struct peer *peer = context;
    struct error error;
    peer->heard_ms = now_ms(peer);
    if (!agent_link_receive(peer->link, bytes, length, &error)) {
        reject_agent(peer, error.text);
        return;
    }
    if (peer->state == PEER_DIALLING && agent_link_ready(peer->link))
        begin_running(peer);
    if (peer->state != PEER_RUNNING || (peer->reach == REACH_OK && peer->settled))
        return;
    report(peer, REACH_OK, NULL);
    peer->settled |= agent_link_settled(peer->link);
}

static void on_end(void *context, const struct stream_end *end)
{
    struct peer *peer = context;
    report_transport(peer);
    if (row_of(peer))
        update_int(row_of(peer), NODE_ACCOUNT_DENIED, end->account_denied);
    if (end->transient && peer->quick_retries < QUICK_RETRIES)
        rest(peer, QUICK_RETRY_MS * ++peer->quick_retries);
    else
        fail_or_try_address(peer, end->reach, end->detail);
}

static void on_unanswered(void *context)
{
    struct peer *peer = context;
    peer->unanswered = true;
    announce(peer);
}

static void on_login_given_up(uv_timer_t *timer)
{
    peer_fail(timer->data, REACH_TIMEOUT, LOGIN_HANGS);
}

/* Another login would only hang beside it, and this one goes on as soon as what it waits for is back. */
static void wait_for_login(struct peer *peer)
{
    hung_logins_set(peer->pool->hung_logins, peer->name, true);
    report(peer, REACH_TIMEOUT, LOGIN_HANGS);
    peer->settled = peer->unanswered = true;
    uv_timer_start(&peer->timer, on_login_given_up, HUNG_LOGIN_WAIT_MS, 0);
    announce(peer);
}

static void on_start_overdue(uv_timer_t *timer)
{
    struct peer *peer = timer->data;
    report_transport(peer);
    if (peer->link)
        peer_fail(peer, REACH_AGENT_FAILED, "its agent started, but sent no sample");
    else if (connection_is_logging_in(&peer->connection))
        wait_for_login(peer);
    else
        fail_or_try_address(peer, REACH_TIMEOUT, LOGIN_HANGS);
}

struct peer *peer_new(const struct peer_pool *pool, const struct row *node)
{
    struct peer *peer = mem_new(1, sizeof(*peer));
    *peer = (struct peer){.pool = pool,
                          .name = mem_strdup(row_text(node, NODE_NAME)),
                          .local = row_is(node, NODE_LOCAL, true),
                          .batch_state = (enum batch_state)row_int(node, NODE_BATCH_STATE)};
    peer->address = mem_strdup(row_text(node, NODE_ADDRESS));
    peer->target.node = mem_strdup(peer->name);
    peer->connection =
        (struct connection){.loop = pool->live->loop,
                            .batch = pool->batch,
                            .config = pool->live->config,
                            .target = peer->local ? NULL : &peer->target,
                            .events = {on_start, {on_data, on_end, on_unanswered, .context = peer}}};
    uv_timer_init(pool->live->loop, &peer->timer);
    peer->timer.data = peer;
    report(peer, REACH_CONNECTING, NULL);
    announce(peer);
    return peer;
}

static void on_closed(uv_handle_t *timer)
{
    struct peer *peer = timer->data;
    free(peer->target.hostname);
    free((char *)peer->target.node);
    free(peer->address);
    map_free(&peer->memos, free);
    free(peer->name_failure);
    free(peer->name);
    free(peer);
}

void peer_free(struct peer *peer)
{
    peer->state = PEER_RESTING;
    drop_link(peer);
    connection_close(&peer->connection);
    uv_close((uv_handle_t *)&peer->timer, on_closed);
}

void peer_dial(struct peer *peer)
{
    /* After a failure the cause stays up until the new attempt has its own outcome. */
    if (peer->reach == REACH_CONNECTING && !peer->own_fault)
        report(peer, REACH_CONNECTING, NULL);
    peer->state = PEER_DIALLING;
    peer->held = NULL;
    peer->unanswered = false;
    peer->connection.trial = !peer->local && hung_logins_has(peer->pool->hung_logins, peer->name);
    connection_open(&peer->connection);
    uint64_t limit_ms = (uint64_t)(connection_timeout_seconds(&peer->connection) * 1000) + START_LIMIT_MS;
    uv_timer_start(&peer->timer, on_start_overdue, limit_ms, 0);
    announce(peer);
}

void peer_hold(struct peer *peer, const char *reason, bool forget)
{
    if (peer->held == reason)
        return;
    peer->held = reason;
    peer->settled = true;
    if (forget || peer->reach == REACH_CONNECTING)
        report_unknown(peer, reason);
    announce(peer);
}

bool peer_is_refused(const struct peer *peer)
{
    return !peer->admitted && is_refusal(peer->reach);
}

void peer_forgive(struct peer *peer)
{
    peer->reach = REACH_CONNECTING;
    peer->connection.keys_refused = false;
    wake(peer);
    announce(peer);
}

void peer_focus(struct peer *peer, bool focused)
{
    peer->focused = focused;
    if (peer->state == PEER_RUNNING)
        agent_link_focus(peer->link, focused);
    else if (focused && now_ms(peer) - peer->failed_ms >= FOCUS_RETRY_MS)
        wake(peer);
}

void peer_follow_scheduler(struct peer *peer, const struct row *node)
{
    enum batch_state state = (enum batch_state)row_int(node, NODE_BATCH_STATE);

    if (!text_equal(peer->address, row_text(node, NODE_ADDRESS))) {
        mem_replace(&peer->address, row_text(node, NODE_ADDRESS));
        if (peer->address && leads_nowhere(peer->reach) && peer->state == PEER_RESTING) {
            mem_replace(&peer->name_failure, NULL);
            aim_at(peer, peer->name);
            peer->settled = false;
            wake(peer);
        }
    }
    if (state != peer->batch_state && (!is_refusal(peer->reach) || state == BATCH_OFF))
        wake(peer);
    peer->batch_state = state;
}

/* Checked once a sample, so two intervals here mean that it shows within three. It is a little less, since a
 * report that is read with a sample is two whole intervals old at the second sample after it. */
static uint64_t silence_limit_ms(const struct peer *peer)
{
    const struct config *config = peer->pool->live->config;
    return (uint64_t)(1000 * fmax(1.95 * config->delay, config->silence_floor));
}

bool peer_is_overdue(const struct peer *peer)
{
    return peer->state == PEER_RUNNING && peer->reach == REACH_OK &&
           now_ms(peer) - peer->heard_ms > silence_limit_ms(peer);
}

void peer_check(struct peer *peer, bool listening)
{
    static const char silent[] = "its agent has stopped answering";
    if (peer->state != PEER_RUNNING)
        return;
    if (peer_is_overdue(peer)) {
        update_stale(row_of(peer));
        if (listening)
            report(peer, REACH_SILENT, silent);
    } else if (listening && now_ms(peer) - peer->heard_ms > silence_limit_ms(peer) + SILENCE_DROP_MS) {
        peer_fail(peer, REACH_SILENT, silent);
    }
    peer->settled |= peer->reach != REACH_OK || now_ms(peer) - peer->started_ms > SETTLE_LIMIT_MS;
}
