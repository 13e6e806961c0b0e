#include "programs/agent/requests/workers.h"

#include "base/file.h"
#include "base/text.h"
#include "programs/agent/collect/run.h"
#include "programs/agent/collect/worker.h"
#include "programs/agent/requests/probe.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const double PROGRESS_BYTES_PER_SECOND = 500e3;

static const struct request_handler {
    const char *name;
    bool (*run)(struct request *request, struct error *error);
    /* An action, which a sysroot rules out. */
    bool changes_node;
} HANDLERS[] = {
    {"end-login", end_login, true},        {"set-governor", set_governor, true},
    {"probe-jitter", probe_jitter, false}, {"probe-perftest", probe_perftest, false},
    {"probe-files", probe_files, false},
};

static struct buf *output(const struct workers *workers)
{
    return &collector_context(workers->collector)->out;
}

static void add_done(struct buf *out, int64_t id, bool ok, const char *text)
{
    buf_printf(out, "done id=%lld ok=%d", (long long)id, ok);
    message_add(out, "text", text);
    buf_puts(out, "\n");
}

void request_progress(struct request *request, const char *const *pairs)
{
    static double paid_until;
    struct buf line = {0};
    buf_printf(&line, "progress id=%lld", (long long)request->id);
    message_add_pairs(&line, pairs);
    buf_puts(&line, "\n");
    file_write_all(request->reply_fd, line.data, line.length);
    double now = monotonic_seconds();
    paid_until = (paid_until > now ? paid_until : now) + (double)line.length / PROGRESS_BYTES_PER_SECOND;
    if (paid_until - now > 0.1)
        poll(NULL, 0, (int)((paid_until - now) * 1000));
    buf_free(&line);
}

static _Noreturn void kill_own_group(UNUSED int signal_number)
{
    kill(0, SIGKILL);
    _exit(1);
}

/* As fork. In the worker, *reply_fd is where its lines go. */
static pid_t fork_worker(struct workers *workers, int64_t id, int *reply_fd)
{
    errno = EBUSY;
    pid_t pid = workers->count == PROTOCOL_REQUEST_LIMIT ? -1 : worker_fork(-1, reply_fd);
    if (pid == 0)
        signal(SIGTERM, kill_own_group);
    else if (pid > 0)
        workers->list[workers->count++] = (struct worker){.id = id, .pid = pid, .fd = *reply_fd};
    return pid;
}

static const struct request_handler *find_handler(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(HANDLERS); i++)
        if (text_equal(HANDLERS[i].name, name))
            return &HANDLERS[i];
    return NULL;
}

static _Noreturn void serve(const struct request_handler *handler, struct request *request)
{
    struct error error = {""};
    struct buf reply = {0};
    bool ok = handler->run(request, &error);
    add_done(&reply, request->id, ok, ok ? buf_text(&request->result) : error.text);
    file_write_all(request->reply_fd, reply.data, reply.length);
    kill_own_group(0);
}

void workers_start_request(struct workers *workers, const struct message *message)
{
    struct collect_context *context = collector_context(workers->collector);
    const struct request_handler *handler = find_handler(message_get(message, "name"));
    struct request request = {
        .arguments = message, .sudo = context->settings.sudo, .id = message_int(message, "id", 0)};
    const char *refusal = NULL;
    if (!handler || request.id <= 0)
        refusal = "this agent does not know the request";
    else if (context->settings.read_only)
        refusal = "fabtop is read-only";
    else if (handler->changes_node && context->sysroot)
        refusal = "the agent reads a sysroot, and takes no actions";
    pid_t pid = refusal ? -1 : fork_worker(workers, request.id, &request.reply_fd);
    if (pid == 0)
        serve(handler, &request);
    if (pid > 0)
        workers->list[workers->count - 1].changes_node = handler->changes_node;
    else
        add_done(&context->out, request.id, false, refusal ? refusal : strerror(errno));
}

static void end_worker(struct workers *workers, struct worker *worker, const char *unanswered)
{
    kill(-worker->pid, SIGKILL);
    close(worker->fd);
    buf_free(&worker->pending);
    if (!worker->answered)
        add_done(output(workers), worker->id, false, unanswered);
    if (worker->changes_node)
        collector_refresh(workers->collector);
    *worker = workers->list[--workers->count];
}

void workers_cancel(struct workers *workers, int64_t id)
{
    for (size_t i = workers->count; i-- > 0;)
        if (workers->list[i].id == id)
            end_worker(workers, &workers->list[i], "cancelled");
}

void workers_prepare_poll(const struct workers *workers, struct pollfd *entries)
{
    for (size_t i = 0; i < workers->count; i++)
        entries[i] = (struct pollfd){.fd = workers->list[i].fd, .events = POLLIN};
}

struct relay {
    struct worker *worker;
    struct buf *out;
};

static bool relay_line(void *context, char *line)
{
    struct relay *relay = context;
    relay->worker->answered = text_starts_with(line, "done ");
    buf_puts(relay->out, line);
    buf_puts(relay->out, "\n");
    return !relay->worker->answered;
}

void workers_relay(struct workers *workers, const struct pollfd *entries)
{
    for (size_t i = workers->count; i-- > 0;) {
        if (!entries[i].revents)
            continue;
        struct relay relay = {&workers->list[i], output(workers)};
        char bytes[16384];
        ssize_t got = read(relay.worker->fd, bytes, sizeof(bytes));
        if (got <= 0 ||
            message_feed(&relay.worker->pending, bytes, (size_t)got, relay_line, &relay) != FEED_OK)
            end_worker(workers, relay.worker, "it ended with no answer");
    }
}

void workers_stop(struct workers *workers)
{
    while (workers->count)
        end_worker(workers, &workers->list[0], "the agent is ending");
}
