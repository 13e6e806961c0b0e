#include "sources/nodes/ssh/session.h"

#include "sources/nodes/ssh/auth.h"
#include "sources/nodes/ssh/direct.h"
#include "sources/nodes/ssh/refusal.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    /* The pages that a larger packet touches in libssh2 would stay for the life of the connection. */
    WRITE_BYTES = 4096,
    WINDOW_BYTES = 512 * 1024,
    PACKET_BYTES = 32 * 1024,
    ERRORS_KEPT_BYTES = 1024,
    UNWRITTEN_LIMIT_BYTES = 16 << 20,
    /* A session is read at once, and not with the batch, for this long: after the console has asked
     * something; and after libssh2 has, or more than a report has come. */
    ANSWER_WAIT_MS = 5000,
    FOLLOW_UP_MS = 250,
    REPORT_BYTES = 8192,
};

enum stage {
    STAGE_HANDSHAKE,
    STAGE_LOGIN,
    STAGE_CHANNEL,
    STAGE_TERMINAL,
    STAGE_COMMAND,
    STAGE_RUNNING,
    STAGE_CLOSED,
};

struct ssh_session {
    struct stream_events events;
    enum stage stage;
    uv_poll_t poll;
    int polled;
    struct batch *batch;
    struct batch_member member;
    uint64_t eager_until_ms;
    struct wire wire;
    struct route *route;
    struct auth auth;
    LIBSSH2_CHANNEL *channel;
    struct buf unwritten, errors;
    size_t error_bytes;
};

static void end(struct ssh_session *session, enum reach reach, const char *detail, bool hand_over)
{
    session->events.on_end(session->events.context,
                           &(struct stream_end){.reach = reach, .detail = detail, .hand_over = hand_over});
}

static void stay_eager(struct ssh_session *session, uint64_t ms)
{
    uint64_t until_ms = uv_now(session->poll.loop) + ms;
    if (until_ms > session->eager_until_ms)
        session->eager_until_ms = until_ms;
}

static int open_channel(struct ssh_session *session)
{
    static const char type[] = "session";
    LIBSSH2_SESSION *ssh = session->wire.session;
    session->channel =
        libssh2_channel_open_ex(ssh, type, sizeof(type) - 1, WINDOW_BYTES, PACKET_BYTES, NULL, 0);
    return session->channel ? 0 : libssh2_session_last_errno(ssh);
}

/* A node that allows none is tried without. */
static int ask_for_terminal(struct ssh_session *session)
{
    int result = libssh2_channel_request_pty(session->channel, "dumb");
    return result == LIBSSH2_ERROR_CHANNEL_REQUEST_DENIED ? 0 : result;
}

/* Zero when the stage is done. */
static int step(struct ssh_session *session)
{
    switch (session->stage) {
    case STAGE_HANDSHAKE:
        return libssh2_session_handshake(session->wire.session, session->wire.fd);
    case STAGE_LOGIN:
        return auth_step(&session->auth);
    case STAGE_CHANNEL:
        return open_channel(session);
    case STAGE_TERMINAL:
        return session->events.trial ? ask_for_terminal(session) : 0;
    case STAGE_COMMAND:
        return libssh2_channel_exec(session->channel,
                                    session->events.trial ? STREAM_TRIAL_COMMAND : STREAM_COMMAND);
    default:
        return 0;
    }
}

static bool host_key_is_right(const struct ssh_session *session)
{
    size_t length = 0;
    const char *bytes = libssh2_session_hostkey(session->wire.session, &length, NULL);
    if (!bytes)
        return false;
    struct buf key = {0};
    buf_add(&key, bytes, length);
    bool right = route_accepts_key(session->route, &key);
    buf_free(&key);
    return right;
}

static void forget_route(struct ssh_session *session)
{
    if (session->route)
        route_free(session->route);
    session->route = NULL;
}

static void fail_stage(struct ssh_session *session)
{
    if (session->stage == STAGE_HANDSHAKE && session->wire.broken && !session->wire.heard)
        session->events.on_end(session->events.context,
                               &(struct stream_end){.reach = REACH_REFUSED,
                                                    .detail = "it hangs up before the login",
                                                    .transient = true});
    else if (session->stage == STAGE_HANDSHAKE)
        end(session, REACH_REFUSED, "libssh2's key exchange failed", true);
    else if (session->stage == STAGE_LOGIN)
        end(session, REACH_AUTH, DIRECT_KEYS_REFUSED, true);
    else
        end(session, REACH_AGENT_FAILED, "libssh2 could not start a command", true);
}

static void set_up(struct ssh_session *session)
{
    while (session->stage < STAGE_RUNNING) {
        int result = step(session);
        if (result == LIBSSH2_ERROR_EAGAIN && !session->wire.broken)
            return;
        if (result != 0) {
            fail_stage(session);
            return;
        }
        if (session->stage++ == STAGE_HANDSHAKE && !host_key_is_right(session)) {
            end(session, REACH_HOST_KEY, "the host key is not the one in known_hosts", true);
            return;
        }
    }
    forget_route(session);
    stay_eager(session, ANSWER_WAIT_MS);
    batch_join(session->batch, &session->member, session->wire.fd);
}

static void write_channel(struct ssh_session *session)
{
    struct buf *unwritten = &session->unwritten;
    size_t done = 0;
    while (done < unwritten->length) {
        size_t left = unwritten->length - done;
        ssize_t written = libssh2_channel_write(session->channel, unwritten->data + done,
                                                left < WRITE_BYTES ? left : WRITE_BYTES);
        if (written <= 0)
            break;
        done += (size_t)written;
    }
    if (done == unwritten->length)
        buf_free(unwritten);
    else
        buf_consume(unwritten, done);
}

static bool has_queued_bytes(const struct ssh_session *session)
{
    unsigned long queued = 0;
    libssh2_channel_window_read_ex(session->channel, &queued, NULL);
    return queued > 0;
}

static void keep_errors(struct ssh_session *session, const char *bytes, size_t length)
{
    session->error_bytes += length;
    buf_add(&session->errors, bytes, length);
    if (session->errors.length > ERRORS_KEPT_BYTES)
        buf_consume(&session->errors, session->errors.length - ERRORS_KEPT_BYTES);
}

/* Returns libssh2's last result. Unread stderr would use up the window, so it is drained too. */
static ssize_t read_channel(struct ssh_session *session)
{
    char bytes[PACKET_BYTES];
    ssize_t got;
    do {
        got = libssh2_channel_read(session->channel, bytes, sizeof(bytes));
        if (got > 0)
            session->events.on_data(session->events.context, bytes, (size_t)got);
        else if (has_queued_bytes(session) &&
                 (got = libssh2_channel_read_stderr(session->channel, bytes, sizeof(bytes))) > 0)
            keep_errors(session, bytes, (size_t)got);
    } while (got > 0 && session->stage == STAGE_RUNNING && has_queued_bytes(session));
    return got;
}

/* The status follows the end of the output, so it is waited for. */
static void check_exit(struct ssh_session *session)
{
    if (libssh2_channel_wait_closed(session->channel) == LIBSSH2_ERROR_EAGAIN)
        return;
    size_t signal_length = 0;
    char *signal = NULL;
    libssh2_channel_get_exit_signal(session->channel, &signal, &signal_length, NULL, NULL, NULL, NULL);
    struct buf detail = {0};
    refusal_from_exit(&detail, signal ? -1 : libssh2_channel_get_exit_status(session->channel),
                      buf_text(&session->errors));
    if (signal)
        libssh2_free(session->wire.session, signal);
    end(session, REACH_AGENT_FAILED, buf_text(&detail), false);
    buf_free(&detail);
}

/* Each libssh2 call may take in packets meant for the other, so the writing comes between two readings. */
static void carry(struct ssh_session *session)
{
    ssize_t result = read_channel(session);
    if (session->stage == STAGE_RUNNING && session->unwritten.length > 0) {
        write_channel(session);
        if (has_queued_bytes(session))
            result = read_channel(session);
    }
    if (session->stage != STAGE_RUNNING)
        return;
    if (session->wire.flooded || session->error_bytes > STREAM_ERRORS_LIMIT_BYTES ||
        session->unwritten.length > UNWRITTEN_LIMIT_BYTES)
        end(session, REACH_AGENT_FAILED, STREAM_FLOODED, false);
    else if (libssh2_channel_eof(session->channel) == 1)
        check_exit(session);
    else if (session->wire.broken || (result < 0 && result != LIBSSH2_ERROR_EAGAIN))
        end(session, REACH_SILENT, "the connection was lost", false);
}

static void on_poll(uv_poll_t *poll, int status, int events);

static void watch(struct ssh_session *session, bool writable)
{
    bool eager = !session->member.batch || uv_now(session->poll.loop) < session->eager_until_ms;
    /* While the agent signs, nothing reads the socket, and a hang-up would wake the loop without end. */
    int wanted = (eager && !session->auth.signing ? UV_READABLE : 0) | (writable ? UV_WRITABLE : 0);
    if (wanted != session->polled)
        uv_poll_start(&session->poll, wanted, on_poll);
    session->polled = wanted;
}

static void advance(void *context)
{
    struct ssh_session *session = context;
    if (session->stage < STAGE_RUNNING)
        set_up(session);
    if (session->stage == STAGE_RUNNING)
        carry(session);
    if (session->stage == STAGE_CLOSED)
        return;
    if (session->wire.unsent.length > 0 || session->wire.turn_bytes > REPORT_BYTES)
        stay_eager(session, FOLLOW_UP_MS);
    wire_flush(&session->wire);
    watch(session, session->wire.unsent.length > 0);
}

static void on_readable(void *context)
{
    struct ssh_session *session = context;
    wire_allow_reading(&session->wire);
    advance(session);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct ssh_session *session = poll->data;
    /* libuv stops the handle on an error. Reading then shows what the error was. */
    if (status < 0)
        session->polled = -1;
    if (status < 0 || (events & UV_READABLE))
        wire_allow_reading(&session->wire);
    advance(session);
}

static bool choose_algorithms(struct wire *wire, const struct settings *settings, const struct route *route)
{
    /* Newer releases list two extensions among the key exchanges, and drop them unless they are named. */
    char *kex = mem_printf("%s,ext-info-c,kex-strict-c-v00@openssh.com", settings->kex_algorithms);
    bool chosen = wire_prefer(wire, LIBSSH2_METHOD_HOSTKEY, buf_text(&route->offer)) &&
                  wire_prefer(wire, LIBSSH2_METHOD_KEX, kex) &&
                  wire_prefer(wire, LIBSSH2_METHOD_CRYPT_CS, settings->ciphers) &&
                  wire_prefer(wire, LIBSSH2_METHOD_CRYPT_SC, settings->ciphers) &&
                  wire_prefer(wire, LIBSSH2_METHOD_MAC_CS, settings->macs) &&
                  wire_prefer(wire, LIBSSH2_METHOD_MAC_SC, settings->macs);
    free(kex);
    return chosen;
}

struct ssh_session *session_open(uv_loop_t *loop, struct batch *batch, int fd,
                                 const struct settings *settings, struct route *route,
                                 const struct stream_events *events)
{
    struct ssh_session *session = mem_new(1, sizeof(*session));
    session->events = *events;
    session->route = route;
    session->batch = batch;
    session->member = (struct batch_member){.on_readable = on_readable, .context = session};
    session->auth = (struct auth){.loop = loop,
                                  .wire = &session->wire,
                                  .route = route,
                                  .user = settings->user,
                                  .on_signed = advance,
                                  .context = session};
    if (!wire_open(&session->wire, fd) || !choose_algorithms(&session->wire, settings, route) ||
        uv_poll_init(loop, &session->poll, fd) != 0) {
        wire_close(&session->wire);
        route_free(route);
        free(session);
        return NULL;
    }
    session->poll.data = session;
    watch(session, true);
    return session;
}

void session_write(struct ssh_session *session, const void *bytes, size_t length)
{
    buf_add(&session->unwritten, bytes, length);
    stay_eager(session, ANSWER_WAIT_MS);
    if (session->stage == STAGE_RUNNING)
        watch(session, true);
}

bool session_heard(const struct ssh_session *session)
{
    return session->wire.heard;
}

bool session_admitted(const struct ssh_session *session)
{
    return session->stage > STAGE_LOGIN;
}

static void on_closed(uv_handle_t *poll)
{
    free(poll->data);
}

void session_close(struct ssh_session *session)
{
    uv_close((uv_handle_t *)&session->poll, on_closed);
    batch_leave(&session->member);
    if (session->stage > STAGE_HANDSHAKE && !session->wire.broken) {
        libssh2_session_disconnect(session->wire.session, "fabtop has finished");
        wire_flush(&session->wire);
    }
    /* libssh2 frees what a stage holds only when that stage fails. */
    wire_break(&session->wire);
    auth_abort(&session->auth);
    step(session);
    wire_close(&session->wire);
    forget_route(session);
    buf_free(&session->unwritten);
    buf_free(&session->errors);
    session->stage = STAGE_CLOSED;
}
