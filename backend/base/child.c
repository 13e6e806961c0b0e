#include "base/child.h"

#include "base/text.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    OUTPUT_LIMIT = 256 << 20,
    ERRORS_KEPT = 4096,
    /* How long the pipes may stay open after the exit, held by something that the child left behind. */
    DRAIN_MS = 500,
    LAST_READ_MS = 50,
    KILL_AFTER_TERM_MS = 1000,
    /* A process in uninterruptible sleep outlives KILL, and must not hold up the loop's end. */
    ABANDON_AFTER_KILL_MS = 2000,
};

struct child {
    uv_process_t process;
    uv_pipe_t input, output, errors;
    uv_timer_t timer;
    uv_shutdown_t shutdown;
    struct child_options options;
    char *name;
    struct buf collected, error_tail;
    size_t error_bytes;
    int spawn_error, status, signal;
    int open_handles, open_streams;
    bool exited, timed_out, overflowed, input_ended, finished;
};

struct write_request {
    uv_write_t request;
    char bytes[];
};

static void on_closed(uv_handle_t *handle)
{
    struct child *child = handle->data;

    if (--child->open_handles)
        return;
    buf_free(&child->collected);
    buf_free(&child->error_tail);
    free(child->name);
    free(child);
}

static void close_handle(void *handle)
{
    if (!uv_is_closing(handle))
        uv_close(handle, on_closed);
}

static void signal_group(const struct child *child, int number)
{
    if (!child->exited && kill(-child->process.pid, number) != 0)
        kill(child->process.pid, number);
}

static void add_last_error_line(struct buf *out, const struct buf *errors)
{
    const char *text = buf_text(errors);
    size_t end = errors->length;

    while (end && (unsigned char)text[end - 1] <= ' ')
        end--;
    size_t start = end;

    while (start && text[start - 1] != '\n')
        start--;
    text_add_clean(out, text + start, end - start);
}

static char *describe_failure(const struct child *child)
{
    struct buf line = {0};

    if (child->spawn_error)
        return mem_printf("%s: cannot run: %s", child->name, uv_strerror(child->spawn_error));
    if (child->timed_out)
        return mem_printf("%s: no answer in %g seconds", child->name, child->options.timeout_seconds);
    if (child->overflowed)
        return mem_printf("%s: stopped for writing too much", child->name);
    if (child->signal)
        return mem_printf("%s: ended by signal %d (%s)", child->name, child->signal,
                          strsignal(child->signal));
    if (child->status == 0)
        return NULL;
    add_last_error_line(&line, &child->error_tail);
    if (!line.length)
        buf_printf(&line, "exit status %d", child->status);
    if (text_starts_with(line.data, child->name))
        return buf_take(&line);
    char *failure = mem_printf("%s: %s", child->name, line.data);

    buf_free(&line);
    return failure;
}

static void report(struct child *child)
{
    void (*on_exit)(void *, const struct child_exit *) = child->options.on_exit;

    if (!on_exit)
        return;
    char *failure = describe_failure(child);
    bool killed = child->spawn_error || child->signal || child->timed_out || child->overflowed;

    child->options.on_exit = NULL;
    child->options.on_output = NULL;
    on_exit(child->options.context, &(struct child_exit){.status = killed ? -1 : child->status,
                                                         .started = !child->spawn_error,
                                                         .timed_out = child->timed_out,
                                                         .overflowed = child->overflowed,
                                                         .output = buf_text(&child->collected),
                                                         .output_length = child->collected.length,
                                                         .errors = buf_text(&child->error_tail),
                                                         .failure = failure});
    free(failure);
}

static void finish(struct child *child)
{
    if (child->finished)
        return;
    child->finished = child->input_ended = true;
    report(child);
    close_handle(&child->process);
    close_handle(&child->input);
    close_handle(&child->output);
    close_handle(&child->errors);
    close_handle(&child->timer);
}

static void on_finish_timer(uv_timer_t *timer)
{
    finish(timer->data);
}

/* A busy loop may have spent the whole wait elsewhere, so it gets a turn at the pipes before they close. */
static void on_drain_timer(uv_timer_t *timer)
{
    uv_timer_start(timer, on_finish_timer, LAST_READ_MS, 0);
}

static void on_kill_timer(uv_timer_t *timer)
{
    signal_group(timer->data, SIGKILL);
    uv_timer_start(timer, on_finish_timer, ABANDON_AFTER_KILL_MS, 0);
}

static void on_term_timer(uv_timer_t *timer)
{
    signal_group(timer->data, SIGTERM);
    /* A stopped process acts on TERM only once it runs. */
    signal_group(timer->data, SIGCONT);
    uv_timer_start(timer, on_kill_timer, KILL_AFTER_TERM_MS, 0);
}

static void on_timeout(uv_timer_t *timer)
{
    struct child *child = timer->data;

    child->timed_out = true;
    on_kill_timer(timer);
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal)
{
    struct child *child = process->data;

    child->exited = true;
    child->status = (int)status;
    child->signal = signal;
    if (child->open_streams == 0 || !child->options.on_exit)
        finish(child);
    else
        uv_timer_start(&child->timer, on_drain_timer, DRAIN_MS, 0);
}

static void on_allocate(uv_handle_t *handle UNUSED, size_t suggested UNUSED, uv_buf_t *buffer)
{
    /* Each read is used up before the next begins. */
    static _Thread_local char shared[65536];

    *buffer = uv_buf_init(shared, sizeof(shared));
}

static void overflow(struct child *child)
{
    if (child->overflowed || !child->options.on_exit)
        return;
    child->overflowed = true;
    on_kill_timer(&child->timer);
}

static void take_errors(struct child *child, const char *bytes, size_t length)
{
    buf_add(&child->error_tail, bytes, length);
    if (child->error_tail.length > ERRORS_KEPT)
        buf_consume(&child->error_tail, child->error_tail.length - ERRORS_KEPT);
    child->error_bytes += length;
    if (child->options.errors_limit_bytes && child->error_bytes > child->options.errors_limit_bytes)
        overflow(child);
}

static void take_output(struct child *child, const char *bytes, size_t length)
{
    if (child->options.on_output) {
        child->options.on_output(child->options.context, bytes, length);
    } else if (child->options.on_exit && child->collected.length + length <= OUTPUT_LIMIT) {
        buf_add(&child->collected, bytes, length);
    } else {
        overflow(child);
    }
}

static void on_read(uv_stream_t *stream, ssize_t length, const uv_buf_t *buffer)
{
    struct child *child = stream->data;

    if (length < 0) {
        close_handle(stream);
        if (--child->open_streams == 0 && child->exited)
            finish(child);
    } else if (length > 0 && stream == (uv_stream_t *)&child->output) {
        take_output(child, buffer->base, (size_t)length);
    } else if (length > 0) {
        take_errors(child, buffer->base, (size_t)length);
    }
}

static bool is_overridden(const char *variable, const char *const *changes)
{
    size_t length = strcspn(variable, "=");

    for (; *changes; changes++) {
        if (strcspn(*changes, "=") == length && strncmp(*changes, variable, length) == 0)
            return true;
    }
    return false;
}

static void build_environment(const char *const *changes, struct vec *variables)
{
    for (char **variable = environ; *variable; variable++) {
        if (!is_overridden(*variable, changes))
            vec_push(variables, *variable);
    }
    for (; *changes; changes++) {
        if (strchr(*changes, '='))
            vec_push(variables, (void *)*changes);
    }
}

static int spawn(uv_loop_t *loop, struct child *child, const struct child_options *options)
{
    struct vec variables = {0};
    uv_stdio_container_t streams[] = {
        {options->writable ? UV_CREATE_PIPE | UV_READABLE_PIPE : UV_IGNORE, {(uv_stream_t *)&child->input}},
        {UV_CREATE_PIPE | UV_WRITABLE_PIPE, {(uv_stream_t *)&child->output}},
        {UV_CREATE_PIPE | UV_WRITABLE_PIPE, {(uv_stream_t *)&child->errors}},
    };

    if (options->environment)
        build_environment(options->environment, &variables);
    int result = uv_spawn(loop, &child->process,
                          &(uv_process_options_t){.exit_cb = on_process_exit,
                                                  .file = options->argv->items[0],
                                                  .args = (char **)options->argv->items,
                                                  .env = (char **)variables.items,
                                                  .flags = UV_PROCESS_DETACHED,
                                                  .stdio_count = COUNT_OF(streams),
                                                  .stdio = streams});

    vec_free(&variables);
    return result;
}

struct child *child_start(uv_loop_t *loop, const struct child_options *options)
{
    struct child *child = mem_new(1, sizeof(*child));
    const char *program = options->argv->items[0], *slash = strrchr(program, '/');

    child->options = *options;
    child->name = mem_strdup(slash ? slash + 1 : program);
    uv_pipe_init(loop, &child->input, 0);
    uv_pipe_init(loop, &child->output, 0);
    uv_pipe_init(loop, &child->errors, 0);
    uv_timer_init(loop, &child->timer);
    child->spawn_error = spawn(loop, child, options);
    child->process.data = child->input.data = child->output.data = child->errors.data = child->timer.data =
        child;
    child->open_handles = 5;
    child->input_ended = child->spawn_error || !options->writable;
    if (child->spawn_error) {
        child->exited = true;
        uv_timer_start(&child->timer, on_finish_timer, 0, 0);
        return child;
    }
    child->open_streams = 2;
    uv_read_start((uv_stream_t *)&child->output, on_allocate, on_read);
    uv_read_start((uv_stream_t *)&child->errors, on_allocate, on_read);
    if (options->timeout_seconds > 0) {
        uv_update_time(loop);
        uv_timer_start(&child->timer, on_timeout, (uint64_t)(options->timeout_seconds * 1000), 0);
    }
    return child;
}

static void on_written(uv_write_t *request, int status UNUSED)
{
    free(request);
}

void child_write(struct child *child, const void *bytes, size_t length)
{
    if (child->input_ended || !length)
        return;
    struct write_request *write = mem_new(1, sizeof(*write) + length);
    uv_buf_t buffer = {.base = memcpy(write->bytes, bytes, length), .len = length};

    if (uv_write(&write->request, (uv_stream_t *)&child->input, &buffer, 1, on_written) != 0)
        free(write);
}

static void on_input_ended(uv_shutdown_t *request, int status UNUSED)
{
    close_handle(request->handle);
}

void child_end_input(struct child *child)
{
    if (child->input_ended)
        return;
    child->input_ended = true;
    if (uv_shutdown(&child->shutdown, (uv_stream_t *)&child->input, on_input_ended) != 0)
        close_handle(&child->input);
}

void child_stop(struct child *child, double grace_seconds)
{
    child->options.on_exit = NULL;
    child->options.on_output = NULL;
    child_end_input(child);
    if (child->exited)
        uv_timer_start(&child->timer, on_finish_timer, 0, 0);
    else
        uv_timer_start(&child->timer, on_term_timer, (uint64_t)(grace_seconds * 1000), 0);
}
