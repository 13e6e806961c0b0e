/* fabtop-fabric: sweeps the fabric for the fabtop at the other end of its stdin and stdout. */
#include "base/file.h"
#include "base/frame.h"
#include "base/text.h"
#include "config/config.h"
#include "programs/fabric/helper/local.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    HANDSHAKE_SECONDS = 60
};

struct pipes {
    int out;
    struct buf pending;
    bool ended;
};

static volatile sig_atomic_t told_to_stop;

static void on_signal(int number UNUSED)
{
    told_to_stop = 1;
}

/* Its caller may be anyone whom sudo lets in, so the helper reads the system's file itself. A file that
 * cannot be read counts as a yes. */
static bool system_is_read_only(void)
{
    struct config *config = config_new();
    struct error error;
    bool read_only = !config_load(config, "/dev/null", &error) || config->read_only;

    config_free(config);
    return read_only;
}

/* Likewise, whoever comes through sudo may not have it open a file of their choice. */
static bool load_m_keys(struct helper *helper)
{
    const char *path = helper->settings.guid2mkey, *caller = getenv("SUDO_UID");
    struct config *config = config_new();
    struct error error;
    bool allowed = !*path || !caller || text_equal(caller, "0") ||
                   (config_load(config, "/dev/null", &error) && text_equal(config->guid2mkey, path));

    config_free(config);
    if (!allowed)
        return helper_fail(&helper->failure, "Set guid2mkey in /etc/fabtop.conf on the helper's host.",
                           "under sudo the helper reads only the guid2mkey that the system's config names");
    return m_keys_load(&helper->m_keys, path, &error) ||
           helper_fail(&helper->failure, "Set guid2mkey to the file of that name in OpenSM's cache folder.",
                       "%s", error.text);
}

static void flush(struct helper *helper, struct pipes *pipes)
{
    if (helper->out.length && !file_write_all(pipes->out, helper->out.data, helper->out.length))
        pipes->ended = true;
    buf_truncate(&helper->out, 0);
}

static void take_input(struct helper *helper, struct pipes *pipes, unsigned wait_ms)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    char bytes[65536];
    struct error error;

    if (poll(&input, 1, (int)wait_ms) <= 0)
        return;

    ssize_t length = read(STDIN_FILENO, bytes, sizeof bytes);

    if (length <= 0)
        pipes->ended |= length == 0 || (errno != EINTR && errno != EAGAIN);
    else if (!frame_feed(&pipes->pending, bytes, (size_t)length, FABRIC_MESSAGE_LIMIT, helper_receive, helper,
                         &error))
        helper_fail(&helper->failure, "Install fabtop and fabtop-fabric from the same release.",
                    "the helper cannot understand fabtop: %s", error.text);
}

static bool goes_on(const struct helper *helper, const struct pipes *pipes)
{
    return !told_to_stop && !pipes->ended && !*helper->failure.problem.text;
}

/* SIGALRM ends a helper that is stuck in a library, even once its console has gone. */
static void feed_watchdog(const struct helper *helper, unsigned patience)
{
    alarm(2 * helper->settings.watchdog_seconds * patience);
}

static struct mad_transport *attach(struct helper *helper, struct pipes *pipes)
{
    struct local_port port;

    feed_watchdog(helper, 1);
    if (!load_m_keys(helper) || !local_find(&helper->settings, &port, &helper->failure))
        return NULL;
    if (!helper_adopt_topology(helper, port.guid, port.number)) {
        report_signal(helper, FABRIC_DISCOVERING);
        flush(helper, pipes);
        feed_watchdog(helper, DISCOVERY_PATIENCE);
        if (!local_discover(helper, &port))
            return NULL;
    }
    port_state(management_port(helper->topology.root))->guid = port.port_guid;
    return local_open(&port, &helper->failure);
}

static void serve(struct helper *helper, struct pipes *pipes)
{
    uint64_t fed_us = 0, listened_us = 0;

    /* A command is seen through even if the console goes, so that its Set is not left in doubt. */
    while (goes_on(helper, pipes) || (helper->commands.running && !helper->pipeline.broken)) {
        unsigned idle_ms = helper_step(helper);
        uint64_t now_us = helper->pipeline.now_us;

        if (now_us > fed_us + SECOND_US / 4) {
            fed_us = now_us;
            feed_watchdog(helper, 1);
        }
        flush(helper, pipes);
        /* The simulator's descriptor cannot be polled together with a real one. */
        if (idle_ms || now_us > listened_us + 1000) {
            listened_us = now_us;
            take_input(helper, pipes, idle_ms);
        }
    }
}

static void set_up_process(struct pipes *pipes)
{
    struct sigaction stop = {.sa_handler = on_signal};

    sigaction(SIGTERM, &stop, NULL);
    sigaction(SIGINT, &stop, NULL);
    sigaction(SIGHUP, &stop, NULL);
    signal(SIGPIPE, SIG_IGN);
    /* Whatever the libraries print must stay out of the stream of frames. */
    pipes->out = dup(STDOUT_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    alarm(HANDSHAKE_SECONDS);
}

int main(int argc, char **argv UNUSED)
{
    static struct helper helper = {.system_is_read_only = system_is_read_only};
    struct pipes pipes = {0};

    if (argc > 1 || isatty(STDIN_FILENO)) {
        fputs("fabtop-fabric " FABTOP_VERSION " is started by fabtop, and takes no arguments.\n", stderr);
        return 2;
    }
    set_up_process(&pipes);
    protocol_add_hello(&helper.out);
    flush(&helper, &pipes);
    while (goes_on(&helper, &pipes) && !helper.sweep.wanted)
        take_input(&helper, &pipes, 1000);

    struct mad_transport *transport = goes_on(&helper, &pipes) ? attach(&helper, &pipes) : NULL;

    if (transport) {
        helper_start(&helper, transport);
        serve(&helper, &pipes);
    }

    bool failed = *helper.failure.problem.text;

    if (failed)
        report_failure(&helper);
    flush(&helper, &pipes);
    helper_free(&helper);
    if (transport)
        local_close(transport);
    buf_free(&pipes.pending);
    return failed;
}
