/* The one path from a key to the cluster: plan, confirm, run, read back, report. An action turns rows into a
 * plan whose targets are frozen; the console shows any plan in the same dialog; every attempt and outcome
 * goes to the audit log, syslog and the events. */
#pragma once

#include "actions/plan.h"
#include "base/map.h"
#include "model/subject.h"
#include "sources/source.h"

struct action {
    /* For the audit log and key bindings. The console binds drain, resume and end-login. */
    const char *name;
    /* For the menu: "Drain the node". */
    const char *title;
    /* The kind of row that `fabtop do` chooses its targets among, if not nodes. */
    enum kind rows;
    /* Whether it is offered for this row, of any kind. */
    bool (*applies)(const struct action *action, const struct live *live, const struct row *row);
    /* Adds targets, notes and inputs for the rows, or refuses and says why. */
    bool (*plan)(struct plan *plan, const struct vec *rows, struct error *error);
    /* Checks the inputs and fills `commands` and `meaning`, which are empty on entry. Runs after each edit.
     */
    bool (*describe)(struct plan *plan, struct error *error);
    /* Starts the work, once the attempt is in the audit log, and never blocks. Ends each target with
     * plan_finish, in bounded time, even after the run has stopped. */
    void (*run)(struct plan *plan);
    /* Optional: stops the work. Each target is still finished. */
    void (*cancel)(struct plan *plan);
    /* It kills jobs: the number of targets must be typed. */
    bool drastic;
    /* It puts its results into the events itself, so a target that is done needs no event. */
    bool reports_results;
    /* Nobody is there to be asked, so it runs even if the audit log cannot be written. */
    bool unattended;
    const void *data;
};

/* NULL-terminated. */
extern const struct action *const action_table[];
extern const struct source_ops actions_source;

/* For the engine; session.h says what they do. */

void actions_offer(const struct live *live, const struct vec *rows, struct vec *offers);
const struct action *actions_find(const struct live *live, const char *name);
size_t actions_running(const struct live *live);
/* Why the audit log cannot be written, or NULL. */
const char *actions_audit_problem(const struct live *live);
struct plan *plan_new(struct live *live, const struct action *action, const char *operator_name,
                      const struct vec *rows, struct error *error);
bool plan_set_input(struct plan *plan, const char *name, const char *value, struct error *error);
bool plan_run(struct plan *plan, plan_changed *on_change, void *context, struct error *error);
void plan_cancel(struct plan *plan);
void plan_release(struct plan *plan);
/* Frees all that a plan owns, and leaves its lists empty. */
void plan_free_contents(struct plan *plan);

/* For actions. */

struct plan_target *plan_add_target(struct plan *plan, const struct row *row, const char *node,
                                    const char *label_format, ...) PRINTF_LIKE(4, 5);
void plan_add_note(struct plan *plan, enum severity severity, const char *format, ...) PRINTF_LIKE(3, 4);
void plan_add_input(struct plan *plan, const char *name, const char *label, const char *value);
/* NULL if the plan has none of that name. */
struct plan_input *plan_find_input(const struct plan *plan, const char *name);
/* The value; empty if there is no such input. */
const char *plan_input(const struct plan *plan, const char *name);
void plan_add_command(struct plan *plan, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same for a list of strings, quoted as a shell would need. */
void plan_add_argv(struct plan *plan, const struct vec *argv);
/* Records a command as it starts, in case it differs from what the dialog showed. */
void plan_log_argv(struct plan *plan, const struct vec *argv);
void plan_progress(struct plan *plan, struct plan_target *target, const char *format, ...) PRINTF_LIKE(3, 4);
/* The plan lives at least until the loop's next turn after its last target is finished. */
void plan_finish(struct plan *plan, struct plan_target *target, enum outcome outcome, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* The folded hostlist, or the first few labels: a phrase for the caller to free. */
char *plan_targets_phrase(const struct plan *plan);
