/* Runs work that may block in workers, and keeps each to its deadline. A worker that has passed it is killed.
 * If it cannot die, no other starts for the same work while it lives: a later agent finds it by its name. */
#pragma once

#include "programs/agent/collect/processes.h"
#include "programs/agent/protocol.h"

#include <poll.h>

enum {
    SUPERVISOR_WORKER_LIMIT = 96
};

enum lateness {
    ON_TIME,
    SLOW,
    HUNG,
};

struct work;

struct work_ops {
    /* In the worker. Its lines gather in the context's `out`. */
    void (*run)(struct work *work, struct collect_context *context);
    /* Optional, in the agent: takes the worker's lines of type `result`. The others go to the console. */
    void (*take)(struct work *work, const struct message *result, struct collect_context *context);
    /* In the agent, when `lateness` has changed. */
    void (*late)(struct work *work, struct collect_context *context);
    /* Its worker stays, with what it has learnt, for the next run. */
    bool resident;
};

/* Its holder sets the members down to `tasks`, and may read the next four. */
struct work {
    const struct work_ops *ops;
    void *holder;
    /* Tells it from other work, in every run of fabtop. The holder owns it. */
    const char *key;
    double slow_seconds, hung_seconds;
    /* Its deadline is the site's own, and holds even if the caller has less time. */
    bool keeps_deadline;
    /* Both reach a resident worker with each order. */
    bool resend;
    unsigned tasks;

    enum lateness lateness;
    /* Since 1970: when the run began that was late first. */
    int64_t late_since;
    char waits_in[48];
    /* It is asked for, or under way. */
    bool busy;

    /* A run has ended or is late, since the start or the last `resend`. */
    bool heard;
    bool ordered, killed;
    pid_t pid;
    int fd;
    struct buf pending;
    double began_at;
};

/* Starts as {.context = ...}. It does not own the work. */
struct supervisor {
    struct collect_context *context;
    /* For fuzzing: work runs in this process. */
    bool in_place;
    struct vec list;
    /* The workers that were there when this agent began. */
    struct processes others;
    bool looked;
    /* What the workers have used. */
    double cpu_seconds;
};

/* Ends the workers. */
void supervisor_free(struct supervisor *supervisor);
/* Asks for a run, unless one is under way. */
void supervisor_start(struct supervisor *supervisor, struct work *work);
/* Ends its worker. The work may be freed afterwards, or started again. */
void supervisor_drop(struct supervisor *supervisor, struct work *work);
/* Makes resident workers say everything again, and says again what is late. */
void supervisor_resend(struct supervisor *supervisor);
/* Whether every piece of work has been heard of. */
bool supervisor_settled(const struct supervisor *supervisor);

/* Fills in at most SUPERVISOR_WORKER_LIMIT entries, and brings *wake_at forward to its next deadline. */
size_t supervisor_prepare_poll(const struct supervisor *supervisor, struct pollfd *entries, double *wake_at);
/* After the poll: reads the workers, judges their time, and starts those that wait. */
void supervisor_attend(struct supervisor *supervisor, const struct pollfd *entries, size_t count);
/* Attends until the work is done, for that long at most. */
void supervisor_await(struct supervisor *supervisor, const struct work *work, double seconds);

/* In a worker: sends the lines so far, ahead of a step that may hang. */
void supervisor_flush(const struct work *work, struct collect_context *context);

/* What resident workers have of their own. */
int64_t supervisor_memory_bytes(const struct supervisor *supervisor);
