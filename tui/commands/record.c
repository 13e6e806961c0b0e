#include "command.h"

#include "export/textfile.h"
#include "record/recorder.h"

struct recording {
    struct live *live;
    struct recorder *recorder;
    uint64_t logged_event_id;
};

/* With no screen, stderr is where a source that fails can be seen: under systemd, the journal. */
static void log_source_changes(struct recording *recording)
{
    model_each (event, recording->live->model, KIND_EVENT) {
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

    if (recorder_file(recording->recorder) || recording->live->config->retry)
        log_source_changes(recording);
    else
        live_stop(recording->live);
}

static int run(const struct config *config, char **operands)
{
    struct error error;
    struct recording recording = {.live = live_new(uv_default_loop(), config, LIVE_WATCH, &error)};
    struct textfile *textfile = NULL;
    int status = EXIT_DONE;

    if (!recording.live)
        return command_fail(EXIT_USAGE, "%s", error.text);
    if (config->textfile)
        textfile = textfile_new(recording.live, config->textfile, operands[0], &error);
    if (textfile || !config->textfile)
        recording.recorder = recorder_new(recording.live, operands[0], false, &error);
    if (recording.recorder) {
        if (config->samples)
            recorder_skip_settling(recording.recorder);
        live_listen(recording.live, on_sample, &recording);
    } else {
        status = command_fail(EXIT_FAILED, "%s", error.text);
        live_stop(recording.live);
    }
    command_run_live(recording.live, config->samples);
    if (!textfile_free(textfile, &error))
        status = command_fail(EXIT_FAILED, "%s", error.text);
    if (!recorder_free(recording.recorder, &error))
        status = command_fail(EXIT_FAILED, "%s", error.text);
    live_free(recording.live);
    return status;
}

const struct command record_command = {
    .name = "record",
    .operands = "PATH",
    .help = "Record with no screen, to a new file or to a file an hour in a folder",
    .bit = FOR_RECORD,
    .run = run,
};
