#include "command.h"

#include "base/file.h"
#include "base/units.h"
#include "model/phrase.h"
#include "record/player.h"
#include "record/recorder.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SNAPSHOT_SAMPLES = 2
};

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct headless {
    struct live *live;
    int64_t samples;
    int signal;
    uv_signal_t handlers[COUNT_OF(stop_signals)];
    /* Called on the last sample while the sources still run, since stopping them outdates their values. */
    int (*use)(const struct config *, const struct model *);
    int status;
    bool finished;
};

int command_fail(int status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *message = mem_vprintf(format, arguments), *clean = phrase_plain(message);
    va_end(arguments);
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
    live_stop(run->live);
}

static void on_sample(void *context)
{
    struct headless *run = context;
    const struct config *config = run->live->config;

    run->finished = run->samples && live_full_samples(run->live) >= run->samples;
    if (run->use && (run->finished || config->each))
        run->status = run->use(config, run->live->model);
    if (run->finished || run->status != EXIT_DONE)
        live_stop(run->live);
}

static bool is_ignored(int number)
{
    struct sigaction action;

    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static void run_headless(struct headless *run)
{
    uv_loop_t *loop = run->live->loop;

    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        uv_signal_init(loop, &run->handlers[i]);
        run->handlers[i].data = run;
        uv_unref((uv_handle_t *)&run->handlers[i]);
        /* Under nohup a hang-up must stay ignored. */
        if (stop_signals[i] != SIGHUP || !is_ignored(SIGHUP))
            uv_signal_start(&run->handlers[i], on_stop_signal, stop_signals[i]);
    }
    live_listen(run->live, on_sample, run);
    uv_run(loop, UV_RUN_DEFAULT);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        uv_close((uv_handle_t *)&run->handlers[i], NULL);
    uv_run(loop, UV_RUN_DEFAULT);
}

int command_run_live(struct live *live, int64_t samples)
{
    struct headless run = {.live = live, .samples = samples};

    run_headless(&run);
    return run.signal;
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

    if (player && player_stopped_at_damage(player))
        command_fail(EXIT_DONE, "%s has a gap of damaged samples there; this is the last whole one before it",
                     config->from);
    int status = player ? use(config, player_model(player)) : command_fail(EXIT_FAILED, "%s", error.text);

    player_free(player);
    return status;
}

static int with_live_state(const struct config *config,
                           int (*use)(const struct config *, const struct model *))
{
    struct error error;
    struct headless run = {.live = live_new(uv_default_loop(), config, LIVE_SNAPSHOT, &error),
                           .samples = config->samples ? config->samples : SNAPSHOT_SAMPLES,
                           .use = use};

    if (!run.live)
        return command_fail(EXIT_USAGE, "%s", error.text);
    struct recorder *recorder = config->record ? recorder_new(run.live, config->record, false, &error) : NULL;

    if (config->record && !recorder) {
        run.status = command_fail(EXIT_FAILED, "%s", error.text);
        live_stop(run.live);
    }
    run_headless(&run);
    if (!recorder_free(recorder, &error))
        run.status = command_fail(EXIT_FAILED, "%s", error.text);
    live_free(run.live);
    if (run.signal && !run.finished)
        return command_fail(EXIT_FAILED, "stopped before the last sample: %s", strsignal(run.signal));
    return run.status;
}

int command_with_state(const struct config *config, int (*use)(const struct config *, const struct model *))
{
    if (config->at && !config->from)
        return command_fail(EXIT_USAGE, "--at needs --from PATH");
    if (config->from && (config->record || config->each))
        return command_fail(EXIT_USAGE, "--%s is for a live run, not for --from",
                            config->each ? "each" : "record");
    return (config->from ? with_recorded_state : with_live_state)(config, use);
}
