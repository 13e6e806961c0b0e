/* How every change to the batch system runs: read its state afresh, work out the commands from that, run
 * them, read the state back, and judge each target by it. An action gives a struct change_kind as its `data`,
 * and uses change_describe and change_run. A target's `frozen_text` is the scheduler's name for it. */
#pragma once

#include "actions/action.h"
#include "sources/scheduler/scheduler.h"

#define CHANGE_OTHER_JOBS "it has jobs that the dialog did not list: repeat the action"

enum {
    MOST_STEPS = 2,
};

/* What is to be done to one target. Starts as {0}. */
struct planned_change {
    /* Their `names` and `reason` are filled in later. With none, the target is only read back. */
    struct batch_change steps[MOST_STEPS];
    size_t step_count;
    /* Owned. NULL leaves the reason as it is. */
    char *reason;
    /* Owned ids of jobs to delete, once the steps are seen to have taken effect, if they still run there. */
    struct vec jobs;
};

/* A target as it stands in one report. `item` is its batch_node, batch_job or batch_queue. */
struct observed {
    const struct plan *plan;
    const struct plan_target *target;
    const struct scheduler_ops *ops;
    const void *item;
    /* After a change that wants them: the node's details, or NULL if they could not be read. */
    const struct batch_node *details;
};

struct change_kind {
    enum batch_subject subject;
    /* False refuses this target. It must not read the model, which may be gone. */
    bool (*prepare)(const struct observed *before, struct planned_change *planned, struct error *error);
    /* Whether the change has taken effect. Either way it says, as a phrase, how the target stands. */
    bool (*took)(const struct observed *after, const struct planned_change *planned, struct buf *result);
    /* The details of nodes are read back too, where the scheduler has them. */
    bool wants_details;
    /* Jobs are purged, not deleted. */
    bool purges;
};

/* The scheduler, or NULL and why there is none. Notes data that is out of date. */
const struct scheduler_ops *change_begin(struct plan *plan, struct error *error);
/* What to add to the result of a drain, if the node will return to service by itself. */
void change_say_if_it_resumes(const struct observed *after, struct buf *result);
bool change_describe(struct plan *plan, struct error *error);
void change_run(struct plan *plan);
/* The same for a caller that has no scheduler source, and has just read the state itself. */
bool change_describe_from(struct plan *plan, const struct scheduler_ops *ops,
                          const struct batch_report *report, struct error *error);
void change_run_from(struct plan *plan, const struct scheduler_ops *ops, struct batch_report *report);
