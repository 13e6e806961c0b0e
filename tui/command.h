/* The commands of the fabtop program, one file each in commands/, and what they share. */
#pragma once

#include "base/config.h"
#include "live/live.h"

enum exit_status {
    EXIT_DONE,
    EXIT_FAILED,
    EXIT_USAGE,
};

struct command {
    /* NULL for the console. */
    const char *name;
    /* Its operands, for --help: "PATH OUT". Each is required, but for a last "[MORE...]". */
    const char *operands;
    const char *help;
    enum command_set bit;
    /* If it is not EXIT_USAGE. */
    int usage_status;
    int (*run)(const struct config *config, char **operands);
};

extern const struct command console_command, snapshot_command, record_command, replay_command, cut_command,
    check_command, probe_command, export_command, doctor_command;

/* Prints "fabtop: " and the cleaned message on stderr, and returns the status. */
int command_fail(int status, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same from the loop: a message is dropped if stderr cannot take it now. */
void command_notice(const char *message);
/* Reports an option whose text is not a TIME. NULL passes. */
bool command_check_time(const char *option, const char *text);
/* Runs the loop with no screen until live_stop, `samples` full samples (0 for no limit), or INT, TERM or HUP.
 * Leaves the run stopped. Returns the signal, or 0. */
int command_run_live(struct live *live, int64_t samples);
/* Gets one state, from --from or from a snapshot run, and returns the status that `use` gives for it. */
int command_with_state(const struct config *config, int (*use)(const struct config *, const struct model *));
/* Writes to stdout, and reports a failure such as a full disk. */
int command_print(const struct buf *text);
