#include "sources/scheduler/ingest.h"
#include "base/units.h"

void batch_ingest_free(struct batch_ingest *ingest)
{
    batch_ingest_drop_jobs(ingest);
    map_free(&ingest->node_of_host, NULL);
    for (size_t i = 0; i < SUBJECT_COUNT; i++)
        batch_report_free(&ingest->reports[i]);
}

void batch_ingest_put_seconds(struct row *row, enum field field, int64_t seconds)
{
    if (seconds >= 0)
        update_int(row, field, seconds);
    else
        update_state(row, field, seconds == BATCH_NO_LIMIT ? VALUE_UNSUPPORTED : VALUE_UNKNOWN);
}

static void put_queues(struct batch_ingest *ingest)
{
    struct model *model = ingest->live->model;

    update_mark(model, NULL, KIND_QUEUE);
    map_each (entry, &ingest->reports[SUBJECT_QUEUES].queues) {
        const struct batch_queue *queue = entry->value;
        struct row *row = update_row(model, KIND_QUEUE, KEY(.text = {queue->name}));
        batch_ingest_put_seconds(row, QUEUE_MIN_WALLTIME, queue->min_seconds);
        batch_ingest_put_seconds(row, QUEUE_MAX_WALLTIME, queue->max_seconds);
        update_int(row, QUEUE_STARTED, !queue->stopped);
        update_int(row, QUEUE_ENABLED, !queue->disabled);
        update_int(row, QUEUE_ROUTES, queue->routes);
        if (batch_can(ingest->ops, VERB_REFUSE_INTERACTIVE))
            update_int(row, QUEUE_INTERACTIVE, !queue->refuses_interactive);
        else
            update_state(row, QUEUE_INTERACTIVE, VALUE_UNSUPPORTED);
    }
    update_sweep(model, NULL, KIND_QUEUE);
}

void batch_ingest_accept(struct batch_ingest *ingest, enum batch_subject subject, struct batch_report *report)
{
    struct batch_report old = ingest->reports[subject];
    struct row *cluster = model_cluster(ingest->live->model);

    ingest->reports[subject] = *report;
    ingest->fresh[subject] = true;
    *report = (struct batch_report){0};
    if (subject == SUBJECT_NODES) {
        if (batch_ingest_put_nodes(ingest) && ingest->fresh[SUBJECT_JOBS])
            batch_ingest_put_jobs(ingest);
    } else if (subject == SUBJECT_JOBS) {
        ingest->jobs_listed_ms = uv_now(ingest->live->loop);
        update_int(cluster, CLUSTER_JOBS_TIME, wall_clock_ms());
        batch_ingest_put_ended(ingest, &old);
        batch_ingest_put_jobs(ingest);
    } else if (subject == SUBJECT_QUEUES) {
        put_queues(ingest);
    } else if (subject == SUBJECT_DETAILS) {
        batch_ingest_put_details(ingest);
        LIVE_CALL(ingest->live, nodes_changed);
    } else {
        update_text(cluster, CLUSTER_NAME, ingest->reports[subject].cluster);
    }
    batch_report_free(&old);
}

void batch_ingest_outdate(struct batch_ingest *ingest, enum batch_subject subject)
{
    const struct model *model = ingest->live->model;

    if (!ingest->fresh[subject] || subject >= SUBJECT_DETAILS)
        return;
    ingest->fresh[subject] = false;
    if (subject != SUBJECT_NODES)
        model_each (row, model, subject == SUBJECT_JOBS ? KIND_JOB : KIND_QUEUE)
            update_stale(row);
    model_each (node, model, KIND_NODE) {
        if (subject == SUBJECT_JOBS)
            update_state(node, NODE_JOBS, VALUE_STALE);
        if (subject == SUBJECT_NODES)
            batch_ingest_outdate_node(node);
    }
}
