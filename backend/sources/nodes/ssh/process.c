#include "sources/nodes/ssh/process.h"

#include "base/child.h"
#include "sources/nodes/ssh/login.h"
#include "sources/nodes/ssh/refusal.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* ssh's own failures, as against those of the remote command. */
    OPENSSH_FAILED = 255,
    STOP_GRACE_SECONDS = 1,
};

struct process_stream {
    struct stream stream;
    struct stream_events events;
    struct child *child;
    bool remote, heard;
};

static void on_output(void *context, const char *bytes, size_t length)
{
    struct process_stream *process = context;
    process->heard = true;
    process->events.on_data(process->events.context, bytes, length);
}

static void on_exit_of_child(void *context, const struct child_exit *exit)
{
    struct process_stream *process = context;
    struct buf detail = {0};
    struct stream_end end = {.reach = exit->started ? REACH_AGENT_FAILED : STREAM_OWN_FAULT};
    if (!exit->started)
        refusal_describe(&detail, process->remote ? "cannot run ssh" : "cannot run /bin/sh", exit->failure);
    else if (exit->overflowed)
        buf_puts(&detail, STREAM_FLOODED);
    else if (process->remote && exit->status == OPENSSH_FAILED)
        refusal_from_openssh(exit->errors, process->heard, &end, &detail);
    else
        refusal_from_exit(&detail, exit->status, exit->errors);
    end.detail = buf_text(&detail);
    process->events.on_end(process->events.context, &end);
    buf_free(&detail);
    free(process);
}

static void process_write(struct stream *stream, const void *bytes, size_t length)
{
    child_write(((struct process_stream *)stream)->child, bytes, length);
}

/* An ssh that is still there has passed its ConnectTimeout, which covers the key exchange. */
static bool process_admitted(const struct stream *stream)
{
    return ((const struct process_stream *)stream)->remote;
}

static void process_close(struct stream *stream)
{
    struct process_stream *process = (struct process_stream *)stream;
    /* An ssh that is still dialling does not read its input, so it would only sit out the grace. */
    child_stop(process->child, process->heard ? STOP_GRACE_SECONDS : 0);
    free(process);
}

/* Frees argv. */
static struct stream *process_open(uv_loop_t *loop, struct vec *argv, bool remote,
                                   const struct stream_events *events)
{
    /* BatchMode does not reach a jump host's ssh, which would otherwise open a password window. */
    static const char *const no_prompts[] = {"SSH_ASKPASS_REQUIRE=never", "SSH_ASKPASS", "DISPLAY",
                                             "WAYLAND_DISPLAY", NULL};
    struct process_stream *process = mem_new(1, sizeof(*process));
    process->stream = (struct stream){process_write, process_admitted, process_close};
    process->events = *events;
    process->remote = remote;
    process->child =
        child_start(loop, &(struct child_options){.argv = argv,
                                                  .environment = no_prompts,
                                                  .writable = true,
                                                  .errors_limit_bytes = STREAM_ERRORS_LIMIT_BYTES,
                                                  .on_output = on_output,
                                                  .on_exit = on_exit_of_child,
                                                  .context = process});
    vec_free_all(argv);
    return &process->stream;
}

struct stream *process_open_local(uv_loop_t *loop, const struct stream_events *events)
{
    struct vec argv = {0};
    vec_push_copy(&argv, "/bin/sh");
    vec_push_copy(&argv, "-s");
    return process_open(loop, &argv, false, events);
}

struct stream *process_open_openssh(uv_loop_t *loop, const struct config *config, const struct target *target,
                                    double connect_seconds, const struct stream_events *events)
{
    /* None of these bears on whether the login succeeds. They keep ssh from prompting, writing keys, and
     * leaving masters and forwardings behind. At a quieter level, ssh leaves some failures unexplained. */
    static const char *const options[] = {
        "-oBatchMode=yes",           "-oLogLevel=INFO",   "-oUpdateHostKeys=no", "-oControlMaster=no",
        "-oClearAllForwardings=yes", "-oForwardAgent=no", "-oForwardX11=no",     "-oPermitLocalCommand=no",
    };
    struct vec argv = {0};
    ssh_start_argv(config, &argv);
    vec_push_copy(&argv, events->trial ? "-tt" : "-T");
    for (size_t i = 0; i < COUNT_OF(options); i++)
        vec_push_copy(&argv, options[i]);
    vec_push(&argv, mem_printf("-oConnectTimeout=%.0f", ceil(connect_seconds)));
    if (target->settings->no_input)
        vec_push_copy(&argv, "-oStdinNull=no");
    vec_push_copy(&argv, "--");
    vec_push_copy(&argv, target->node);
    vec_push_copy(&argv, events->trial ? STREAM_TRIAL_COMMAND : STREAM_COMMAND);
    return process_open(loop, &argv, true, events);
}
