/* fabtop-agent: reports on this node in the protocol of protocol.h, until its input ends. */
#include "base/file.h"
#include "base/text.h"
#include "programs/agent/collect/run.h"
#include "programs/agent/collect/worker.h"
#include "programs/agent/requests/workers.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    /* Any lower, and a fully loaded node would delay the heartbeat. */
    NICENESS = 10,
    /* The descriptor that a pushed agent was run from is among these. */
    INHERITED_FD_LIMIT = 16,
};

struct agent {
    struct collector *collector;
    struct workers workers;
    struct buf pending, lines;
    double sample_at;
    /* A moment that samples keep in step with; 0 until the console names one. */
    double beat_at;
    bool said_settled;
};

static bool obey(void *context, char *line)
{
    struct agent *agent = context;
    struct message message;
    if (!message_parse(line, &message))
        return false;
    if (text_equal(message.type, "resend")) {
        agent->sample_at = 0;
        agent->said_settled = false;
    }
    if (text_equal(message.type, "beat"))
        agent->beat_at = monotonic_seconds() + (double)message_int(&message, "in_ms", 0) / 1000;
    if (collector_obey(agent->collector, &message) || !collector_context(agent->collector))
        return true;
    if (text_equal(message.type, "request"))
        workers_start_request(&agent->workers, &message);
    else if (text_equal(message.type, "cancel"))
        workers_cancel(&agent->workers, message_int(&message, "id", -1));
    return true;
}

/* The first beat that is at least a quarter of a step away. */
static double next_beat(double beat_at, double step, double now)
{
    double earliest = now + step / 4;
    double near = beat_at + step * (double)(long long)((earliest - beat_at) / step);
    return near < earliest ? near + step : near;
}

static void sample(struct agent *agent, struct collect_context *context, double now)
{
    collector_sample(agent->collector);
    buf_printf(&context->out, "sample time=%lld\n", (long long)time(NULL));
    double step = context->settings.delay_seconds;
    if (!collector_settled(agent->collector) && step > COLLECTOR_SETTLE_SECONDS)
        agent->sample_at = context->now + COLLECTOR_SETTLE_SECONDS;
    else if (agent->beat_at != 0)
        agent->sample_at = next_beat(agent->beat_at, step, now);
    else
        agent->sample_at = (now - agent->sample_at < step / 2 ? agent->sample_at : now) + step;
}

/* False if the console has gone. */
static bool speak(struct agent *agent, struct collect_context *context)
{
    double now = monotonic_seconds();
    if (now >= agent->sample_at)
        sample(agent, context, now);
    if (!agent->said_settled && collector_settled(agent->collector) &&
        collector_heard_all(agent->collector)) {
        buf_puts(&context->out, "settled\n");
        agent->said_settled = true;
    }
    /* The empty line ends whatever else has printed to this login. */
    buf_truncate(&agent->lines, 0);
    if (context->out.length)
        buf_printf(&agent->lines, "\n%s", context->out.data);
    bool sent = file_write_all(STDOUT_FILENO, agent->lines.data, agent->lines.length);
    buf_truncate(&context->out, 0);
    return sent;
}

static bool listen_for_orders(struct agent *agent, bool started)
{
    struct pollfd entries[1 + PROTOCOL_REQUEST_LIMIT + COLLECTOR_POLL_LIMIT];
    struct pollfd *requests = entries + 1, *collecting = requests + agent->workers.count;
    double wake_at = agent->sample_at;
    entries[0] = (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
    workers_prepare_poll(&agent->workers, requests);
    size_t count = started ? collector_prepare_poll(agent->collector, collecting, &wake_at) : 0;
    poll(entries, (size_t)(collecting - entries) + count, started ? milliseconds_until(wake_at) : -1);
    workers_relay(&agent->workers, requests);
    if (started)
        collector_attend(agent->collector, collecting, count);
    worker_reap();
    if (!entries[0].revents)
        return true;
    char bytes[4096];
    ssize_t got = read(STDIN_FILENO, bytes, sizeof(bytes));
    return got > 0 && message_feed(&agent->pending, bytes, (size_t)got, obey, agent) == FEED_OK;
}

static bool turn(struct agent *agent)
{
    struct collect_context *context = collector_context(agent->collector);
    return (!context || speak(agent, context)) && listen_for_orders(agent, context != NULL);
}

int main(int count, UNUSED char **arguments)
{
    if (count > 1 || isatty(STDIN_FILENO)) {
        fputs("fabtop-agent takes no arguments: fabtop starts it, and talks to it on stdin and stdout.\n",
              stderr);
        return 2;
    }
    prctl(PR_SET_NAME, WORKER_IDLE_NAME);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    if (getpriority(PRIO_PROCESS, 0) < NICENESS)
        setpriority(PRIO_PROCESS, 0, NICENESS);
    for (int fd = STDERR_FILENO + 1; fd < INHERITED_FD_LIMIT; fd++)
        close(fd);

    struct agent agent = {.collector = collector_new()};
    agent.workers.collector = agent.collector;
    while (turn(&agent))
        continue;
    workers_stop(&agent.workers);
    collector_free(agent.collector);
    buf_free(&agent.pending);
    buf_free(&agent.lines);
    return 0;
}
