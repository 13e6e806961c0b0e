#include "engine/attached/line.h"

#include "base/hostlist.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    READ_BYTES = 1 << 18,
    LAST_WORDS_MS = 200,
};

struct server_line {
    int fd;
    uv_poll_t poll;
    /* With ssh: the process, and what it prints on stderr. */
    uv_process_t ssh;
    int errors_fd;
    bool ssh_runs;
    /* Handles that have yet to close. */
    int handles;
    void (*on_readable)(void *context);
    void *context;
};

int line_connect(const char *path, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), cause = ENAMETOOLONG;

    if (strlen(path) < sizeof(address.sun_path)) {
        memcpy(address.sun_path, path, strlen(path));
        if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
            return fd;
        cause = errno;
    }
    if (fd >= 0)
        close(fd);
    error_set(error, "%s",
              cause == ENOENT || cause == ECONNREFUSED ? "no server listens there" : strerror(cause));
    errno = cause;
    return -1;
}

static void on_closed(uv_handle_t *handle)
{
    struct server_line *line = handle->data;

    if (--line->handles == 0)
        free(line);
}

static void on_ssh_exit(uv_process_t *ssh, int64_t status UNUSED, int signal UNUSED)
{
    ((struct server_line *)ssh->data)->ssh_runs = false;
    uv_close((uv_handle_t *)ssh, on_closed);
}

/* "[USER@]HOST", or with ":/PATH" for a socket that is not the one of that host's config. */
static bool make_ssh_command(const struct config *config, const char *place, struct vec *argv,
                             struct error *error)
{
    const char *path = strstr(place, ":/");
    char *host = mem_strndup(place, path ? (size_t)(path - place) : strlen(place));
    struct buf command = {0};

    text_split_words("ssh -T -o BatchMode=yes -o ConnectTimeout=15 -o ServerAliveInterval=10", argv, error);
    if (config->ssh_config) {
        vec_push_copy(argv, "-F");
        vec_push_copy(argv, config->ssh_config);
    }
    vec_push_copy(argv, "--");
    vec_push(argv, host);
    buf_puts(&command, "fabtop relay");
    if (path) {
        buf_puts(&command, " --server ");
        text_add_quoted(&command, path + 1);
    }
    vec_push(argv, buf_take(&command));
    return (*host != '-' && hostlist_name_is_safe(strrchr(host, '@') ? strrchr(host, '@') + 1 : host)) ||
           error_set(error, "'%s' is not a host's name", host);
}

static bool start_ssh(struct server_line *line, uv_loop_t *loop, const struct vec *argv, struct error *error)
{
    int ends[2], errors[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, "%s", strerror(errno));
    line->fd = ends[0];
    if (pipe2(errors, O_CLOEXEC | O_NONBLOCK) != 0) {
        close(ends[1]);
        return error_set(error, "%s", strerror(errno));
    }
    line->errors_fd = errors[0];
    uv_stdio_container_t streams[] = {{UV_INHERIT_FD, {.fd = ends[1]}},
                                      {UV_INHERIT_FD, {.fd = ends[1]}},
                                      {UV_INHERIT_FD, {.fd = errors[1]}}};
    int result = uv_spawn(loop, &line->ssh,
                          &(uv_process_options_t){on_ssh_exit, argv->items[0], (char **)argv->items,
                                                  .flags = UV_PROCESS_DETACHED,
                                                  .stdio_count = COUNT_OF(streams), .stdio = streams});
    close(ends[1]);
    close(errors[1]);
    line->ssh.data = line;
    line->ssh_runs = true;
    line->handles++;
    if (result)
        on_ssh_exit(&line->ssh, 0, 0);
    return !result || error_set(error, "ssh: %s", uv_strerror(result));
}

static void on_poll(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
    struct server_line *line = poll->data;

    line->on_readable(line->context);
}

struct server_line *line_open(uv_loop_t *loop, const struct config *config, const char *address,
                              void (*on_readable)(void *context), void *context, struct error *error)
{
    struct server_line *line = mem_new(1, sizeof(*line));
    struct vec argv = {0};

    *line = (struct server_line){.fd = -1, .errors_fd = -1, .on_readable = on_readable, .context = context};
    bool good = text_starts_with(address, "ssh:")
                    ? make_ssh_command(config, address + strlen("ssh:"), &argv, error) &&
                          start_ssh(line, loop, &argv, error)
                    : (line->fd = line_connect(address, error)) >= 0;
    int cause = errno;

    vec_free_all(&argv);
    if (good && uv_poll_init(loop, &line->poll, line->fd) == 0) {
        line->poll.data = line;
        line->handles++;
        uv_poll_start(&line->poll, UV_READABLE, on_poll);
        return line;
    }
    line_close(line);
    errno = cause;
    return NULL;
}

void line_close(struct server_line *line)
{
    if (line->poll.data)
        uv_close((uv_handle_t *)&line->poll, on_closed);
    if (line->ssh_runs)
        uv_process_kill(&line->ssh, SIGKILL);
    if (line->fd >= 0)
        close(line->fd);
    if (line->errors_fd >= 0)
        close(line->errors_fd);
    if (!line->handles)
        free(line);
}

/* What ssh or the relay printed last is the cause. */
static bool explain_end(const struct server_line *line, struct error *error)
{
    char said[4096] = "";

    if (line->errors_fd >= 0 &&
        poll(&(struct pollfd){line->errors_fd, .events = POLLIN}, 1, LAST_WORDS_MS) > 0 &&
        read(line->errors_fd, said, sizeof(said) - 1) < 0)
        *said = '\0';
    const char *words = text_trim(said), *last = strrchr(words, '\n');
    return error_set(error, "%s", last ? last + 1 : *words ? words : "it has hung up");
}

bool line_read(struct server_line *line, int wait_ms, struct buf *bytes, struct error *error)
{
    if (wait_ms)
        poll(&(struct pollfd){line->fd, .events = POLLIN}, 1, wait_ms);
    ssize_t got = read(line->fd, buf_reserve(bytes, READ_BYTES), READ_BYTES);

    if (got > 0)
        buf_extend(bytes, (size_t)got);
    return got > 0 || (got < 0 && (errno == EAGAIN || errno == EINTR)) || explain_end(line, error);
}

/* One that has ended is left for line_read to find, since a refusal may be waiting there. */
bool line_write(struct server_line *line, const struct buf *bytes, int wait_ms, struct error *error)
{
    for (size_t done = 0; done < bytes->length;) {
        ssize_t wrote = send(line->fd, bytes->data + done, bytes->length - done, MSG_NOSIGNAL);

        if (wrote < 0 && errno != EAGAIN && errno != EINTR)
            break;
        if (wrote < 0 && poll(&(struct pollfd){line->fd, .events = POLLOUT}, 1, wait_ms) == 0)
            return error_set(error, "it does not answer");
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    return true;
}
