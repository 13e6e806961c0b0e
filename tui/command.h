/* The commands of the fabtop program, one file each in commands/, and what they share. */
#pragma once

#include "config/config.h"
#include "engine/session.h"

enum exit_status {
    EXIT_DONE,
    EXIT_FAILED,
    EXIT_USAGE,
    /* It ran, and found what it was asked to fail on. */
    EXIT_FOUND = 4,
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
    check_command, probe_command, export_command, doctor_command, serve_command, do_command, relay_command,
    job_command, report_command, route_command, ticket_command, accept_command, plan_command;

/* Prints "fabtop: " and the cleaned message on stderr, and returns the status. */
int command_fail(int status, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same from the loop: a message is dropped if stderr cannot take it now. */
void command_notice(const char *message);
/* Says so if -x has a name that matches no node. */
void command_tell_of_exclusions(const struct model *model);
/* Reports an option whose text is not a TIME. NULL passes. */
bool command_check_time(const char *option, const char *text);

enum attaching {
    NEVER_ATTACH,
    /* To a server, if there is one. A patient one outlives it. */
    ATTACH,
    ATTACH_PATIENTLY,
};

/* What a command does with a live run. */
struct session_use {
    bool snapshot;
    struct session_outputs outputs;
    /* Optional: a last check before any file is made. */
    int (*prepare)(void *context);
    int (*run)(struct session *session, void *context);
    void *context;
    enum attaching attaching;
};

/* Attaches as command_with_session would. Leaves *session NULL if the command is to have a run of its own. */
int command_attach(const struct config *config, enum attaching attaching, struct session **session);
/* The rest of command_with_session, for the session that this gave or NULL. */
int command_use_session(const struct config *config, struct session *session, const struct session_use *use);

/* Starts a session, uses it, and ends it. Reports each failure, and returns the exit status. */
int command_with_session(const struct config *config, const struct session_use *use);
/* Runs the loop with no screen, until session_stop or INT, TERM or HUP. Returns the signal, or 0. */
int command_run_headless(struct session *session, void (*on_sample)(void *context), void *context);
/* Stops that session from a plan's callback, which a source may be in the middle of calling. */
void command_stop_soon(void);
/* Whether a session that was started for a snapshot has seen enough. *deadline_ms starts as 0. */
bool command_has_seen_enough(const struct config *config, const struct session *session,
                             int64_t *deadline_ms);
/* Runs with no screen until it is stopped, or its recording fails without `retry`. */
int command_collect(const struct config *config, const struct session_outputs *outputs);
/* Gets one state, from --from or from a snapshot run, and returns the status that `use` gives for it. */
int command_with_state(const struct config *config, int (*use)(const struct config *, const struct model *));
/* Writes to stdout, and reports a failure such as a full disk. */
int command_print(const struct buf *text);
