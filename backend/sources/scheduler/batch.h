/* What every batch system is to fabtop: commands that list nodes, jobs and queues, parsers for what they
 * print, and commands that change things. Nothing here does I/O or keeps state, so a parser may run on any
 * thread. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/vec.h"
#include "model/metrics/scheduler.h"

#include <stdint.h>

/* In place of a number of seconds. */
enum {
    BATCH_NO_LIMIT = -1,
    BATCH_NOT_KNOWN = -2,
};

enum {
    BATCH_LOOKUPS = 2
};

enum batch_subject {
    SUBJECT_NODES,
    SUBJECT_JOBS,
    SUBJECT_QUEUES,
    /* What the list of nodes leaves out, because it is costly: each node's address, partitions and future. */
    SUBJECT_DETAILS,
    SUBJECT_CLUSTER,
    SUBJECT_COUNT,
};

/* A part of an OpenPBS host. */
struct batch_vnode {
    char *name, *comment;
    bool offline;
};

/* Text in these is as the scheduler printed it: not clean, and never NULL unless it says so. */
struct batch_node {
    /* The reason is what a drain adds to, and writes back. */
    char *name, *native_state, *reason;
    enum batch_state state;
    /* What `state` may hide: it takes no new jobs; it is marked down or failing; a reboot is on its way. */
    bool drained, down, reboot_pending;
    /* Each may be NULL: the server's own comment; the vnodes that someone else has taken offline, with why.
     */
    char *remark, *held_back;
    /* Of struct batch_vnode: those to act on, if the host cannot be acted on as a whole. */
    struct vec vnodes;

    /* These may be NULL, and may come under SUBJECT_DETAILS: where to dial it, if not by its name; its
     * partitions, with commas between; when a drain of it will end by itself. */
    char *address, *partitions, *resume_time;
    bool resumes_after_reboot;
    /* How many GPUs it is set up with; 0 if that is not known in whole GPUs. */
    int64_t gpus;
};

struct batch_job {
    /* Commands take the full id, which may name a server. */
    char *id, *full_id, *name, *user, *queue, *state;
    /* What its own processes know it by, or NULL. */
    char *raw_id;
    struct vec nodes;
    int64_t elapsed_seconds, limit_seconds;
    /* Since 1970; 0 if the scheduler does not say. */
    int64_t started_ms, ended_ms;
    /* Its exit status in the scheduler's words, or NULL. */
    char *exit;
};

struct batch_queue {
    char *name;
    int64_t min_seconds, max_seconds;
    /* It only passes jobs on to other queues. */
    bool routes;
    bool refuses_interactive, refuses_other_types;
    /* It starts no jobs; it takes none. */
    bool stopped, disabled;
};

/* Starts as {0}. It owns its items, which it finds by name or id. */
struct batch_report {
    struct map nodes, jobs, queues;
    /* The runs that have ended, by their id and start. */
    struct map ended;
    char *cluster;
    /* Records that could not be read. */
    size_t skipped;
};

enum batch_verb {
    VERB_DRAIN,
    VERB_DOWN,
    /* Clears only the drain. */
    VERB_UNDRAIN,
    /* Clears `down` too, and with it a pending reboot. */
    VERB_RESUME,
    VERB_DELETE_JOB,
    /* The server forgets the job, and does not wait for its node. */
    VERB_PURGE_JOB,
    VERB_WALLTIME,
    VERB_QUEUE_MIN,
    VERB_QUEUE_MAX,
    VERB_ALLOW_INTERACTIVE,
    VERB_REFUSE_INTERACTIVE,
    VERB_QUEUE_STARTED,
    VERB_QUEUE_ENABLED,
};

struct batch_change {
    enum batch_verb verb;
    /* Nodes, or one job or queue. */
    const struct vec *names;
    /* NULL leaves it as it is. */
    const char *reason;
    int64_t seconds;
    /* The queue refuses other types of job as well, and must go on doing so. */
    bool other_types;
    /* How the queue is to stand afterwards. */
    bool stopped, disabled;
    /* The drain also cancels the time at which the node would resume. */
    bool lasting;
};

/* A command that lists something. */
struct batch_request {
    /* Given: letters that the output cannot hold by chance, to separate fields with. */
    const char *mark;
    /* Given: the ids that `select` printed, or NULL for everything. */
    const struct vec *selected;
    /* Filled in, with strings that the request owns. */
    struct vec argv, environment;
};

struct batch_listing {
    /* Optional: a cheap command that prints the ids worth listing, a line each. */
    void (*select)(struct batch_request *request);
    void (*request)(struct batch_request *request);
    /* May change the text. Counts an odd record in `skipped`; fails only if nothing can be made of it. */
    bool (*parse)(char *text, const char *mark, struct batch_report *report, struct error *error);
};

struct scheduler_ops {
    /* As --scheduler takes it, and as people write it. */
    const char *name, *title;
    /* Those from SUBJECT_DETAILS on are optional. */
    struct batch_listing listings[SUBJECT_COUNT];
    /* Ways to ask about the one job that is `selected`, even if it has ended. The second is optional. */
    struct batch_listing lookups[BATCH_LOOKUPS];
    /* Appends owned strings. Use batch_command, which checks the names first. */
    void (*command)(const struct batch_change *change, struct vec *argv);
    /* A bit for each verb that it has. */
    unsigned verbs;
    size_t reason_limit;
    /* The reason stays on a node that is back in service, unless it is removed. */
    bool reason_lingers;
    /* The walltime of a running part of an array cannot be changed. */
    bool fixed_subjobs;
    /* The unit of a bare number, and the step in which it counts walltime. */
    int64_t time_step_seconds;
    /* NULL if a change to a queue is saved; else why it will not last. */
    const char *queue_caveat;
    /* What to try when it does not answer. */
    const char *fix;
};

extern const struct scheduler_ops slurm_ops, torque_ops, pbs_ops;

bool batch_can(const struct scheduler_ops *ops, enum batch_verb verb);
/* Fails, with `argv` untouched, for a name that a command could take for an option or for many things. */
bool batch_command(const struct scheduler_ops *ops, const struct batch_change *change, struct vec *argv,
                   struct error *error);
/* The same for a drain or its end on a node that has vnodes: appends a struct vec for each command, all
 * owned. */
bool batch_vnode_commands(const struct batch_node *node, const struct batch_change *change,
                          struct vec *commands, struct error *error);
size_t batch_reason_limit(const struct scheduler_ops *ops, const struct batch_node *node);
bool batch_node_name_is_safe(const char *name);
bool batch_job_id_is_safe(const char *id);

/* Fails if no record could be read, and for an empty list of nodes. */
bool batch_parse(const struct scheduler_ops *ops, enum batch_subject subject, char *text, const char *mark,
                 struct batch_report *report, struct error *error);
void batch_report_free(struct batch_report *report);
/* Matches short and full names too, by a search of the whole report. NULL if none or several match. */
const struct batch_node *batch_find_host(const struct batch_report *report, const char *host);

/* [[[D-]H:]M:]S, D-H[:M], or a word for no limit; else BATCH_NOT_KNOWN. */
int64_t batch_parse_clock(const char *text);

/* Seconds since 1970, or local time as ctime prints it, in milliseconds; else 0. */
int64_t batch_parse_time(const char *text);

/* For the parsers. Each returns NULL for a repeat, and for a name that is not valid, which it counts. */
struct batch_node *batch_add_node(struct batch_report *report, const char *name, const char *native_state,
                                  const char *reason);
struct batch_job *batch_add_job(struct batch_report *report, const char *full_id, const char *name,
                                const char *user, const char *queue, const char *state);
/* Moves a job that was just added, and has its times, to those that have ended. One that never ran is
 * dropped. */
void batch_end_job(struct batch_report *report, struct batch_job *job);
struct batch_queue *batch_add_queue(struct batch_report *report, const char *name);
/* Appends a copy of each string up to the NULL. */
void batch_add_words(struct vec *words, ...) __attribute__((sentinel));
