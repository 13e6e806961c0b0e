/* Runs a command to its end with no shell, for code that may block. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct run_result {
    /* -1 if it did not start, was killed or timed out. */
    int status;
    bool started, timed_out;
    double cpu_seconds;
    /* The first 64 KiB of each. */
    struct buf output, errors;
};

/* `argv` ends with NULL; the system's folders are added to PATH. `input` is NULL or a short text for stdin.
 * True for status 0; else the error says what happened. Either way, call run_result_free. The command dies
 * with its caller. */
bool run_command(const char *const *argv, const char *input, double timeout_seconds,
                 struct run_result *result, struct error *error);
void run_result_free(struct run_result *result);

/* For a worker whose name must be seen for as long as its command lives: from now on a command that has to be
 * killed, at its timeout or at SIGTERM, is waited for. */
void run_outlive_commands(void);

/* By a clock that never steps. */
double monotonic_seconds(void);
/* For poll: rounded up, and 0 for a time that has passed. */
int milliseconds_until(double monotonic_time);
