#include "term/rescue.h"

#include "base/mem.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    WRITE_WAIT_MS = 200
};

static const int fatal_signals[] = {SIGSEGV, SIGBUS,  SIGFPE,  SIGILL,  SIGABRT, SIGQUIT, SIGTRAP,
                                    SIGSYS,  SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ, SIGPIPE};
static struct sigaction actions_before[COUNT_OF(fatal_signals)];
static struct termios modes_before;
static char reset[256];
static pid_t owner;

void rescue_terminal(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO, .events = POLLOUT};

    tcsetattr(STDOUT_FILENO, TCSANOW, &modes_before);
    if (poll(&output, 1, WRITE_WAIT_MS) == 1) {
        ssize_t written UNUSED = write(STDOUT_FILENO, reset, strlen(reset));
    }
    /* The signal may have come in the middle of a frame's write. */
    fcntl(STDOUT_FILENO, F_SETFL, fcntl(STDOUT_FILENO, F_GETFL) & ~O_NONBLOCK);
}

static void on_fatal_signal(int number, siginfo_t *info, void *context UNUSED)
{
    /* A child between fork and exec has this handler too. */
    if (getpid() == owner)
        rescue_terminal();
    rescue_disarm();
    /* A fault happens again on return, so that a sanitizer or a core file shows where it was. */
    if (info->si_code <= 0 || (number != SIGSEGV && number != SIGBUS))
        raise(number);
}

/* So that the handler can run after a stack overflow. */
static void provide_signal_stack(void)
{
    static char memory[65536];
    stack_t stack;

    if (sigaltstack(NULL, &stack) == 0 && (stack.ss_flags & SS_DISABLE))
        sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = sizeof(memory)}, NULL);
}

void rescue_arm(const struct termios *modes, const char *reset_sequence)
{
    struct sigaction action = {.sa_sigaction = on_fatal_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};

    owner = getpid();
    snprintf(reset, sizeof(reset), "%s", reset_sequence);
    modes_before = *modes;
    provide_signal_stack();
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++) {
        sigaction(fatal_signals[i], NULL, &actions_before[i]);
        if (actions_before[i].sa_handler != SIG_IGN)
            sigaction(fatal_signals[i], &action, NULL);
    }
}

void rescue_disarm(void)
{
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        sigaction(fatal_signals[i], &actions_before[i], NULL);
}
