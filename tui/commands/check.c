/* The check runs in a child, because a read from a sick device can hang where no signal reaches it, and the
 * batch daemon waits for us. The child sends its exit status as one byte, then its report, then a NUL. */
#include "command.h"

#include "base/file.h"
#include "base/text.h"
#include "check/check.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* As Nagios has them. */
enum check_status {
    CHECK_OK,
    CHECK_WARNING,
    CHECK_CRITICAL,
    CHECK_UNKNOWN,
};

static bool for_torque(const struct config *config)
{
    return text_equal(config->format, "torque");
}

static void flush(int fd, struct buf *out)
{
    file_write_all(fd, out->data, out->length);
    buf_free(out);
}

static enum check_status status_of(const struct check *check)
{
    if (!check)
        return CHECK_UNKNOWN;
    if (check->severity == SEVERITY_CRITICAL)
        return CHECK_CRITICAL;
    return check->severity == SEVERITY_WARNING ? CHECK_WARNING : CHECK_OK;
}

static void work(const struct config *config, int fd)
{
    struct error error;
    struct buf out = {0};
    struct check *check = check_new(config, &error);

    buf_add_u8(&out, (uint8_t)status_of(check));
    if (check)
        (for_torque(config) ? check_write_torque : check_write_text)(check, &out);
    else
        text_add_clean(&out, error.text, strlen(error.text));
    /* The verdict goes first, so that it stands even if the controller never answers. */
    flush(fd, &out);
    if (check && config->drain)
        check_act(check, &out);
    buf_add_u8(&out, 0);
    flush(fd, &out);
    if (check)
        check_free(check);
}

/* Our caller reads until every copy of its pipes is closed, so a child that hangs must hold none. */
static void detach(void)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int fd = STDIN_FILENO; null >= 0 && fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
}

/* False if the time ran out. */
static bool read_until_end(int fd, double timeout_seconds, struct buf *reply)
{
    uint64_t deadline_ns = uv_hrtime() + (uint64_t)(timeout_seconds * 1e9);

    for (uint64_t now_ns; (now_ns = uv_hrtime()) < deadline_ns;) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1,
                 (int)((deadline_ns - now_ns) / 1000000) + 1) <= 0)
            continue;
        ssize_t length = read(fd, buf_reserve(reply, 4096), 4096);
        if (length == 0 || (length < 0 && errno != EINTR))
            return true;
        buf_extend(reply, length > 0 ? (size_t)length : 0);
    }
    return false;
}

/* Nagios shows only stdout, and Torque must find nothing there but an ERROR. */
static int report_unknown(const struct config *config, const char *cause)
{
    struct buf text = {0};

    if (!for_torque(config))
        buf_printf(&text, "UNKNOWN: %s\n", cause);
    command_print(&text);
    buf_free(&text);
    return isatty(STDOUT_FILENO) && !for_torque(config) ? CHECK_UNKNOWN
                                                        : command_fail(CHECK_UNKNOWN, "%s", cause);
}

static int report(const struct config *config, const struct buf *reply, const char *interruption)
{
    struct buf text = {0};

    if (!reply->length)
        return report_unknown(config, interruption);
    if (reply->data[0] == CHECK_UNKNOWN)
        return report_unknown(config, reply->data + 1);
    buf_puts(&text, reply->data + 1);
    if (config->drain && (reply->length == 1 || reply->data[reply->length - 1]))
        buf_printf(&text, "--drain may not have acted: %s\n", interruption);
    command_print(&text);
    buf_free(&text);
    return reply->data[0];
}

static int supervise(const struct config *config, pid_t child, int fd)
{
    struct buf reply = {0};
    bool ended = read_until_end(fd, config->check_timeout, &reply);
    char *interruption = ended ? mem_strdup("the check crashed")
                               : mem_printf("the check timed out after %g seconds", config->check_timeout);

    if (ended)
        waitpid(child, NULL, 0);
    else if (kill(-child, SIGKILL) != 0)
        kill(child, SIGKILL);
    int status = report(config, &reply, interruption);
    free(interruption);
    buf_free(&reply);
    return status;
}

static int run(const struct config *config, char **operands UNUSED)
{
    int ends[2];

    if (config->drain && for_torque(config))
        return command_fail(CHECK_UNKNOWN, "--drain does not go with --format torque: pbs_mom marks the node "
                                           "down itself, and must not wait for its own server");
    /* slurmd gives its health check no PATH. */
    setenv("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", 0);
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return command_fail(CHECK_UNKNOWN, "cannot start the check: %s", strerror(errno));
    close(ends[child ? 1 : 0]);
    if (child)
        return supervise(config, child, ends[0]);
    detach();
    work(config, ends[1]);
    return EXIT_DONE;
}

const struct command check_command = {
    .name = "check",
    .help = "Check this node's health, for a scheduler, Nagios or NHC to run",
    .bit = FOR_CHECK,
    .usage_status = CHECK_UNKNOWN,
    .run = run,
};
