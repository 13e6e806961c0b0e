#include "engine/session_ops.h"

#include "actions/action.h"
#include "actions/audit.h"
#include "base/disk_work.h"
#include "base/text.h"
#include "sources/nodes/ssh/login.h"

#include <libgen.h>
#include <stdlib.h>

size_t session_stop(struct session *session)
{
    return session->ops->stop(session);
}

void session_free(struct session *session, struct vec *failures)
{
    session_stop(session);
    session->ops->destroy(session, failures);
    free(session->focus);
    free(session);
}

const struct model *session_model(const struct session *session)
{
    return session->model;
}

void session_on_sample(struct session *session, void (*on_sample)(void *context), void *context)
{
    session->on_sample = on_sample;
    session->sample_context = context;
}

void session_on_news(struct session *session, void (*on_news)(void *context), void *context)
{
    session->on_news = on_news;
    session->news_context = context;
}

const struct session_server *session_server(const struct session *session)
{
    return session->server;
}

const char *session_refusal(const struct session *session)
{
    if (session->config->read_only)
        return "fabtop is read-only";
    return session->ops->refusal ? session->ops->refusal(session) : NULL;
}

int64_t session_full_samples(const struct session *session)
{
    return session->full_samples;
}

void session_focus(struct session *session, const char *focus)
{
    char *before = session->focus;

    session->focus = mem_strdup(focus);
    if (!text_equal(before, focus))
        session->ops->refocus(session, before);
    free(before);
}

const char *session_recording(const struct session *session)
{
    return session->ops->recording(session);
}

struct player *session_rewind(struct session *session, struct error *error)
{
    return session->ops->rewind(session, error);
}

struct inquiry *session_inquire(struct session *session, const struct report_request *request,
                                report_done *done, void *context)
{
    return session->ops->inquire(session, request, done, context);
}

void session_list_actions(struct session *session, const struct vec *rows, struct vec *offers)
{
    session->ops->list_actions(session, rows, offers);
}

bool session_has_action(struct session *session, const char *action, const struct row *row)
{
    return session->ops->has_action(session, action, row);
}

const struct plan *session_plan(struct session *session, const char *action, const struct vec *rows,
                                struct error *error)
{
    if (!session_refusal(session))
        return session->ops->plan(session, action, rows, error);
    error_set(error, "%s: every action is off", session_refusal(session));
    return NULL;
}

/* A plan is const only to the client, which must change it through these. */
bool session_set_input(struct session *session, const struct plan *plan, const char *name, const char *value,
                       struct error *error)
{
    return session->ops->set_input((struct plan *)plan, name, value, error);
}

bool session_run(struct session *session, const struct plan *plan, plan_changed *on_change, void *context,
                 struct error *error)
{
    return session->ops->run((struct plan *)plan, on_change, context, error);
}

void session_cancel(struct session *session, const struct plan *plan)
{
    session->ops->cancel((struct plan *)plan);
}

void session_release(struct session *session, const struct plan *plan)
{
    if (plan)
        session->ops->release((struct plan *)plan);
}

enum kind session_action_rows(const char *action)
{
    for (const struct action *const *known = action_table; *known; known++)
        if (text_equal((*known)->name, action) && (*known)->rows)
            return (*known)->rows;
    return KIND_NODE;
}

bool session_login_argv(const struct config *config, const char *node, struct vec *argv, struct error *error)
{
    return ssh_login_argv(config, node, argv, error);
}

bool session_check_state_folder(const struct config *config, char **folder, struct error *error)
{
    char *path = config_state_path(config, AUDIT_FILE);

    *folder = mem_strdup(dirname(path));
    free(path);
    if (disk_look_at(*folder))
        return error_set(error, "%s: it does not answer", *folder);
    return audit_check_folder(*folder, error);
}
