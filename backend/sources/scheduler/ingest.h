/* The scheduler's latest reports, joined to the model's nodes and put into the model. No I/O. */
#pragma once

#include "sources/scheduler/batch.h"
#include "sources/source.h"

/* A job with its nodes under the names that the model knows them by. */
struct placed_job {
    const struct batch_job *job;
    struct vec hosts;
    /* Its row, from when it is placed until the next list comes. */
    struct row *row;
    /* In this sample: what its hosts send, and of how many that is known; its worst finding, and the worst
     * that it may meet. */
    double traffic;
    size_t senders;
    const struct row *worst, *possible;
    /* The last finding that counted it, so that each does so once. */
    const struct row *counted_by;
};

/* Starts as {0} with `live` and `ops` set. It owns everything else. */
struct batch_ingest {
    struct live *live;
    const struct scheduler_ops *ops;
    struct batch_report reports[SUBJECT_COUNT];
    /* Whether the model holds that report as up to date. */
    bool fresh[SUBJECT_COUNT];
    /* A model node's name to its struct batch_node. */
    struct map node_of_host;
    /* A job's id to its struct placed_job, and a model node's name to a vec of those. */
    struct map jobs, jobs_on_host;
    /* From the id that a job's processes know, where that differs, to its struct batch_job. */
    struct map raw_ids;
    /* A node has changed in a way that its details may explain. The holder clears this. */
    bool wants_details;
    uint64_t jobs_listed_ms, advanced_ms;
    int64_t named_event, joined_event;
};

void batch_ingest_free(struct batch_ingest *ingest);
/* Takes the report over, and leaves it empty. */
void batch_ingest_accept(struct batch_ingest *ingest, enum batch_subject subject,
                         struct batch_report *report);
void batch_ingest_outdate(struct batch_ingest *ingest, enum batch_subject subject);

/* Its parts, a file each. */

/* True if a node came or went. */
bool batch_ingest_put_nodes(struct batch_ingest *ingest);
void batch_ingest_put_details(struct batch_ingest *ingest);
void batch_ingest_outdate_node(struct row *node);
void batch_ingest_put_jobs(struct batch_ingest *ingest);
/* Before that: notes the runs that have ended since the earlier list. */
void batch_ingest_put_ended(struct batch_ingest *ingest, const struct batch_report *earlier);
/* Follows whether a job of several nodes sends, over the time since the last sample. */
void batch_ingest_follow_talk(const struct config *config, struct row *job, const struct vec *hosts,
                              int64_t passed_ms);
void batch_ingest_drop_jobs(struct batch_ingest *ingest);
/* For each sample: moves the jobs' clocks on, and sums their traffic. */
void batch_ingest_advance_jobs(struct batch_ingest *ingest);
/* For each sample: gives logins, GPUs and new events that belong to a job the id that the job is listed by.
 */
void batch_ingest_name_jobs(struct batch_ingest *ingest);
/* After the rules: gives each finding its jobs, and each job its worst finding. */
void batch_ingest_join_findings(struct batch_ingest *ingest);
/* A number of seconds, BATCH_NO_LIMIT or BATCH_NOT_KNOWN. */
void batch_ingest_put_seconds(struct row *row, enum field field, int64_t seconds);
