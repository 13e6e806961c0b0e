/* The session of a run in this process: the sampler, and all that its samples go to. */
#include "engine/session_ops.h"

#include "actions/action.h"
#include "actions/audit.h"
#include "engine/alerts/alerts.h"
#include "engine/sampler.h"
#include "engine/server/server.h"
#include "export/textfile.h"
#include "record/player.h"
#include "record/recorder.h"

#include <stdlib.h>

struct local_session {
    struct session base;
    struct sampler sampler;
    char *operator_name;
    struct textfile *textfile;
    struct recorder *recorder;
    struct alerts *alerts;
    struct server *server;
    /* The file or folder that it records to, or NULL. */
    const char *recording;
    bool records_full_only;
};

static struct local_session *local(const struct session *session)
{
    return (struct local_session *)session;
}

static void pass_on_sample(struct sampler *sampler)
{
    struct local_session *session = sampler->context;

    session->base.full_samples = sampler->full_samples;
    /* Until the sources settle a sample lacks findings, and a restart would end their alerts. */
    if (session->textfile && sampler->live.settled)
        textfile_take(session->textfile);
    if (session->recorder && (sampler->full_samples || !session->records_full_only))
        recorder_take(session->recorder);
    if (session->server)
        server_take(session->server, sampler->full_samples > 1);
    if (session->alerts)
        alerts_take(session->alerts);
    if (session->base.on_sample)
        session->base.on_sample(session->base.sample_context);
}

static void pass_on_late_frame(void *context)
{
    if (local(context)->server)
        server_send_frames(local(context)->server);
}

static size_t stop(struct session *base)
{
    struct local_session *session = local(base);
    size_t running = actions_running(&session->sampler.live);

    server_stop(session->server);
    alerts_stop(session->alerts);
    sampler_stop(&session->sampler);
    return running;
}

static void destroy(struct session *base, struct vec *failures)
{
    struct local_session *session = local(base);
    struct error error;

    uv_run(session->sampler.live.loop, UV_RUN_DEFAULT);
    server_free(session->server);
    alerts_free(session->alerts);
    if (!textfile_free(session->textfile, &error))
        vec_push_copy(failures, error.text);
    if (!recorder_free(session->recorder, &error))
        vec_push_copy(failures, error.text);
    sampler_free(&session->sampler);
    free(session->operator_name);
}

static void refocus(struct session *session, const char *before)
{
    if (before)
        LIVE_CALL(&local(session)->sampler.live, focus, before, false);
    if (session->focus)
        LIVE_CALL(&local(session)->sampler.live, focus, session->focus, true);
}

static const char *recording(const struct session *session)
{
    return recorder_file(local(session)->recorder);
}

static struct player *open_past(struct session *session, struct error *error)
{
    return player_of_ring(recorder_ring(local(session)->recorder), error);
}

static void list_actions(struct session *session, const struct vec *rows, struct vec *offers)
{
    actions_offer(&local(session)->sampler.live, rows, offers);
}

static bool has_action(struct session *session, const char *name, const struct row *row)
{
    const struct live *live = &local(session)->sampler.live;
    const struct action *action = actions_find(live, name);

    return action && (!row || action->applies(action, live, row));
}

static struct plan *make_plan(struct session *session, const char *action, const struct vec *rows,
                              struct error *error)
{
    struct live *live = &local(session)->sampler.live;

    return plan_new(live, actions_find(live, action), local(session)->operator_name, rows, error);
}

static struct inquiry *inquire(struct session *base, const struct report_request *request, report_done *done,
                               void *context)
{
    const struct local_session *session = local(base);
    return inquiry_start(session->sampler.live.loop, base->config, request,
                         recorder_file(session->recorder) ? session->recording : NULL,
                         recorder_ring(session->recorder), done, context);
}

struct session *session_new(uv_loop_t *loop, const struct config *config, bool snapshot, struct error *error)
{
    static const struct session_ops ops = {stop,     destroy,      refocus,      recording, open_past,
                                           NULL,     list_actions, has_action,   make_plan, plan_set_input,
                                           plan_run, plan_cancel,  plan_release, inquire};
    struct local_session *session = mem_new(1, sizeof(*session));

    session->base = (struct session){&ops, .config = config};
    session->sampler.live =
        (struct live){.loop = loop, .config = config, .mode = snapshot ? LIVE_SNAPSHOT : LIVE_WATCH};
    session->sampler.on_sample = pass_on_sample;
    session->sampler.context = session;
    session->operator_name = audit_own_operator();
    bool started = sampler_start(&session->sampler, error);
    session->base.model = session->sampler.live.model;
    if (started)
        return &session->base;
    session_free(&session->base, NULL);
    return NULL;
}

bool session_open_outputs(struct session *base, const struct session_outputs *outputs, struct error *error)
{
    struct local_session *session = local(base);
    struct live *live = &session->sampler.live;

    session->records_full_only = outputs->full_only;
    session->recording = outputs->recording;
    /* First, so that a second server makes no file. */
    if (outputs->socket && !(session->server = server_new(live, outputs->socket, error)))
        return false;
    if (outputs->textfile) {
        session->textfile =
            textfile_new(live->loop, live->model, outputs->textfile, outputs->recording, error);
        if (!session->textfile)
            return false;
    }
    session->recorder = recorder_new(live->model, live->config, outputs->recording, outputs->rewind, error);
    if (!session->recorder)
        return false;
    recorder_use_thread(session->recorder, live->loop, pass_on_late_frame, session);
    if (session->server)
        server_set_recorder(session->server, session->recorder, outputs->recording);
    session->alerts = outputs->alerts ? alerts_new(live) : NULL;
    return true;
}
