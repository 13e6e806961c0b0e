/* A live run as the screen and the commands see it: a model, a callback for each sample, and the actions.
 * The run is this process's own, or a server's that it has attached to. This is the only way from tui/ to the
 * sources, the rules and the actions. */
#pragma once

#include "actions/plan.h"
#include "config/config.h"
#include "engine/inquiry.h"

#include <uv.h>

struct session;
struct player;

/* Where the samples go, beside the model. */
struct session_outputs {
    /* A new file or a folder to record to, and a file of Prometheus metrics. Either may be NULL. */
    const char *recording, *textfile;
    /* Keep the recent samples in memory, for session_rewind. */
    bool rewind;
    /* Record no sample before the first full one. */
    bool full_only;
    /* Run the commands of the config's alerts. */
    bool alerts;
    /* Serve the run at this path, unless it is NULL. It needs `rewind`. */
    const char *socket;
};

/* The server that a session has attached to. */
struct session_server {
    /* As --server has it. */
    const char *address;
    /* This session's row among the model's clients. */
    uint64_t client_id;
    enum access access;
    /* Why its data is out of date, or NULL. */
    const char *problem;
};

/* Starts the sources. For a `snapshot` they gather at once all that they otherwise gather rarely. NULL means
 * a wrong option or config. Call it before anything else is started on the loop: a failure runs the loop out.
 */
struct session *session_new(uv_loop_t *loop, const struct config *config, bool snapshot, struct error *error);
/* The same for a server's run. With `patient` it outlives the server, and attaches again by itself; otherwise
 * it stops. NULL if there is no answer or a refusal; *absent tells whether nothing listens there.
 *
 * Its calls that return the server's answer wait for that, a few seconds at most. They are made only for a
 * key that has been pressed, and the loop has no other work. */
struct session *session_attach(uv_loop_t *loop, const struct config *config, const char *address,
                               bool patient, bool *absent, struct error *error);
/* For a run of its own. */
bool session_open_outputs(struct session *session, const struct session_outputs *outputs,
                          struct error *error);
/* No callback comes afterwards. Plans that can be cancelled are; the others keep the loop alive until their
 * outcome is in the audit log. Returns how many were running. */
size_t session_stop(struct session *session);
/* Stops it, and runs the loop out. Appends to `failures`, which owns them, what could not be written. */
void session_free(struct session *session, struct vec *failures);

const struct model *session_model(const struct session *session);
/* Sets the callback, which finds its sample recorded, and may stop the session. */
void session_on_sample(struct session *session, void (*on_sample)(void *context), void *context);
/* Optional: for news between samples, which only changes what the calls below return. */
void session_on_news(struct session *session, void (*on_news)(void *context), void *context);
/* NULL for a run of its own. */
const struct session_server *session_server(const struct session *session);
/* Why it can plan no action now, or NULL. */
const char *session_refusal(const struct session *session);
/* Samples made since every source had answered or failed, and with none of them still at work. */
int64_t session_full_samples(const struct session *session);
/* What is being looked at (model/focus.h), or NULL. The sources then report more of it. */
void session_focus(struct session *session, const char *focus);
/* The file being recorded, here or by the server, or NULL if there is none or the recording has stopped for
 * now. */
const char *session_recording(const struct session *session);
/* A player of the recent samples, or of a server's recordings. Free it before the session. */
struct player *session_rewind(struct session *session, struct error *error);

/* Asks for a report on its recordings, or else on its recent samples. Cancel it before the session is
 * stopped. */
struct inquiry *session_inquire(struct session *session, const struct report_request *request,
                                report_done *done, void *context);

/* Appends a struct action_offer, which the list owns, for each action that applies to any of the rows. */
void session_list_actions(struct session *session, const struct vec *rows, struct vec *offers);
/* Whether there is such an action and, unless the row is NULL, whether it applies to that. For a row it never
 * waits: a server's answer comes as news. */
bool session_has_action(struct session *session, const char *action, const struct row *row);
/* Freezes rows of the session's model into a plan of its operator's. NULL with the reason if it is refused.
 */
const struct plan *session_plan(struct session *session, const char *action, const struct vec *rows,
                                struct error *error);
/* If the value is refused, the plan cannot run until it is mended. */
bool session_set_input(struct session *session, const struct plan *plan, const char *name, const char *value,
                       struct error *error);
/* `on_change` is called as targets progress and finish, perhaps before this returns. */
bool session_run(struct session *session, const struct plan *plan, plan_changed *on_change, void *context,
                 struct error *error);
void session_cancel(struct session *session, const struct plan *plan);
/* Gives the plan up. One that is running goes on, with no more callbacks. NULL is fine. */
void session_release(struct session *session, const struct plan *plan);

/* What is done on this host, with no run. */

/* Appends the command for an interactive login on the node. `argv` owns its words. */
bool session_login_argv(const struct config *config, const char *node, struct vec *argv, struct error *error);
/* Whether the state folder, which the caller frees, could take the audit log and new files. It blocks. */
bool session_check_state_folder(const struct config *config, char **folder, struct error *error);
/* The kind of row that an action's targets are chosen among. */
enum kind session_action_rows(const char *action);
/* Runs an [alert NAME] once, with a test message. It runs the loop out. */
bool session_test_alert(uv_loop_t *loop, const struct config_section *alert, struct error *error);
/* Joins standard input and output to the server at that path, until either side ends. It blocks. */
bool session_relay(const char *path, struct error *error);
