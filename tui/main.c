#include "cli.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static int answer_request(const struct cli *cli)
{
    struct buf text = {0};

    if (cli->request == CLI_HELP)
        cli_write_help(cli->command, &text);
    else if (cli->request == CLI_VERSION)
        buf_puts(&text, "fabtop " FABTOP_VERSION "\n");
    else
        config_write_example(&text);
    int status = command_print(&text);

    buf_free(&text);
    return status;
}

/* A daemon may start us with these closed; the first files opened would then take their place. */
static void open_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            _exit(EXIT_FAILED);
    }
}

/* libuv aborts if it cannot make its own. */
static bool has_descriptors(struct error *error)
{
    enum {
        FEWEST = 16
    };
    struct rlimit limit = {0};
    int unused = 0;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < 4 * FEWEST) {
        limit.rlim_cur = limit.rlim_max < 4 * FEWEST ? limit.rlim_max : 4 * FEWEST;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    for (int fd = 0; (rlim_t)fd < limit.rlim_cur && unused < FEWEST; fd++)
        unused += fcntl(fd, F_GETFD) < 0;
    return unused == FEWEST || error_set(error,
                                         "too few file descriptors: %d more can be opened, and it takes %d "
                                         "to start. Raise the limit of open files with ulimit -n",
                                         unused, FEWEST);
}

int main(int argc, char **argv)
{
    struct cli cli;
    struct error error;
    int status;

    open_standard_streams();
    /* A closed pipe and a file size limit are write errors to report, not reasons to die. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (!cli_parse(&cli, argc, argv, &error))
        status = command_fail(cli.command->usage_status ? cli.command->usage_status : EXIT_USAGE, "%s",
                              error.text);
    else if (cli.request != CLI_RUN)
        status = answer_request(&cli);
    else if (!has_descriptors(&error))
        status = command_fail(cli.command->usage_status ? cli.command->usage_status : EXIT_FAILED, "%s",
                              error.text);
    else
        status = cli.command->run(cli.config, (char **)cli.operands.items);
    cli_free(&cli);
    return status;
}
