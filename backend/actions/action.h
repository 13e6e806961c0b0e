/* The one path from a key to the cluster: plan, confirm, run, read back, report. An action turns rows into a
 * plan whose targets are frozen; the console shows any plan in the same dialog; every attempt and outcome
 * goes to the audit log, syslog and the events. All text here is phrases, owned by the plan. */
#pragma once

#include "base/vec.h"
#include "live/live.h"
#include "model/phrase.h"

enum outcome {
    OUTCOME_PENDING,
    OUTCOME_DONE,
    OUTCOME_FAILED,
};

struct plan_target {
    struct row_ref row;
    /* The host that it is or is on, or NULL. */
    char *node;
    char *label;
    /* The action's own notes of what it saw when the dialog opened, to recheck before it acts. */
    int64_t frozen[4];
    char *frozen_text;
    /* Of strings that it owns. */
    struct vec frozen_list;
    enum outcome outcome;
    /* While it is pending, this is progress. */
    char *result;
};

struct plan_note {
    enum severity severity;
    char *text;
};

/* A field that the operator may edit: a reason, a duration. Its value is plain text. */
struct plan_input {
    const char *label;
    char *value;
};

struct plan {
    const struct action *action;
    struct live *live;
    /* Of struct plan_target, plan_note and plan_input. */
    struct vec targets, notes, inputs;
    /* From `describe`: exactly what will run, and what the inputs were taken to mean. */
    struct vec commands;
    char *meaning;
    /* If not zero, the operator must type this number in place of `y`. */
    size_t typed_count;
    /* How many targets have finished each way. */
    size_t done_count, failed_count;
    /* Called as targets progress and finish. The console may change or clear it at any time. */
    void (*on_change)(void *context, struct plan *plan);
    void *context;
    /* The action's own while it runs. */
    void *state;
};

struct action {
    /* For the audit log and key bindings. The console binds drain, resume and end-login. */
    const char *name;
    /* For the menu: "Drain the node". */
    const char *title;
    /* Whether it is offered for this row, of any kind. */
    bool (*applies)(const struct action *action, const struct live *live, const struct row *row);
    /* Adds targets, notes and inputs for the rows, or refuses and says why. */
    bool (*plan)(struct plan *plan, const struct vec *rows, struct error *error);
    /* Checks the inputs and fills `commands` and `meaning`, which are empty on entry. Runs after each edit.
     */
    bool (*describe)(struct plan *plan, struct error *error);
    /* Starts the work, once the attempt is in the audit log, and never blocks. Ends each target with
     * plan_finish, in bounded time, even after live_stop. */
    void (*run)(struct plan *plan);
    /* Optional: stops the work. Each target is still finished. */
    void (*cancel)(struct plan *plan);
    /* It kills jobs: the number of targets must be typed. */
    bool drastic;
    /* It puts its results into the events itself, so a target that is done needs no event. */
    bool reports_results;
    const void *data;
};

/* NULL-terminated. */
extern const struct action *const action_table[];

/* For the console. */

/* Appends each struct action that applies to the row, the site's own included. */
void actions_for_row(const struct live *live, const struct row *row, struct vec *actions);
const struct action *actions_find(const struct live *live, const char *name);
/* Plans that have begun and not finished. After live_stop those with a `cancel` are cancelled; the others run
 * to their end, and keep the loop alive until their outcome is in the audit log. */
size_t actions_running(const struct live *live);
/* Freezes rows of the live model into a described plan. NULL with the reason if it is refused. */
struct plan *plan_new(struct live *live, const struct action *action, const struct vec *rows,
                      struct error *error);
/* If the value is refused, the plan cannot run until it is mended. */
bool plan_set_input(struct plan *plan, size_t index, const char *value, struct error *error);
bool plan_run(struct plan *plan, struct error *error);
void plan_cancel(struct plan *plan);
/* The folded hostlist, or the first few labels: a phrase for the caller to free. */
char *plan_targets_phrase(const struct plan *plan);
size_t plan_count(const struct plan *plan, enum outcome outcome);
/* Gives the plan up. One that is running goes on, and is freed when it has finished. */
void plan_release(struct plan *plan);

/* For actions. */

struct plan_target *plan_add_target(struct plan *plan, const struct row *row, const char *node,
                                    const char *label_format, ...) PRINTF_LIKE(4, 5);
void plan_add_note(struct plan *plan, enum severity severity, const char *format, ...) PRINTF_LIKE(3, 4);
void plan_add_input(struct plan *plan, const char *label, const char *value);
const char *plan_input(const struct plan *plan, size_t index);
void plan_add_command(struct plan *plan, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same for a list of strings, quoted as a shell would need. */
void plan_add_argv(struct plan *plan, const struct vec *argv);
/* Records a command as it starts, in case it differs from what the dialog showed. */
void plan_log_argv(struct plan *plan, const struct vec *argv);
void plan_progress(struct plan *plan, struct plan_target *target, const char *format, ...) PRINTF_LIKE(3, 4);
/* The plan lives at least until the loop's next turn after its last target is finished. */
void plan_finish(struct plan *plan, struct plan_target *target, enum outcome outcome, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* The node that a row of any kind stands for, or NULL: a socket's, a login's, a host link's, a finding's. */
struct row *action_node_of(const struct row *row);
/* The person at the keyboard, seen through sudo. */
const char *action_operator(void);
