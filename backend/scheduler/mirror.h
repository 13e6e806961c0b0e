/* The scheduler's latest reports, joined to the model's nodes and put into the model. No I/O. */
#pragma once

#include "live/live.h"
#include "scheduler/batch.h"

/* A job with its nodes under the names that the model knows them by. */
struct placed_job {
    const struct batch_job *job;
    struct vec hosts;
    /* The last finding that counted it, so that each does so once. */
    const struct row *counted_by;
};

/* Starts as {0} with `live` and `ops` set. It owns everything else. */
struct mirror {
    struct live *live;
    const struct scheduler_ops *ops;
    struct batch_report reports[SUBJECT_COUNT];
    /* Whether the model holds that report as up to date. */
    bool fresh[SUBJECT_COUNT];
    /* A model node's name to its struct batch_node. */
    struct map node_of_host;
    /* A job's id to its struct placed_job, and a model node's name to a vec of those. */
    struct map jobs, jobs_on_host;
    uint64_t jobs_listed_ms;
};

void mirror_free(struct mirror *mirror);
/* Takes the report over, and leaves it empty. */
void mirror_accept(struct mirror *mirror, enum batch_subject subject, struct batch_report *report);
void mirror_outdate(struct mirror *mirror, enum batch_subject subject);

/* The mirror's parts, a file each. */

/* True if a node came or went. */
bool mirror_put_nodes(struct mirror *mirror);
void mirror_outdate_node(struct row *node);
void mirror_put_jobs(struct mirror *mirror);
void mirror_drop_jobs(struct mirror *mirror);
/* For each sample: moves the jobs' clocks on, and sums their traffic. */
void mirror_advance_jobs(struct mirror *mirror);
/* After the rules: gives each finding its jobs, and each job its worst finding. */
void mirror_join_findings(struct mirror *mirror);
/* A number of seconds, BATCH_NO_LIMIT or BATCH_NOT_KNOWN. */
void mirror_put_seconds(struct row *row, enum field field, int64_t seconds);
