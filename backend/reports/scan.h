/* One pass over a time range of a recording, which turns its findings into incidents, and notes what
 * operators did and what was not watched. */
#pragma once

#include "base/guid_table.h"
#include "base/map.h"
#include "reports/summaries.h"

#include <jansson.h>

/* What an incident is to a job, the closest last. */
enum relation {
    RELATION_NONE,
    RELATION_POSSIBLE_ROUTE,
    RELATION_STATIC_ROUTE,
    RELATION_NODE,
    RELATION_HOST_LINK,
};

/* The texts of a finding that an incident keeps. The first are of the last sample, the others of its worst.
 */
enum incident_text {
    INCIDENT_NODES,
    INCIDENT_JOB_IDS,
    INCIDENT_POSSIBLE_JOB_IDS,
    INCIDENT_JOBS,
    INCIDENT_ACKED_BY,
    INCIDENT_NOTE,
    INCIDENT_WHERE,
    INCIDENT_MESSAGE,
    INCIDENT_SEEN,
    INCIDENT_NEXT_STEP,
    INCIDENT_TEXTS,
};

/* The findings of one rule and subject. */
struct incident {
    char *rule;
    enum severity severity;
    struct shared_text *texts[INCIDENT_TEXTS];
    uint64_t guid, port;
    /* Sets of all that it has had. */
    struct map nodes, jobs, possible_jobs;
    enum relation relation, relation_now;
    /* When it began, and the first and last samples that have it. It is open while `closed_ms` is 0. */
    int64_t opened_ms, first_ms, last_ms, closed_ms;
    /* It was there as the range began. It was gone after a gap, so nobody saw it end. */
    bool older, lost;
    int64_t lasted_ms, returns;
    /* The nodes of its jobs: now, and summed over time. */
    int64_t job_nodes;
    double job_node_ms;
    /* What its counters gained within the range, and when. */
    int64_t errors_so_far, gained, gained_from_ms, gained_until_ms;
    uint32_t counters;
    uint64_t stamp;
};

/* Set the first three as needed, and zero the rest. */
struct scan {
    bool hides_logins;
    /* Optional: what a row of the findings is to a job. Those that are nothing to it are left out. */
    enum relation (*relate)(const struct scan *scan, const struct summaries *summaries, size_t row);
    /* Optional: for each sample, with the first of its own events. */
    void (*on_sample)(struct scan *scan, const struct summaries *summaries, size_t first_event);

    /* Of struct incident, by rule and subject, and in the order of their opening. */
    struct map by_subject;
    struct vec incidents, open;
    struct guid_table by_row_id;
    /* From a job's id to its number of nodes. */
    struct map job_sizes;
    /* Arrays, as in the reports. */
    json_t *actions, *gaps;
    /* From a source's name to its gap that has not ended. */
    struct map troubles;
    int64_t last_ms, patience_ms, watched_ms;
    /* Whether each was ever on. */
    bool saw_fabric, saw_nodes;
    uint64_t samples;
    /* Findings that are missing just after a gap may only be slow to open again. */
    int64_t settling_until_ms;
};

/* It may be called for several ranges in turn. Leaves the last sample loaded. */
void scan_range(struct scan *scan, struct summaries *summaries, int64_t since_ms, int64_t until_ms);
void scan_free(struct scan *scan);

const char *incident_text(const struct incident *incident, enum incident_text which);
json_t *incident_json(const struct incident *incident, const json_t *actions);
/* 0 gives null. */
json_t *report_time(int64_t unix_ms);

/* scan_incidents.c and scan_actions.c */
void scan_findings(struct scan *scan, const struct summaries *summaries, bool first, bool after_gap);
void scan_action(struct scan *scan, const struct summaries *summaries, size_t event);
