#include "programs/agent/collect/supervisor.h"

#include "base/file.h"
#include "base/text.h"
#include "programs/agent/collect/run.h"
#include "programs/agent/collect/worker.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum {
    /* So many run at once, not counting those that have taken longer than a moment. */
    MOST_STARTING = 4,
    LAST_WAIT_MS = 200,
};

static const double MOMENT_SECONDS = 0.1;

/* What a resident worker needs to know of the agent's present. */
struct work_order {
    struct collect_settings settings;
    struct node_facts facts;
    unsigned tasks;
    bool resend;
    size_t swept_length;
};

struct worker_name {
    char text[16];
};

static struct worker_name name_of(const struct work *work, const struct collect_context *context)
{
    struct worker_name name;
    uint64_t hash = map_hash_text(map_hash_text(0, context->sysroot ? context->sysroot : ""), work->key);
    snprintf(name.text, sizeof(name.text), WORKER_NAME_PREFIX "%08x", (unsigned)(hash >> 32));
    return name;
}

void supervisor_flush(const struct work *work, struct collect_context *context)
{
    if (work->pid != getpid())
        return;
    file_write_all(work->fd, context->out.data, context->out.length);
    buf_truncate(&context->out, 0);
}

static bool take_order(struct work *work, struct collect_context *context)
{
    struct work_order order;
    char swept[PROTOCOL_LINE_LIMIT + 1];
    if (recv(work->fd, &order, sizeof(order), MSG_WAITALL) != sizeof(order) ||
        (order.swept_length && recv(work->fd, swept, order.swept_length, MSG_WAITALL) <= 0))
        return false;
    swept[order.swept_length] = '\0';
    mem_replace(&context->swept, swept);
    context->settings = order.settings;
    context->facts = order.facts;
    work->tasks = order.tasks;
    work->resend = order.resend;
    return true;
}

static _Noreturn void serve(struct work *work, struct collect_context *context)
{
    double reported_seconds = 0;
    work->pid = getpid();
    context->tree.peeker = (struct peeker){0};
    buf_truncate(&context->out, 0);
    run_outlive_commands();
    do {
        prctl(PR_SET_NAME, name_of(work, context).text);
        context->now = monotonic_seconds();
        work->ops->run(work, context);
        prctl(PR_SET_NAME, WORKER_IDLE_NAME);
        double used = worker_cpu_seconds();
        buf_printf(&context->out, "finished cpu_us=%lld\n", (long long)((used - reported_seconds) * 1e6));
        reported_seconds = used;
        supervisor_flush(work, context);
    } while (work->ops->resident && take_order(work, context));
    _exit(0);
}

static void set_lateness(struct supervisor *supervisor, struct work *work, enum lateness lateness,
                         pid_t stuck)
{
    if (lateness == work->lateness)
        return;
    struct tree running;
    tree_open(&running, NULL);
    const char *place = stuck > 0 ? process_wait_place(&running, stuck) : NULL;
    /* One that waits for its command says nothing of where that waits. */
    snprintf(work->waits_in, sizeof(work->waits_in), "%s",
             place && !strstr(place, "poll") && !text_equal(place, "do_wait") ? place : "");
    tree_close(&running);
    if (work->lateness == ON_TIME)
        work->late_since = time(NULL) - (int64_t)(monotonic_seconds() - work->began_at);
    work->lateness = lateness;
    work->ops->late(work, supervisor->context);
}

struct work_reading {
    struct supervisor *supervisor;
    struct work *work;
};

static void finish(struct supervisor *supervisor, struct work *work)
{
    work->busy = work->ordered = false;
    work->heard = true;
    set_lateness(supervisor, work, ON_TIME, 0);
}

static bool take_line(void *context, char *line)
{
    struct work_reading *reading = context;
    struct collect_context *collect = reading->supervisor->context;
    struct message message;
    bool finished = text_starts_with(line, "finished ");
    if (!finished && !text_starts_with(line, "result ")) {
        buf_printf(&collect->out, "%s\n", line);
    } else if (message_parse(line, &message) && finished) {
        reading->supervisor->cpu_seconds += (double)message_int(&message, "cpu_us", 0) / 1e6;
        finish(reading->supervisor, reading->work);
    } else if (!finished && reading->work->ops->take) {
        reading->work->ops->take(reading->work, &message, collect);
    }
    return true;
}

static void run_in_place(struct supervisor *supervisor, struct work *work)
{
    struct collect_context *context = supervisor->context;
    struct buf earlier = context->out;
    context->out = (struct buf){0};
    work->ops->run(work, context);
    struct buf lines = context->out;
    context->out = earlier;
    message_feed(&work->pending, lines.data, lines.length, take_line,
                 &(struct work_reading){supervisor, work});
    buf_free(&lines);
    finish(supervisor, work);
}

static void look_for_others(struct supervisor *supervisor)
{
    struct collect_context running = {0};
    struct processes *others = &supervisor->others;
    size_t kept = 0;
    tree_open(&running.tree, NULL);
    processes_discover(others, &running);
    for (size_t i = 0; i < others->count; i++)
        if (!text_equal(others->list[i].name, WORKER_IDLE_NAME) &&
            process_is_worker(&running.tree, &others->list[i]))
            others->list[kept++] = others->list[i];
    others->count = kept;
    others->list = mem_resize(others->list, kept + 1, sizeof(*others->list));
    tree_close(&running.tree);
    supervisor->looked = true;
}

/* The pid of another agent's worker that is at the same work, or 0. */
static pid_t find_rival(struct supervisor *supervisor, const struct work *work)
{
    struct worker_name name = name_of(work, supervisor->context);
    for (size_t i = 0; i < supervisor->others.count; i++) {
        struct process *other = &supervisor->others.list[i];
        if (!text_equal(other->name, name.text))
            continue;
        struct tree running;
        tree_open(&running, NULL);
        bool lives = process_is_worker(&running, other) && text_equal(other->name, name.text);
        tree_close(&running);
        if (lives)
            return other->pid;
        *other->name = '\0';
    }
    return 0;
}

static bool has_room(const struct supervisor *supervisor, double now)
{
    size_t living = 0, starting = 0;
    vec_each (const struct work *, work, &supervisor->list) {
        living += work->pid > 0;
        starting += work->ordered && now - work->began_at < MOMENT_SECONDS;
    }
    return living < SUPERVISOR_WORKER_LIMIT && starting < MOST_STARTING;
}

static void send_order(struct work *work, const struct collect_context *context)
{
    struct work_order order = {context->settings, context->facts, work->tasks, work->resend,
                               context->swept ? strlen(context->swept) : 0};
    struct iovec parts[] = {{&order, sizeof(order)}, {context->swept, order.swept_length}};
    sendmsg(work->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void order(struct supervisor *supervisor, struct work *work, double now)
{
    struct collect_context *context = supervisor->context;
    if (work->pid > 0) {
        if (work->killed || !work->ops->resident)
            return;
        send_order(work, context);
    } else if (find_rival(supervisor, work)) {
        return;
    } else if (!has_room(supervisor, now)) {
        work->began_at = now;
        return;
    } else if ((work->pid = worker_fork(context->tree.root_fd, &work->fd)) == 0) {
        serve(work, context);
    }
    work->ordered = work->pid > 0;
    work->resend &= !work->ordered;
    work->began_at = now;
}

void supervisor_start(struct supervisor *supervisor, struct work *work)
{
    if (work->busy)
        return;
    if (!supervisor->looked && !supervisor->in_place)
        look_for_others(supervisor);
    if (work->began_at == 0)
        vec_push(&supervisor->list, work);
    work->busy = true;
    work->began_at = monotonic_seconds();
    if (supervisor->in_place)
        run_in_place(supervisor, work);
    else
        order(supervisor, work, work->began_at);
}

static void forget_worker(struct work *work)
{
    if (work->pid > 0)
        close(work->fd);
    buf_free(&work->pending);
    work->pid = 0;
    work->killed = work->ordered = false;
}

void supervisor_drop(struct supervisor *supervisor, struct work *work)
{
    if (work->pid > 0)
        kill(work->pid, SIGTERM);
    forget_worker(work);
    vec_remove(&supervisor->list, work);
    work->busy = false;
    work->began_at = 0;
}

void supervisor_free(struct supervisor *supervisor)
{
    vec_each (const struct work *, work, &supervisor->list)
        if (work->pid > 0)
            kill(work->pid, SIGTERM);
    double until = monotonic_seconds() + LAST_WAIT_MS / 1000.0;
    vec_each (struct work *, work, &supervisor->list) {
        int left_ms = (int)((until - monotonic_seconds()) * 1000);
        if (work->pid > 0 && left_ms > 0)
            poll(&(struct pollfd){.fd = work->fd}, 1, left_ms);
        forget_worker(work);
    }
    if (supervisor->looked)
        worker_reap();
    vec_free(&supervisor->list);
    processes_free(&supervisor->others);
}

/* A caller with a time of its own is told before that is up. */
static double hung_after(const struct supervisor *supervisor, const struct work *work)
{
    const struct collect_context *context = supervisor->context;
    double left = context->started_at + context->settings.patience_seconds - work->began_at;
    bool bounded = context->settings.patience_seconds > 0 && !work->keeps_deadline && !work->heard;
    return bounded && left < work->hung_seconds && left > 0 ? left : work->hung_seconds;
}

void supervisor_resend(struct supervisor *supervisor)
{
    vec_each (struct work *, work, &supervisor->list) {
        work->resend = true;
        work->heard = work->lateness == HUNG;
        if (work->lateness)
            work->ops->late(work, supervisor->context);
    }
}

bool supervisor_settled(const struct supervisor *supervisor)
{
    bool patient = supervisor->context->settings.patience_seconds > 0;
    vec_each (const struct work *, work, &supervisor->list)
        if (work->busy && !work->heard && (patient || work->lateness == ON_TIME))
            return false;
    return true;
}

size_t supervisor_prepare_poll(const struct supervisor *supervisor, struct pollfd *entries, double *wake_at)
{
    size_t count = 0;
    vec_each (const struct work *, work, &supervisor->list) {
        if (work->pid > 0)
            entries[count++] = (struct pollfd){.fd = work->fd, .events = POLLIN};
        if (!work->busy || work->killed)
            continue;
        double wait = hung_after(supervisor, work);
        if (work->lateness == ON_TIME && work->slow_seconds < wait)
            wait = work->slow_seconds;
        double due_at = work->ordered ? work->began_at + wait
                                      : monotonic_seconds() + (work->lateness ? 1 : MOMENT_SECONDS);
        *wake_at = due_at < *wake_at ? due_at : *wake_at;
    }
    return count;
}

static void read_worker(struct supervisor *supervisor, struct work *work)
{
    char bytes[8192];
    ssize_t got = read(work->fd, bytes, sizeof(bytes));
    if (got > 0) {
        message_feed(&work->pending, bytes, (size_t)got, take_line, &(struct work_reading){supervisor, work});
        return;
    }
    /* One that dies at its work has not done it, which is no better than a hang. */
    if (work->ordered) {
        work->busy = false;
        work->heard = true;
        set_lateness(supervisor, work, HUNG, 0);
    }
    forget_worker(work);
}

static void keep_time(struct supervisor *supervisor, struct work *work, double now)
{
    double taken = now - work->began_at;
    bool hung = taken >= hung_after(supervisor, work);
    if (work->killed || (!hung && (taken < work->slow_seconds || work->lateness)))
        return;
    set_lateness(supervisor, work, hung ? HUNG : SLOW,
                 work->pid > 0 ? work->pid : find_rival(supervisor, work));
    work->heard |= hung;
    work->killed = hung && work->pid > 0 && kill(work->pid, SIGTERM) == 0;
}

void supervisor_attend(struct supervisor *supervisor, const struct pollfd *entries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (entries[i].revents)
            vec_each (struct work *, work, &supervisor->list)
                if (work->pid > 0 && work->fd == entries[i].fd)
                    read_worker(supervisor, work);
    double now = monotonic_seconds();
    vec_each (struct work *, work, &supervisor->list) {
        if (work->busy && !work->ordered)
            order(supervisor, work, now);
        if (work->busy)
            keep_time(supervisor, work, now);
    }
}

void supervisor_await(struct supervisor *supervisor, const struct work *work, double seconds)
{
    double until = monotonic_seconds() + seconds;
    double left;
    while (work->ordered && (left = until - monotonic_seconds()) > 0) {
        struct pollfd entry = {.fd = work->fd, .events = POLLIN};
        poll(&entry, 1, (int)(left * 1000) + 1);
        supervisor_attend(supervisor, &entry, 1);
    }
}

int64_t supervisor_memory_bytes(const struct supervisor *supervisor)
{
    struct tree running;
    int64_t bytes = 0;
    tree_open(&running, NULL);
    vec_each (const struct work *, work, &supervisor->list) {
        int64_t kilobytes = work->pid > 0 && work->ops->resident
                                ? label_number(tree_value(&running, "proc/%d/status", work->pid), "RssAnon")
                                : 0;
        bytes += kilobytes > 0 ? kilobytes * 1024 : 0;
    }
    tree_close(&running);
    return bytes;
}
