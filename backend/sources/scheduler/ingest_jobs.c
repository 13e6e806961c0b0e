#include "sources/scheduler/ingest.h"

#include "base/hostlist.h"
#include "base/hostset.h"
#include "base/text.h"
#include "model/findings.h"
#include "model/phrase.h"
#include "model/walltime.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_JOBS_NAMED = 4,
    MOST_ID_BYTES = UPDATE_TEXT_LIMIT - 1024,
};

static void free_placed(void *item)
{
    struct placed_job *placed = item;

    vec_free_all(&placed->hosts);
    free(placed);
}

void batch_ingest_drop_jobs(struct batch_ingest *ingest)
{
    map_free(&ingest->jobs, free_placed);
    map_free_lists(&ingest->jobs_on_host);
    map_free(&ingest->raw_ids, NULL);
}

/* From the scheduler's names for its nodes to the model's. */
struct host_index {
    struct hostset listed;
    struct map watched;
};

static void index_hosts(const struct batch_ingest *ingest, struct host_index *index)
{
    map_each (entry, &ingest->reports[SUBJECT_NODES].nodes)
        hostset_add(&index->listed, entry->key);
    map_each (entry, &ingest->node_of_host)
        map_put(&index->watched, ((const struct batch_node *)entry->value)->name, entry->key);
}

/* A job may spell a node in its other form. A short name that several nodes share stays as it is. */
static const char *host_of(const struct host_index *index, const char *name)
{
    const char *listed = hostset_find(&index->listed, name);
    const char *host = listed ? map_get(&index->watched, listed) : NULL;

    return host ? host : name;
}

static void place_on(struct batch_ingest *ingest, struct placed_job *placed, const char *host)
{
    vec_push(map_list(&ingest->jobs_on_host, host), placed);
    vec_push_copy(&placed->hosts, host);
}

static void place_jobs(struct batch_ingest *ingest)
{
    struct host_index index = {0};

    batch_ingest_drop_jobs(ingest);
    index_hosts(ingest, &index);
    map_each (entry, &ingest->reports[SUBJECT_JOBS].jobs) {
        struct placed_job *placed = mem_new(1, sizeof(*placed));
        placed->job = entry->value;
        map_put(&ingest->jobs, entry->key, placed);
        if (placed->job->raw_id && !text_equal(placed->job->raw_id, entry->key))
            map_put(&ingest->raw_ids, placed->job->raw_id, entry->value);
        vec_each (const char *, name, &placed->job->nodes)
            place_on(ingest, placed, host_of(&index, name));
    }
    hostset_free(&index.listed);
    map_free(&index.watched, NULL);
}

static void put_job(struct model *model, struct placed_job *placed)
{
    const struct batch_job *job = placed->job;
    struct row *row = placed->row = update_row(model, KIND_JOB, KEY(.text = {job->id}));
    /* Where there are many jobs, most have one node. */
    char *folded = placed->hosts.count == 1 ? NULL : hostlist_fold(&placed->hosts);

    update_text(row, JOB_NAME, job->name);
    update_text(row, JOB_USER, job->user);
    update_text(row, JOB_QUEUE, job->queue);
    update_text(row, JOB_STATE, job->state);
    update_text(row, JOB_NODES, folded ? folded : placed->hosts.items[0]);
    batch_ingest_put_seconds(row, JOB_ELAPSED, job->elapsed_seconds);
    batch_ingest_put_seconds(row, JOB_LIMIT, job->limit_seconds);
    update_text(row, JOB_RAW_ID, text_equal(job->raw_id, job->id) ? NULL : job->raw_id);
    if (job->started_ms && !(row_known(row, JOB_STARTED) && text_equal(job->state, "completing")))
        update_int(row, JOB_STARTED, job->started_ms);
    else if (!row_known(row, JOB_STARTED))
        update_int(row, JOB_STARTED,
                   row_int(model_cluster(model), CLUSTER_JOBS_TIME) -
                       1000 * (job->elapsed_seconds > 0 ? job->elapsed_seconds : 0));
    free(folded);
}

static void put_node_jobs(const struct batch_ingest *ingest, struct row *node)
{
    const struct vec *jobs = map_get(&ingest->jobs_on_host, row_text(node, NODE_NAME));
    struct buf ids = {0};

    for (size_t i = 0; jobs && i < jobs->count; i++) {
        buf_separate(&ids, ",");
        buf_puts(&ids, ((const struct placed_job *)jobs->items[i])->job->id);
    }
    update_text(node, NODE_JOBS, buf_text(&ids));
    buf_free(&ids);
}

void batch_ingest_put_jobs(struct batch_ingest *ingest)
{
    struct model *model = ingest->live->model;

    place_jobs(ingest);
    update_mark(model, NULL, KIND_JOB);
    map_each (entry, &ingest->jobs)
        put_job(model, entry->value);
    update_sweep(model, NULL, KIND_JOB);
    model_each (node, model, KIND_NODE)
        if (row_text(node, NODE_BATCH_STATE))
            put_node_jobs(ingest, node);
}

static const struct batch_job *only_job_of(const struct batch_ingest *ingest, const char *host,
                                           const char *user)
{
    const struct vec *jobs = map_get(&ingest->jobs_on_host, host);
    const struct batch_job *only = NULL;

    for (size_t i = 0; jobs && i < jobs->count; i++) {
        const struct batch_job *job = ((const struct placed_job *)jobs->items[i])->job;

        if (user && !text_equal(job->user, user))
            continue;
        if (only)
            return NULL;
        only = job;
    }
    return only;
}

/* A part of an array has a number of its own. Slurm 26.05 names a cgroup by an id that starts with a letter.
 */
static void name_job(const struct batch_ingest *ingest, struct row *row, enum field field, const char *host,
                     const char *user)
{
    const char *id = row_known(row, field) ? row_text(row, field) : NULL;
    const struct batch_job *job = !id || !host                  ? NULL
                                  : isdigit((unsigned char)*id) ? map_get(&ingest->raw_ids, id)
                                                                : only_job_of(ingest, host, user);

    if (job)
        update_text(row, field, job->id);
}

void batch_ingest_name_jobs(struct batch_ingest *ingest)
{
    const struct model *model = ingest->live->model;

    model_each (session, model, KIND_SESSION)
        name_job(ingest, session, SESSION_JOB, row_text(session, SESSION_NODE),
                 row_string(session, SESSION_USER));
    model_each (gpu, model, KIND_GPU) {
        name_job(ingest, gpu, GPU_JOB, row_text(gpu, GPU_NODE), NULL);
        /* An agent cannot look up the users of a directory service. */
        const struct placed_job *placed = map_get(&ingest->jobs, row_string(gpu, GPU_JOB));

        if (placed && row_known(gpu, GPU_JOB) &&
            (!row_text(gpu, GPU_USER) || isdigit((unsigned char)*row_text(gpu, GPU_USER))))
            update_text(gpu, GPU_USER, placed->job->user);
    }
    model_each (event, model, KIND_EVENT) {
        if (row_int(event, EVENT_ID) <= ingest->named_event)
            continue;
        name_job(ingest, event, EVENT_JOB, row_text(event, EVENT_NODE), NULL);
        ingest->named_event = row_int(event, EVENT_ID);
    }
}

/* A job that would be past its limit by now has most likely ended since it was listed. */
static int64_t elapsed_by_now(const struct batch_job *job, int64_t seconds_since)
{
    int64_t elapsed = job->elapsed_seconds;

    if (elapsed < 0 || !text_equal(job->state, "running"))
        return elapsed;
    if (job->limit_seconds < 0 || elapsed + seconds_since <= job->limit_seconds)
        return elapsed + seconds_since;
    return elapsed > job->limit_seconds ? elapsed : job->limit_seconds;
}

static void sum_traffic(const struct batch_ingest *ingest)
{
    map_each (entry, &ingest->jobs_on_host) {
        double rate;

        if (!row_real(model_node(ingest->live->model, entry->key), NODE_TX_RATE, &rate))
            continue;
        vec_each (struct placed_job *, placed, (const struct vec *)entry->value) {
            placed->traffic += rate;
            placed->senders++;
        }
    }
}

void batch_ingest_advance_jobs(struct batch_ingest *ingest)
{
    int64_t seconds_since = (int64_t)(uv_now(ingest->live->loop) - ingest->jobs_listed_ms) / 1000;

    int64_t passed_ms = ingest->advanced_ms ? (int64_t)(uv_now(ingest->live->loop) - ingest->advanced_ms) : 0;

    ingest->advanced_ms = uv_now(ingest->live->loop);
    if (!ingest->fresh[SUBJECT_JOBS])
        return;
    sum_traffic(ingest);
    map_each (entry, &ingest->jobs) {
        struct placed_job *placed = entry->value;
        struct row *row = placed->row;

        batch_ingest_put_seconds(row, JOB_ELAPSED, elapsed_by_now(placed->job, seconds_since));
        /* A sum over only some of its nodes would understate it. */
        update_real(row, JOB_TRAFFIC,
                    placed->senders && placed->senders == placed->hosts.count ? placed->traffic : NAN);
        placed->traffic = 0;
        placed->senders = 0;
        batch_ingest_follow_talk(ingest->live->config, row, &placed->hosts, passed_ms);
    }
}

static void count_job(struct placed_job *placed, const struct row *finding, struct vec *jobs)
{
    if (placed && placed->counted_by != finding) {
        placed->counted_by = finding;
        vec_push(jobs, placed);
    }
}

/* Frees the hosts. */
static void count_jobs_on(const struct batch_ingest *ingest, struct vec *hosts, const struct row *finding,
                          struct vec *jobs)
{
    vec_each (const char *, host, hosts) {
        const struct vec *on_host = map_get(&ingest->jobs_on_host, host);
        for (size_t i = 0; on_host && i < on_host->count; i++)
            count_job(on_host->items[i], finding, jobs);
    }
    vec_free_all(hosts);
}

static void count_own_jobs(const struct batch_ingest *ingest, const struct row *finding, struct vec *jobs)
{
    count_job(map_get(&ingest->jobs, row_string(finding, FINDING_JOB)), finding, jobs);
    if (walltime_is_folded(finding))
        model_each (job, ingest->live->model, KIND_JOB)
            if (walltime_is_near(job, ingest->live->config->walltime_percent))
                count_job(map_get(&ingest->jobs, row_text(job, JOB_ID)), finding, jobs);
}

static void add_job_names(const struct vec *jobs, struct buf *text)
{
    for (size_t i = 0; i < jobs->count && i < MOST_JOBS_NAMED; i++) {
        const struct batch_job *job = ((const struct placed_job *)jobs->items[i])->job;
        buf_printf(text, "%s%s " P_USER, i ? ", " : "", job->id, text_is_clean(job->user) ? job->user : "?");
    }
    if (jobs->count > MOST_JOBS_NAMED)
        buf_printf(text, " and %zu more", jobs->count - MOST_JOBS_NAMED);
}

static void put_job_ids(struct row *finding, enum field field, const struct vec *jobs)
{
    struct buf text = {0};
    for (size_t i = 0; i < jobs->count && text.length < MOST_ID_BYTES; i++) {
        buf_separate(&text, ",");
        buf_puts(&text, ((const struct placed_job *)jobs->items[i])->job->id);
    }
    update_text(finding, field, text.data);
    buf_free(&text);
}

static void put_finding_jobs(struct row *finding, const struct vec *jobs, const struct vec *possible)
{
    struct buf text = {0};

    add_job_names(jobs, &text);
    if (possible->count) {
        buf_separate(&text, ", ");
        buf_puts(&text, FINDING_JOBS_PERHAPS);
        add_job_names(possible, &text);
    }
    update_text(finding, FINDING_JOBS, text.data);
    put_job_ids(finding, FINDING_JOB_IDS, jobs);
    put_job_ids(finding, FINDING_POSSIBLE_JOB_IDS, possible);
    buf_free(&text);
}

static void count_listed_jobs(const struct batch_ingest *ingest, const struct row *finding, enum field list,
                              struct vec *jobs)
{
    char *ids = mem_strdup(row_text(finding, list)), *rest = ids;
    for (const char *id; (id = strsep(&rest, ","));)
        count_job(map_get(&ingest->jobs, id), finding, jobs);
    free(ids);
}

/* Findings come worst first. */
static void join_finding(struct batch_ingest *ingest, struct row *finding)
{
    struct vec hosts = {0}, jobs = {0}, others = {0};

    count_own_jobs(ingest, finding, &jobs);
    /* What ails one job is nothing to the others on its node. */
    if (!row_known(finding, FINDING_JOB))
        finding_hosts(finding, &hosts);
    count_jobs_on(ingest, &hosts, finding, &jobs);
    count_listed_jobs(ingest, finding, FINDING_ROUTED_JOB_IDS, &jobs);
    count_listed_jobs(ingest, finding, FINDING_POSSIBLE_JOB_IDS, &others);
    vec_each (struct placed_job *, placed, &jobs)
        placed->worst = placed->worst ? placed->worst : finding;
    vec_each (struct placed_job *, placed, &others)
        placed->possible = placed->possible ? placed->possible : finding;
    put_finding_jobs(finding, &jobs, &others);
    vec_free(&jobs);
    vec_free(&others);
}

static void put_possible_finding(struct row *job, const struct row *finding)
{
    update_int(job, JOB_SEVERITY,
               row_known(finding, FINDING_ACKED_UNTIL) ? LEVEL_ACKNOWLEDGED : SEVERITY_WATCH);
    update_printf(job, JOB_FINDING, "may cross %s: %s", row_phrase(finding, FINDING_WHERE),
                  row_phrase(finding, FINDING_MESSAGE));
}

static void join_events(struct batch_ingest *ingest)
{
    const struct model *model = ingest->live->model;
    model_each (event, model, KIND_EVENT) {
        if (row_int(event, EVENT_ID) <= ingest->joined_event || !row_known(event, EVENT_FINDING))
            continue;
        const struct row *finding = model_find(
            model, KIND_FINDING,
            KEY(.text = {row_text(event, EVENT_RULE)}, .number = {row_uint(event, EVENT_FINDING)}));
        if (finding)
            finding_give_jobs_to_event(finding, event);
        ingest->joined_event = row_int(event, EVENT_ID);
    }
}

static void put_worst_finding(struct row *job, const struct row *finding)
{
    update_int(job, JOB_SEVERITY,
               row_known(finding, FINDING_ACKED_UNTIL) ? LEVEL_ACKNOWLEDGED
                                                       : row_int(finding, FINDING_SEVERITY));
    if (!finding)
        update_text(job, JOB_FINDING, NULL);
    else if (walltime_is_folded(finding))
        update_text(job, JOB_FINDING, "near the end of its walltime");
    else if (row_known(finding, FINDING_JOB))
        update_text(job, JOB_FINDING, row_phrase(finding, FINDING_MESSAGE));
    else
        update_printf(job, JOB_FINDING, "%s: %s", row_phrase(finding, FINDING_WHERE),
                      row_phrase(finding, FINDING_MESSAGE));
}

void batch_ingest_join_findings(struct batch_ingest *ingest)
{
    struct vec ranked = {0};

    findings_ranked(ingest->live->model, &ranked);
    vec_each (struct row *, finding, &ranked)
        join_finding(ingest, finding);
    map_each (entry, &ingest->jobs) {
        struct placed_job *placed = entry->value;

        if (placed->possible && !placed->worst)
            put_possible_finding(placed->row, placed->possible);
        else
            put_worst_finding(placed->row, placed->worst);
        placed->counted_by = placed->worst = placed->possible = NULL;
    }
    join_events(ingest);
    vec_free(&ranked);
}
