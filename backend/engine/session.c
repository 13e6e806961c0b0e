#include "engine/session.h"

#include "actions/action.h"
#include "actions/audit.h"
#include "base/disk_work.h"
#include "engine/sampler.h"
#include "export/textfile.h"
#include "record/player.h"
#include "record/recorder.h"
#include "sources/nodes/ssh/login.h"

#include <libgen.h>
#include <stdlib.h>

struct session {
    /* First, so that a sampler is its session. */
    struct sampler sampler;
    char *operator_name;
    struct textfile *textfile;
    struct recorder *recorder;
    bool records_full_only;
    void (*on_sample)(void *context);
    void *context;
};

static void pass_on_sample(struct sampler *sampler)
{
    struct session *session = (struct session *)sampler;

    /* Until the sources settle a sample lacks findings, and a restart would end their alerts. */
    if (session->textfile && sampler->live.settled)
        textfile_take(session->textfile);
    if (session->recorder && (sampler->full_samples || !session->records_full_only))
        recorder_take(session->recorder);
    if (session->on_sample)
        session->on_sample(session->context);
}

struct session *session_new(uv_loop_t *loop, const struct config *config, bool snapshot, struct error *error)
{
    struct session *session = mem_new(1, sizeof(*session));

    session->sampler.live =
        (struct live){.loop = loop, .config = config, .mode = snapshot ? LIVE_SNAPSHOT : LIVE_WATCH};
    session->sampler.on_sample = pass_on_sample;
    session->operator_name = audit_own_operator();
    if (sampler_start(&session->sampler, error))
        return session;
    session_free(session, NULL);
    return NULL;
}

bool session_open_outputs(struct session *session, const struct session_outputs *outputs, struct error *error)
{
    const struct live *live = &session->sampler.live;

    session->records_full_only = outputs->full_only;
    if (outputs->textfile) {
        session->textfile =
            textfile_new(live->loop, live->model, outputs->textfile, outputs->recording, error);
        if (!session->textfile)
            return false;
    }
    session->recorder = recorder_new(live->model, live->config, outputs->recording, outputs->rewind, error);
    return session->recorder != NULL;
}

size_t session_stop(struct session *session)
{
    size_t running = actions_running(&session->sampler.live);

    sampler_stop(&session->sampler);
    return running;
}

void session_free(struct session *session, struct vec *failures)
{
    struct error error;

    session_stop(session);
    uv_run(session->sampler.live.loop, UV_RUN_DEFAULT);
    if (!textfile_free(session->textfile, &error))
        vec_push_copy(failures, error.text);
    if (!recorder_free(session->recorder, &error))
        vec_push_copy(failures, error.text);
    sampler_free(&session->sampler);
    free(session->operator_name);
    free(session);
}

const struct model *session_model(const struct session *session)
{
    return session->sampler.live.model;
}

void session_on_sample(struct session *session, void (*on_sample)(void *context), void *context)
{
    session->on_sample = on_sample;
    session->context = context;
}

int64_t session_full_samples(const struct session *session)
{
    return session->sampler.full_samples;
}

void session_focus(struct session *session, const char *node)
{
    LIVE_CALL(&session->sampler.live, focus, node);
}

const char *session_recording(const struct session *session)
{
    return recorder_file(session->recorder);
}

struct player *session_rewind(struct session *session, struct error *error)
{
    return player_of_ring(recorder_ring(session->recorder), error);
}

void session_list_actions(const struct session *session, const struct vec *rows, struct vec *offers)
{
    struct map actions = {0};

    vec_each (const struct row *, row, rows)
        actions_for_row(&session->sampler.live, row, &actions);
    map_each (entry, &actions) {
        const struct action *action = entry->value;
        struct action_offer *offer = mem_new(1, sizeof(*offer));

        *offer = (struct action_offer){action->name, action->title};
        vec_push(offers, offer);
    }
    map_free(&actions, NULL);
}

bool session_has_action(const struct session *session, const char *name, const struct row *row)
{
    const struct action *action = actions_find(&session->sampler.live, name);

    return action && (!row || action->applies(action, &session->sampler.live, row));
}

const struct plan *session_plan(struct session *session, const char *action, const struct vec *rows,
                                struct error *error)
{
    struct live *live = &session->sampler.live;

    return plan_new(live, actions_find(live, action), session->operator_name, rows, error);
}

/* A plan is const only to the client, which must change it through these. */

bool session_set_input(const struct plan *plan, const char *name, const char *value, struct error *error)
{
    return plan_set_input((struct plan *)plan, name, value, error);
}

bool session_run(const struct plan *plan, plan_changed *on_change, void *context, struct error *error)
{
    return plan_run((struct plan *)plan, on_change, context, error);
}

void session_cancel(const struct plan *plan)
{
    plan_cancel((struct plan *)plan);
}

void session_release(const struct plan *plan)
{
    plan_release((struct plan *)plan);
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
