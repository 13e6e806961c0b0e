/* Reports on the past, as the JSON of docs/reports.md. They read recordings and run no rules, so a report
 * says what the console said. They block, and touch nothing but their own memory. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <jansson.h>
#include <stdint.h>

struct ring;

struct report_request {
    /* The job's id; NULL for the digest of a time range. */
    const char *job;
    /* TIMEs, or NULL. `at` chooses among jobs that had one id. */
    const char *since, *until, *at;
    /* The recording is being made now, so times count back from the present, and not from its last sample. */
    bool live;
    bool hides_logins;
};

/* One run of a job, as the scheduler or a recording has it. It owns its texts, of which only `exit` may be
 * NULL. */
struct job_run {
    char *id, *name, *user, *queue, *state, *nodes, *exit;
    /* The end is 0 while it runs. */
    int64_t started_ms, ended_ms;
    /* Its start was worked out from the time that it had used. */
    bool estimated;
    /* For one from a recording: the last sample that has it running. */
    int64_t seen_ms;
};

void job_run_free(struct job_run *run);

/* Reads the file or folder, or if that is NULL the ring. `runs` are the scheduler's for the job. */
json_t *report_make(const struct report_request *request, const char *path, const struct ring *ring,
                    const struct vec *runs, struct error *error);

/* A time of a report, or 0 for null. */
int64_t report_time_ms(const json_t *time);
