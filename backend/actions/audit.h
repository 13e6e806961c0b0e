/* The audit trail: one line of JSON in audit.log and one line in syslog for each record, written in order and
 * off the loop. docs/actions.md gives the format. */
#pragma once

#include "config/config.h"

#include <uv.h>

#define AUDIT_FILE "audit.log"

struct audit;

/* Plain text, all of it copied. The members from `outcome` on may be NULL. */
struct audit_record {
    /* Shared by the records of one attempt, within one process. */
    int64_t attempt;
    const char *operator_name, *action;
    /* attempt, command or outcome. */
    const char *stage;
    const char *target;
    const char *outcome;
    /* The account of the server's client, with its uid. */
    const char *peer;
    int64_t peer_uid;
    const char *note;
    const char *message;
    /* Lists of strings. */
    const struct vec *commands, *warnings;
};

/* The records up to this number have been written, or have failed: audit_problem tells which. */
typedef void audit_written(void *context, uint64_t last);

/* `on_written` may be NULL. Blocks for a first look at the file. While *folder_hangs, which is read until
 * audit_free, records go to syslog only. */
struct audit *audit_new(uv_loop_t *loop, const struct config *config, const bool *folder_hangs,
                        audit_written *on_written, void *context);
/* No more callbacks. What was added is still written, by the time that the loop runs out. */
void audit_free(struct audit *audit);

/* Returns the record's number, which rises from 1. */
uint64_t audit_add(struct audit *audit, const struct audit_record *record);
/* Looks again at whether the file could be written, without creating it. */
void audit_inspect(struct audit *audit);
/* Makes a write that has not returned count as a problem, until it does. */
void audit_mark_stuck(struct audit *audit);
/* Why the file cannot be written, as last seen, or NULL. */
const char *audit_problem(const struct audit *audit);

/* Whether the log, and new files beside it, could be written. It blocks, and creates nothing. */
bool audit_check_folder(const char *folder, struct error *error);
/* Who runs this process, seen through sudo, for the caller to free. It may wait for a directory server. */
char *audit_own_operator(void);
/* A user's name, which may be NULL, as it is safe in reasons and commands. For the caller to free. */
char *audit_operator_name(const char *user, unsigned uid);
