#include "scheduler/mirror.h"

void mirror_free(struct mirror *mirror)
{
    mirror_drop_jobs(mirror);
    map_free(&mirror->node_of_host, NULL);
    for (size_t i = 0; i < SUBJECT_COUNT; i++)
        batch_report_free(&mirror->reports[i]);
}

void mirror_put_seconds(struct row *row, enum field field, int64_t seconds)
{
    if (seconds >= 0)
        update_int(row, field, seconds);
    else
        update_state(row, field, seconds == BATCH_NO_LIMIT ? VALUE_UNSUPPORTED : VALUE_UNKNOWN);
}

static void put_queues(struct mirror *mirror)
{
    struct model *model = mirror->live->model;

    update_mark(model, NULL, KIND_QUEUE);
    map_each (entry, &mirror->reports[SUBJECT_QUEUES].queues) {
        const struct batch_queue *queue = entry->value;
        struct row *row = update_row(model, KIND_QUEUE, KEY(.text = {queue->name}));
        mirror_put_seconds(row, QUEUE_MIN_WALLTIME, queue->min_seconds);
        mirror_put_seconds(row, QUEUE_MAX_WALLTIME, queue->max_seconds);
        update_int(row, QUEUE_ROUTES, queue->routes);
        if (batch_can(mirror->ops, VERB_REFUSE_INTERACTIVE))
            update_int(row, QUEUE_INTERACTIVE, !queue->refuses_interactive);
        else
            update_state(row, QUEUE_INTERACTIVE, VALUE_UNSUPPORTED);
    }
    update_sweep(model, NULL, KIND_QUEUE);
}

void mirror_accept(struct mirror *mirror, enum batch_subject subject, struct batch_report *report)
{
    struct batch_report old = mirror->reports[subject];
    struct row *cluster = model_cluster(mirror->live->model);

    mirror->reports[subject] = *report;
    mirror->fresh[subject] = true;
    *report = (struct batch_report){0};
    if (subject == SUBJECT_NODES) {
        if (mirror_put_nodes(mirror) && mirror->fresh[SUBJECT_JOBS])
            mirror_put_jobs(mirror);
    } else if (subject == SUBJECT_JOBS) {
        mirror->jobs_listed_ms = uv_now(mirror->live->loop);
        update_int(cluster, CLUSTER_JOBS_TIME, live_wall_ms());
        mirror_put_jobs(mirror);
    } else if (subject == SUBJECT_QUEUES) {
        put_queues(mirror);
    } else {
        update_text(cluster, CLUSTER_NAME, mirror->reports[subject].cluster);
    }
    batch_report_free(&old);
}

void mirror_outdate(struct mirror *mirror, enum batch_subject subject)
{
    const struct model *model = mirror->live->model;

    if (!mirror->fresh[subject] || subject == SUBJECT_CLUSTER)
        return;
    mirror->fresh[subject] = false;
    if (subject != SUBJECT_NODES)
        model_each (row, model, subject == SUBJECT_JOBS ? KIND_JOB : KIND_QUEUE)
            update_stale(row);
    model_each (node, model, KIND_NODE) {
        if (subject == SUBJECT_JOBS)
            update_state(node, NODE_JOBS, VALUE_STALE);
        if (subject == SUBJECT_NODES)
            mirror_outdate_node(node);
    }
}
