/* What `record` and `serve` share: a run with no screen. */
#include "command.h"

struct recording {
    bool serves;
    const struct config *config;
    struct session *session;
    uint64_t logged_event_id;
};

/* With no screen, stderr is where a source that fails can be seen: under systemd, the journal. */
static void log_source_changes(struct recording *recording)
{
    model_each (event, session_model(recording->session), KIND_EVENT) {
        if (row_uint(event, EVENT_ID) <= recording->logged_event_id)
            continue;
        recording->logged_event_id = row_uint(event, EVENT_ID);
        if (row_text(event, EVENT_SOURCE))
            command_notice(row_string(event, EVENT_MESSAGE));
    }
}

static void on_sample(void *context)
{
    struct recording *recording = context;
    const struct config *config = recording->config;
    bool goes_on = session_recording(recording->session) || config->retry || recording->serves;

    if (goes_on)
        log_source_changes(recording);
    if (!goes_on || (config->samples && session_full_samples(recording->session) >= config->samples))
        session_stop(recording->session);
}

static int record(struct session *session, void *context)
{
    struct recording *recording = context;

    recording->session = session;
    command_run_headless(session, on_sample, recording);
    return EXIT_DONE;
}

int command_collect(const struct config *config, const struct session_outputs *outputs)
{
    struct recording recording = {outputs->socket != NULL, .config = config};

    return command_with_session(
        config, &(struct session_use){false, *outputs, NULL, record, &recording, NEVER_ATTACH});
}
