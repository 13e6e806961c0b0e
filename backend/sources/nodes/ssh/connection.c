#include "sources/nodes/ssh/connection.h"

#include "sources/nodes/ssh/direct.h"
#include "sources/nodes/ssh/process.h"
#include "sources/nodes/ssh/refusal.h"

static void open_stream(struct connection *connection, const char *script_reason);

static void report_end(struct connection *connection, const struct stream_end *end)
{
    connection->events.stream.on_end(connection->events.stream.context, end);
}

static bool feed_launch(struct connection *connection, struct cursor *input)
{
    struct buf reply = {0};
    struct error error;
    bool fed = launch_feed(&connection->launch, input, &reply, &error);
    if (reply.length > 0)
        connection_write(connection, reply.data, reply.length);
    buf_free(&reply);
    if (!fed) {
        connection->stream->close(connection->stream);
        connection->stream = NULL;
        report_end(connection, &(struct stream_end){.reach = REACH_AGENT_FAILED, .detail = error.text});
    } else if (connection->launch.started) {
        connection->events.on_start(connection->events.stream.context);
    }
    return fed;
}

static void on_data(void *context, const char *bytes, size_t length)
{
    struct connection *connection = context;
    struct cursor input = cursor_over(bytes, length);
    if (connection->trial)
        return;
    if ((!connection->launch.started && !feed_launch(connection, &input)) || input.left == 0)
        return;
    connection->agent_heard = true;
    connection->events.stream.on_data(connection->events.stream.context, (const char *)input.at, input.left);
}

static bool should_hand_over(const struct connection *connection, const struct stream_end *end)
{
    if (connection->transport != TRANSPORT_LIBSSH2 || connection->launch.noise_bytes > 0)
        return false;
    return end->hand_over || connection->target->settings->multiplexed;
}

/* nologin, and many a login script, give their reason on stdout. */
static void report_last_words(struct connection *connection, struct stream_end end)
{
    struct launch *launch = &connection->launch;
    struct buf detail = {0};

    launch->line[launch->line_length] = '\0';
    buf_puts(&detail, end.detail);
    if (*launch->line || *launch->last_words)
        refusal_describe(&detail, "; its login printed", *launch->line ? launch->line : launch->last_words);
    end.detail = buf_text(&detail);
    report_end(connection, &end);
    buf_free(&detail);
}

static void on_end(void *context, const struct stream_end *end)
{
    struct connection *connection = context;
    const struct launch *launch = &connection->launch;
    connection->stream = NULL;
    if (should_hand_over(connection, end)) {
        connection->keys_refused = end->reach == REACH_AUTH;
        connection->transport = TRANSPORT_OPENSSH;
        mem_replace(&connection->openssh_reason, end->detail);
        open_stream(connection, NULL);
    } else if (end->reach == REACH_AGENT_FAILED && connection->trial) {
        connection->trial = false;
        open_stream(connection, NULL);
    } else if (end->reach == REACH_AGENT_FAILED && launch->program_sent && !connection->agent_heard) {
        open_stream(connection, "the node would not run the pushed program");
    } else if (end->hung_up && connection->keys_refused && !end->account_denied) {
        /* This is how sshd turns down an account that PAM refuses, as pam_slurm_adopt does. */
        static const char detail[] = "it hangs up during the login, as when PAM denies the account";
        report_end(connection,
                   &(struct stream_end){.reach = REACH_AUTH, .detail = detail, .account_denied = true});
    } else if (end->reach == REACH_AGENT_FAILED && !launch->started) {
        report_last_words(connection, *end);
    } else {
        report_end(connection, end);
    }
}

static void on_unanswered(void *context)
{
    struct connection *connection = context;
    connection->events.stream.on_unanswered(connection->events.stream.context);
}

static void open_stream(struct connection *connection, const char *script_reason)
{
    struct stream_events events = {on_data, on_end, on_unanswered, connection, connection->trial};
    const struct target *target = connection->target;
    double seconds = connection_timeout_seconds(connection);
    if (!target)
        connection->stream = process_open_local(connection->loop, &events);
    else if (connection->transport == TRANSPORT_LIBSSH2)
        connection->stream = direct_open(connection->loop, connection->batch, target, seconds, &events);
    else
        connection->stream =
            process_open_openssh(connection->loop, connection->config, target, seconds, &events);

    struct buf greeting = {0};
    if (script_reason)
        launch_begin_script(&connection->launch, script_reason, &greeting);
    else
        launch_begin(&connection->launch, target ? connection->config->agent_path : NULL, &greeting);
    connection->agent_heard = false;
    if (!connection->trial)
        connection_write(connection, greeting.data, greeting.length);
    buf_free(&greeting);
}

void connection_open(struct connection *connection)
{
    const struct target *target = connection->target;
    connection_close(connection);
    if (target && target->settings->needs_openssh)
        connection->openssh_reason = mem_printf("ssh_config has %s", target->settings->needs_openssh);
    else if (target && connection->keys_refused)
        connection->openssh_reason = mem_strdup(DIRECT_KEYS_REFUSED);
    connection->transport = !target                      ? TRANSPORT_LOCAL
                            : connection->openssh_reason ? TRANSPORT_OPENSSH
                                                         : TRANSPORT_LIBSSH2;
    open_stream(connection, NULL);
}

void connection_write(struct connection *connection, const void *bytes, size_t length)
{
    if (connection->stream)
        connection->stream->write(connection->stream, bytes, length);
}

void connection_close(struct connection *connection)
{
    if (connection->stream)
        connection->stream->close(connection->stream);
    connection->stream = NULL;
    mem_replace(&connection->openssh_reason, NULL);
}

bool connection_is_logging_in(const struct connection *connection)
{
    return connection->stream && connection->stream->admitted(connection->stream) &&
           !connection->launch.started && !connection->launch.program_sent;
}

double connection_timeout_seconds(const struct connection *connection)
{
    int from_ssh_config = connection->target ? connection->target->settings->connect_seconds : 0;
    return from_ssh_config > 0 ? from_ssh_config : connection->config->ssh_timeout;
}
