/* What the files of this folder share: the state of actions_source, and the private side of a plan. */
#pragma once

#include "actions/action.h"
#include "actions/audit.h"

/* The source and each plan hold it, because a plan may finish after the run has stopped. */
struct registry {
    struct live *live;
    struct audit *audit;
    /* Of struct action, from the config. */
    struct vec site_actions;
    /* Of struct attempt. */
    struct vec running;
    int64_t attempts;
    uint64_t inspected_ms;
    size_t holders;
    /* The model must be left alone. */
    bool stopped;
};

enum attempt_stage {
    ATTEMPT_OPEN,
    /* Confirmed; its first record is on the way to the disk. */
    ATTEMPT_LOGGING,
    ATTEMPT_RUNNING,
    ATTEMPT_FINISHED,
};

/* Every struct plan is the first member of one of these. */
struct attempt {
    struct plan plan;
    struct registry *registry;
    enum attempt_stage stage;
    int64_t number;
    /* The number of its first record in the audit log. */
    uint64_t first_record;
    size_t holders;
    /* Why it cannot run as it stands, or NULL. */
    char *refusal;
    /* The dialog said that the audit log cannot be written. */
    bool warned;
    uv_timer_t timer;
};

void registry_drop(struct registry *registry);

/* Starts a plan that waits for the audit log. `problem` is why the log failed, or NULL. */
void attempt_proceed(struct attempt *attempt, const char *problem);
/* Adds the notes that every dialog has: jobs affected, unverified hosts, an audit log that fails. */
void attempt_add_notes(struct attempt *attempt, const struct vec *rows);
/* Each writes to the audit log, syslog and the events. */
void attempt_log_start(struct attempt *attempt);
void attempt_log_outcome(struct attempt *attempt, const struct plan_target *target);
void attempt_log_end(struct attempt *attempt);
