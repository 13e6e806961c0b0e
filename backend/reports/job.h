/* The parts of the report on a job. */
#pragma once

#include "base/buf.h"
#include "base/hostset.h"
#include "reports/report.h"
#include "reports/scan.h"

struct traffic_reading {
    int64_t time_ms;
    double bytes_per_second;
};

struct job_study {
    /* First, so that a scan leads here. */
    struct scan scan;
    /* Of struct job_run, which it owns, the earliest first. */
    struct vec runs;
    /* The run that is being scanned, and its nodes. */
    const struct job_run *run;
    struct hostset nodes;
    /* Of struct traffic_reading: one for each sample that knows it. */
    struct buf traffic;
    /* Arrays: its own events; each node against the others; and remarks on what is not known. */
    json_t *events, *graphs, *remarks;
    /* From the graphs: the medians; how many nodes were ever seen; and whether it used a GPU. */
    json_t *medians;
    size_t nodes_seen;
    bool used_gpus;
    int64_t life_ms;
};

struct job_verdict {
    const char *word;
    struct buf sentence;
    /* The moment that matters. */
    int64_t moment_ms;
};

json_t *job_report(const struct report_request *request, struct summaries *summaries,
                   const struct vec *scheduler_runs, struct error *error);

/* job_runs.c: fills in `runs`, from the scheduler's and the recording's. */
bool job_find_runs(struct job_study *study, const struct report_request *request, struct summaries *summaries,
                   const struct vec *scheduler_runs, struct error *error);
/* job_graphs.c: for one run's nodes, between these times. */
void job_draw_graphs(struct job_study *study, struct frame_index *frames, const struct job_run *run,
                     int64_t until_ms);
/* job_verdict.c: sorts the incidents, the likeliest cause first. Returns how many are causes. */
size_t job_rank_incidents(struct job_study *study);
void job_give_verdict(const struct job_study *study, size_t causes, struct job_verdict *verdict);
