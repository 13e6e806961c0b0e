#include "command.h"

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "model/phrase.h"
#include "record/player.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SNAPSHOT_SAMPLES = 2,
    LONGEST_WATCH_SECONDS = 60,
};

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct headless {
    struct session *session;
    int signal;
};

struct snapshot {
    const struct config *config;
    struct session *session;
    /* Called on the last sample while the sources still run, since stopping them outdates their values. */
    int (*use)(const struct config *, const struct model *);
    int status;
    bool finished;
    /* By the run's own clock: it watches on until then at most. 0 before its last usual sample. */
    int64_t deadline_ms;
};

int command_fail(int status, const char *format, ...)
{
    char *message = mem_format_arguments(format), *clean = phrase_plain(message);
    fprintf(stderr, "fabtop: %s\n", clean);
    free(clean);
    free(message);
    return status;
}

void command_notice(const char *message)
{
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 1)
        command_fail(EXIT_DONE, "%.2000s", message);
}

int command_print(const struct buf *text)
{
    if (file_write_all(STDOUT_FILENO, text->data, text->length))
        return EXIT_DONE;
    /* A reader such as head has had enough, and wants no message. */
    if (errno == EPIPE)
        return EXIT_FAILED;
    return command_fail(EXIT_FAILED, "cannot write the output: %s", strerror(errno));
}

static void on_stop_signal(uv_signal_t *handler, int number)
{
    struct headless *run = handler->data;

    run->signal = number;
    session_stop(run->session);
}

static uv_timer_t stop_timer;

static void on_stop_due(uv_timer_t *timer)
{
    session_stop(timer->data);
}

void command_stop_soon(void)
{
    if (!uv_is_closing((uv_handle_t *)&stop_timer))
        uv_timer_start(&stop_timer, on_stop_due, 0, 0);
}

static bool is_ignored(int number)
{
    struct sigaction action;

    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

int command_run_headless(struct session *session, void (*on_sample)(void *context), void *context)
{
    uv_loop_t *loop = uv_default_loop();
    uv_signal_t handlers[COUNT_OF(stop_signals)];
    struct headless run = {.session = session};

    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        uv_signal_init(loop, &handlers[i]);
        handlers[i].data = &run;
        uv_unref((uv_handle_t *)&handlers[i]);
        /* Under nohup a hang-up must stay ignored. */
        if (stop_signals[i] != SIGHUP || !is_ignored(SIGHUP))
            uv_signal_start(&handlers[i], on_stop_signal, stop_signals[i]);
    }
    uv_timer_init(loop, &stop_timer);
    stop_timer.data = session;
    session_on_sample(session, on_sample, context);
    uv_run(loop, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&stop_timer, NULL);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        uv_close((uv_handle_t *)&handlers[i], NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    return run.signal;
}

int command_attach(const struct config *config, enum attaching attaching, struct session **session)
{
    const struct option_spec *choice = config->source_choice;
    struct error error;
    bool absent;

    if (!attaching || text_equal(config->server, "none") || (choice && !config->insists_on_server))
        return EXIT_DONE;
    if (config->record)
        return command_fail(EXIT_USAGE,
                            "--record is for a run of its own; a server records with serve --record");
    *session = session_attach(uv_default_loop(), config, config->server ? config->server : CONFIG_SERVER_PATH,
                              attaching == ATTACH_PATIENTLY, &absent, &error);
    if (!*session && config->insists_on_server)
        return command_fail(EXIT_FAILED, "%s", error.text);
    if (!*session && !absent)
        command_fail(EXIT_DONE, "%s. Going on without it", error.text);
    if (*session && choice &&
        !(text_starts_with(config->server, "ssh:") && text_equal(choice->key, "ssh_config")))
        command_fail(EXIT_DONE, "the server chooses the sources, whatever --%s says", choice->flag);
    return EXIT_DONE;
}

int command_with_session(const struct config *config, const struct session_use *use)
{

    if (use->outputs.recording && config->record_max_age < config->record_file_span)
        return command_fail(EXIT_USAGE,
                            "record_max_age is %.15g seconds, which is less than one file's span of %s. Give "
                            "it a unit, such as 14d, or lower record_file_span",
                            config->record_max_age,
                            units_duration_words((int64_t)config->record_file_span).text);
    struct session *session = NULL;
    int status = command_attach(config, use->attaching, &session);
    return status == EXIT_DONE ? command_use_session(config, session, use) : status;
}

int command_use_session(const struct config *config, struct session *session, const struct session_use *use)
{
    struct error error;
    struct vec failures = {0};

    if (!session && !(session = session_new(uv_default_loop(), config, use->snapshot, &error)))
        return command_fail(EXIT_USAGE, "%s", error.text);

    int status = use->prepare ? use->prepare(use->context) : EXIT_DONE;
    if (status == EXIT_DONE)
        status = session_server(session) || session_open_outputs(session, &use->outputs, &error)
                     ? use->run(session, use->context)
                     : command_fail(EXIT_FAILED, "%s", error.text);
    session_free(session, &failures);
    vec_each (const char *, failure, &failures)
        status = command_fail(EXIT_FAILED, "%s", failure);
    vec_free_all(&failures);
    return status;
}

void command_tell_of_exclusions(const struct model *model)
{
    const char *problem = row_text(model_find(model, KIND_SOURCE, KEY(.text = {"exclude"})), SOURCE_PROBLEM);

    if (problem)
        command_notice(problem);
}

bool command_check_time(const char *option, const char *text)
{
    struct error error;
    int64_t unix_ms;

    if (!text || units_parse_time(text, 0, &unix_ms, &error))
        return true;
    command_fail(EXIT_USAGE, "%s: %s", option, error.text);
    return false;
}

static int with_recorded_state(const struct config *config,
                               int (*use)(const struct config *, const struct model *))
{
    struct error error;

    if (!command_check_time("--at", config->at))
        return EXIT_USAGE;
    struct player *player = player_open_at(config->from, config->at, &error);

    if (player && player_fell_short(player, &error))
        command_fail(EXIT_DONE, "%s: %s", config->from, error.text);
    if (player && player_thinned(player))
        command_fail(EXIT_DONE,
                     "%s: this time is thinned: the findings, events and jobs are its own, but the other "
                     "readings may be five minutes older",
                     config->from);
    int status = player ? use(config, player_model(player)) : command_fail(EXIT_FAILED, "%s", error.text);

    player_free(player);
    return status;
}

/* Unless -n says how long to look, what looks wrong at the end is watched until it can be judged. */
static bool watches_on(const struct config *config, const struct model *model, int64_t *deadline_ms)
{
    int64_t now_ms = row_int(model_cluster(model), CLUSTER_ELAPSED_MS), wait_seconds = 0;

    model_each (rule, model, KIND_UNDECIDED)
        if (row_int(rule, UNDECIDED_WAIT) > wait_seconds &&
            row_int(rule, UNDECIDED_WAIT) <= LONGEST_WATCH_SECONDS)
            wait_seconds = row_int(rule, UNDECIDED_WAIT);
    if (config->samples || config->each || !wait_seconds)
        return false;
    if (!*deadline_ms) {
        *deadline_ms = now_ms + 1000 * wait_seconds;
        if (isatty(STDERR_FILENO))
            command_notice("something looks wrong, and takes a little longer to judge; -n 2 does not wait");
    }
    return now_ms < *deadline_ms;
}

/* On a large cluster something is always on its way to being judged, so only a server that has just begun is
 * waited for. */
bool command_has_seen_enough(const struct config *config, const struct session *session, int64_t *deadline_ms)
{
    const struct model *model = session_model(session);
    bool attached = session_server(session);

    return session_full_samples(session) >= (config->samples ? config->samples
                                             : attached      ? 1
                                                             : SNAPSHOT_SAMPLES) &&
           ((attached && row_int(model_cluster(model), CLUSTER_ELAPSED_MS) > 1000 * LONGEST_WATCH_SECONDS) ||
            !watches_on(config, model, deadline_ms));
}

static void on_snapshot_sample(void *context)
{
    struct snapshot *snapshot = context;
    const struct config *config = snapshot->config;

    snapshot->finished = command_has_seen_enough(config, snapshot->session, &snapshot->deadline_ms);
    if (snapshot->finished || config->each)
        snapshot->status = snapshot->use(config, session_model(snapshot->session));
    if (snapshot->finished || snapshot->status == EXIT_FAILED)
        session_stop(snapshot->session);
}

static int take_snapshot(struct session *session, void *context)
{
    struct snapshot *snapshot = context;

    snapshot->session = session;
    int signal = command_run_headless(session, on_snapshot_sample, snapshot);
    command_tell_of_exclusions(session_model(session));
    if (signal && !snapshot->finished)
        return command_fail(EXIT_FAILED, "stopped before the last sample: %s", strsignal(signal));
    return snapshot->status;
}

int command_with_state(const struct config *config, int (*use)(const struct config *, const struct model *))
{
    if (config->at && !config->from)
        return command_fail(EXIT_USAGE, "--at needs --from PATH");
    if (config->from && config->insists_on_server && !text_equal(config->server, "none"))
        return command_fail(EXIT_USAGE, "give --from or --server, not both");
    if (config->from && (config->record || config->each))
        return command_fail(EXIT_USAGE, "--%s is for a live run, not for --from",
                            config->each ? "each" : "record");
    if (config->from)
        return with_recorded_state(config, use);
    struct snapshot snapshot = {.config = config, .use = use};
    return command_with_session(
        config,
        &(struct session_use){true, {.recording = config->record}, NULL, take_snapshot, &snapshot, ATTACH});
}
