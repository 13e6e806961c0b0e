/* Polls the batch system, each subject on its own timer, and says how that is going. */
#include "sources/scheduler/scheduler.h"

#include "base/text.h"
#include "model/phrase.h"
#include "sources/scheduler/ingest.h"
#include "sources/scheduler/query.h"

#include <math.h>
#include <stdlib.h>

#define SOURCE_ID "scheduler"

enum {
    /* A slow controller is left alone for this many times as long as it took to answer. */
    REST_FACTOR = 3,
    LEAST_PATIENCE_SECONDS = 3,
};

static const char *const subject_names[] = {"nodes", "jobs", "queues", "nodes in detail"};

struct subject_poll {
    struct scheduler *scheduler;
    enum batch_subject subject;
    uv_timer_t timer;
    struct batch_query *query;
    uint64_t asked_ms;
    bool tried;
    /* Why its data is out of date, or NULL. */
    char *failure;
};

struct scheduler {
    struct batch_ingest ingest;
    struct batch_query *detection;
    struct subject_poll polls[SUBJECT_COUNT];
    size_t open_timers;
};

static double interval_seconds(const struct subject_poll *poll)
{
    const struct config *config = poll->scheduler->ingest.live->config;

    return poll->subject == SUBJECT_NODES ? config->scheduler_nodes_interval
                                          : config->scheduler_jobs_interval;
}

static double waited_seconds(const struct subject_poll *poll)
{
    return (double)(uv_now(poll->timer.loop) - poll->asked_ms) / 1000;
}

static char *describe_problem(const struct scheduler *scheduler, enum batch_subject subject)
{
    const struct batch_ingest *ingest = &scheduler->ingest;
    const char *failure = scheduler->polls[subject].failure;
    size_t skipped = ingest->reports[subject].skipped;

    if (failure)
        return mem_printf("%s does not list its %s: " P_PRIVATE, ingest->ops->title, subject_names[subject],
                          failure);
    if (skipped)
        return mem_printf("%zu record%s in %s's list of %s could not be read", skipped,
                          skipped == 1 ? "" : "s", ingest->ops->title, subject_names[subject]);
    return NULL;
}

static void report_status(const struct scheduler *scheduler)
{
    const struct batch_ingest *ingest = &scheduler->ingest;
    bool any_nodes = ingest->reports[SUBJECT_NODES].nodes.count > 0;

    for (enum batch_subject subject = SUBJECT_NODES; subject < SUBJECT_CLUSTER; subject++) {
        char *problem = describe_problem(scheduler, subject);
        if (!problem)
            continue;
        update_source(ingest->live->model, SOURCE_ID, any_nodes ? STATUS_DEGRADED : STATUS_FAILED, problem,
                      scheduler->polls[subject].failure
                          ? ingest->ops->fix
                          : "The other records are in use. Look for an odd name");
        free(problem);
        return;
    }
    update_source(ingest->live->model, SOURCE_ID, any_nodes ? STATUS_OK : STATUS_STARTING, NULL, NULL);
}

/* When the nodes cannot be listed, the controller is in trouble, and the rest is no fresher. */
static void outdate(struct subject_poll *poll, const char *failure)
{
    mem_replace(&poll->failure, failure);
    for (enum batch_subject subject = 0; subject < SUBJECT_COUNT; subject++)
        if (subject == poll->subject || poll->subject == SUBJECT_NODES)
            batch_ingest_outdate(&poll->scheduler->ingest, subject);
}

static void ask(struct subject_poll *poll);

static void on_due(uv_timer_t *timer)
{
    ask(timer->data);
}

static void ask_what_is_outdated(struct scheduler *scheduler)
{
    for (enum batch_subject subject = SUBJECT_JOBS; subject < SUBJECT_COUNT; subject++)
        if ((!scheduler->ingest.fresh[subject] || scheduler->polls[subject].failure) &&
            !scheduler->polls[subject].query)
            ask(&scheduler->polls[subject]);
}

static void on_listed(void *context, struct batch_report *report, const char *failure)
{
    struct subject_poll *poll = context;
    struct scheduler *scheduler = poll->scheduler;
    double rest_seconds = fmax(interval_seconds(poll), REST_FACTOR * waited_seconds(poll));

    poll->query = NULL;
    poll->tried = true;
    if (report) {
        batch_ingest_accept(&scheduler->ingest, poll->subject, report);
        if (poll->failure && poll->subject == SUBJECT_NODES)
            ask_what_is_outdated(scheduler);
        mem_replace(&poll->failure, NULL);
        if (scheduler->ingest.wants_details)
            ask(&scheduler->polls[SUBJECT_DETAILS]);
        scheduler->ingest.wants_details = false;
    } else {
        outdate(poll, failure);
    }
    if (poll->subject != SUBJECT_CLUSTER || failure)
        uv_timer_start(&poll->timer, on_due, (uint64_t)(rest_seconds * 1000), 0);
    report_status(scheduler);
}

/* An answer that is on its way may be older than the reason for asking again, so it is dropped. */
static void ask(struct subject_poll *poll)
{
    const struct batch_ingest *ingest = &poll->scheduler->ingest;

    if (!ingest->ops->listings[poll->subject].request) {
        poll->tried = true;
        return;
    }
    if (poll->query)
        query_stop(poll->query);
    uv_timer_stop(&poll->timer);
    poll->asked_ms = uv_now(ingest->live->loop);
    poll->query =
        query_list(ingest->live->loop, ingest->live->config, ingest->ops, poll->subject, on_listed, poll);
}

static void begin(void *context, const struct scheduler_ops *ops)
{
    struct scheduler *scheduler = context;

    scheduler->detection = NULL;
    scheduler->ingest.ops = ops;
    update_text(model_cluster(scheduler->ingest.live->model), CLUSTER_SCHEDULER, ops->name);
    for (size_t i = 0; i < SUBJECT_COUNT; i++)
        ask(&scheduler->polls[i]);
}

static bool start(struct live *live, void **self, UNUSED struct error *error)
{
    const struct scheduler_ops *ops;

    if (text_equal(live->config->scheduler, "none")) {
        update_source(live->model, SOURCE_ID, STATUS_OFF, NULL, NULL);
        return true;
    }
    /* A cluster may well have none, so this is no failure. */
    if (!query_choose(live->config, &ops)) {
        update_source(live->model, SOURCE_ID, STATUS_OFF, QUERY_NO_SCHEDULER,
                      "Add its commands to PATH, or name the nodes with -w and pass --scheduler none");
        return true;
    }

    struct scheduler *scheduler = mem_new(1, sizeof(*scheduler));
    scheduler->ingest.live = live;
    for (enum batch_subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        struct subject_poll *poll = &scheduler->polls[subject];
        *poll = (struct subject_poll){.scheduler = scheduler, .subject = subject};
        uv_timer_init(live->loop, &poll->timer);
        poll->timer.data = poll;
        scheduler->open_timers++;
    }
    update_source(live->model, SOURCE_ID, STATUS_STARTING, NULL, NULL);
    if (ops)
        begin(scheduler, ops);
    else
        scheduler->detection = query_detect(live->loop, live->config, begin, scheduler);
    *self = scheduler;
    return true;
}

static bool settled(void *self)
{
    const struct scheduler *scheduler = self;

    for (size_t i = 0; i < SUBJECT_COUNT; i++)
        if (!scheduler->polls[i].tried)
            return false;
    return true;
}

static void prepare(void *self)
{
    struct scheduler *scheduler = self;

    for (size_t i = 0; i < SUBJECT_COUNT; i++) {
        struct subject_poll *poll = &scheduler->polls[i];
        if (poll->query && !poll->failure &&
            waited_seconds(poll) > fmax(interval_seconds(poll), LEAST_PATIENCE_SECONDS)) {
            outdate(poll, "no answer yet");
            report_status(scheduler);
        }
    }
    batch_ingest_advance_jobs(&scheduler->ingest);
    batch_ingest_name_jobs(&scheduler->ingest);
}

static void judged(void *self)
{
    struct scheduler *scheduler = self;

    batch_ingest_join_findings(&scheduler->ingest);
}

static void on_closed(uv_handle_t *timer)
{
    struct scheduler *scheduler = ((struct subject_poll *)timer->data)->scheduler;

    if (--scheduler->open_timers == 0)
        free(scheduler);
}

static void stop(void *self)
{
    struct scheduler *scheduler = self;

    if (scheduler->detection)
        query_stop(scheduler->detection);
    for (size_t i = 0; i < SUBJECT_COUNT; i++) {
        struct subject_poll *poll = &scheduler->polls[i];
        if (poll->query)
            query_stop(poll->query);
        free(poll->failure);
        uv_close((uv_handle_t *)&poll->timer, on_closed);
    }
    batch_ingest_free(&scheduler->ingest);
}

const struct source_ops scheduler_source = {
    .name = SOURCE_ID,
    .start = start,
    .settled = settled,
    .prepare = prepare,
    .judged = judged,
    .stop = stop,
};

static const struct batch_ingest *ingest_of(const struct live *live)
{
    const struct scheduler *scheduler = live_source(live, &scheduler_source);

    return scheduler ? &scheduler->ingest : NULL;
}

const struct scheduler_ops *scheduler_in_use(const struct live *live)
{
    return ingest_of(live) ? ingest_of(live)->ops : NULL;
}

const struct batch_report *scheduler_report(const struct live *live, enum batch_subject subject)
{
    return &ingest_of(live)->reports[subject];
}

bool scheduler_is_fresh(const struct live *live, enum batch_subject subject)
{
    return ingest_of(live)->fresh[subject];
}

const struct batch_node *scheduler_node(const struct live *live, const char *host)
{
    return map_get(&ingest_of(live)->node_of_host, host);
}

void scheduler_refresh(const struct live *live)
{
    struct scheduler *scheduler = live_source(live, &scheduler_source);

    if (scheduler && scheduler->ingest.ops)
        for (enum batch_subject subject = SUBJECT_NODES; subject < SUBJECT_CLUSTER; subject++)
            ask(&scheduler->polls[subject]);
}
